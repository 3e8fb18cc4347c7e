"""From a corpus as its user holds it to a prepared store."""

import shutil
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from kospeech.audio.features import FrontEnd
from kospeech.audio.reading import SAMPLE_RATE, AudioSettings
from kospeech.console import say
from kospeech.corpora import Corpus, Rejection, Utterance, assign_splits, read_corpus, source_signature
from kospeech.data.arrays import features_folder, waiting_lock
from kospeech.data.extraction import Clip, Extraction
from kospeech.data.settings import DataSettings
from kospeech.data.store import (
    FILES,
    REJECTED,
    VERSION,
    Entry,
    Origin,
    Store,
    is_store,
    short_hash,
    write_store,
)
from kospeech.data.subsets import thinned
from kospeech.errors import KospeechError, UnusableUtterance
from kospeech.files.writing import write_json_lines, write_text
from kospeech.text.notation import NotationSettings, normalize

UNFINISHED = "unfinished.txt"
"""Marks a folder that is being prepared, and holds the key of that work."""


@dataclass(frozen=True)
class Preparation:
    sources: list[Path]
    data: DataSettings
    audio: AudioSettings
    notation: NotationSettings
    front_end: FrontEnd | None
    """None when features are not to be stored."""

    @cached_property
    def key(self) -> str:
        """Changes when the sources do, or a setting that decides what is read from them."""
        settings = self.data.reading(), self.data.max_hours, self.audio.plain(), self.notation.plain()
        return short_hash(VERSION, self._names, source_signature(self.sources, self.data), settings)

    @property
    def _names(self) -> list[str]:
        return [str(source) for source in self.sources]

    def ensure(self, folder: Path) -> Store:
        """The store in `folder`, after whatever is left of the work."""
        if not self._is_done(folder):
            with waiting_lock(folder):
                if not self._is_done(folder):
                    self._run(folder)
        store = Store(folder)
        self._check_rejections(sum(store.origin.rejected.values()), len(store), folder)
        return store

    def _is_done(self, folder: Path) -> bool:
        if not is_store(folder):
            return False
        origin = Store(folder).origin
        if origin.sources != self._names:
            others = ", ".join(origin.sources)
            raise KospeechError(f"{folder} holds the store of {others}. Delete it, or choose another folder.")
        return origin.key == self.key

    def _run(self, folder: Path) -> None:
        say(f"Preparing {', '.join(self._names)} in {folder}")
        corpus = read_corpus(self.sources, self.data)
        _claim(folder, self.key)
        rejections, readable = list(corpus.rejections), []
        for utterance in thinned(
            assign_splits(corpus.utterances, self.data), self.data.max_hours, self.audio
        ):
            try:
                readable.append((utterance, normalize(utterance.raw_text, self.notation)))
            except UnusableUtterance as problem:
                rejections.append(_rejection(utterance, problem))

        work = features_folder(folder, self.front_end) if self.front_end else folder / "features-none"
        extraction = Extraction(work, [one.audio for one, _ in readable], self.audio, self.front_end)
        clips, entries = extraction.run(self.data.threads), []
        for (utterance, text), clip in zip(readable, clips, strict=True):
            if clip.reason:
                rejections.append(_rejection(utterance, clip))
            else:
                entries.append(_entry(utterance, text, clip))

        write_json_lines(folder / REJECTED, map(asdict, rejections))
        try:
            self._check_rejections(len(rejections), len(entries), folder, rejections)
        except KospeechError:
            extraction.clean_up()  # The cure may be to install ffmpeg, so the next run must try them again.
            raise
        extraction.write_index(clips, np.flatnonzero([not clip.reason for clip in clips]))
        write_store(folder, entries, self._origin(corpus, entries, rejections))
        extraction.clean_up()
        (folder / UNFINISHED).unlink()

    def _origin(self, corpus: Corpus, entries: list[Entry], rejections: list[Rejection]) -> Origin:
        given_splits = {utterance.split or "train" for utterance in corpus.utterances}
        return Origin(
            key=self.key,
            sources=self._names,
            reading=self.data.reading(),
            layouts=corpus.layouts,
            notes=corpus.notes,
            notation=self.notation.plain(),
            audio=self.audio.plain(),
            drawn_splits=sorted({entry.split for entry in entries} - given_splits),
            pronunciation_only=any(utterance.pronunciation_only for utterance in corpus.utterances),
            rejected=dict(Counter(rejection.split or "" for rejection in rejections)),
        )

    def _check_rejections(
        self, rejected: int, usable: int, folder: Path, known: Sequence[Rejection] = ()
    ) -> None:
        limit = self.data.max_rejected
        if usable and rejected <= limit * (rejected + usable):
            return
        reasons = Counter(rejection.reason for rejection in known).most_common(3)
        commonest = "".join(f", {count:,} for {reason}" for reason, count in reasons)
        remedy = f" Mend them, or raise data.max_rejected (now {limit:g})." if usable else ""
        raise KospeechError(
            f"{rejected:,} of {rejected + usable:,} utterances are unusable{commonest}. "
            f"{folder / REJECTED} lists them.{remedy}"
        )


def _claim(folder: Path, key: str) -> None:
    """Keep what an interrupted run of the same work left, and clear out any other store."""
    marker = folder / UNFINISHED
    if marker.is_file() and marker.read_bytes() == key.encode() and not is_store(folder):
        return
    patterns = (*FILES, f"*-{'[0-9a-f]' * 12}", "features-none")
    old = [path for pattern in patterns for path in folder.glob(pattern)]
    if old and not (marker.is_file() or is_store(folder)):
        raise KospeechError(f"{old[0]} is not part of a prepared store. Prepare into another folder.")
    write_text(marker, "")
    for path in old:
        if path.is_dir():
            shutil.rmtree(path)
        else:
            path.unlink()
    write_text(marker, key)


def _entry(utterance: Utterance, text: str, clip: Clip) -> Entry:
    return Entry(
        id=utterance.id,
        split=utterance.split or "train",
        audio=utterance.audio,
        duration=clip.samples / SAMPLE_RATE,
        raw_text=utterance.raw_text,
        text=text,
        speaker=utterance.speaker,
        digest=clip.digest,
    )


def _rejection(utterance: Utterance, problem: UnusableUtterance | Clip) -> Rejection:
    return Rejection(utterance.id, str(utterance.audio), problem.reason, problem.detail, utterance.split)
