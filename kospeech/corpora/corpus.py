"""Sources in, utterances out."""

import hashlib
import heapq
import itertools
import os
import re
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

from kospeech.audio.io.reading import AUDIO_SUFFIXES
from kospeech.corpora.finder import landmarks
from kospeech.corpora.pairing import MatchedClip, Pairing
from kospeech.corpora.readers import READERS
from kospeech.corpora.records import Corpus, Rejection, Utterance
from kospeech.corpora.settings import CorpusSettings
from kospeech.corpora.source import Source, files_of, name_sources
from kospeech.errors import KospeechError
from kospeech.files.archives import ARCHIVE_NAME
from kospeech.files.drafts import RecordedDrafts
from kospeech.files.tree import SourceFile

_LIST_SUFFIXES = {".scp", ".csv", ".tsv", ".xlsx", ".jsonl", ".list", ".gz"}
_MAYBE_LISTS = {".json", ".ndjson", ".txt", ".trn"}
_MOST_LISTS = 1000
# An absolute path, or one that climbs, at the start of a line or a cell. A byte order mark may be before it.
_OUTWARD_PATH = re.compile(
    rb"""[\n\r\t"',;|\xbf\xfe\xff] ?(?:[/\\]|\.\.|[A-Za-z]:)[^\n\t"(]{0,999}?\.\w{3,4}\b"""
)


def read_corpus(sources: Sequence[Path], settings: CorpusSettings) -> Corpus:
    """Read `sources` as one corpus. No audio is opened, and the text keeps its notation."""
    corpus, pairs = _read_pairs(sources, settings)
    pairs.sort(key=_place)
    drafts, ids, roots = RecordedDrafts(), _assign_ids(pairs), name_sources(sources)
    while pairs:  # Each gives up its memory as its utterance is made.
        clip, transcript, _ = pair = pairs.pop()
        transcript.is_draft |= drafts.holds(transcript.document, clip.stem, str(transcript.text))
        corpus.utterances.append(_utterance(ids.pop(), pair, _source_name(transcript.document, roots)))
    corpus.utterances.reverse()
    return corpus


def _read_pairs(sources: Sequence[Path], settings: CorpusSettings) -> tuple[Corpus, list[MatchedClip]]:
    """The corpus has no utterances yet. The index of the files is dropped on return."""
    pairing = Pairing(Source(sources, settings), settings)
    rejections = pairing.rejections()
    if not pairing.pairs:
        raise KospeechError(_explain_emptiness(pairing, rejections))
    notes = [*_notes(pairing, rejections), *_name_speakers(pairing.pairs, settings.speaker_pattern)]
    return Corpus([], rejections, pairing.layouts, notes), pairing.pairs


def _source_name(document: SourceFile, roots: dict[str, Path]) -> str:
    """A folder's or a zip's own name, or a list's with its folder's. It has no dot, as it is a key."""
    first, _, rest = document.name.partition("/")
    name = f"{first}/{rest.rpartition('.')[0] or rest}" if document.name in roots else first
    return sys.intern(name.replace(".", "_"))


def source_signature(sources: Sequence[Path], settings: CorpusSettings | None = None) -> str:
    """A hash of paths, sizes and times that changes when the sources, or the files that they list, do.

    Lists are read only where they may lead outside the sources. `settings` says how to read them.
    """
    entries = list(files_of(roots := name_sources(sources)))
    if _may_lead_outside(entries, roots):
        settings = settings or CorpusSettings()
        with suppress(KospeechError):  # Reading the corpus will report it.
            outside = Pairing(Source(sources, settings), settings).source.outside
            entries += sorted(outside, key=lambda entry: (entry.name, entry.file))
    if settings:
        entries += [SourceFile("", file) for file in (settings.catalogue, settings.exclude) if file]
    digest = hashlib.sha256()
    for entry in entries:
        with suppress(OSError):
            status = os.stat(entry.file)  # noqa: PTH116 (A million Paths would take seconds.)
            digest.update(b"%b\0%d\0%d\0" % (os.fsencode(entry.file), status.st_size, status.st_mtime_ns))
    return digest.hexdigest()[:16]


def _may_lead_outside(entries: list[SourceFile], roots: dict[str, Path]) -> bool:
    stems = {entry.stem for entry in entries if entry.suffix in AUDIO_SUFFIXES}
    others = [entry for entry in entries if entry.suffix not in AUDIO_SUFFIXES]
    documents = [entry for entry in others if not ARCHIVE_NAME.fullmatch(entry.name)]
    if not stems and len(documents) == len(others):
        return True
    if any(entry.suffix in _LIST_SUFFIXES or entry.name in roots for entry in documents):
        return True
    # Other documents are mostly one clip's label each, by the thousand. A list among them is larger.
    with suppress(OSError, KospeechError):
        unpaired = (entry for entry in documents if entry.stem not in stems and entry.suffix in _MAYBE_LISTS)
        largest = heapq.nlargest(_MOST_LISTS, unpaired, key=lambda entry: os.stat(entry.file).st_size)  # noqa: PTH116
        return any(_OUTWARD_PATH.search(b"\n" + entry.read_bytes().replace(b"\0", b"")) for entry in largest)
    return True


