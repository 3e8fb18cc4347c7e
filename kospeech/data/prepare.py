"""From a corpus as its user holds it to a prepared store."""

import os
import shutil
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

import numpy as np
from pydantic import Field

from kospeech.audio.features import FrontEnd
from kospeech.audio.reading import SAMPLE_RATE, AudioSettings, estimate_seconds
from kospeech.config import PathList, PathText, Share, resolve_path
from kospeech.console import say
from kospeech.corpora import (
    CorpusSettings,
    Rejection,
    Utterance,
    assign_splits,
    read_corpus,
    source_signature,
)
from kospeech.data.arrays import features_folder, waiting_lock
from kospeech.data.extraction import Extraction
from kospeech.data.store import (
    FLAGGED,
    HEADER,
    INDEX,
    MANIFEST,
    REJECTED,
    VERSION,
    Entry,
    Origin,
    Store,
    is_store,
    short_hash,
    write_store,
)
from kospeech.errors import KospeechError, UnusableUtterance
from kospeech.files.writing import write_json_lines, write_text
from kospeech.text.notation import NotationSettings, normalize

UNFINISHED = "unfinished.txt"
"""Marks a folder that is being prepared, and holds the key of that work."""


class DataSettings(CorpusSettings):
    corpus: PathList = Field(default_factory=list)
    """One raw source or several, or one prepared folder."""
    cache_dir: PathText = "cache"
    """Where raw sources are prepared."""
    max_hours: float | None = Field(None, gt=0)
    """Train on a seeded subset. Dev and test stay whole, so scores can be compared."""
    max_rejected: Share = 0.1
    store_features: bool = True
    """Stored features take 58 MB an hour. Without them, the loader computes features in every epoch."""
    workers: int | None = Field(None, ge=1)
    """Threads that prepare the corpus; by default, one for each core, up to 16."""

    @property
    def threads(self) -> int:
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
        return self.workers or min(cores or 1, 16)


def open_corpus(
    data: DataSettings,
    audio: AudioSettings,
    notation: NotationSettings,
    front_end: FrontEnd,
    out: Path | None = None,
) -> Store:
    """The store of `data.corpus`. A raw source is prepared in `out` or the cache, if it has not been."""
    sources = _find_sources(data)
    if is_store(sources[0]):
        if out or data.max_hours:
            remedy = "Name the raw source" if out else "For data.max_hours, name the raw source"
            raise KospeechError(f"{sources[0]} is already prepared. {remedy}.")
        return Store(sources[0])
    notation = NotationSettings(**{name: getattr(notation, name) for name in NotationSettings.model_fields})
    reading = data.model_dump(mode="json", include={*CorpusSettings.model_fields, "max_hours"})
    signature = source_signature(sources, data)
    key = short_hash(VERSION, list(map(str, sources)), signature, reading, audio.plain(), notation.plain())
    folder = out or resolve_path(data.cache_dir) / f"{sources[0].stem[:40]}-{key}"
    for source in sources:
        if folder.is_relative_to(source):
            raise KospeechError(
                f"{folder} lies inside the source {source}, which is never written to. "
                f"Point {'--out' if out else 'data.cache_dir'} elsewhere."
            )
    if not _is_ready(folder, key):
        with waiting_lock(folder):
            if not _is_ready(folder, key):
                _prepare(
                    sources, folder, key, data, audio, notation, front_end if data.store_features else None
                )
    store = Store(folder)
    _check_rejections(sum(store.origin.rejected.values()), len(store), folder, data)
    return store


def _find_sources(data: DataSettings) -> list[Path]:
    sources = [resolve_path(source) for source in data.corpus]
    if not sources:
        raise KospeechError("data.corpus is not set. Add data.corpus=PATH to the command.")
    for source in sources:
        if not source.exists():
            raise KospeechError(f"data.corpus: there is no file or folder {source}.")
        if is_store(source) and len(sources) > 1:
            raise KospeechError(f"{source} is already prepared. Only raw sources can be combined.")
        if not is_store(source) and (source / UNFINISHED).is_file():
            raise KospeechError(f"{source} is only half prepared. Run the same `prepare` again to finish it.")
    return sources


