"""The model card: all that decoding needs besides the weights, and nothing about the corpus or the run."""

from collections.abc import Callable, Iterable
from functools import cached_property
from typing import Any, Self

import numpy as np
from pydantic import Field, InstanceOf, model_validator

from kospeech.audio.features import (
    FRAMES_PER_SECOND,
    FRONT_ENDS,
    HOP_SAMPLES,
    FeatureSection,
    FrontEnd,
    build_front_end,
)
from kospeech.audio.features.live import LiveMel
from kospeech.config import Settings, validate
from kospeech.config.settings import Clash
from kospeech.decoding import DecodeSettings, NgramModel
from kospeech.decoding.arpa_scorers import ArpaScorer
from kospeech.decoding.hotwords import HotwordScorer, choose_hotwords
from kospeech.formats.cards import card_of
from kospeech.formats.versions import Record
from kospeech.inference.language_models import choose_language_model
from kospeech.models import MODELS, Model, ModelSection
from kospeech.models.model import Window
from kospeech.models.subsampling import FRAMES_IN_A_STEP, SUBSAMPLERS
from kospeech.tensors import Plan, fill_batches, longest_first
from kospeech.text.units import Tokenizer, restore_tokenizer

FAMILIAR_STRETCH = 1.25
"""How much longer than its training clips a piece of a recording may be."""
STEP_SECONDS = FRAMES_IN_A_STEP / FRAMES_PER_SECOND
"""Of a streaming model."""
LIVE_CHUNK_SECONDS = 0.64
CANNOT_STREAM = (
    "This model cannot hear a clip in chunks. Train the recipe streaming_small or streaming_ksponspeech."
)


class ModelSettings(Settings):
    """The sections of a config that go on a recogniser's card."""

    features: FeatureSection = Field(default_factory=dict)  # type: ignore[assignment]
    """The front end, which turns samples into frames."""
    model: ModelSection = Field(default_factory=dict)  # type: ignore[assignment]
    """The network."""
    decode: DecodeSettings = DecodeSettings()
    """The search for the best text."""

    @model_validator(mode="after")
    def _can_listen_live(self) -> Self:
        subsampler = getattr(self.model, "subsampler", None)
        if not self.streams:
            if self.decode.chunk_seconds:
                message = f"decode.chunk_seconds: {CANNOT_STREAM}"
                raise Clash(message, "decode.chunk_seconds", "model.name", "model.encoder.name")
        elif not issubclass(FRONT_ENDS[self.features.name], LiveMel):
            raise ValueError("A streaming model cannot wait for a clip's end. Set features.name=live_mel.")
        elif subsampler and not hasattr(SUBSAMPLERS[subsampler.name], "step"):
            raise ValueError(f"{subsampler.name} cannot work in chunks. Set model.subsampler.name=conv2d.")
        return self

    @model_validator(mode="after")
    def _has_int8_weights(self) -> Self:
        if self.decode.precision == "int8" and self.runtime == "torch":
            raise ValueError("decode.precision=int8 needs the cached pad. Remove it, or export with --int8.")
        return self

    @property
    def runtime(self) -> str:
        return MODELS[self.model.name].runtime(self.model) if self.decode.cached_pad else "torch"

    @property
    def streams(self) -> bool:
        return MODELS[self.model.name].streams(self.model)

    @property
    def window(self) -> Window:
        return MODELS[self.model.name].window(self.model)

    @property
    def head_names(self) -> tuple[str, ...]:
        return MODELS[self.model.name].head_names(self.model)

    def too_long(self, samples: Any) -> Any:
        """Whether the model cannot hear the end of a clip of so many samples. It takes an array, too."""
        return samples // HOP_SAMPLES > self.window.most


