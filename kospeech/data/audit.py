"""What is in a prepared corpus, and what in it looks wrong. Doubtful clips are flagged, never dropped."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from kospeech.console import list_counts
from kospeech.data.store import Store, StoredUtterance
from kospeech.text.notation import guess_pair_order, leftover_marks
from kospeech.text.units import Tokenizer

MAX_CHARACTERS_PER_SECOND = 15.0
"""Fast Korean has about 9 syllables a second."""
MIN_CHARACTERS_PER_SECOND = 0.7
SLACK_SECONDS = 3.0
"""Silence that a clip may hold besides, before its text is called too short."""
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


def audit(store: Store, tokenizer: Tokenizer | None) -> Audit:
    entries = list(store.entries())
    by_split = {split: [entries[row] for row in store.rows(split)] for split in store.splits}
    speakers = {split: {entry.speaker for entry in part if entry.speaker} for split, part in by_split.items()}
    characters = Counter("".join(entry.text for entry in entries))
    marked = [
        (entry, marks) for entry in entries if not store.is_plain and (marks := leftover_marks(entry.text))
    ]
    changed = [entry for entry in entries if entry.raw_text != entry.text] or entries
    rejections, lost = store.rejections(), defaultdict[str, float](float)
    for rejection in rejections:
        lost[rejection["reason"]] += rejection.get("seconds", 0) / 3600
    odd = [
        Flag(entry.id, "odd characters", " ".join(found))
        for entry in entries
        if (found := _ODD.findall(entry.raw_text))
    ]
    return Audit(
        layouts=store.origin.layouts,
        notes=list(_notes(store, entries, odd)),
        splits={split: _describe(part, len(speakers[split])) for split, part in by_split.items()},
        rejections=dict(Counter(rejection["reason"] for rejection in rejections).most_common()),
        samples=[(entry.raw_text, entry.text) for entry in changed[:: max(1, len(changed) // 3)][:3]],
        leftover_marks=dict(Counter(mark for _, marks in marked for mark in sorted(marks)).most_common()),
        outside_vocabulary={
            c: n for c, n in characters.most_common() if tokenizer and not tokenizer.covers(c)
        },
        shared_speakers={
            split: sorted(shared)
            for split in store.splits
            if split != "train" and (shared := speakers[split] & speakers.get("train", set()))
        },
        flags=[
            *(Flag(entry.id, "leftover marks", " ".join(sorted(marks))) for entry, marks in marked),
            *odd,
            *_odd_rates(entries),
            *_duplicates(by_split),
            *_shared_with_train(by_split, "audio", lambda entry: entry.digest),
            *_shared_with_train(by_split, "text", lambda entry: entry.text.replace(" ", "")),
        ],
        rejected_hours=dict(lost),
        unknown_speakers=dict(Counter(entry.split for entry in entries if not entry.speaker)),
        drafts=store.origin.drafts,
    )


def draft_warnings(store: Store, splits: Iterable[str]) -> Iterator[str]:
    for split in splits:
        if split != "train" and (count := store.origin.drafts.get(split)):
            yield (
                f"{count:,} of the {len(store.rows(split)):,} references in {split} are unedited drafts that "
                "a model wrote. A CER on them is agreement with that model, not accuracy. Correct them "
                "first."
            )


def _notes(store: Store, entries: Sequence[StoredUtterance], odd: Sequence[Flag]) -> Iterator[str]:
    origin = store.origin
    yield from origin.notes
    if origin.source_names[1:]:
        counts = np.bincount(store.source_numbers(np.arange(len(store)))).tolist()
        yield f"Clips by source: {list_counts(dict(zip(origin.source_names, counts, strict=True)), 100)}"
    if drafts := sum(origin.drafts.values()):
        yield f"{drafts:,} of {len(entries):,} labels are unedited drafts that a model wrote."
    if odd:
        yield (
            f"{len(odd):,} transcript(s) have odd characters, such as {odd[0].detail} in {odd[0].id}. If a "
            "file was read in the wrong encoding, set data.encoding to cp949 or utf-8."
        )
    if origin.drawn_splits:
        yield f"Drawn from train with data.split_seed: {', '.join(origin.drawn_splits)}."
    if origin.pronunciation_only:
        yield "These transcripts hold only the pronunciation side. Score them with --rule kospeech."
    order = guess_pair_order(entry.raw_text for entry in entries[:: max(1, len(entries) // 20_000)])
    if order and not store.is_plain and order != origin.notation["pair_order"]:
        yield f"By their digits, the pairs seem to be the other way round. Set text.pair_order={order}."


def _describe(entries: Sequence[StoredUtterance], speakers: int) -> dict[str, Any]:
    seconds, characters = [entry.duration for entry in entries], [len(entry.text) for entry in entries]
    return {
        "clips": len(entries),
        "hours": sum(seconds) / 3600,
        "speakers": speakers or None,
        "seconds": np.percentile(seconds, [0, 50, 100]).tolist(),
        "characters": np.percentile(characters, [0, 50, 100]).tolist(),
    }


def _odd_rates(entries: Sequence[StoredUtterance]) -> Iterator[Flag]:
    for entry in entries:
        characters = len(entry.text) - entry.text.count(" ")
        too_long = characters > MAX_CHARACTERS_PER_SECOND * entry.duration
        if too_long or characters < MIN_CHARACTERS_PER_SECOND * (entry.duration - SLACK_SECONDS):
            flag = f"text too {'long' if too_long else 'short'} for its audio"
            yield Flag(entry.id, flag, f"{characters} characters in {entry.duration:.1f} s")


def _duplicates(by_split: dict[str, list[StoredUtterance]]) -> Iterator[Flag]:
    for entries in by_split.values():
        alike = defaultdict(list)
        for entry in entries:
            alike[entry.digest].append(entry.id)
        for first, *copies in alike.values():
            yield from (Flag(copy, "duplicate audio", f"the same as {first}") for copy in copies)


def _shared_with_train(
    by_split: dict[str, list[StoredUtterance]], what: str, key: Callable[[StoredUtterance], str]
) -> Iterator[Flag]:
    trained_on = {key(entry): entry.id for entry in by_split.get("train", [])}
    for split, entries in by_split.items():
        for entry in entries if split != "train" else ():
            if twin := trained_on.get(key(entry)):
                yield Flag(entry.id, f"{what} shared between train and {split}", f"the same as {twin}")
