"""The files that KoSpeech's own preprocessing wrote. Their text is already the pronunciation side."""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from itertools import dropwhile
from pathlib import Path

from kospeech.audio.io.reading import AUDIO_SUFFIXES
from kospeech.corpora.records import TranscriptRecord
from kospeech.corpora.settings import CorpusSettings
from kospeech.corpora.source import ANY_AUDIO_SUFFIX, Source
from kospeech.corpora.splits import split_in_name
from kospeech.errors import KospeechError, UnusableUtterance
from kospeech.files.names import suffix_of
from kospeech.files.tables import SEPARATORS, MissingColumns, parse_table, split_line
from kospeech.files.tree import SourceFile
from kospeech.text.vocabulary_file import MAX_VOCABULARY_BYTES, parse_vocabulary, read_vocabulary

_LABEL_MARK = re.compile(r"_label(?=_\w+\.txt$)", re.IGNORECASE)
_PATH_AND_SEPARATOR = re.compile(rf'{ANY_AUDIO_SUFFIX}"? *([{SEPARATORS}])', re.IGNORECASE)
_SENTENCE = re.compile("[가-힣][.,?!]? [가-힣]")
_LIST_COLUMNS = {"audio": ["audio"], "label": ["label"]}


def read_kospeech_labels(source: Source, settings: CorpusSettings) -> Iterator[TranscriptRecord]:
    """Data lists of `audio,label` names, and then the label files that no list names."""
    labels = _Labels(source, settings)
    for table in source.documents(".csv", ".tsv"):
        yield from labels.listed(table)
    for document in source.documents(".txt"):
        if not _LABEL_MARK.search(document.name):
            continue
        stem = _LABEL_MARK.sub("", document.basename)[: -len(".txt")]
        if source.has_clip(stem) and not source.has_clip(document.stem):
            yield labels.fill(TranscriptRecord(document, stem), document.basename)


def read_kospeech_transcripts(source: Source, settings: CorpusSettings) -> Iterator[TranscriptRecord]:
    """Lines of path, text and ids, with no header. The ids skip rare characters, so they are ignored."""
    for document in source.documents(".txt", ".tsv", ".csv"):
        if source.has_clip(document.stem) or not (first := _PATH_AND_SEPARATOR.search(document.glimpse())):
            continue
        separator = first[1]  # KoSpeech writes tabs, and a spreadsheet may have saved another.
        lines = ((number, split_line(line, separator)) for number, line in document.read_lines())
        rows = list(dropwhile(lambda row: _is_title(row[1]), lines))
        has_ids = any(len(cells) == 3 and cells[2].replace(" ", "").isdecimal() for _, cells in rows)
        if not rows or not _names_audio(rows[0][1]) or not (has_ids or len(rows[0][1]) < 3):
            continue
        if separator != "\t" and not any(_SENTENCE.search("".join(cells[1:2])) for _, cells in rows):
            continue  # Such tables also give clips their lengths or their speakers.
        source.take(document)
        split = split_in_name(document.stem)
        for number, (path, *rest) in rows:
            path, text = path.strip(), "".join(rest[:1])
            record = TranscriptRecord(document, path, text, number, split=split, pronunciation_only=has_ids)
            if separator != "\t" and any(rest[1 + has_ids :]):
                detail = "it has too many cells; put quotes around text that holds the separator"
                record.problem = UnusableUtterance("malformed line", detail)
            yield record


def _names_audio(cells: list[str]) -> bool:
    return suffix_of(cells[0].strip()) in AUDIO_SUFFIXES


def _is_title(cells: list[str]) -> bool:
    return not any(cells[1:]) and not _names_audio(cells)


class _Labels:
    """Finds the text for a label file: in the .txt beside it, or else by spelling out its ids."""

    def __init__(self, source: Source, settings: CorpusSettings) -> None:
        self.source = source
        self.settings = settings
        self._vocabulary = settings.label_vocabulary

    def listed(self, document: SourceFile) -> Iterator[TranscriptRecord]:
        if ".txt" not in document.glimpse().lower():
            return
        with suppress(MissingColumns):
            rows = parse_table(
                document.read_bytes(), str(document), _LIST_COLUMNS, _LIST_COLUMNS, document.encoding
            )
            self.source.take(document)
            split = split_in_name(document.stem)
            for line, cells, _ in rows:
                yield self.fill(
                    TranscriptRecord(document, cells["audio"], line=line, split=split), cells["label"]
                )

    def fill(self, transcript: TranscriptRecord, label_name: str) -> TranscriptRecord:
        transcript.pronunciation_only = True
        label = self.source.find_text(label_name, transcript.document)
        text_name = _LABEL_MARK.sub("", label_name)
        text = self.source.find_text(text_name, transcript.document) if text_name != label_name else None
        try:
            transcript.text = text or self._spell(label, label_name)
        except UnusableUtterance as problem:
            transcript.problem = problem
        return transcript

    def _spell(self, label: SourceFile | None, label_name: str) -> str:
        if label is None:
            raise UnusableUtterance("missing transcript", f"found no {label_name}")
        try:
            ids = label.read_text().split()
        except KospeechError as error:
            raise UnusableUtterance("unreadable transcript", str(error)) from error
        if self._tokens is None:
            raise UnusableUtterance("no vocabulary", "set data.label_vocabulary to the labels' CSV")
        if unknown := [each for each in ids if each not in self._tokens]:
            raise UnusableUtterance("unreadable transcript", f"'{unknown[0]}' in {label} is no token's id")
        tokens = [self._tokens[each] for each in ids]
        if "\0" in "".join(token or "\0" for token in tokens).strip("\0"):
            raise KospeechError(
                f"{label} has a pad, start or end token amid its text, so it was not written with "
                f"{self._vocabulary}. Name the right vocabulary in data.label_vocabulary."
            )
        return "".join(tokens)

    @cached_property
    def _tokens(self) -> dict[str, str] | None:
        """The text of each id, by the vocabulary that was set, or else by the only one in the source."""
        if self.settings.label_vocabulary:
            found = [read_vocabulary(Path(self.settings.label_vocabulary).expanduser())]
        else:
            found = []
            for document in self.source.documents(".csv"):
                with suppress(KospeechError):
                    found.append(parse_vocabulary(document.read_bytes(MAX_VOCABULARY_BYTES), str(document)))
                    self._vocabulary = str(document)
        if not found or any(other != found[0] for other in found):
            return None
        vocabulary = found[0]
        silent = (vocabulary.start, vocabulary.end, vocabulary.pad)
        return {str(index): "" if index in silent else token for index, token in enumerate(vocabulary.tokens)}