def _is_ready(folder: Path, key: str) -> bool:
    return is_store(folder) and Store(folder).origin.key == key


def _prepare(
    sources: list[Path],
    folder: Path,
    key: str,
    data: DataSettings,
    audio: AudioSettings,
    notation: NotationSettings,
    front_end: FrontEnd | None,
) -> None:
    say(f"Preparing {', '.join(map(str, sources))} in {folder}")
    corpus = read_corpus(sources, data)
    _claim(folder, key)
    rejections = list(corpus.rejections)
    utterances, texts = [], []
    for utterance in _subset(assign_splits(corpus.utterances, data), data.max_hours, audio):
        try:
            texts.append(normalize(utterance.raw_text, notation))
            utterances.append(utterance)
        except UnusableUtterance as problem:
            rejections.append(_rejection(utterance, problem.reason, problem.detail))

    work = features_folder(folder, front_end) if front_end else folder / "features-none"
    extraction = Extraction(work, [utterance.audio for utterance in utterances], audio, front_end)
    clips = extraction.run(data.threads)
    entries = []
    for one, text, clip in zip(utterances, texts, clips, strict=True):
        if clip.reason:
            rejections.append(_rejection(one, clip.reason, clip.detail))
            continue
        split, seconds = one.split or "train", clip.samples / SAMPLE_RATE
        entries.append(Entry(one.id, split, one.audio, seconds, one.raw_text, text, one.speaker, clip.digest))

    write_json_lines(folder / REJECTED, map(asdict, rejections))
    _check_rejections(len(rejections), len(entries), folder, data, rejections)
    extraction.write_index(clips, np.flatnonzero([not clip.reason for clip in clips]))
    given_splits = {utterance.split or "train" for utterance in corpus.utterances}
    origin = Origin(
        key=key,
        layouts=corpus.layouts,
        notes=corpus.notes,
        notation=notation.plain(),
        audio=audio.plain(),
        drawn_splits=sorted({entry.split for entry in entries} - given_splits),
        pronunciation_only=any(utterance.pronunciation_only for utterance in utterances),
        rejected=dict(Counter(rejection.split or "" for rejection in rejections)),
    )
    write_store(folder, entries, origin)
    extraction.clean_up()
    (folder / UNFINISHED).unlink()


def _claim(folder: Path, key: str) -> None:
    """Keep what an interrupted run of the same work left, and clear out any other store."""
    marker = folder / UNFINISHED
    if marker.is_file() and marker.read_bytes() == key.encode() and not is_store(folder):
        return
    patterns = (HEADER, MANIFEST, REJECTED, INDEX, FLAGGED, f"*-{'[0-9a-f]' * 12}", "features-none")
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


def _subset(utterances: list[Utterance], max_hours: float | None, audio: AudioSettings) -> list[Utterance]:
    if max_hours is None:
        return utterances
    kept = np.array([utterance.split != "train" for utterance in utterances])
    seconds = 0.0
    for count, row in enumerate(np.random.default_rng(0).permutation(np.flatnonzero(~kept))):
        seconds += min(estimate_seconds(utterances[row].audio, audio), audio.max_seconds)
        if count and seconds > max_hours * 3600:
            break
        kept[row] = True
    return [utterances[row] for row in np.flatnonzero(kept)]


def _rejection(utterance: Utterance, reason: str, detail: str) -> Rejection:
    return Rejection(utterance.id, str(utterance.audio), reason, detail, utterance.split)


def _check_rejections(
    rejected: int, usable: int, folder: Path, data: DataSettings, rejections: Sequence[Rejection] = ()
) -> None:
    if usable and rejected <= data.max_rejected * (rejected + usable):
        return
    reasons = Counter(rejection.reason for rejection in rejections).most_common(3)
    commonest = "".join(f" {reason}: {count:,}." for reason, count in reasons)
    remedy = f" Mend them, or raise data.max_rejected (now {data.max_rejected:g})." if usable else ""
    raise KospeechError(
        f"{rejected:,} of {rejected + usable:,} utterances are unusable.{commonest} "
        f"{folder / REJECTED} lists them.{remedy}"
    )
