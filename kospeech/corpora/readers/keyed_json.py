"""A JSON object whose keys, at any depth, are the names of clips."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from kospeech.corpora.readers.manifests import read_records
from kospeech.corpora.records import TranscriptRecord
from kospeech.corpora.settings import CorpusSettings
from kospeech.corpora.source import Source
from kospeech.corpora.splits import known_split
from kospeech.errors import KospeechError
from kospeech.files.json_files import MAX_JSON_BYTES, as_text, parse_json


def read_keyed_json(source: Source, settings: CorpusSettings) -> Iterator[TranscriptRecord]:
    for document in source.documents(".json"):
        records = []
        with suppress(KospeechError):  # The reader of JSON labels has reported it.
            if not source.has_audio(document.stem):
                records = list(
                    _records(parse_json(document.read_text(MAX_JSON_BYTES), str(document)), [], source)
                )
        # Files of the same shape map clips to their lengths or their speakers.
        bare = [
            as_text(record["text"])
            for record in records
            if record.keys() == {"audio_filepath", "split", "text"}
        ]
        if 2 * sum(bool(re.search("[가-힣]", text)) for text in bare) >= len(bare):
            yield from read_records(source, settings, document, [(None, record) for record in records]) or ()


def _records(value: Any, folders: list[str], source: Source) -> Iterator[dict[str, Any]]:
    is_keyed, split = _names_clips(value, source), next(filter(None, map(known_split, folders)), "")
    for key, inner in value.items() if isinstance(value, dict) else ():
        if not is_keyed or _names_clips(inner, source):
            yield from _records(inner, [*folders, as_text(key)], source)
        else:
            own = {"audio_filepath": "/".join([*folders, as_text(key)]), "split": split}
            yield own | (inner if isinstance(inner, dict) else {"text": inner})


def _names_clips(value: Any, source: Source) -> bool:
    return isinstance(value, dict) and any(source.names_clip(as_text(key)) for key in value)
