"""The tables of KSS and FLEURS, which have no header."""

import re
from collections.abc import Iterator

from kospeech.corpora.records import TranscriptRecord
from kospeech.corpora.settings import CorpusSettings
from kospeech.corpora.source import Source
from kospeech.corpora.splits import split_in_name
from kospeech.errors import UnusableUtterance
from kospeech.files.tree import SourceFile

_KSS = re.compile(r"\s*[^|\n]+\.wav\s*(?:\|[^|\n]*){3}\|\s*[0-9.]+\s*\|", re.IGNORECASE)
_FLEURS = re.compile(r"\s*[0-9]+\s*\t[^\t\n]+\.wav\s*(?:\t[^\t\n]*){3}\t\s*[0-9]+\s*\t", re.IGNORECASE)


def read_kss(source: Source, settings: CorpusSettings) -> Iterator[TranscriptRecord]:
    """Path, original text, expanded text, jamo, seconds and English. It is all one voice."""
    for document in source.documents(".txt"):
        if not source.has_clip(document.stem) and _KSS.match(document.glimpse()):
            yield from _rows(source, document, "|", 0, "kss")


def read_fleurs(source: Source, settings: CorpusSettings) -> Iterator[TranscriptRecord]:
    """Sentence id, file, raw text, normalised text, letters, samples and gender."""
    for document in source.documents(".tsv"):
        if _FLEURS.match(document.glimpse()):
            yield from _rows(source, document, "\t", 1, None)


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
