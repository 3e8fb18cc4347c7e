"""One reader a layout. Each yields the transcripts that it recognises, and nothing from other layouts."""

from collections.abc import Callable, Iterable

from kospeech.corpora.readers.ai_hub import read_ai_hub
from kospeech.corpora.readers.beside import read_text_beside_audio
from kospeech.corpora.readers.headerless import read_fleurs, read_kss
from kospeech.corpora.readers.kaldi import read_kaldi
from kospeech.corpora.readers.keyed_json import read_keyed_json
from kospeech.corpora.readers.kospeech_files import read_kospeech_labels, read_kospeech_transcripts
from kospeech.corpora.readers.ksponspeech import read_ksponspeech
from kospeech.corpora.readers.label_studio import read_label_studio
from kospeech.corpora.readers.lhotse import read_lhotse
from kospeech.corpora.readers.librispeech import read_librispeech
from kospeech.corpora.readers.manifests import read_manifests
from kospeech.corpora.readers.parquet import read_parquet
from kospeech.corpora.readers.path_lists import read_path_lists
from kospeech.corpora.readers.subtitles import read_subtitles
from kospeech.corpora.readers.tables import read_tables
from kospeech.corpora.records import TranscriptRecord
from kospeech.corpora.settings import CorpusSettings
from kospeech.corpora.source import Source
from kospeech.registry import Registry

Reader = Callable[[Source, CorpusSettings], Iterable[TranscriptRecord]]

READER_REVISION = 4
"""Raise it whenever a change makes the same files read differently, so that no cache keeps the old labels."""

READERS: Registry[Reader] = Registry("layout")

# Where two layouts describe the same clip, the earlier one has it.
READERS.register("kospeech_labels")(read_kospeech_labels)
READERS.register("ksponspeech")(read_ksponspeech)
READERS.register("librispeech")(read_librispeech)
READERS.register("kaldi")(read_kaldi)
READERS.register("lhotse")(read_lhotse)
READERS.register("parquet")(read_parquet)
READERS.register("label_studio")(read_label_studio)
READERS.register("nemo")(read_manifests)
READERS.register("path_list")(read_path_lists)
READERS.register("kospeech_transcripts")(read_kospeech_transcripts)
READERS.register("kss")(read_kss)
READERS.register("fleurs")(read_fleurs)
READERS.register("table")(read_tables)
READERS.register("ai_hub")(read_ai_hub)
READERS.register("text_beside_audio")(read_text_beside_audio)
READERS.register("subtitles")(read_subtitles)
READERS.register("keyed_json")(read_keyed_json)
