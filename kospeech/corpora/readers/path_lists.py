"""Lists of `PATH :: TRANSCRIPT` lines, and any part of KsponSpeech, which also has a .txt for each clip."""

import re
from collections import Counter
from collections.abc import Iterator

from kospeech.corpora.records import TranscriptRecord
from kospeech.corpora.settings import CorpusSettings
from kospeech.corpora.source import Source, is_in_folder
from kospeech.corpora.splits import DEV, TRAIN, split_of_folder
from kospeech.errors import UnusableUtterance
from kospeech.files.tree import SourceFile

_PATH_AND_MARK = re.compile(r"\.\w{3,4}\s*::")
_CLIP = re.compile(r"KsponSpeech_(?:(?P<number>\d{6})|E(?P<eval_number>\d{5}))", re.IGNORECASE)
_LAST_TRAIN_CLIP = 620_000
_LAST_EVAL_CLEAN_CLIP = 3000


def read_path_lists(source: Source, settings: CorpusSettings) -> Iterator[TranscriptRecord]:
    for document in source.documents(".trn", ".txt"):
        if not source.has_clip(document.stem) and _PATH_AND_MARK.search(document.glimpse()):
            source.take(document)
            yield from _lines(document)


def _lines(document: SourceFile) -> Iterator[TranscriptRecord]:
    for number, line in document.read_lines():
        path, mark, text = line.partition("::")
        record = TranscriptRecord.in_list(document, number, path.strip() if mark else line.split()[0], text)
        yield record if mark else record.rejected("malformed line", "it should read PATH :: TRANSCRIPT")


def read_ksponspeech(source: Source, settings: CorpusSettings) -> Iterator[TranscriptRecord]:
    listed = set()
    for transcript in _held_lines(source):
        if transcript.problem is None and (clip := _CLIP.search(transcript.audio or "")):
            listed.add(clip[0].casefold())
        yield transcript
    for document in source.documents(".txt"):
        if clip := _CLIP.fullmatch(document.stem):
            source.take(document)
            if document.stem.casefold() not in listed and is_in_folder(document, settings.transcript_folder):
                split = split_of_folder(document.folder) or _official_split(clip)
                yield TranscriptRecord(document, text=document, split=split)
    if not any(name.startswith("ksponspeech_e") for name in listed) and any(
        "KsponSpeech_E" in clip.name for clip in source.clips
    ):
        source.hint("The text of KsponSpeech's eval clips is in KsponSpeech_scripts.zip. Add it as a source.")


def _held_lines(source: Source) -> Iterator[TranscriptRecord]:
    """The lines of the .trn lists, less those for parts of the corpus that the user does not hold.

    Train may be any subset. A clip missing from another split is reported, as it makes the score partial.
    """
    held: Counter[str | None] = Counter()
    absent: list[TranscriptRecord] = []
    for document in source.documents(".trn"):
        if not _CLIP.search(document.glimpse()):
            continue
        source.take(document)
        for transcript in _lines(document):
            clip = _CLIP.search(transcript.audio or "")
            transcript.split = transcript.split or (_official_split(clip) if clip else None)
            if clip is None:
                yield transcript
            elif source.has_clip(clip[0]) or _is_elsewhere(source, transcript):
                held[transcript.split] += 1
                yield transcript
            else:
                absent.append(transcript)
    partial = held.keys() - {TRAIN}
    yield from (transcript for transcript in absent if transcript.split in partial)
    for split, count in Counter(transcript.split for transcript in absent).items():
        if split not in partial:
            total = count + held[split]
            source.notes.append(f"KsponSpeech {split}: {held[split]:,} of {total:,} listed clips are here.")


def _is_elsewhere(source: Source, transcript: TranscriptRecord) -> bool:
    """A .trn that was given without any audio is looked up from where it lies."""
    try:
        return not source.clips and source.find_clip(transcript.audio, transcript.document) is not None
    except UnusableUtterance:
        return True


def _official_split(clip: re.Match[str]) -> str:
    if clip["number"]:
        return TRAIN if int(clip["number"]) <= _LAST_TRAIN_CLIP else DEV
    return "eval_clean" if int(clip["eval_number"]) <= _LAST_EVAL_CLEAN_CLIP else "eval_other"
