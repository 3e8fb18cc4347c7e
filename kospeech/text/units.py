"""The interface between text and the ids that a model reads and writes."""

from abc import ABC, abstractmethod
from array import array
from collections.abc import Sequence
from typing import Annotated, Any, ClassVar, Self

import numpy as np
from pydantic import Field, model_validator

from kospeech.config import PathText
from kospeech.errors import KospeechError
from kospeech.registry import Registry
from kospeech.text.notation import NotationSettings

UNITS: Registry[type["Tokenizer"]] = Registry("unit")
for _name in ("syllable", "character", "jamo", "word"):
    UNITS.lazy(_name, "kospeech.text.characters")
UNITS.lazy("subword", "kospeech.text.subwords")
UNITS.lazy("whisper", "kospeech.whisper")


class TextSettings(NotationSettings):
    unit: Annotated[str, UNITS.key()] = "syllable"
    """What one token is. `syllable` suits hundreds of hours or more, `jamo` suits small corpora, and
    `subword` suits long transcripts."""
    subwords: int = Field(5000, ge=10)
    """The most ids that the `subword` unit may have."""
    words: int = Field(30_000, ge=1)
    """The most words that the `word` unit keeps."""
    vocabulary: PathText | None = None
    """A KoSpeech vocabulary file whose ids are used in place of learnt ones. For a pretrained unit, it names
    the model."""

    @model_validator(mode="after")
    def _vocabulary_fits_unit(self) -> Self:
        if self.vocabulary and not UNITS[self.unit].imports_vocabulary:
            raise ValueError(f"text.vocabulary lists syllables, which clashes with text.unit={self.unit}.")
        return self

    def cache_key_fields(self) -> dict[str, Any]:
        """The settings that the ids of a text depend on, apart from the vocabulary file."""
        return self.model_dump(mode="json", exclude=None if self.unit == "word" else {"words"})


class Tokenizer(ABC):
    """Spells text in ids. `pad` may equal `end`, so masks must come from lengths."""

    tokens: list[str]
    """The text of each id. That of an unused id is empty."""
    start: int
    end: int
    pad: int
    unknown: int | None
    no_speech: int | None = None
    """An id that a pretrained decoder predicts after `start`, in place of an empty text, for silence."""
    writes_times = False
    """Whether it has `encode_timed`."""
    imports_vocabulary: ClassVar[bool] = False
    """Whether `fit` reads `text.vocabulary`."""

    @classmethod
    @abstractmethod
    def fit(cls, texts: Sequence[str], settings: TextSettings) -> "Tokenizer":
        """Learn a vocabulary from the normalised training transcripts."""

    @abstractmethod
    def state(self) -> dict[str, Any]:
        """The constructor's arguments as JSON types, for a store or a checkpoint."""

    @abstractmethod
    def encode(self, text: str) -> list[int]:
        """The ids of `text`, with no start or end token."""

    @abstractmethod
    def decode(self, ids: Sequence[int]) -> str: ...

    @abstractmethod
    def covers(self, character: str) -> bool:
        """Whether a model could ever write `character`."""

    def encode_all(self, texts: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
        """The ids of the texts end to end, in the smallest type that holds them, and each text's count."""
        ids, counts = array(np.min_scalar_type(len(self)).char), array("q")
        for encoded in map(self.encode, texts):
            ids.extend(encoded)
            counts.append(len(encoded))
        return np.asarray(ids), np.asarray(counts)

    def encode_timed(self, texts: Sequence[str], seconds: np.ndarray) -> list[int]:
        """The ids of `texts`, each between those of its start and its end in `seconds` [texts, 2]."""
        raise NotImplementedError

    def __len__(self) -> int:
        return len(self.tokens)

    @property
    def prompt(self) -> list[int]:
        """The ids that a decoder reads before its first output."""
        return [self.start]

    def prompt_after(self, context: str | None) -> list[int]:
        """The `prompt`, with any text that is meant to have come before the clip."""
        if context:
            raise KospeechError("decode.prompt needs a pretrained decoder. Others take decode.hotwords.")
        return self.prompt

    def end_of(self, context: str) -> str:
        """As much of it as `prompt_after` takes."""
        raise KospeechError("A prompt needs a pretrained decoder. This model takes hot words.")

    def text_bytes(self, text: str) -> bytes:
        """`text`, as the `token_bytes` of its ids spell it."""
        return text.encode()

    def token_bytes(self) -> list[bytes]:
        """What each id writes. A special id writes nothing."""
        special = {self.start, self.end, self.pad, self.unknown}
        return [b"" if index in special else token.encode() for index, token in enumerate(self.tokens)]

    def emittable(self) -> np.ndarray:
        """[ids]: which ids a search may write."""
        allowed = np.array([bool(token) for token in self.tokens])
        allowed[[index for index in (self.start, self.pad, self.unknown) if index is not None]] = False
        allowed[self.end] = True
        return allowed

    def successors(self) -> np.ndarray | None:
        """[ids, ids]: which id may follow which, for a unit with spelling rules."""
        return None


def save_tokenizer(unit: str, tokenizer: Tokenizer) -> dict[str, Any]:
    """A vocabulary file may have called for another unit than the one that was asked to fit it."""
    unit = next((name for name in (unit, *UNITS) if UNITS[name] is type(tokenizer)), unit)
    return {"unit": unit, "state": tokenizer.state()}


def restore_tokenizer(saved: dict[str, Any]) -> Tokenizer:
    return UNITS[saved["unit"]](**saved["state"])
