"""A whole config: the trainer's own sections, joined with those of its task."""

from collections.abc import Iterable, Mapping
from functools import cache
from pathlib import Path
from typing import Any, Self

import torch
from pydantic import Field, model_validator

from kospeech.config import PathList, PathText, Settings, import_plugins, resolve_path, validate
from kospeech.config.loading import BUDGETS, load_config
from kospeech.config.settings import Clash
from kospeech.data import BatchingSettings, LoaderSettings
from kospeech.hardware import Precision, pick_device, pick_precision, tune_process
from kospeech.optim import OptimizerSection, ScheduleSection
from kospeech.tasks import TASKS


class RunSettings(Settings):
    dir: PathText = "runs/default"
    """The folder for the run's checkpoints and logs. If it already holds a run, that run is resumed."""
    seed: int = Field(1, ge=0, lt=2**63)
    """It decides the first weights, the batches, the augmentation and the dropout."""


class TrainSettings(Settings):
    max_updates: int | None = Field(None, ge=1)
    """The run ends after so many updates. With several budgets it ends at the first, and the schedule is
    fitted to that one."""
    max_epochs: int | None = Field(None, ge=1)
    """The run ends after so many passes over the training split. With no budget at all, this is 20."""
    max_minutes: float | None = Field(None, gt=0)
    """The run ends after so many minutes. Preparing and the last evaluation are not counted."""
    fit_to_corpus: bool = False
    """Whether the hours of speech decide any of the budget, `update_seconds`, `start_share` and `eval_every`
    that is not set, as suits a pretrained model."""
    update_seconds: float | None = Field(None, gt=0)
    """The padded audio in one update, over all ranks. Each update is split into as few batches as fit
    `batching.max_seconds`, so the hardware changes the speed and not the updates. Null means that an update
    is `accumulate` batches on each rank."""
    accumulate: int = Field(1, ge=1)
    """How many batches make one update on each rank, when `update_seconds` is null."""
    clip_norm: float | None = Field(5.0, gt=0)
    """A gradient with a larger norm is scaled down to this. Null turns clipping off."""
    device: str = Field("auto", pattern=r"^(auto|cpu|cuda(:[0-9]+)?)$")
    """It is `auto`, `cpu`, `cuda` or `cuda:N`. With `auto`, a GPU is used if torch can compute on it."""
    precision: Precision = "auto"
    """With `auto`, it is bf16 on Ampere or later GPUs and on CPUs that have the instructions, fp16 on Volta
    and Turing, and otherwise fp32. Evaluation follows `decode.precision`."""
    compile: bool = False
    """Whether Transformer and Conformer encoder layers run through `torch.compile`. It needs a C++
    compiler."""
    gradient_checkpointing: bool = False
    """Whether the layers of a pretrained, Transformer or Conformer encoder are computed again in the
    backward pass. That takes much less memory and more time, and gives the same result."""
    frozen_updates: int = Field(0, ge=0)
    """For so many updates at the start, a pretrained encoder does not change, so that the new weights above
    it cannot damage it while they are still random."""
    start_share: float = Field(0.0, ge=0, lt=1)
    """The model that is scored and saved has this share of the first weights, and so forgets less. Where the
    run may end, it has none if that is better on dev by more than chance."""
    eval_every: int | None = Field(None, ge=1)
    """The dev split is scored after every so many updates. Null means once an epoch."""
    patience: int | None = Field(None, ge=1)
    """The run stops after so many evaluations in a row with no new best score."""
    log_every: int = Field(50, ge=1)
    """A line is added to the log after every so many updates, and at each evaluation."""
    checkpoint_every: int = Field(1000, ge=1)
    """A checkpoint is saved after every so many updates, and at each evaluation."""
    keep_last: int = Field(2, ge=1)
    """How many of the newest checkpoints are kept."""
    keep_best: int = Field(1, ge=1)
    """How many of the checkpoints with the best dev scores are kept."""
    max_failures: int = Field(10, ge=1)
    """The run stops after so many updates in a row that had to be skipped."""
    init_from: PathText | None = None
    """A checkpoint whose weights a new run starts from."""

    @model_validator(mode="before")
    @classmethod
    def _default_budget(cls, section: Any) -> Any:
        is_open = isinstance(section, dict) and all(section.get(budget) is None for budget in BUDGETS)
        if is_open and not section.get("fit_to_corpus"):
            return section | {"max_epochs": 20}
        return section

    @model_validator(mode="after")
    def _has_one_size_of_update(self) -> Self:
        if self.update_seconds and self.accumulate > 1:
            message = "update_seconds and accumulate both set the size of an update. Remove one of them."
            raise Clash(message, "train.update_seconds", "train.accumulate", mutual=True)
        return self

    def set_up_device(self, local_rank: int = 0) -> tuple[torch.device, str]:
        """The device to train on, which the whole process is then tuned for, and the precision."""
        tune_process(device := pick_device(self.device, local_rank))
        return device, pick_precision(self.precision, device)


class _Preamble(Settings):
    """What has to be known before the rest can be checked."""

    task: str = "speech"
    """What is trained: `speech`, `translation`, or a task from a plug-in."""
    plugins: PathList = Field(default_factory=list)
    """Python files or modules that register components of their own."""


class Recipe(_Preamble):
    run: RunSettings = RunSettings()
    """Where the run is kept, and its seed."""
    train: TrainSettings = Field(default_factory=dict)  # type: ignore[assignment]
    """The budget, the device, and how often the run is scored and saved."""
    batching: BatchingSettings = BatchingSettings()
    """Which utterances share a batch."""
    loader: LoaderSettings = LoaderSettings()
    """The threads that read batches ahead of their use."""
    optimizer: OptimizerSection = Field(default_factory=dict)  # type: ignore[assignment]
    """How gradients change the weights."""
    schedule: ScheduleSection = Field(default_factory=dict)  # type: ignore[assignment]
    """How the learning rate changes over the budget."""

    @model_validator(mode="after")
    def _counts_in_one_unit(self) -> Self:
        if self.train.update_seconds and self.batching.max_tokens:
            message = "train.update_seconds cannot size batches of batching.max_tokens. Use train.accumulate."
            raise Clash(message, "train.update_seconds", "batching.max_tokens")
        return self


def load_recipe(path: str | Path | None, overrides: Iterable[str] = ()) -> Any:
    """Read and check a config. The result is a `Recipe`, and also an instance of its task's settings."""
    return load_config(path, overrides, lambda values: check_recipe(values, str(path or "")))


def check_recipe(values: Mapping[str, Any], origin: str = "") -> Any:
    values = {key: value for key, value in values.items() if value is not None}  # An empty YAML section.
    preamble = validate(
        _Preamble, {key: values[key] for key in _Preamble.model_fields if key in values}, origin
    )
    import_plugins(preamble.plugins)
    plugins = [str(resolve_path(name)) if name.endswith(".py") else name for name in preamble.plugins]
    return validate(recipe_class(preamble.task), values | {"plugins": plugins}, origin)


@cache
def recipe_class(task: str) -> type[Recipe]:
    return type("Recipe", (Recipe, TASKS[task].Settings), {"__module__": __name__})
