"""The sections of a config that speech recognition owns, and the ways that they can clash."""

from typing import Self

from pydantic import Field, model_validator

from kospeech.audio.augmentation import AugmentSettings
from kospeech.audio.features import FeatureSection
from kospeech.audio.reading import AudioSettings
from kospeech.config import Settings
from kospeech.criteria import CriterionSection
from kospeech.data.dataset import DatasetSection
from kospeech.data.settings import DataSettings
from kospeech.decoding import DecodeSettings
from kospeech.models import MODELS, ModelSection
from kospeech.text.units import TextSettings


class SpeechSettings(Settings):
    data: DataSettings = DataSettings()
    audio: AudioSettings = AudioSettings()
    text: TextSettings = TextSettings()
    features: FeatureSection = Field(default_factory=dict)  # type: ignore[assignment]
    augment: AugmentSettings = AugmentSettings()
    dataset: DatasetSection = Field(default_factory=dict)  # type: ignore[assignment]
    model: ModelSection = Field(default_factory=dict)  # type: ignore[assignment]
    criterion: CriterionSection = Field(default_factory=dict)  # type: ignore[assignment]
    decode: DecodeSettings = DecodeSettings()

    @model_validator(mode="after")
    def _decodes_with_what_is_trained(self) -> Self:
        trained = getattr(self.criterion, "ctc_weight", None)
        if not MODELS[self.model.name].has_decoder and trained not in (None, 1):
            raise ValueError(
                f"criterion.ctc_weight={trained:g} clashes with model.name={self.model.name}, which has no "
                "decoder. Set it to 1 or null."
            )
        only, wanted = self._only_ctc_weight, self.decode.ctc_weight
        if only is not None and wanted not in (None, only):
            raise ValueError(
                f"decode.ctc_weight={wanted:g} needs {'a decoder' if only else 'a CTC output'}, which this "
                f"model and criterion.ctc_weight do not train. Set it to {only:g} or null."
            )
        return self

    @property
    def decode_ctc_weight(self) -> float:
        choices = self.decode.ctc_weight, self._only_ctc_weight, 0.5
        return next(weight for weight in choices if weight is not None)

    @property
    def trains_ctc(self) -> bool:
        return self._only_ctc_weight != 0

    @property
    def trains_decoder(self) -> bool:
        return self._only_ctc_weight != 1

    @property
    def _only_ctc_weight(self) -> float | None:
        """The weight that decoding must have when only one of the two outputs is trained."""
        trained = getattr(self.criterion, "ctc_weight", None) if MODELS[self.model.name].has_decoder else 1
        return trained if trained in (0, 1) else None
