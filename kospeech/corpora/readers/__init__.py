"""A reader for each layout. Each yields the transcripts that it recognises, and no others."""

from collections.abc import Callable, Iterable

from kospeech.corpora.readers import (
    ai_hub,
    beside,
    headerless,
    id_lists,
    kospeech_labels,
    label_studio,
    lhotse,
    manifests,
    path_lists,
    tables,
)
from kospeech.corpora.records import TranscriptRecord
from kospeech.corpora.settings import CorpusSettings
from kospeech.corpora.source import Source
from kospeech.registry import Registry

Reader = Callable[[Source, CorpusSettings], Iterable[TranscriptRecord]]

READER_REVISION = 4
"""Raise it whenever a change makes the same files read differently, so that no cache keeps the old labels."""

READERS: Registry[Reader] = Registry("layout")

# Where two layouts describe the same clip, the earlier one has it.
READERS.register("kospeech_labels")(kospeech_labels.read_kospeech_labels)
READERS.register("ksponspeech")(path_lists.read_ksponspeech)
READERS.register("librispeech")(id_lists.read_librispeech)
READERS.register("kaldi")(id_lists.read_kaldi)
READERS.register("lhotse")(lhotse.read_lhotse)
READERS.register("parquet")(manifests.read_parquet)
READERS.register("label_studio")(label_studio.read_label_studio)
READERS.register("nemo")(manifests.read_manifests)
READERS.register("path_list")(path_lists.read_path_lists)
READERS.register("kospeech_transcripts")(headerless.read_kospeech_transcripts)
READERS.register("kss")(headerless.read_kss)
READERS.register("fleurs")(headerless.read_fleurs)
READERS.register("table")(tables.read_tables)
READERS.register("ai_hub")(ai_hub.read_ai_hub)
READERS.register("text_beside_audio")(beside.read_text_beside_audio)
READERS.register("subtitles")(beside.read_subtitles)
READERS.register("keyed_json")(manifests.read_keyed_json)
