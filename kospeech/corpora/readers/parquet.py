"""Hugging Face's parquet files, with a row for each utterance."""

from collections.abc import Iterator

from kospeech.corpora.readers.manifests import read_records
from kospeech.corpora.readers.unknown_shapes import SAMPLES, describe_shape
from kospeech.corpora.records import TranscriptRecord
from kospeech.corpora.settings import CorpusSettings
from kospeech.corpora.source import Source
from kospeech.errors import KospeechError
from kospeech.files.archives import open_archive
from kospeech.files.json_files import as_text
from kospeech.files.parquet import ParquetClips


def read_parquet(source: Source, settings: CorpusSettings) -> Iterator[TranscriptRecord]:
    for document in source.documents(".parquet"):
        if document.member is not None:
            source.notes.append(f"{document} is not read inside a zip. Unpack it.")
            continue
        try:
            table = open_archive(document.file)
            records = table.records() if isinstance(table, ParquetClips) else []
        except KospeechError as error:
            source.notes.append(f"{error} None of its clips is used.")
            continue
        if (transcripts := read_records(source, settings, document, list(enumerate(records, 1)))) is not None:
            yield from transcripts
        elif records:
            values = {key: [as_text(record[key]) for record in records[:SAMPLES]] for key in records[0]}
            source.hint(describe_shape(document, values, "columns", source))
