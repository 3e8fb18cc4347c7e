"""Lhotse's manifests of recordings and of supervisions."""

import gzip
import io
import re
import zlib
from collections.abc import Iterator
from typing import Any

from kospeech.corpora.readers.fields import transcript_from
from kospeech.corpora.records import TranscriptRecord
from kospeech.corpora.settings import CorpusSettings
from kospeech.corpora.source import Source
from kospeech.errors import KospeechError
from kospeech.files.json_files import as_text, parse_json, values_at
from kospeech.files.text import MAX_TEXT_BYTES, check_size, decode_text, split_lines
from kospeech.files.tree import SourceFile

_FIELDS = "id", "text", "speaker", "start", "duration"


def read_lhotse(source: Source, settings: CorpusSettings) -> Iterator[TranscriptRecord]:
    documents = [one for one in source.documents(".gz", ".jsonl") if ".jsonl" in one.basename.lower()]
    recordings = {
        (document.folder, as_text(record.get("id"))): list(values_at(record, "sources[]"))
        for document in documents
        if "recordings" in document.stem
        for _, record in _records(source, document, "sources")
    }
    for document in (one for one in documents if "supervisions" in one.stem):
        for line, record in _records(source, document, "recording_id"):
            name = as_text(record.get("recording_id"))
            fields = {"audio": name, **{field: as_text(record.get(field)) for field in _FIELDS}}
            transcript = transcript_from(document, line, fields)
            if None in (transcript.start, transcript.end) and not transcript.problem:
                transcript.rejected("bad time", "it lacks a start or a duration")
            _place(transcript, recordings.get((document.folder, name), []), record.get("channel", 0))
            yield transcript


def _place(transcript: TranscriptRecord, files: list[Any], channel: Any) -> None:
    """Name the file of its recording that holds `channel`. A list of channels is mixed."""
    wanted = channel if isinstance(channel, list) and channel else [channel]
    for file in (one for one in files if isinstance(one, dict)):
        if wanted[0] in (channels := list(values_at(file, "channels[]"))):
            if file.get("type") == "file":
                transcript.audio = as_text(file.get("source"))
                transcript.channel = channels.index(wanted[0]) if len(channels) > len(wanted) == 1 else None
            else:
                detail = f"its recording is a {as_text(file.get('type'))}, and only files are read"
                transcript.rejected("audio is not a file", detail)
            return


def _records(source: Source, document: SourceFile, key: str) -> Iterator[tuple[int, dict[str, Any]]]:
    """None at all, unless the file is Lhotse's, and so has `key` and names no audio file as NeMo does."""
    data = document.read_bytes()
    if document.suffix == ".gz":
        try:
            data = gzip.GzipFile(fileobj=io.BytesIO(data)).read(MAX_TEXT_BYTES + 1)
        except (OSError, EOFError, zlib.error) as error:
            source.notes.append(f"{document} is not used, as it is damaged ({error}).")
            return
        check_size(len(data), MAX_TEXT_BYTES, f"{document}, unpacked,")
    text = decode_text(data, str(document), document.encoding)
    if f'"{key}"' not in text or re.search('"(?:audio_filepath|audio|wav|path|file_name)"', text[:4096]):
        return
    source.take(document)
    for number, line in split_lines(text, str(document)):
        if not isinstance(record := parse_json(line, str(document), number), dict):
            raise KospeechError(f"{document}, line {number}: this is not a JSON object. Mend it.")
        yield number, record
