"""NeMo's manifests and their kin: JSON Lines, or one JSON array, with a record for each utterance."""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from typing import Any

from kospeech.audio.io.locator import PcmFormat
from kospeech.audio.settings import AudioSettings
from kospeech.config import validate
from kospeech.corpora.readers.columns import Meanings, headers_for, read_header
from kospeech.corpora.readers.fields import transcript_from
from kospeech.corpora.readers.text_column import LABEL
from kospeech.corpora.readers.unknown_shapes import SAMPLES, describe_shape, leaves
from kospeech.corpora.records import TranscriptRecord
from kospeech.corpora.settings import CorpusSettings
from kospeech.corpora.source import ANY_AUDIO_SUFFIX, Source
from kospeech.corpora.splits import split_in_name
from kospeech.errors import KospeechError, UnusableUtterance
from kospeech.files.drafts import MODEL_LABELLED, draft_digest
from kospeech.files.json_files import MAX_JSON_BYTES, as_text, parse_json
from kospeech.files.tables import header_key, match_headers
from kospeech.files.text import split_lines
from kospeech.files.tree import SourceFile

_RECORD_ON_A_LINE = re.compile(r"^\{.*\}[ \t,]*\r?$", re.MULTILINE)
_FIRST_STRING_VALUE = re.compile(rf'"([^"]+{ANY_AUDIO_SUFFIX})"', re.IGNORECASE)


def read_manifests(source: Source, settings: CorpusSettings) -> Iterator[TranscriptRecord]:
    for document in source.documents(".jsonl", ".ndjson", ".json", ".list"):
        if document.suffix == ".json" and source.has_audio(document.stem):
            continue  # It is one clip's label.
        records = list(_records(document))
        if (transcripts := read_records(source, settings, document, records)) is not None:
            yield from transcripts
        elif records:
            values = leaves([record for _, record in records[:SAMPLES] if isinstance(record, dict)])
            source.hint(
                describe_shape(document, {key[3:]: cells for key, cells in values.items()}, "columns", source)
                or f"{document} has no record with the keys audio_filepath and text. "
                "Name its keys with data.columns.audio and data.columns.text."
            )


def read_records(
    source: Source, settings: CorpusSettings, document: SourceFile, records: list[tuple[int | None, Any]]
) -> Iterator[TranscriptRecord] | None:
    """Each record comes with its line. Returns None unless some record names both audio and text."""
    if not (meanings := _read_keys([record for _, record in records], settings, str(document))):
        return None
    source.take(document)
    source.notes += dict.fromkeys(note for one in meanings.values() for note in one.notes)
    if by_model := sum(isinstance(record, dict) and _is_by_model(record) for _, record in records):
        source.notes.append(f"{by_model:,} transcripts in {document} are {MODEL_LABELLED}.")
    return (
        record if isinstance(record, TranscriptRecord) else _read(document, line, record, meanings)
        for line, record in records
    )


def _read_keys(records: list[Any], settings: CorpusSettings, where: str) -> dict[tuple[str, ...], Meanings]:
    """What the keys mean, for each set of them. It is empty unless some record has all that are required."""
    alike = defaultdict(list)
    for record in records:
        if isinstance(record, dict):
            alike[tuple(record)].append(record)
    aliases, required = headers_for(settings)
    meanings = {keys: Meanings(match_headers(keys, aliases), set(), []) for keys in alike}
    whole = [keys for keys in alike if meanings[keys].positions.keys() >= set(required)]
    meanings |= {
        keys: read_header(keys, partial(_values, alike[keys], keys), settings, where) for keys in whole
    }
    # Where `label` is a class beside the text, it must not stand in for a text that is missing.
    by_label = [keys for keys in whole if header_key(keys[meanings[keys].positions["text"]]) == LABEL]
    if any(LABEL in map(header_key, keys) for keys in whole if keys not in by_label):
        for keys in by_label:
            del meanings[keys].positions["text"]
    return meanings if whole else {}


def _values(records: list[dict[str, Any]], keys: tuple[str, ...], position: int) -> list[str]:
    return [as_text(record[keys[position]]) for record in records]


def _read(
    document: SourceFile, line: int | None, record: Any, meanings: dict[tuple[str, ...], Meanings]
) -> TranscriptRecord:
    if not isinstance(record, dict):
        return TranscriptRecord(document, "", line=line, split=split_in_name(document.stem))
    positions, in_milliseconds, _ = meanings[keys := tuple(record)]
    fields = {"audio": "", **{column: as_text(record[keys[at]]) for column, at in positions.items()}}
    transcript = transcript_from(document, line, fields, split_in_name(document.stem), in_milliseconds)
    if _is_by_model(record):
        transcript.is_draft = record.get("draft") in (None, draft_digest(str(transcript.text)))
    if isinstance(track := record.get("track"), int) and track >= 0:
        transcript.track = track
    if pcm := {key: record[key] for key in PcmFormat._fields if record.get(key) is not None}:
        try:
            transcript.pcm = validate(AudioSettings, pcm).pcm
        except KospeechError as error:
            transcript.problem = UnusableUtterance("malformed line", str(error))
    return transcript


def _is_by_model(record: dict[str, Any]) -> bool:
    return record.get("label_source") == MODEL_LABELLED


def _with_usual_keys(record: Any, document: SourceFile) -> Any:
    if document.suffix == ".list" and isinstance(record, dict) and "txt" in record:  # WeNet's.
        record.setdefault("text", record.pop("txt"))
    return record


def _records(document: SourceFile) -> Iterator[tuple[int | None, Any]]:
    """Yield each record with its line. A line that is not JSON comes as a transcript with that problem."""
    head = document.glimpse()
    if head.lstrip().startswith("["):
        try:
            items = parse_json(document.read_text(MAX_JSON_BYTES), str(document))
        except KospeechError:
            return  # The reader of JSON labels reports it.
        yield from ((None, _with_usual_keys(item, document)) for item in items)
    elif document.suffix not in (".json", ".list") or _RECORD_ON_A_LINE.search(head):
        for number, line in split_lines(document.read_text(), str(document)):
            try:
                record = parse_json(line.removesuffix(","), str(document), number)
                yield number, _with_usual_keys(record, document)
            except KospeechError as error:
                audio = match[1] if (match := _FIRST_STRING_VALUE.search(line)) else ""
                problem = UnusableUtterance("broken JSON", str(error))
                split = split_in_name(document.stem)
                yield number, TranscriptRecord(document, audio, line=number, split=split, problem=problem)
