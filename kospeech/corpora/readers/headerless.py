"""The tables of KSS and FLEURS, which have no header."""

import re
from collections.abc import Iterator

from kospeech.corpora.records import TranscriptRecord
from kospeech.corpora.settings import CorpusSettings
from kospeech.corpora.source import Source
from kospeech.corpora.splits import split_in_name
from kospeech.errors import UnusableUtterance
from kospeech.files.tree import SourceFile

_KSS = re.compile(
    r"^[^|\n]+\.wav\s*(?:\|[^|\n]*){3}\|\s*[0-9]+[.,]?[0-9]*\s*\|[^|\n]*$", re.IGNORECASE | re.MULTILINE
)
_FLEURS = re.compile(
    r"^[^\t\n]+\t[^\t\n]+\.wav *(?:\t[^\t\n]*){4}\t *(?:FEMALE|MALE|OTHER)\b", re.IGNORECASE | re.MULTILINE
)


def read_kss(source: Source, settings: CorpusSettings) -> Iterator[TranscriptRecord]:
    """Path, original text, expanded text, jamo, seconds and English. It is all one voice."""
    for document in source.documents(".txt"):
        if not source.has_clip(document.stem) and _is_table(document, _KSS, "|"):
            yield from _rows(source, document, "|", 0, "kss")


def read_fleurs(source: Source, settings: CorpusSettings) -> Iterator[TranscriptRecord]:
    """Sentence id, file, raw text, normalised text, letters, samples and gender."""
    for document in source.documents(".tsv"):
        if _is_table(document, _FLEURS, "\t"):
            yield from _rows(source, document, "\t", 1, None)


def _is_table(document: SourceFile, row: re.Pattern[str], separator: str) -> bool:
    """A title may come first, but not a header, which would make it an ordinary table."""
    head = document.glimpse()
    first = next(
        (line for line in head.splitlines() if line.count(separator) > 3 and line.strip(separator)), ""
    )
    return bool(row.search(head)) and ".wav" in first.lower()


def _rows(
    source: Source, document: SourceFile, separator: str, audio_at: int, speaker: str | None
) -> Iterator[TranscriptRecord]:
    """The text is in the cell after the audio's. Neither corpus quotes its cells."""
    source.take(document)
    split = split_in_name(document.stem)
    for number, line in document.read_lines():
        audio, text, *rest = [*(cell.strip() for cell in line.split(separator)[audio_at:]), "", ""]
        problem = None if len(rest) > 2 else UnusableUtterance("malformed line", "it has too few cells")
        yield TranscriptRecord(document, audio, text, number, split=split, speaker=speaker, problem=problem)
