"""NeMo's manifests and their kin: JSON Lines, or one JSON array, with a record for each utterance."""

import re
from collections.abc import Iterator
from functools import cache
from typing import Any

from kospeech.corpora.readers.fields import transcript_from
from kospeech.corpora.readers.tables import headers_for
from kospeech.corpora.records import Transcript
from kospeech.corpora.settings import CorpusSettings
from kospeech.corpora.source import Source
from kospeech.corpora.splits import split_in_name
from kospeech.errors import KospeechError, UnusableUtterance
from kospeech.files.json_files import MAX_JSON_BYTES, as_text, parse_json
from kospeech.files.tables import match_headers
from kospeech.files.text import split_lines
from kospeech.files.tree import Entry

_RECORD_ON_A_LINE = re.compile(r"^\{.*\}[ \t,]*\r?$", re.MULTILINE)
_FIRST_STRING_VALUE = re.compile(r'"([^"]+\.(?:wav|pcm|flac|mp3|ogg|opus|m4a))"', re.IGNORECASE)


def read_manifests(source: Source, settings: CorpusSettings) -> Iterator[Transcript]:
    aliases, required = headers_for(settings)

    @cache
    def keys_by_column(keys: tuple[str, ...]) -> dict[str, str]:
        return {column: keys[position] for column, position in match_headers(keys, aliases).items()}

    for document in source.documents(".jsonl", ".ndjson", ".json"):
        if document.suffix == ".json" and source.has_clip(document.stem):
            continue  # It is one clip's label.
        transcripts, is_manifest, split = [], False, split_in_name(document.stem)
        by_model = 0
        for line, record in _records(document):
            if isinstance(record, Transcript):
                transcripts.append(record)
                continue
            keys = keys_by_column(tuple(record) if isinstance(record, dict) else ())
            is_manifest = is_manifest or keys.keys() >= set(required)
            by_model += bool(keys) and record.get("label_source") == "model-labelled"
            fields = {"audio": "", **{column: as_text(record[key]) for column, key in keys.items()}}
            transcripts.append(transcript_from(document, line, fields, split))
        if is_manifest:
            source.take(document)
            if by_model:
                source.notes.append(
                    f"{by_model:,} transcripts in {document} are model-labelled. A CER on them is agreement "
                    "with that model, not accuracy."
                )
            yield from transcripts
        elif document.suffix != ".json":
            source.hints.append(
                f"{document} has no record with the keys audio_filepath and text. "
                "Name its keys with data.columns.audio and data.columns.text."
            )


def _records(document: Entry) -> Iterator[tuple[int | None, Any]]:
    """Yield each record with its line. A line that is not JSON comes as a transcript with that problem."""
    head = document.glimpse()
    if head.lstrip().startswith("["):
        try:
            items = parse_json(document.read_text(MAX_JSON_BYTES), str(document))
        except KospeechError:
            return  # The reader of JSON labels reports it.
        yield from ((None, item) for item in items)
    elif document.suffix != ".json" or _RECORD_ON_A_LINE.search(head):
        for number, line in split_lines(document.read_text(), str(document)):
            try:
                yield number, parse_json(line.removesuffix(","), str(document), number)
            except KospeechError as error:
                audio = match[1] if (match := _FIRST_STRING_VALUE.search(line)) else ""
                problem = UnusableUtterance("broken JSON", str(error))
                split = split_in_name(document.stem)
                yield number, Transcript(document, audio, line=number, split=split, problem=problem)
