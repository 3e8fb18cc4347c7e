"""The tables of KSS and FLEURS, which have no header."""

import re
from collections.abc import Iterator
from itertools import dropwhile
from typing import NamedTuple

from kospeech.corpora.records import TranscriptRecord
from kospeech.corpora.settings import CorpusSettings
from kospeech.corpora.source import Source
from kospeech.corpora.splits import split_in_name
from kospeech.errors import UnusableUtterance
from kospeech.files.tables import SEPARATORS, split_line, split_rows
from kospeech.files.tree import SourceFile


class _Shape(NamedTuple):
    """Places count only the columns that hold something. The text is in the one after the audio's."""

    width: int
    audio_at: int
    mark_at: int
    mark: str
    """A pattern for that cell, by which the table is known."""
    speaker: str | None = None

    def fits(self, cells: list[str]) -> bool:
        filled = [cell.strip() for cell in cells if cell.strip()]
        if not self.mark_at < len(filled) <= self.width:
            return False
        return _is_audio(filled[self.audio_at]) and bool(re.fullmatch(self.mark, filled[self.mark_at], re.I))


_KSS = _Shape(6, 0, 4, r"[0-9]{1,2}([.,][0-9E+-]*)?", "kss")
_FLEURS = _Shape(7, 1, 6, "FEMALE|MALE|OTHER")


def read_kss(source: Source, settings: CorpusSettings) -> Iterator[TranscriptRecord]:
    """Path, original text, expanded text, jamo, seconds and English. It is all one voice."""
    for document in source.documents(".txt", ".csv", ".tsv"):
        if not source.has_clip(document.stem):
            yield from _rows(source, document, _KSS)


def read_fleurs(source: Source, settings: CorpusSettings) -> Iterator[TranscriptRecord]:
    """Sentence id, file, raw text, normalised text, letters, samples and gender."""
    for document in source.documents(".tsv", ".csv"):
        yield from _rows(source, document, _FLEURS)


def _is_audio(cell: str) -> bool:
    return cell.lower().endswith(".wav")


def _is_title(cells: list[str]) -> bool:
    return sum(map(bool, cells)) <= 1 and not any(map(_is_audio, cells))


def _separator(document: SourceFile, shape: _Shape) -> str | None:
    """A title may come first, but not a header, which would make it an ordinary table."""
    if ".wav" not in (head := document.glimpse(errors="replace")).lower():
        return None
    for separator in SEPARATORS:
        rows = list(dropwhile(_is_title, (split_line(line, separator) for line in head.splitlines())))
        if any(map(shape.fits, rows)) and ".wav" in "".join(rows[0]).lower():
            return separator
    return None


def _rows(source: Source, document: SourceFile, shape: _Shape) -> Iterator[TranscriptRecord]:
    if not (separator := _separator(document, shape)):
        return
    source.take(document)
    rows = [row for row in split_rows(document.read_text(), str(document), separator) if any(row[1])]
    usual = next((cells for _, cells in rows if shape.fits(cells)), ["?"] * shape.width)
    filled, split = [place for place, cell in enumerate(usual) if cell], split_in_name(document.stem)
    for number, cells in dropwhile(lambda row: _is_title(row[1]), rows):
        audio, text = ([*cells, *[""] * len(usual)][place] for place in filled[shape.audio_at :][:2])
        problem = None
        if len(cells) <= filled[shape.audio_at + 2] or sum(map(bool, cells)) > shape.width:
            problem = UnusableUtterance("malformed line", f"it does not have {shape.width} cells")
        yield TranscriptRecord(
            document, audio, text, number, split=split, speaker=shape.speaker, problem=problem
        )
