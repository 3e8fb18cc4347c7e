"""Tables with no header: those of KSS and FLEURS, and KoSpeech's transcripts.txt."""

import re
from collections.abc import Iterator
from itertools import dropwhile
from typing import Any, NamedTuple

from kospeech.audio.io.reading import AUDIO_SUFFIXES
from kospeech.corpora.records import TranscriptRecord
from kospeech.corpora.settings import CorpusSettings
from kospeech.corpora.source import ANY_AUDIO_SUFFIX, Source
from kospeech.files.names import suffix_of
from kospeech.files.tables import (
    SEPARATORS,
    split_line,
    split_rows,
)
from kospeech.files.tree import SourceFile

_PATH_AND_SEPARATOR = re.compile(rf'{ANY_AUDIO_SUFFIX}"? *([{SEPARATORS}])', re.IGNORECASE)
_SENTENCE = re.compile("[가-힣][.,?!]? [가-힣]")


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


def read_kss(source: Source, settings: CorpusSettings) -> Iterator[TranscriptRecord]:
    """Path, original text, expanded text, jamo, seconds and English. It is all one voice."""
    for document in source.documents(".txt", ".csv", ".tsv"):
        rows = [] if source.has_clip(document.stem) else list(_rows(document, _KSS))
        # Other tables have a number there too. Only in KSS do the jamo compose into the text before them.
        if any(_KSS.fits(cells) and cells[2] == cells[3] != "" for _, cells in rows):
            source.take(document)
            yield from (_record(document, line, cells, speaker="kss") for line, cells in rows)


def read_fleurs(source: Source, settings: CorpusSettings) -> Iterator[TranscriptRecord]:
    """Sentence id, file, raw text, normalised text, letters, samples and gender."""
    for document in source.documents(".tsv", ".csv"):
        for line, cells in _rows(document, _FLEURS):
            source.take(document)
            yield _record(document, line, cells[_FLEURS.audio_at :])


def read_kospeech_transcripts(source: Source, settings: CorpusSettings) -> Iterator[TranscriptRecord]:
    """Path, text and perhaps ids. The ids skip rare characters, so they are ignored."""
    for document in source.documents(".txt", ".tsv", ".csv"):
        if source.has_clip(document.stem) or not (first := _PATH_AND_SEPARATOR.search(document.glimpse())):
            continue
        separator = first[1]  # KoSpeech writes tabs, and a spreadsheet may have saved another.
        lines = ((number, split_line(line, separator)) for number, line in document.read_lines())
        rows = list(dropwhile(lambda row: not (any(row[1][1:]) or _names_audio(row[1])), lines))  # A title.
        has_ids = any(len(cells) == 3 and cells[2].replace(" ", "").isdecimal() for _, cells in rows)
        if not rows or not _names_audio(rows[0][1]) or not (has_ids or len(rows[0][1]) < 3):
            continue
        if separator != "\t" and not any(_SENTENCE.search("".join(cells[1:2])) for _, cells in rows):
            continue  # Such tables also give clips their lengths or their speakers.
        source.take(document)
        for line, cells in rows:
            record = _record(document, line, cells, pronunciation_only=has_ids)
            if separator != "\t" and any(cells[2 + has_ids :]):
                detail = "it has too many cells; put quotes around text that holds the separator"
                record.rejected("malformed line", detail)
            yield record


def _record(document: SourceFile, line: int, cells: list[str], **more: Any) -> TranscriptRecord:
    """`cells` begin with the path and the text."""
    path, text, *_ = *cells, "", ""
    record = TranscriptRecord.in_list(document, line, path.strip(), text, **more)
    return record if cells else record.rejected("malformed line", "its cells are not those of the others")


def _names_audio(cells: list[str]) -> bool:
    return suffix_of(cells[0].strip()) in AUDIO_SUFFIXES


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


def _rows(document: SourceFile, shape: _Shape) -> Iterator[tuple[int, list[str]]]:
    """No rows if it is not such a table. One that cannot be divided has no cells."""
    if not (separator := _separator(document, shape)):
        return
    lines = (text := document.read_text()).split("\n")
    for number, cells in dropwhile(lambda row: _is_title(row[1]), split_rows(text, str(document), separator)):
        if shape.fits(cells):
            yield number, cells
        else:  # Quotes in its text may have been taken for those of a cell.
            plain = [cell.strip() for cell in lines[number - 1].split(separator)]
            yield number, plain if separator == shape.separator and len(plain) > shape.audio_at + 2 else []
