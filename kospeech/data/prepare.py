"""From a corpus as its user holds it to a prepared store."""

import shutil
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import asdict
from pathlib import Path

import numpy as np

from kospeech.audio.features import FrontEnd
from kospeech.audio.reading import SAMPLE_RATE, AudioSettings, estimate_seconds
from kospeech.config import flatten, resolve_path
from kospeech.console import say, warn
from kospeech.corpora import (
    Rejection,
    Utterance,
    assign_splits,
    read_corpus,
    source_signature,
)
from kospeech.data.arrays import features_folder, waiting_lock
from kospeech.data.extraction import Extraction
from kospeech.data.settings import DataSettings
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
        if out:
            raise KospeechError(f"{sources[0]} is already prepared. Name the raw source.")
        store = Store(sources[0])
        _warn_of_ignored_settings(store, data, audio)
        return store
    notation = NotationSettings(**{name: getattr(notation, name) for name in NotationSettings.model_fields})
    settings = data.reading(), data.max_hours, audio.plain(), notation.plain()
    key = short_hash(VERSION, list(map(str, sources)), source_signature(sources, data), settings)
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
                stored_front_end = front_end if data.store_features else None
                _prepare(sources, folder, key, data, audio, notation, stored_front_end)
    store = Store(folder)
    _check_rejections(sum(store.origin.rejected.values()), len(store), folder, data)
    return store


def subset(store: Store, max_hours: float | None) -> np.ndarray:
    """The rows of the training split, or a seeded choice of them that lasts up to `max_hours`."""
    rows = store.rows("train")
    return rows[_seeded_choice(len(rows), lambda n: store.samples[rows[n]] / SAMPLE_RATE, max_hours)]


def _seeded_choice(count: int, seconds_of: Callable[[int], float], max_hours: float | None) -> np.ndarray:
    """[count]: which clips to keep, at least one. Only those, and one more, are asked for their length."""
    kept, seconds = np.full(count, max_hours is None), 0.0
    for taken, clip in enumerate(np.random.default_rng(0).permutation(count) if max_hours else ()):
        seconds += seconds_of(clip)
        if taken and max_hours and seconds > max_hours * 3600:
            break
        kept[clip] = True
    return kept


def _warn_of_ignored_settings(store: Store, data: DataSettings, audio: AudioSettings) -> None:
    asked = {"data": data.reading(), "audio": audio.plain()}
    defaults = dict(flatten({"data": DataSettings().reading(), "audio": AudioSettings().plain()}))
    prepared = dict(flatten({"data": store.origin.reading, "audio": store.origin.audio}))
    for key, value in flatten(asked):
        if value not in (defaults.get(key), prepared.get(key)):
            warn(f"{key}={value} has no effect: {store.folder} was prepared with {prepared.get(key)}.")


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
    if is_store(folder) and (others := Store(folder).origin.sources) != list(map(str, sources)):
        raise KospeechError(f"{folder} holds the store of {', '.join(others)}. Delete it, or choose another.")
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
    try:
        _check_rejections(len(rejections), len(entries), folder, data, rejections)
    except KospeechError:
        extraction.clean_up()  # The cure may be to install ffmpeg, so the next run must try them again.
        raise
    extraction.write_index(clips, np.flatnonzero([not clip.reason for clip in clips]))
    given_splits = {utterance.split or "train" for utterance in corpus.utterances}
    origin = Origin(
        key=key,
        sources=list(map(str, sources)),
        reading=data.reading(),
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
    """As `subset`, but before any audio is decoded, so that a trial on a large corpus is quick."""
    training = [utterance for utterance in utterances if utterance.split == "train"]
    kept = iter(
        _seeded_choice(len(training), lambda n: estimate_seconds(training[n].audio, audio), max_hours)
    )
    return [utterance for utterance in utterances if utterance.split != "train" or next(kept)]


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
