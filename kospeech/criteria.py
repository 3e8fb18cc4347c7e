"""Criteria, which make one training loss from those of a model's heads."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Collection
from typing import Annotated, Any

from pydantic import Field
from torch import Tensor

from kospeech.config import Choice, Share
from kospeech.models import Decoder, LossOptions, Model
from kospeech.models.heads.head import CTC, DECODER, HeadWeights, weigh_heads
from kospeech.registry import Registry
from kospeech.tensors import Batch, Loss
from kospeech.text.units import Tokenizer

__all__ = ["CRITERIA", "Criterion", "CriterionSection", "JointCriterion", "Loss"]

CRITERIA: Registry[type["Criterion"]] = Registry("criterion")
CriterionSection = Annotated[Choice, CRITERIA.section("joint")]


class Criterion(ABC):
    def __init__(self, settings: Any, tokenizer: Tokenizer) -> None:
        self.settings, self.tokenizer = settings, tokenizer

    @classmethod
    def head_weights(cls, settings: Any, heads: Collection[str]) -> dict[str, float]:
        """Those of a model's `heads` that it trains, with their weights. Decoding uses no others."""
        extra = {name: 1.0 for name in heads if name not in (CTC, DECODER)}
        stated = extra | getattr(settings, "head_weights", {})
        return weigh_heads("criterion", heads, getattr(settings, "ctc_weight", None), 0.3, stated)

    @abstractmethod
    def __call__(self, model: Model, batch: Batch) -> Loss:
        """The loss of a batch whose source is ready for `model.encode`."""


class _SmoothingSettings(Choice):
    label_smoothing: Share = 0.1
    """The share of each target's probability that the decoder learns to spread over all tokens."""


@CRITERIA.register("joint")
class JointCriterion(Criterion):
    """The weighted sum of the losses of all heads, such as CTC and the decoder's cross-entropy."""

    class Settings(_SmoothingSettings):
        ctc_weight: Share | None = None
        """CTC's share of the loss, and the decoder has the rest. Null means 0.3 if the model has both heads.
        At 0 or 1, the other head is not trained."""
        head_weights: HeadWeights = Field(default_factory=dict)
        """The weights of heads by name, which take precedence. An extra head that is not named has 1."""
        teacher_forcing: Share = 1.0
        """The chance that the decoder reads the true token, and not its own guess. Below 1, it has to train
        one step at a time, which is several times slower."""
        silence_penalty: float = Field(0.0, ge=0)
        """What CTC charges for writing a token where the clip is quiet. It keeps a new model from learning to
        guess its first and last syllables at the clip's edges. The Conformer recipes use 4."""
        pretrained_marks: bool = True
        """Whether a pretrained decoder goes on punctuating as it did, where the labels have no punctuation.
        If it is false, training is faster, and the model stops writing those marks."""

    def __call__(self, model: Model, batch: Batch) -> Loss:
        settings = self.settings
        heads, encoded = model.named_heads(), model.encode(batch.source, batch.source_lengths)
        marks = model.pretrained_marks(encoded, batch, self.tokenizer) if settings.pretrained_marks else None
        options = LossOptions(
            settings.label_smoothing, settings.teacher_forcing, settings.silence_penalty, marks
        )
        terms, parts, counts = [], dict[str, Tensor](), Counter[str]()
        for name, weight in self.head_weights(settings, heads).items():
            loss = heads[name].target_loss(encoded, batch, self.tokenizer, options)
            terms.append(weight * loss.total)
            parts |= {f"{name}_loss": loss.total, **loss.parts}
            counts.update(loss.counts)
        return Loss(
            sum(terms[1:], terms[0]), int(batch.target_lengths.sum()) + len(batch), parts, dict(counts)
        )


@CRITERIA.register("cross_entropy")
class CrossEntropy(Criterion):
    """The decoder's loss alone. It also logs that loss without smoothing, from which perplexity comes."""

    Settings = _SmoothingSettings

    @classmethod
    def head_weights(cls, settings: Any, heads: Collection[str]) -> dict[str, float]:
        if DECODER not in heads:
            raise ValueError("criterion.name=cross_entropy needs a decoder, which this model lacks.")
        return {DECODER: 1.0}

    def __call__(self, model: Model, batch: Batch) -> Loss:
        decoder, encoded = model.named_heads()[DECODER], model.encode(batch.source, batch.source_lengths)
        assert isinstance(decoder, Decoder)
        predicted = decoder.predict_targets(encoded, batch, self.tokenizer)
        total = predicted.cross_entropy(self.settings.label_smoothing)
        plain = predicted._replace(logits=predicted.logits.detach()).cross_entropy(0.0)
        return Loss(total, int(predicted.lengths.sum()), {"nll_loss": plain})
