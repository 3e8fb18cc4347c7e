"""The criterion interface."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Annotated, Any

from torch import Tensor

from kospeech.config import Choice
from kospeech.data import Batch
from kospeech.models import Model
from kospeech.registry import Registry
from kospeech.text.units import Tokenizer

CRITERIA: Registry[type["Criterion"]] = Registry("criterion")
CriterionSection = Annotated[Choice, CRITERIA.section("joint")]


@dataclass(frozen=True)
class Loss:
    """Sums over a batch, never means: the trainer divides by the tokens of the whole update, on all ranks."""

    total: Tensor
    tokens: int
    parts: dict[str, Tensor] = field(default_factory=dict)
    """Further sums. One whose name ends in `loss` is logged for each token."""
    counts: dict[str, int] = field(default_factory=dict)
    """Events, logged as they are."""


class Criterion(ABC):
    def __init__(self, settings: Any, tokenizer: Tokenizer) -> None:
        self.settings, self.tokenizer = settings, tokenizer

    @abstractmethod
    def __call__(self, model: Model, batch: Batch) -> Loss:
        """The loss of a batch whose source is ready for `model.encode`."""
