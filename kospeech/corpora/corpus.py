"""Sources in, utterances out."""

import hashlib
import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from kospeech.audio.locator import AudioLocator
from kospeech.audio.reading import AUDIO_SUFFIXES
from kospeech.corpora.ids import assign_ids
from kospeech.corpora.pairing import Pair, Pairing
from kospeech.corpora.readers import READERS
from kospeech.corpora.records import Corpus, Rejection, Utterance
from kospeech.corpora.settings import CorpusSettings
from kospeech.corpora.source import Source, files_of, name_sources
from kospeech.errors import KospeechError
from kospeech.files.archives import ARCHIVE_NAME

_LIST_SUFFIXES = {".scp", ".csv", ".tsv", ".xlsx", ".jsonl"}


def read_corpus(sources: Sequence[Path], settings: CorpusSettings) -> Corpus:
    """Read `sources` as one corpus. No audio is opened, and the text keeps its notation."""
    source = Source(sources)
    pairing = _pair(source, settings)
    rejections = pairing.rejections()
    if not pairing.pairs:
        raise KospeechError(_explain_emptiness(pairing, rejections))
    pairs = sorted(pairing.pairs, key=_place)
    utterances = list(map(_utterance, assign_ids(pairs), pairs))
    return Corpus(utterances, rejections, pairing.layouts, list(_notes(pairing, rejections)))


def source_signature(sources: Sequence[Path], settings: CorpusSettings | None = None) -> str:
    """A hash of paths, sizes and times that changes when the sources, or the files that they list, do.

    Lists are read only where they may lead outside the sources. `settings` says how to read them.
    """
    entries = list(files_of(name_sources(sources)))
    suffixes = {entry.suffix for entry in entries}
    has_audio = bool(suffixes & AUDIO_SUFFIXES) or any(ARCHIVE_NAME.fullmatch(each.name) for each in entries)
    if suffixes & _LIST_SUFFIXES or not has_audio:
        with suppress(KospeechError):  # Reading the corpus will report it.
            entries += sorted(_pair(Source(sources), settings or CorpusSettings()).source.outside)
    digest = hashlib.sha256()
    for entry in entries:
        with suppress(OSError):
            status = os.stat(entry.file)  # noqa: PTH116 (A million Paths would take seconds.)
            digest.update(b"%b\0%d\0%d\0" % (os.fsencode(entry.file), status.st_size, status.st_mtime_ns))
    return digest.hexdigest()[:16]


def _pair(source: Source, settings: CorpusSettings) -> Pairing:
    pairing = Pairing(source)
    for layout in READERS if settings.layout == "auto" else [settings.layout]:
        pairing.add(layout, READERS[layout](source, settings))
    return pairing


def _explain_emptiness(pairing: Pairing, rejections: list[Rejection]) -> str:
    source = pairing.source
    explained = [rejection for rejection in [*rejections, *pairing.strays] if rejection.detail]
    causes = [*source.notes, *source.hints[:1], *(f"{each.reason}: {each.detail}" for each in explained[:1])]
    return (
        f"Found no clip with a transcript in {', '.join(map(str, source.roots.values()))} "
        f"({len(source.clips):,} audio files). "
        + "".join(f"{cause.rstrip('.')}. " for cause in causes)
        + f"Give sources that hold both audio and text, in one of these layouts: {', '.join(READERS)}."
    )


def _notes(pairing: Pairing, rejections: list[Rejection]) -> Iterator[str]:
    """What was passed over without being rejected."""
    source = pairing.source
    yield from source.notes
    if any(rejection.reason == "missing transcript" for rejection in rejections):
        yield from source.hints[:3]
    if pairing.strays:
        count, example = len(pairing.strays), pairing.strays[0].detail
        yield f"{count:,} transcript(s) that lead to no clip were passed over ({example})."
    if len(source.roots) > 1:
        used = {entry.folder for pair in pairing.pairs for entry in (pair.clip, pair.transcript.document)}
        used = {folder.partition("/")[0] for folder in used}
        for name, path in source.roots.items():
            if not ARCHIVE_NAME.fullmatch(name) and name.partition("/")[0] not in used:
                yield f"No utterance came from {path}."


def _place(pair: Pair) -> tuple[str, int, float]:
    """The segments of one channel of a recording stay together, so that it is decoded once."""
    return pair.clip.name, pair.transcript.channel or 0, pair.transcript.start or 0.0


def _utterance(identifier: str, pair: Pair) -> Utterance:
    clip, transcript, _ = pair
    is_part = transcript.is_segment or transcript.channel is not None
    return Utterance(
        id=identifier,
        audio=AudioLocator(clip.file, clip.member, transcript.channel, transcript.start, transcript.end),
        raw_text=str(transcript.text),
        split=pair.split,
        speaker=transcript.speaker,
        recording=transcript.recording or (clip.name.partition("/")[2] if is_part else None),
        pronunciation_only=transcript.pronunciation_only,
    )
