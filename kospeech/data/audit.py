"""What is in a prepared corpus, and what in it looks wrong. Doubtful clips are flagged, never dropped."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from kospeech.audio.io.reading import SAMPLE_RATE
from kospeech.console import format_table, list_counts
from kospeech.data.prepare.rejections import in_hours
from kospeech.data.store.speech import Store, StoredUtterance
from kospeech.files.writing import write_json_lines
from kospeech.formats.stores import FLAGGED, REJECTED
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
_MARKED, _MISREAD = "leftover marks", "odd characters"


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
    rejected_hours: dict[str, float]
    """Both by reason."""
    samples: list[tuple[str, str]]
    """Transcripts before and after their notation was read."""
    leftover_marks: dict[str, int]
    outside_vocabulary: dict[str, int]
    shared_speakers: dict[str, list[str]]
    """Of each held-out split, the speakers who are in train too."""
    unknown_speakers: dict[str, int]
    """By split, the clips that name no speaker."""
    flags: dict[str, int]
    drafts: dict[str, int]
    """By split, the labels that a model wrote and nobody has edited."""

    def describe(self, folder: Path) -> Iterator[str]:
        """As `kospeech prepare` prints it."""
        yield f"Layout: {', '.join(self.layouts)}"
        yield from self.notes
        rows = [
            (
                name,
                f"{split['clips']:,}",
                f"{split['hours']:,.2f}",
                f"{split['speakers'] or 'unknown'}",
                " / ".join(f"{seconds:.1f}" for seconds in split["seconds"]),
                " / ".join(f"{characters:.0f}" for characters in split["characters"]),
            )
            for name, split in self.splits.items()
        ]
        yield "\n" + format_table(("Split", "Clips", "Hours", "Speakers", "Seconds*", "Characters*"), rows)
        yield "* shortest / median / longest\n\nTranscripts"
        yield from (f"  before  {raw}\n  after   {text}" for raw, text in self.samples)
        yield f"\nLeftover marks: {list_counts(self.leftover_marks)}"
        yield f"Characters outside the vocabulary: {list_counts(self.outside_vocabulary)}"
        yield f"Speakers shared with train: {self._describe_shared_speakers()}"
        yield from describe_reasons("Rejected", self.rejections, folder / REJECTED, self.rejected_hours)
        yield from describe_reasons("Flagged, and kept", self.flags, folder / FLAGGED, {})

    def findings(self, folder: Path) -> Iterator[str]:
        """In brief, for a run that has prepared its own source."""
        yield from self.notes
        if len(self.splits) > 1:
            yield f"Speakers shared with train: {self._describe_shared_speakers()}"
        if self.outside_vocabulary:
            yield f"Characters outside the vocabulary: {list_counts(self.outside_vocabulary)}"
        if self.flags:
            yield f"Flagged, and kept: {list_counts(self.flags)}. They are listed in {folder / FLAGGED}"

    def leak_warnings(self) -> Iterator[str]:
        for split in self.splits:
            clips = self.flags.get(f"audio shared between train and {split}")
            shared = {"speaker(s)": len(self.shared_speakers.get(split, ())), "clip(s)": clips}
            if what := " and ".join(f"{count:,} {name}" for name, count in shared.items() if count):
                yield f"{split} shares {what} with train, so its score is better than new speech would get."

    def _describe_shared_speakers(self) -> str:
        shared = list_counts({split: len(speakers) for split, speakers in self.shared_speakers.items()})
        if not (unknown := sum(self.unknown_speakers.values())):
            return shared
        known = f"unknown for {unknown:,} clips that name no speaker, and {shared} among the others"
        return (
            f"{known if any(split['speakers'] for split in self.splits.values()) else 'unknown'}. If dev or "
            "test has voices from train, its score is better than new speakers would get."
        )


def audit(store: Store, tokenizer: Tokenizer | None) -> Audit:
    """It also writes the store's list of flags."""
    import pandas as pd

    characters, flags, records = Counter[str](), list[Flag](), []
    for one in store.entries():
        characters.update(one.text)
        flags += _flags_of(one, has_marks=store.origin.notation["notation"] != "plain")
        text = len(one.text), hash(one.text.replace(" ", "")), one.raw_text != one.text
        records.append((store.splits.index(one.split), one.speaker or None, *text))
    # As objects, because pandas's own strings refuse a name that is not valid Unicode.
    clips = pd.DataFrame(records, columns=["split", "speaker", "characters", "text", "changed"], dtype=object)
    clips = clips.assign(audio=store.digests(clips.index), seconds=store.samples / SAMPLE_RATE)
    splits = {store.splits[number]: part for number, part in clips.groupby("split")}
    speakers = {name: set(part.speaker.dropna()) for name, part in splits.items()}
    flags = [*sorted(flags, key=lambda one: one.flag), *_twin_flags(store, splits)]
    write_json_lines(store.folder / FLAGGED, (flag._asdict() for flag in flags))
    rejected = pd.DataFrame(store.rejections(), columns=["reason", "seconds"], dtype=object)
    changed = np.flatnonzero(clips.changed) if clips.changed.any() else range(len(store))
    shown = changed[:: max(1, len(changed) // 3)][:3]
    lacking = [(c, count) for c, count in characters.most_common() if tokenizer and not tokenizer.covers(c)]
    marks = Counter(mark for one in flags if one.flag == _MARKED for mark in one.detail.split())
    return Audit(
        layouts=store.origin.layouts,
        notes=list(_notes(store, [one for one in flags if one.flag == _MISREAD])),
        splits={name: _figures(part) for name, part in splits.items()},
        rejections=rejected.reason.value_counts().to_dict(),
        rejected_hours=(rejected.groupby("reason").seconds.sum() / 3600).to_dict(),
        samples=[(one.raw_text, one.text) for one in store.entries(shown)],
        leftover_marks=dict(marks.most_common()),
        outside_vocabulary=dict(lacking),
        shared_speakers={
            name: sorted(shared)
            for name in splits
            if name != "train" and (shared := speakers[name] & speakers.get("train", set()))
        },
        unknown_speakers={name: n for name, part in splits.items() if (n := int(part.speaker.isna().sum()))},
        flags=dict(Counter(one.flag for one in flags)),
        drafts=store.origin.drafts,
    )


def draft_warnings(store: Store, splits: Iterable[str]) -> Iterator[str]:
    for split in splits:
        if count := store.origin.drafts.get(split):
            yield (
                f"{count:,} of the {len(store.rows(split)):,} references in {split} are unedited drafts that "
                "a model wrote. A CER on them is agreement with that model, not accuracy. Correct them first."
            )


def describe_reasons(
    title: str, counts: Mapping[str, int], listing: Path, hours: Mapping[str, float]
) -> Iterator[str]:
    def with_audio(hours: float) -> str:
        return f", with {in_hours(3600 * hours)} of audio" if hours else ""

    total = f"{sum(counts.values()):,}{with_audio(sum(hours.values()))}, listed in {listing}"
    yield f"\n{title}: {total if counts else 'none'}"
    for reason, count in counts.items():
        yield f"{count:>8,}  {reason}{with_audio(hours.get(reason, 0))}"


def _notes(store: Store, misread: list[Flag]) -> Iterator[str]:
    origin = store.origin
    yield from origin.notes
    if origin.source_names[1:]:
        yield f"Clips by source: {list_counts(Counter(map(store.source_name, range(len(store)))), 100)}"
    if drafts := sum(origin.drafts.values()):
        yield f"{drafts:,} of {len(store):,} labels are unedited drafts that a model wrote."
    if misread:
        yield (
            f"{len(misread):,} transcript(s) have odd characters, such as {misread[0].detail} in "
            f"{misread[0].id}. If a file was read in the wrong encoding, set data.encoding to cp949 or utf-8."
        )
    if origin.drawn_splits:
        yield f"Drawn from train with data.split_seed: {', '.join(origin.drawn_splits)}."
    if origin.pronunciation_only:
        yield "These transcripts hold only the pronunciation side. Score them with --rule kospeech."
    order = guess_pair_order(entry.raw_text for entry in store.some_entries(20_000) if not entry.plain)
    own = store.notation(NotationSettings(**origin.notation))
    if order and own.notation != "plain" and order != own.order:
        yield f"By their digits, the pairs seem to be the other way round. Set text.pair_order={order}."


def _figures(clips: Any) -> dict[str, Any]:
    spreads = {name: np.percentile(clips[name], [0, 50, 100]).tolist() for name in ("seconds", "characters")}
    hours, speakers = float(clips.seconds.sum() / 3600), clips.speaker.nunique()
    return {"clips": len(clips), "hours": hours, "speakers": speakers or None, **spreads}


def _flags_of(entry: StoredUtterance, has_marks: bool) -> Iterator[Flag]:
    is_ordinary = entry.plain and not shows_notation(entry.text)
    if has_marks and (marks := leftover_marks(entry.text) - (_ORDINARY_SIGNS if is_ordinary else set())):
        yield Flag(entry.id, _MARKED, " ".join(sorted(marks)))
    if odd := _ODD.findall(entry.raw_text):
        yield Flag(entry.id, _MISREAD, " ".join(odd))
    characters = len(entry.text) - entry.text.count(" ")
    too_long = characters > MAX_CHARACTERS_PER_SECOND * entry.duration
    if too_long or characters < MIN_CHARACTERS_PER_SECOND * (entry.duration - SLACK_SECONDS):
        flag = f"text too {'long' if too_long else 'short'} for its audio"
        yield Flag(entry.id, flag, f"{characters} characters in {entry.duration:.1f} s")


def _twin_flags(store: Store, splits: dict[str, Any]) -> Iterator[Flag]:
    """Clips with the sound of an earlier one of their split, or with the sound or text of one in train."""

    def twins(flag: str, keys: Any, among: Any) -> Iterator[Flag]:
        firsts = among.drop_duplicates()
        found = keys[keys.isin(firsts) & ~keys.index.isin(firsts.index)]
        for row, twin in found.map(dict(zip(firsts, firsts.index, strict=True))).items():
            yield Flag(store.id(row), flag, f"the same as {store.id(twin)}")

    for clips in splits.values():
        yield from twins("duplicate audio", clips.audio, clips.audio)
    for key, name in product(("audio", "text"), store.splits[1:] if "train" in splits else ()):
        yield from twins(f"{key} shared between train and {name}", splits[name][key], splits["train"][key])
