"""The label files that KoSpeech's own preprocessing wrote. Their text is already the pronunciation side."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache, partial
from pathlib import Path

from kospeech.corpora.records import TranscriptRecord, read_transcript
from kospeech.corpora.settings import CorpusSettings
from kospeech.corpora.source import Source
from kospeech.errors import KospeechError, UnusableUtterance
from kospeech.files.tables import (
    MissingColumns,
    match_headers,
)
from kospeech.files.tree import SourceFile
from kospeech.text.vocabulary_file import MAX_VOCABULARY_BYTES, parse_vocabulary, read_vocabulary

_LABEL_MARK = re.compile(r"_label(?=_\w+\.txt$)", re.IGNORECASE)
_COLUMNS = {"audio": ["audio"], "label": ["label"]}
_Spelling = tuple[str, dict[str, str]]
"""The name of a vocabulary, and the text of each of its ids."""


def read_kospeech_labels(source: Source, settings: CorpusSettings) -> Iterator[TranscriptRecord]:
    """The text comes from the .txt beside a label file, or else from its ids."""
    spelling = cache(partial(_spelling, source, settings))
    for record, label_name in _labelled_clips(source):
        label = source.find_text(label_name, record.document)
        text_name = _LABEL_MARK.sub("", label_name)
        text = source.find_text(text_name, record.document) if text_name != label_name else None
        record.pronunciation_only = True
        try:
            record.text = text or _spell(label, label_name, spelling)
        except UnusableUtterance as problem:
            record.problem = problem
        yield record


def _labelled_clips(source: Source) -> Iterator[tuple[TranscriptRecord, str]]:
    """Each with the name of its label file: those in lists of `audio,label`, and then any others."""
    for document in (one for one in source.documents(".csv", ".tsv") if ".txt" in one.glimpse().lower()):
        with suppress(MissingColumns):
            for table in document.read_tables(_COLUMNS, _COLUMNS)[0]:
                source.take(document)
                for line, cells, _ in table.rows(match_headers(table.header, _COLUMNS)):
                    yield TranscriptRecord.in_list(document, line, cells["audio"]), cells["label"]
    for document in (one for one in source.documents(".txt") if _LABEL_MARK.search(one.name)):
        stem = _LABEL_MARK.sub("", document.basename)[: -len(".txt")]
        if source.has_clip(stem) and not source.has_clip(document.stem):
            yield TranscriptRecord(document, stem), document.basename


def _spell(label: SourceFile | None, label_name: str, spelling: Callable[[], _Spelling | None]) -> str:
    if label is None:
        raise UnusableUtterance("missing transcript", f"found no {label_name}")
    ids = read_transcript(label).split()
    if not (found := spelling()):
        raise UnusableUtterance("no vocabulary", "set data.label_vocabulary to the labels' CSV")
    vocabulary, tokens = found
    if unknown := [each for each in ids if each not in tokens]:
        raise UnusableUtterance("unreadable transcript", f"'{unknown[0]}' in {label} is no token's id")
    if "\0" in (text := "".join(tokens[each] or "\0" for each in ids).strip("\0")):
        raise KospeechError(
            f"{label} has a pad, start or end token amid its text, so it was not written with "
            f"{vocabulary}. Name the right vocabulary in data.label_vocabulary."
        )
    return text


def _spelling(source: Source, settings: CorpusSettings) -> _Spelling | None:
    """By the vocabulary that was set, or else by the only one in the source."""
    name = settings.label_vocabulary
    found = {name: read_vocabulary(Path(name).expanduser())} if name else {}
    for table in () if name else source.documents(".csv"):
        with suppress(KospeechError):
            found[str(table)] = parse_vocabulary(table.read_bytes(MAX_VOCABULARY_BYTES), str(table))
    if not found:
        return None
    name, vocabulary = found.popitem()
    silent = vocabulary.start, vocabulary.end, vocabulary.pad
    tokens = {str(index): "" if index in silent else token for index, token in enumerate(vocabulary.tokens)}
    return (name, tokens) if all(other == vocabulary for other in found.values()) else None
