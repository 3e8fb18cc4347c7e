"""The sections of a config that translation owns."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from kospeech.config import Choice, Settings, merge
from kospeech.criteria import CRITERIA
from kospeech.data import BatchingSettings
from kospeech.decoding.settings import SearchSettings
from kospeech.models import MODELS
from kospeech.pairs.settings import PairSettings, PairTextSettings


class TextSearchSettings(SearchSettings):
    beam: int = Field(5, ge=1)
    max_length_ratio: float = Field(3.0, gt=0)
    """A hypothesis may have ten tokens more than so many for each of its source's."""
    batch_tokens: int = Field(4096, ge=1)
    """Padded source tokens decoded at once."""


class ScoreSettings(Settings):
    metric: Literal["bleu", "cer", "exact_match"] = "bleu"
    """On the dev split, it chooses the best checkpoint and drives patience."""
    tokenize: Literal["13a", "char", "intl", "none"] = "13a"
    """sacrebleu's `--tokenize`."""


class TranslationSettings(Settings):
    data: PairSettings = PairSettings()
    text: PairTextSettings = PairTextSettings()
    model: Annotated[Choice, MODELS.section("text_to_text")] = Field(default_factory=dict)  # type: ignore[assignment]
    criterion: Annotated[Choice, CRITERIA.section("cross_entropy")] = Field(default_factory=dict)  # type: ignore[assignment]
    decode: TextSearchSettings = TextSearchSettings()
    score: ScoreSettings = ScoreSettings()
    batching: BatchingSettings = BatchingSettings()

    @model_validator(mode="before")
    @classmethod
    def _cap_batches_by_tokens(cls, config: dict[str, Any]) -> dict[str, Any]:
        return merge({"batching": {"max_tokens": 4096}}, config)

    @model_validator(mode="after")
    def _is_for_text(self) -> Self:
        if not MODELS[self.model.name].reads_text:
            raise ValueError(f"model.name={self.model.name} reads audio. Set model.name=text_to_text.")
        if not self.batching.max_tokens or self.batching.max_seconds != BatchingSettings().max_seconds:
            raise ValueError("batching.max_seconds is for audio. Set batching.max_tokens.")
        if getattr(self.criterion, "ctc_weight", None):
            raise ValueError("criterion.ctc_weight needs a CTC output, which text models lack. Remove it.")
        return self
