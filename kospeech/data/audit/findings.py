"""What is in a prepared corpus, and what in it looks wrong. Doubtful clips are flagged, never dropped."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from kospeech.audio.io.reading import SAMPLE_RATE
from kospeech.console import list_counts
from kospeech.data.store.speech import FLAGGED, Store, StoredUtterance
from kospeech.files.writing import write_json_lines
from kospeech.text.notation import NotationSettings, guess_pair_order, leftover_marks, shows_notation
from kospeech.text.units import Tokenizer

MAX_CHARACTERS_PER_SECOND = 15.0
"""Fast Korean has about 9 syllables a second."""
MIN_CHARACTERS_PER_SECOND = 0.7
SLACK_SECONDS = 3.0
"""Silence that a clip may hold besides, before its text is called too short."""
_ORDINARY_SIGNS = set("()/+&#@:;")
_ODD = re.compile("(?!·)[\x80-\u07ff\ue000-\uf8ff\ufffd]")
"""What a syllable in CP949 becomes when it is read as UTF-8, and what stands for a lost character."""


class Flag(NamedTuple):
    id: str
    flag: str
    detail: str


@dataclass(frozen=True)
class Audit:
    layouts: list[str]
    notes: list[str]
    splits: dict[str, dict[str, Any]]
    rejections: dict[str, int]
    """Counts by reason."""
    samples: list[tuple[str, str]]
    """Transcripts before and after their notation was read."""
    leftover_marks: dict[str, int]
    outside_vocabulary: dict[str, int]
    shared_speakers: dict[str, list[str]]
    """Of each held-out split, the speakers who are in train too."""
    flags: list[Flag]
    rejected_hours: dict[str, float]
    """By reason."""
    unknown_speakers: dict[str, int]
    """By split, the clips that name no speaker."""
    drafts: dict[str, int]
    """By split, the labels that a model wrote and nobody has edited."""


class _Tally:
    """What one pass over the manifest finds. It keeps only a few numbers for each clip."""

    def __init__(self, store: Store) -> None:
        self.characters, self.marks, self.unknown_speakers = Counter[str](), Counter[str](), Counter[str]()
        self.speakers: dict[str, set[str]] = {split: set() for split in store.splits}
        self.lengths, self.text_hashes = np.zeros((2, len(store)), np.int64)
        self.is_changed = np.zeros(len(store), bool)
        self.marked: list[Flag] = []
        self.odd: list[Flag] = []
        self.odd_rates: list[Flag] = []
        is_set_plain = store.origin.notation.get("notation") == "plain"
        for row, entry in enumerate(store.entries()):
            self.characters.update(entry.text)
            self.lengths[row], self.text_hashes[row] = len(entry.text), hash(entry.text.replace(" ", ""))
            self.is_changed[row] = entry.raw_text != entry.text
            if entry.speaker:
                self.speakers[entry.split].add(entry.speaker)
            else:
                self.unknown_speakers[entry.split] += 1
            if not is_set_plain and (marks := _unexplained_marks(entry)):
                self.marks.update(marks)
                self.marked.append(Flag(entry.id, "leftover marks", " ".join(marks)))
            if found := _ODD.findall(entry.raw_text):
                self.odd.append(Flag(entry.id, "odd characters", " ".join(found)))
            self.odd_rates += _odd_rate(entry)


def audit(store: Store, tokenizer: Tokenizer | None) -> Audit:
    tally, digests = _Tally(store), store.digests(np.arange(len(store)))
    speakers = tally.speakers
    changed = np.flatnonzero(tally.is_changed | ~tally.is_changed.any())
    rejections, lost = store.rejections(), defaultdict[str, float](float)
    for rejection in rejections:
        lost[rejection["reason"]] += rejection.get("seconds", 0) / 3600
    return Audit(
        layouts=store.origin.layouts,
        notes=list(_notes(store, tally.odd)),
        splits={split: _describe(store, split, tally) for split in store.splits},
        rejections=dict(Counter(rejection["reason"] for rejection in rejections).most_common()),
        samples=[
            (one.raw_text, one.text) for one in map(store.entry, changed[:: max(1, len(changed) // 3)][:3])
        ],
        leftover_marks=dict(tally.marks.most_common()),
        outside_vocabulary={
            c: n for c, n in tally.characters.most_common() if tokenizer and not tokenizer.covers(c)
        },
        shared_speakers={
            split: sorted(shared)
            for split in store.splits
            if split != "train" and (shared := speakers[split] & speakers.get("train", set()))
        },
        flags=[
            *tally.marked,
            *tally.odd,
            *tally.odd_rates,
            *_duplicates(store, digests),
            *_shared_with_train(store, "audio", digests),
            *_shared_with_train(store, "text", tally.text_hashes),
        ],
        rejected_hours=dict(lost),
        unknown_speakers=dict(tally.unknown_speakers),
        drafts=store.origin.drafts,
    )


def write_flags(store: Store, found: Audit) -> None:
    write_json_lines(store.folder / FLAGGED, (flag._asdict() for flag in found.flags))


def draft_warnings(store: Store, splits: Iterable[str]) -> Iterator[str]:
    for split in splits:
        if count := store.origin.drafts.get(split):
            yield (
                f"{count:,} of the {len(store.rows(split)):,} references in {split} are unedited drafts that "
                "a model wrote. A CER on them is agreement with that model, not accuracy. Correct them "
                "first."
            )


def _notes(store: Store, odd: Sequence[Flag]) -> Iterator[str]:
    origin = store.origin
    yield from origin.notes
    if origin.source_names[1:]:
        counts = np.bincount(store.source_numbers(np.arange(len(store)))).tolist()
        yield f"Clips by source: {list_counts(dict(zip(origin.source_names, counts, strict=True)), 100)}"
    if drafts := sum(origin.drafts.values()):
        yield f"{drafts:,} of {len(store):,} labels are unedited drafts that a model wrote."
    if odd:
        yield (
            f"{len(odd):,} transcript(s) have odd characters, such as {odd[0].detail} in {odd[0].id}. If a "
            "file was read in the wrong encoding, set data.encoding to cp949 or utf-8."
        )
    if origin.drawn_splits:
        yield f"Drawn from train with data.split_seed: {', '.join(origin.drawn_splits)}."
    if origin.pronunciation_only:
        yield "These transcripts hold only the pronunciation side. Score them with --rule kospeech."
    some = map(store.entry, range(0, len(store), len(store) // 20_000 + 1))
    order = guess_pair_order(entry.raw_text for entry in some if not entry.plain)
    if order and not store.is_plain and order != NotationSettings(**origin.notation).order:
        yield f"By their digits, the pairs seem to be the other way round. Set text.pair_order={order}."


def _describe(store: Store, split: str, tally: _Tally) -> dict[str, Any]:
    rows = store.rows(split)
    return {
        "clips": len(rows),
        "hours": store.hours(split),
        "speakers": len(tally.speakers[split]) or None,
        "seconds": np.percentile(store.samples[rows] / SAMPLE_RATE, [0, 50, 100]).tolist(),
        "characters": np.percentile(tally.lengths[rows], [0, 50, 100]).tolist(),
    }


def _unexplained_marks(entry: StoredUtterance) -> list[str]:
    is_ordinary = entry.plain and not shows_notation(entry.text)
    return sorted(leftover_marks(entry.text) - (_ORDINARY_SIGNS if is_ordinary else set()))


def _odd_rate(entry: StoredUtterance) -> Iterator[Flag]:
    characters = len(entry.text) - entry.text.count(" ")
    too_long = characters > MAX_CHARACTERS_PER_SECOND * entry.duration
    if too_long or characters < MIN_CHARACTERS_PER_SECOND * (entry.duration - SLACK_SECONDS):
        flag = f"text too {'long' if too_long else 'short'} for its audio"
        yield Flag(entry.id, flag, f"{characters} characters in {entry.duration:.1f} s")


def _duplicates(store: Store, digests: np.ndarray) -> Iterator[Flag]:
    for rows in map(store.rows, store.splits):
        for row, first in _twins(digests, rows, rows):
            yield Flag(store.id(row), "duplicate audio", f"the same as {store.id(first)}")


def _shared_with_train(store: Store, what: str, keys: np.ndarray) -> Iterator[Flag]:
    for split in store.splits[1:] if "train" in store.splits else ():
        for row, twin in _twins(keys, store.rows(split), store.rows("train")):
            yield Flag(
                store.id(row), f"{what} shared between train and {split}", f"the same as {store.id(twin)}"
            )


def _twins(keys: np.ndarray, rows: np.ndarray, among: np.ndarray) -> list[list[int]]:
    """Each of `rows` whose key is that of another row `among` those, with the first such row."""
    known, firsts = np.unique(keys[among], return_index=True)
    twins = among[firsts[known.searchsorted(keys[rows]).clip(max=len(known) - 1)]]
    return np.stack([rows, twins], 1)[(keys[twins] == keys[rows]) & (twins != rows)].tolist()
