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
    """The text is in the cell after the audio's."""

    separator: str
    """That of the corpus as it is published, which quotes no cell. A spreadsheet may have saved another."""
    audio_at: int
    mark_at: int
    mark: str
    """A pattern for that cell, by which the table is known."""

    def fits(self, cells: list[str]) -> bool:
        return (
            len(cells) > self.mark_at
            and cells[self.audio_at].strip().lower().endswith(".wav")
            and bool(re.fullmatch(self.mark, cells[self.mark_at].strip(), re.IGNORECASE))
        )


_KSS = _Shape("|", 0, 4, r"[0-9]+([.,][0-9E+-]*)?")
_FLEURS = _Shape("\t", 1, 6, "FEMALE|MALE|OTHER")
_Row = tuple[int, list[str] | None]


def read_kss(source: Source, settings: CorpusSettings) -> Iterator[TranscriptRecord]:
    """Path, original text, expanded text, jamo, seconds and English. It is all one voice."""
    for document in source.documents(".txt", ".csv", ".tsv"):
        rows = [] if source.has_clip(document.stem) else _rows(document, _KSS)
        # Other tables have a number there too. Only in KSS do the jamo compose into the text before them.
        if any(cells and _KSS.fits(cells) and cells[2] == cells[3] != "" for _, cells in rows):
            yield from _records(source, document, rows, _KSS, "kss")


def read_fleurs(source: Source, settings: CorpusSettings) -> Iterator[TranscriptRecord]:
    """Sentence id, file, raw text, normalised text, letters, samples and gender."""
    for document in source.documents(".tsv", ".csv"):
        if rows := _rows(document, _FLEURS):
            yield from _records(source, document, rows, _FLEURS, None)


def _is_title(cells: list[str]) -> bool:
    """A header is wider, and would make it an ordinary table."""
    return sum(map(bool, cells)) < 4 and ".wav" not in "".join(cells).lower()


def _separator(document: SourceFile, shape: _Shape) -> str | None:
    if ".wav" in (head := document.glimpse(errors="replace")).lower():
        for separator in SEPARATORS:
            rows = list(dropwhile(_is_title, (split_line(line, separator) for line in head.splitlines())))
            if any(map(shape.fits, rows)) and ".wav" in "".join(rows[0]).lower():
                return separator
    return None


def _rows(document: SourceFile, shape: _Shape) -> list[_Row]:
    """No rows if it is not such a table. One that cannot be divided has None for its cells."""
    if not (separator := _separator(document, shape)):
        return []
    text = document.read_text()
    lines, rows = text.split("\n"), list[_Row]()
    for number, cells in dropwhile(lambda row: _is_title(row[1]), split_rows(text, str(document), separator)):
        if shape.fits(cells):
            rows.append((number, cells))
        elif any(cells):  # Quotes in its text may have been taken for those of a cell.
            plain = [cell.strip() for cell in lines[number - 1].split(separator)]
            is_whole = separator == shape.separator and len(plain) > shape.audio_at + 2
            rows.append((number, plain if is_whole else None))
    return rows


def _records(
    source: Source, document: SourceFile, rows: list[_Row], shape: _Shape, speaker: str | None
) -> Iterator[TranscriptRecord]:
    source.take(document)
    split = split_in_name(document.stem)
    for number, cells in rows:
        audio, text = cells[shape.audio_at :][:2] if cells else ("", "")
        problem = (
            None if cells else UnusableUtterance("malformed line", "its cells are not those of the others")
        )
        yield TranscriptRecord(document, audio, text, number, split=split, speaker=speaker, problem=problem)