class ModelCard(ModelSettings):
    tokens: Record
    """The tokenizer, as it is stored."""
    trained_heads: list[str]
    longest_seconds: float
    """Of the clips that it was trained on."""
    notation: str
    """The side of AI Hub's pairs that it writes."""
    language_model: InstanceOf[NgramModel] | InstanceOf[ArpaScorer] | None = None
    hotwords: InstanceOf[HotwordScorer] | None = None
    other_settings: Record
    """Those that an export passes on, such as the names of plug-ins."""

    @classmethod
    def read(cls, settings: ModelSettings, state: Record) -> Self:
        """From checked `settings`, and the `state` of a speech task. It has no scorers yet."""
        stored = card_of({"task": "speech", "plugins": []} | settings.plain(), {})["settings"]
        values = {name: getattr(settings, name) for name in ModelSettings.model_fields}
        values["other_settings"] = {key: stored[key] for key in stored if key not in values}
        values["trained_heads"] = [name for name in settings.head_names if name in state["trained_heads"]]
        learnt = {key: state[key] for key in ("longest_seconds", "notation")}
        return validate(cls, values | learnt | {"tokens": state["tokenizer"]})

    @model_validator(mode="after")
    def _can_decode(self) -> Self:
        self.decode.check(self.trained_heads)
        self.tokenizer.prompt_after(self.decode.prompt)  # A wrong one should show before any audio is read.
        return self

    def with_scorers(self, state: Record, transcripts: Callable[[], Iterable[str]] | None = None) -> Self:
        """With the language model and the hot words that `state` holds, or else that `decode` names."""
        decode, tokenizer = self.decode, self.tokenizer
        return self.changed(
            language_model=choose_language_model(decode, state.get("language_model"), tokenizer, transcripts),
            hotwords=choose_hotwords(decode, state.get("hotwords"), tokenizer),
        )

    def with_bare_search(self, **decode: Any) -> Self:
        """With a beam of 1, and no language model or hot words."""
        decode |= {"beam": 1, "length_penalty": 0.0, "lm": None, "hotwords": None}
        return self.changed(decode=self.decode.model_copy(update=decode), language_model=None, hotwords=None)

    def changed(self, **fields: Any) -> Self:
        return self.model_copy(update=fields)

    def state(self) -> Record:
        return {
            "trained_heads": self.trained_heads,
            "longest_seconds": self.longest_seconds,
            "notation": self.notation,
            "hotwords": self.hotwords and self.hotwords.phrases,
            "tokenizer": self.tokens,
            "language_model": self.language_model and self.language_model.state(),
        }

    def plain(self) -> Record:
        """As a file holds it."""
        sections = {name: getattr(self, name).plain() for name in ModelSettings.model_fields}
        return {"settings": self.other_settings | sections} | self.state()

    @cached_property
    def tokenizer(self) -> Tokenizer:
        return restore_tokenizer(self.tokens)

    @cached_property
    def front_end(self) -> FrontEnd:
        return build_front_end(self.features)

    def build_network(self) -> Model:
        return MODELS[self.model.name](self.model, self.front_end.size, len(self.tokenizer))

    @property
    def extra_scorers(self) -> list[tuple[float, Any]]:
        """The language model and the hot words that are in use, each with its weight."""
        scorers = (self.decode.lm_weight, self.language_model), (self.decode.hotword_weight, self.hotwords)
        return [(weight, scorer) for weight, scorer in scorers if weight and scorer]

    @property
    def max_seconds(self) -> float:
        """It has not learnt to read anything much longer than it was trained on."""
        familiar = float(np.clip(FAMILIAR_STRETCH * self.longest_seconds, 5, 35))
        return min(familiar, self.window.most / FRAMES_PER_SECOND)

    @property
    def chunk_steps(self) -> int:
        """Those of a live stream."""
        return max(1, round((self.decode.chunk_seconds or LIVE_CHUNK_SECONDS) / STEP_SECONDS))

    @property
    def chunk_frames(self) -> int:
        return self.chunk_steps * FRAMES_IN_A_STEP

    def decoding_plan(self, frames: np.ndarray, least: int) -> Plan:
        """Batches of like length, for clips of so many `frames`, each of which costs at `least` so many."""
        max_frames = int(self.decode.batch_seconds * FRAMES_PER_SECOND)
        return fill_batches(longest_first(frames), frames.clip(min=least), max_frames)