def _explain_emptiness(pairing: Pairing, rejections: list[Rejection]) -> str:
    source = pairing.source
    explained = [rejection for rejection in [*rejections, *pairing.strays] if rejection.detail]
    causes = [
        *source.notes,
        *sorted(source.hints, key=len)[-1:],
        *(f"{each.reason}: {each.detail}" for each in explained[:1]),
    ]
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
    if any(rejection.reason in ("missing transcript", "unknown JSON keys") for rejection in rejections):
        yield from source.hints[:3]
    if moved := [pair for pair in pairing.pairs if not pair.strength and _names_other_folder(pair)]:
        yield (
            f"{len(moved):,} transcript(s) name a folder that is not here, and were paired by the file's "
            f"name alone, such as '{moved[0].transcript.audio}' with {moved[0].clip}."
        )
    if pairing.strays:
        count, example = len(pairing.strays), pairing.strays[0].detail
        yield f"{count:,} transcript(s) that lead to no clip were passed over ({example})."
    if len(source.roots) > 1:
        used = {entry.folder for pair in pairing.pairs for entry in (pair.clip, pair.transcript.document)}
        used = {folder.partition("/")[0] for folder in used}
        for name, path in source.roots.items():
            if not ARCHIVE_NAME.fullmatch(name) and name.partition("/")[0] not in used:
                yield f"No utterance came from {path}."


def _names_other_folder(pair: MatchedClip) -> bool:
    return bool(landmarks(pair.transcript.written_folder) and landmarks(pair.clip.folder)[1:])


def _place(pair: MatchedClip) -> tuple[Any, ...]:
    """By name. The segments of one channel of a recording stay together, so that it is decoded once."""
    clip, transcript, _ = pair
    return *_parts_of(clip.folder), clip.basename, transcript.channel or 0, transcript.start or 0.0


@lru_cache(maxsize=1024)
def _parts_of(folder: str) -> list[str]:
    """They sort as the whole name would, and its clips share them."""
    return [f"{part}/" for part in folder.split("/")]


def _name_speakers(pairs: list[MatchedClip], pattern: str | None) -> Iterator[str]:
    """Yields a note on any clips that `pattern` does not fit."""
    if not pattern:
        return
    unfit = []
    for clip, transcript, _ in pairs:
        if (match := re.search(pattern, clip.name)) and (speaker := match[min(1, match.re.groups)]):
            transcript.speaker = sys.intern(speaker)
        else:
            unfit.append(clip.name)
    if len(unfit) == len(pairs):
        raise KospeechError(
            f"data.speaker_pattern={pattern} finds no speaker in any path, such as {unfit[0]}."
        )
    if unfit:
        yield f"data.speaker_pattern finds no speaker in {len(unfit):,} path(s), such as {unfit[0]}."


def _utterance(identifier: str, pair: MatchedClip, source: str) -> Utterance:
    clip, transcript, _ = pair
    is_part = transcript.is_segment or transcript.channel is not None
    return Utterance(
        id=identifier,
        audio=transcript.locate(clip),
        raw_text=str(transcript.text),
        split=pair.split,
        speaker=transcript.speaker,
        recording=transcript.recording or (sys.intern(clip.name.partition("/")[2]) if is_part else None),
        pronunciation_only=transcript.pronunciation_only,
        is_draft=transcript.is_draft,
        written_in=transcript.written_in,
        source=source,
        layout=transcript.layout,
    )


def _assign_ids(pairs: Sequence[MatchedClip]) -> list[str]:
    """Give each utterance the first of its candidate names that no other one wants."""
    ids = [(transcript.is_segment and transcript.id) or clip.stem for clip, transcript, _ in pairs]
    wanted = Counter(ids)
    taken = {name for name, count in wanted.items() if count == 1}
    unnamed = {row: _longer_names(pairs[row], row) for row, name in enumerate(ids) if name not in taken}
    while unnamed:
        proposals = {row: next(candidates) for row, candidates in unnamed.items()}
        wanted = Counter(proposals.values())
        for row, name in proposals.items():
            if wanted[name] == 1 and name not in taken:
                ids[row] = name
                taken.add(name)
                del unnamed[row]
    return ids


def _longer_names(pair: MatchedClip, row: int) -> Iterator[str]:
    """The corpus's own id, then the stem with its place in the recording, then with more and more folders."""
    transcript, name = pair.transcript, pair.clip.stem
    if transcript.channel is not None:
        name += f"-ch{transcript.channel}"
    if transcript.is_segment:
        name += f"-{round(1000 * (transcript.start or 0)):08d}"
    yield transcript.id or name
    yield name
    for folder in reversed(pair.clip.folder.split("/")):
        name = f"{'_'.join(folder.split())}-{name}"
        yield name
    yield from (f"{name}-{number}" for number in itertools.count(row))
