"""Corpora as people hold them, read into utterances."""

from kospeech.corpora.corpus import read_corpus, source_signature
from kospeech.corpora.held_out import assign_splits
from kospeech.corpora.readers import READER_REVISION, READERS
from kospeech.corpora.records import Corpus, Rejection, TranscriptRecord, Utterance
from kospeech.corpora.settings import CorpusSettings
from kospeech.corpora.source import Source

__all__ = [
    "READERS",
    "READER_REVISION",
    "Corpus",
    "CorpusSettings",
    "Rejection",
    "Source",
    "TranscriptRecord",
    "Utterance",
    "assign_splits",
    "read_corpus",
    "source_signature",
]
