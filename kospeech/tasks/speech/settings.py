"""The sections of a config that speech recognition owns, and the ways that they can clash."""

from typing import Any, Self

from pydantic import Field, model_validator

from kospeech.audio.augment.augmentation import AugmentSettings
from kospeech.audio.io.settings import AudioSettings
from kospeech.config import flatten
from kospeech.config.settings import Clash
from kospeech.criteria import CRITERIA, CriterionSection
from kospeech.data.batches.dataset import DatasetSection
from kospeech.data.settings import DataSettings
from kospeech.inference.card import ModelSettings
from kospeech.models.heads.head import CTC
from kospeech.models.model import DEFAULT_MODEL, MODELS
from kospeech.text.units import TextSettings


class SpeechSettings(ModelSettings):
    audio: AudioSettings = AudioSettings()
    """How files are read."""
    data: DataSettings = DataSettings()
    """Where the corpus is, how it is read and split, and where it is prepared."""
    text: TextSettings = TextSettings()
    """How transcripts are read, and the units that the model spells them in."""
    augment: AugmentSettings = AugmentSettings()
    """Random changes to each training clip, drawn afresh in every epoch."""
    dataset: DatasetSection = Field(default_factory=dict)  # type: ignore[assignment]
    """What serves the rows of the store."""
    criterion: CriterionSection = Field(default_factory=dict)  # type: ignore[assignment]
    """The training loss."""

    @model_validator(mode="before")
    @classmethod
    def _complete_for_model(cls, config: dict[str, Any]) -> dict[str, Any]:
        section = config.get("model")
        section = {"name": DEFAULT_MODEL, **section} if isinstance(section, dict) else {"name": section}
        if section["name"] not in list(MODELS):
            return config
        completed = MODELS[section["name"]].complete(config | {"model": section})
        return {key: value for key, value in completed.items() if key in config or key in cls.model_fields}

    @model_validator(mode="after")
    def _is_for_audio(self) -> Self:
        if MODELS[self.model.name].reads_text:
            raise ValueError(f"model.name={self.model.name} reads text. Set task=translation.")
        if getattr(getattr(self, "batching", None), "max_tokens", None):
            raise ValueError("batching.max_tokens is for text. Set batching.max_seconds.")
        return self

    @model_validator(mode="after")
    def _decodes_with_what_is_trained(self) -> Self:
        if not self.trained_heads:
            raise ValueError("The criterion trains no head. Give one a weight in criterion.head_weights.")
        if self.streams and CTC not in self.trained_heads:
            raise ValueError("A streaming model writes live with its CTC head. Raise criterion.ctc_weight.")
        self.decode.check(self.trained_heads)
        return self

    @model_validator(mode="after")
    def _can_tell_silence(self) -> Self:
        if getattr(self.criterion, "silence_penalty", 0) and self.features.name not in (
            "log_mel",
            "live_mel",
        ):
            message = "criterion.silence_penalty needs features.name=log_mel or live_mel. Remove it."
            raise Clash(
                message, "criterion.silence_penalty", "features.name", "model.name", "model.encoder.name"
            )
        return self

    @model_validator(mode="after")
    def _can_store_frozen_output(self) -> Self:
        if not self.data.store_frozen:
            return self
        if not getattr(getattr(self.model, "encoder", None), "frozen_layers", 0):
            message = "data.store_frozen needs a pretrained encoder with model.encoder.frozen_layers."
            causes = "model.encoder.frozen_layers", "model.encoder.name", "model.name"
            raise Clash(message, "data.store_frozen", *causes)
        for name in self.augment.changing_the_sound():
            keys = [key for key, _ in flatten(self.augment.plain(), "augment.") if key.startswith(name)]
            message = f"{name} changes what the frozen layers hear. Set data.store_frozen=false."
            raise Clash(message, "data.store_frozen", name, *keys)
        return self

    @property
    def trained_heads(self) -> list[str]:
        return list(CRITERIA[self.criterion.name].head_weights(self.criterion, self.head_names))
