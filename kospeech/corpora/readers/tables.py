"""A CSV, TSV or xlsx table with a row for each utterance, as Common Voice and Hugging Face have."""

import re
from collections.abc import Iterator
from contextlib import suppress

from kospeech.corpora.readers.columns import headers_for, read_header
from kospeech.corpora.readers.fields import transcript_from
from kospeech.corpora.readers.unknown_shapes import SAMPLES, describe_shape
from kospeech.corpora.records import TranscriptRecord
from kospeech.corpora.settings import CorpusSettings
from kospeech.corpora.source import Source
from kospeech.corpora.splits import known_split
from kospeech.errors import KospeechError
from kospeech.files.drafts import DRAFT, RecordedDrafts, draft_digest, row_name
from kospeech.files.tables import MissingColumns, Table, match_headers
from kospeech.files.tree import SourceFile

TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx")

_COMMON_VOICE_EXTRAS = {"validated", "invalidated", "other"}
_AUDIO_NAME = re.compile(r"\.(?:wav|pcm|flac|mp3|ogg|opus|m4a)\b", re.IGNORECASE)


def read_tables(source: Source, settings: CorpusSettings) -> Iterator[TranscriptRecord]:
    documents = list(source.documents(*TABLE_SUFFIXES))
    split_folders = {document.folder for document in documents if document.basename == "train.tsv"}
    for document in [*documents, *(each for each in source.documents(".txt") if _may_be_table(source, each))]:
        try:
            tables, notes = document.read_tables(*headers_for(settings))
        except MissingColumns as error:
            shape = describe_shape(document, _some_records(document), "columns", source)
            source.hint(shape or f"{error} Name the columns with data.columns.audio and data.columns.text.")
            continue
        source.take(document)
        source.notes += notes
        transcripts = [
            one for table in tables for one in _read_table(source, settings, document, table, len(tables) > 1)
        ]
        if document.stem in _COMMON_VOICE_EXTRAS and document.folder in split_folders:
            _leave_out(source, document, transcripts)
        else:
            yield from transcripts


def _some_records(document: SourceFile) -> list[dict[str, str]]:
    """Under the first row, whatever it holds."""
    with suppress(MissingColumns):
        table = document.read_tables({}, ())[0][0]
        return [dict(zip(table.header, cells, strict=False)) for _, cells in table.lines[:SAMPLES]]
    return []


def _may_be_table(source: Source, document: SourceFile) -> bool:
    """Excel saves a tab-separated table as .txt."""
    return not source.has_clip(document.stem) and _AUDIO_NAME.search(document.glimpse()) is not None


def _read_table(
    source: Source, settings: CorpusSettings, document: SourceFile, table: Table, is_one_of_several: bool
) -> list[TranscriptRecord]:
    where = TranscriptRecord(document, sheet=table.sheet).origin
    meanings = read_header(table.header, table.column, settings, where)
    source.notes += meanings.notes
    split = known_split(table.sheet or "") if is_one_of_several else None
    transcripts, drafts = [], RecordedDrafts()
    for row in table.rows(meanings.positions | match_headers(table.header, {DRAFT: [DRAFT]})):
        transcript = transcript_from(document, row.line, row.cells, meanings.in_milliseconds, split)
        transcript.sheet, text = table.sheet, str(transcript.text)
        if DRAFT in row.cells:
            transcript.is_draft = row.cells[DRAFT].endswith(draft_digest(text))
        else:
            transcript.is_draft = drafts.holds(document, row_name(transcript.audio or ""), text)
        if row.overflows:
            detail = "it has more cells than the header; put quotes around text that holds the separator"
            transcript.rejected("malformed line", detail)
        transcripts.append(transcript)
    channels = {transcript.channel for transcript in transcripts} - {None}
    if channels == {1, 2}:
        raise KospeechError(
            f"{document} has channels 1 and 2, but they count from 0. Write 0 and 1, or A and B."
        )
    return transcripts


def _leave_out(source: Source, document: SourceFile, transcripts: list[TranscriptRecord]) -> None:
    """Common Voice's other lists hold clips that are unchecked, wrong, or by its test speakers."""
    matches = (source.find_clip(transcript.audio, document) for transcript in transcripts)
    source.left_out.update(match.entry for match in matches if match)
    source.notes.append(f"{document} is not used, as train.tsv lies beside it.")
