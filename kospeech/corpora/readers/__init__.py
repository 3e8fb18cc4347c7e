"""One reader a layout. Each yields the transcripts that it recognises, and nothing from other layouts."""

from collections.abc import Callable, Iterable

from kospeech.corpora.readers.beside import read_text_beside_audio
from kospeech.corpora.readers.ksponspeech import read_ksponspeech
from kospeech.corpora.readers.librispeech import read_librispeech
from kospeech.corpora.readers.path_lists import read_path_lists
from kospeech.corpora.records import Transcript
from kospeech.corpora.settings import CorpusSettings
from kospeech.corpora.source import Source
from kospeech.registry import Registry

Reader = Callable[[Source, CorpusSettings], Iterable[Transcript]]

READERS: Registry[Reader] = Registry("layout")

# Where two layouts describe the same clip, the earlier one has it.
READERS.register("ksponspeech")(read_ksponspeech)
READERS.register("librispeech")(read_librispeech)
READERS.register("path_list")(read_path_lists)
READERS.register("text_beside_audio")(read_text_beside_audio)
