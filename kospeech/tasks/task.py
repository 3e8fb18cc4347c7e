"""The task interface: all that the trainer knows of what it trains."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, Self

from torch import nn

from kospeech.config import Settings as BaseSettings
from kospeech.criteria import Loss
from kospeech.data import Batch, Dataset, Plan
from kospeech.registry import Registry

TASKS: Registry[type["Task"]] = Registry("task")


@dataclass(frozen=True)
class Evaluation:
    metrics: dict[str, float]
    samples: list[tuple[str, str]]
    """A few references, each with the model's output."""


class Task(ABC):
    """Ties a dataset, a model, a criterion and a metric together."""

    Settings: ClassVar[type[BaseSettings]]
    """The sections of the config that the task owns."""
    metric: ClassVar[str]
    """Of the evaluation's metrics, the one whose lowest value marks the best checkpoint."""
    speed_unit: ClassVar[tuple[str, float]]
    """What speed is reported in, and how many steps of source make one of it."""

    train_set: Dataset
    dev_set: Dataset | None

    @classmethod
    @abstractmethod
    def set_up(cls, settings: Any, seed: int) -> Self:
        """Open the data for training, preparing it if need be."""

    @classmethod
    @abstractmethod
    def restore(cls, settings: Any, state: dict[str, Any]) -> Self:
        """The task as a checkpoint holds it, with no data."""

    @abstractmethod
    def state(self) -> dict[str, Any]:
        """What `restore` needs, as tensors and plain values."""

    @abstractmethod
    def identity(self) -> dict[str, Any]:
        """What must stay the same for a run to resume, under keys that a user will recognise."""

    @abstractmethod
    def describe(self) -> str:
        """The data, in a line or two."""

    @abstractmethod
    def build_model(self) -> nn.Module: ...

    def initialize(self, model: nn.Module) -> None:  # noqa: B027
        """Give the model of a new run its first weights, if they are not to be random."""

    @abstractmethod
    def unfit_weights(self, model: nn.Module, state: dict[str, Any]) -> set[str]:
        """The names of the weights that cannot be taken from a model whose task had `state`."""

    @abstractmethod
    def loss(self, model: nn.Module, batch: Batch) -> Loss: ...

    @abstractmethod
    def dev_plan(self) -> Plan: ...

    @abstractmethod
    def predict(self, model: nn.Module, batch: Batch) -> dict[str, str]:
        """The model's free-running output for each row of a dev batch, by id."""

    @abstractmethod
    def evaluate(self, predictions: dict[str, str]) -> Evaluation:
        """Score the predictions for the whole dev set, by id."""

    def pictures(self, model: nn.Module, batch: Batch) -> dict[str, bytes]:
        """PNGs of the model at work on a dev batch, by name."""
        return {}
