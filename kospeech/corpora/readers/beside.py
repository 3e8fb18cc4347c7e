"""A .txt for each clip, with the same stem: beside it, in a sibling folder or in a parallel tree."""

import re
from collections.abc import Iterator

from kospeech.corpora.records import TranscriptRecord
from kospeech.corpora.settings import CorpusSettings
from kospeech.corpora.source import Source, is_in_folder

_PAPERWORK = re.compile(r"readme|licen[cs]e|notice|copying|changelog|authors|speakers|chapters|books", re.I)


def read_text_beside_audio(source: Source, settings: CorpusSettings) -> Iterator[TranscriptRecord]:
    for document in source.documents(".txt"):
        is_paperwork = _PAPERWORK.match(document.stem) and not source.has_clip(document.stem)
        if not is_paperwork and is_in_folder(document, settings.transcript_folder):
            yield TranscriptRecord(document, text=document)
