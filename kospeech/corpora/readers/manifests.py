"""Records whose keys say what they hold: NeMo's manifests and their kin, parquet, and JSON keyed by clip."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from kospeech.audio.io.locator import PcmFormat
from kospeech.audio.io.settings import AudioSettings
from kospeech.config import validate
from kospeech.corpora.readers.columns import LABEL, Meanings, headers_for, read_header
from kospeech.corpora.readers.fields import transcript_from
from kospeech.corpora.readers.unknown_shapes import describe_shape
from kospeech.corpora.records import TranscriptRecord
from kospeech.corpora.settings import CorpusSettings
from kospeech.corpora.source import ANY_AUDIO_SUFFIX, Source
from kospeech.corpora.splits import known_split
from kospeech.errors import KospeechError
from kospeech.files.archives import open_archive
from kospeech.files.drafts import DRAFT, MODEL_LABELLED, draft_digest
from kospeech.files.json_files import as_text, parse_json
from kospeech.files.parquet import ParquetClips
from kospeech.files.tables import (
    header_key,
    match_headers,
)
from kospeech.files.tree import SourceFile
from kospeech.text.hangul import has_hangul

_RECORD_ON_A_LINE = re.compile(r"^\{.*\}[ \t,]*\r?$", re.MULTILINE)
_FIRST_STRING_VALUE = re.compile(rf'"([^"]+{ANY_AUDIO_SUFFIX})"', re.IGNORECASE)
_Records = Sequence[tuple[int | None, Any]]
"""Each comes with its line."""


def read_manifests(source: Source, settings: CorpusSettings) -> Iterator[TranscriptRecord]:
    """JSON Lines, or one JSON array."""
    for document in source.documents(".jsonl", ".ndjson", ".json", ".list"):
        if document.suffix == ".json" and source.has_audio(document.stem):
            continue  # It is one clip's label.
        records = list(_json_records(document))
        for _, record in records if document.suffix == ".list" else ():
            if isinstance(record, dict) and "txt" in record:  # WeNet's.
                record.setdefault("text", record.pop("txt"))
        yield from _read_records(source, settings, document, records)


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
        yield from _read_records(source, settings, document, list(enumerate(records, 1)))


def read_keyed_json(source: Source, settings: CorpusSettings) -> Iterator[TranscriptRecord]:
    """A JSON object whose keys, at any depth, are the names of clips."""
    for document in source.documents(".json"):
        records = []
        with suppress(KospeechError):  # The reader of JSON labels has reported it.
            if not source.has_audio(document.stem):
                records = list(_keyed_records(document.read_json(), [], source))
        # Files of the same shape map clips to their lengths or their speakers.
        bare = [as_text(one["text"]) for one in records if one.keys() == {"audio_filepath", "split", "text"}]
        if 2 * sum(map(has_hangul, bare)) >= len(bare):
            yield from _read_records(source, settings, document, [(None, one) for one in records], hint=False)


def _read_records(
    source: Source, settings: CorpusSettings, document: SourceFile, records: _Records, hint: bool = True
) -> Iterator[TranscriptRecord]:
    """Nothing but a `hint`, unless some record names both audio and text."""
    objects = [record for _, record in records if isinstance(record, dict)]
    if not (meanings := _read_keys(objects, settings, str(document))):
        if records and hint:
            source.hint(
                describe_shape(document, objects, "columns", source)
                or f"{document} has no record with the keys audio_filepath and text. "
                "Name its keys with data.columns.audio and data.columns.text."
            )
        return
    source.take(document)
    source.notes += dict.fromkeys(note for one in meanings.values() for note in one.notes)
    if by_model := sum(record.get("label_source") == MODEL_LABELLED for record in objects):
        source.notes.append(f"{by_model:,} transcripts in {document} are {MODEL_LABELLED}.")
    for line, record in records:
        if isinstance(record, dict):
            yield _read(document, line, record, meanings[tuple(record)])
        else:
            yield record if isinstance(record, TranscriptRecord) else TranscriptRecord.in_list(document, line)


def _read_keys(records: list[dict], settings: CorpusSettings, where: str) -> dict[tuple[str, ...], Meanings]:
    """What the keys mean, for each set of them. It is empty unless some record has all that are required."""
    alike = defaultdict(list)
    for record in records:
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


def _read(document: SourceFile, line: int | None, record: dict, meanings: Meanings) -> TranscriptRecord:
    values = list(record.values())
    fields = {column: as_text(values[at]) for column, at in meanings.positions.items()}
    transcript = transcript_from(document, line, fields, meanings.in_milliseconds)
    if record.get("label_source") == MODEL_LABELLED:
        transcript.is_draft = record.get(DRAFT) in (None, draft_digest(str(transcript.text)))
    if isinstance(track := record.get("track"), int) and track >= 0:
        transcript.track = track
    if pcm := {key: record[key] for key in PcmFormat._fields if record.get(key) is not None}:
        try:
            transcript.pcm = validate(AudioSettings, pcm).pcm
        except KospeechError as error:
            return transcript.rejected("malformed line", str(error))
    return transcript


def _json_records(document: SourceFile) -> Iterator[tuple[int | None, Any]]:
    """Yield each record with its line. A line that is not JSON comes as a transcript with that problem."""
    head = document.glimpse()
    if head.lstrip().startswith("["):
        with suppress(KospeechError):  # The reader of JSON labels reports it.
            yield from ((None, item) for item in document.read_json())
    elif document.suffix not in (".json", ".list") or _RECORD_ON_A_LINE.search(head):
        for number, line in document.read_lines():
            try:
                yield number, parse_json(line.removesuffix(","), str(document), number)
            except KospeechError as error:
                audio = match[1] if (match := _FIRST_STRING_VALUE.search(line)) else ""
                record = TranscriptRecord.in_list(document, number, audio)
                yield number, record.rejected("broken JSON", str(error))


def _keyed_records(value: Any, folders: list[str], source: Source) -> Iterator[dict[str, Any]]:
    is_keyed, split = _names_clips(value, source), next(filter(None, map(known_split, folders)), "")
    for key, inner in value.items() if isinstance(value, dict) else ():
        if not is_keyed or _names_clips(inner, source):
            yield from _keyed_records(inner, [*folders, as_text(key)], source)
        else:
            own = {"audio_filepath": "/".join([*folders, as_text(key)]), "split": split}
            yield own | (inner if isinstance(inner, dict) else {"text": inner})


def _names_clips(value: Any, source: Source) -> bool:
    return isinstance(value, dict) and any(source.names_clip(as_text(key)) for key in value)
