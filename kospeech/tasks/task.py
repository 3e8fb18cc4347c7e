"""The task interface: all that the trainer knows of what it trains."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Self, TypeVar

import torch
from torch import nn

from kospeech.config import Settings as BaseSettings
from kospeech.criteria import Loss
from kospeech.data import Batch, Dataset, Plan
from kospeech.formats.cards import card_of
from kospeech.inference import SavedModel
from kospeech.models import Model
from kospeech.registry import Registry

T = TypeVar("T")
TASKS: Registry[type["Task"]] = Registry("task")


@dataclass(frozen=True)
class Evaluation:
    metrics: dict[str, float]
    samples: list[tuple[str, str]]
    """A few references, each with the model's output."""
    print_samples: bool = False
    """Whether they go to the terminal as well as to TensorBoard."""


@dataclass(frozen=True)
class Gain:
    """Of a run's best model over the one that it started from, on dev."""

    difference: float
    """In the task's metric: the best minus the start."""
    interval: tuple[float, float]
    """Paired, at 95%."""
    dev_minutes: float
    minutes_needed: float
    """Of dev speech, to tell such a difference from chance."""


class TrainedModel(NamedTuple):
    card: dict[str, Any]
    network: Any


class Task(ABC):
    """Ties a dataset, a model, a criterion and a metric together."""

    Settings: ClassVar[type[BaseSettings]]
    """The sections of the config that the task owns."""
    metric: str
    """Of the evaluation's metrics, the one that chooses the best checkpoint."""
    higher_is_better = False
    speed_unit: ClassVar[tuple[str, float]]
    """What speed is reported in, and how many steps of source make one of it."""

    dev_settings: ClassVar[tuple[str, ...]] = ()
    """How the keys begin that a resume may change, and that a dev score depends on."""

    settings: Any
    train_set: Dataset
    dev_set: Dataset | None
    max_unreadable: float = math.inf
    """How many rows may turn out to be unreadable before a run stops."""

    @classmethod
    def resuming(cls, settings: Any, state: dict[str, Any]) -> Any:
        """The settings to set up with, for a run whose checkpoint has this `state`."""
        return settings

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
        """What `restore` needs, as tensors and plain values. All but `corpus` goes on the model's card."""

    @abstractmethod
    def identity(self) -> dict[str, Any]:
        """What must stay the same for a run to resume, under keys that a user will recognise."""

    @abstractmethod
    def describe(self) -> str:
        """The data, in a line or two."""

    @abstractmethod
    def build_model(self) -> nn.Module: ...

    @classmethod
    def config_for_use(
        cls, config: dict[str, Any], state: dict[str, Any], source: str | None
    ) -> dict[str, Any]:
        """A checkpoint's `config` as commands use it. A `source` takes the place of the run's own corpus."""
        return config

    def load_model(self, saved: SavedModel) -> Any:
        """The model that this task was restored for, with its `card`, ready to be used and exported."""
        return TrainedModel(
            card_of(self.settings.plain(), self.state()), saved.load_network(self.build_model)
        )

    def initialize(self, model: nn.Module) -> None:
        """Give the model of a new run its first weights, if they are not to be random."""
        if isinstance(model, Model):
            model.initialize()

    def as_published(self) -> Self | None:
        """If the first weights are pretrained, the task that uses them as their makers meant."""
        return None

    def reads_like(self, other: Self) -> bool:
        """Whether the model of the `other` task can be given this one's batches."""
        return False

    def check_device(self, device: torch.device) -> None:  # noqa: B027
        """Raise `KospeechError` now for a setting that `device` would refuse only at an evaluation."""

    def check_model(self, model: nn.Module) -> None:  # noqa: B027
        """Raise `KospeechError` if the data does not suit the weights that `model` starts with."""

    def save_memory(self, model: nn.Module, device: torch.device, precision: str) -> None:  # noqa: B027
        """Store any weights of `model` in the `precision` that they will only ever be used in."""

    def saved_weights(self, model: nn.Module) -> dict[str, torch.Tensor]:
        return model.saved_weights() if isinstance(model, Model) else model.state_dict()

    def training_hours(self) -> float | None:
        """Of audio, if that is what the task reads."""
        return None

    def inherit(self, state: dict[str, Any]) -> None:  # noqa: B027
        """Take note of what the model has learnt from before, under a task with this `state`."""

    def misfits(self, model: nn.Module) -> Iterable[str]:
        """Warnings that name the rows which `model` cannot learn from, or be scored on, in full."""
        return ()

    @abstractmethod
    def unfit_weights(self, model: nn.Module, state: dict[str, Any]) -> set[str]:
        """The names of the weights that cannot be taken from a model whose task had `state`."""

    @abstractmethod
    def loss(self, model: nn.Module, batch: Batch) -> Loss: ...

    def derived_figures(self, figures: Mapping[str, float]) -> dict[str, float]:
        """More to log, from the losses for each token."""
        return {}

    @abstractmethod
    def dev_plan(self) -> Plan: ...

    @abstractmethod
    def predict(self, model: nn.Module, batch: Batch) -> dict[str, str]:
        """The model's free-running output for each row of a dev batch, by id."""

    @abstractmethod
    def evaluate(self, predictions: dict[str, str]) -> Evaluation:
        """Score the predictions for the dev set, by id. Rows that could not be read have none."""

    def gain(self, best: dict[str, str], start: dict[str, str]) -> Gain | None:
        """From two models' predictions for the dev set, if the task has a paired test."""
        return None

    def as_cost(self, score: float) -> float:
        """A value of `metric` as one whose lowest is best, and back again."""
        return -score if self.higher_is_better else score

    def pictures(self, model: nn.Module, batch: Batch) -> dict[str, bytes]:
        """PNGs of the model at work on a dev batch, by name."""
        return {}


def sample_evenly(items: Sequence[T], count: int = 5) -> Sequence[T]:
    """Spread evenly through `items`."""
    return items[:: max(1, len(items) // count)][:count]
