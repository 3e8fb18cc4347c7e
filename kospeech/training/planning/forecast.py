"""What a run will do and need, found without training."""

import math
import shutil
from dataclasses import dataclass

from torch import nn

from kospeech.config import resolve_path
from kospeech.hardware import pick_device, pick_precision, tune_process
from kospeech.tasks import TASKS, Task
from kospeech.training.distributed.ranks import Ranks
from kospeech.training.planning.budget import count_budget, too_few_updates
from kospeech.training.planning.grouping import Planner
from kospeech.training.planning.memory import auto_ceiling, fit_batches, with_margin
from kospeech.training.recipe import Recipe
from kospeech.training.run.updating import Updater

EPOCHS_PLANNED = 50


@dataclass(frozen=True)
class Forecast:
    """A figure is None if it depends on the clock. A budget in minutes, or patience, may end a run sooner."""

    hours: float | None
    """Of training audio. It is None for text."""
    rows: int
    ranks: int
    batch_seconds: float | None
    """`batching.max_seconds`, or what `auto` comes to on this device."""
    batches: int
    """In the first epoch, over all ranks."""
    updates_per_epoch: int
    epochs: float | None
    updates: int | None
    warmup_updates: int | None
    evaluations: int | None
    weights: int
    trained_weights: int
    checkpoint_bytes: int
    disk_bytes: int
    """The most that the checkpoints take in `run.dir` at any moment."""
    warnings: list[str]


def forecast(recipe: Recipe, ranks: int = 1) -> Forecast:
    """For a new run on so many `ranks`. The corpus is prepared if need be, and `run.dir` is not touched."""
    task = TASKS[recipe.task].set_up(recipe, recipe.run.seed)
    model, train, lengths = task.build_model(), recipe.train, task.train_set.lengths(0)
    planner = Planner(recipe, ranks, _auto_seconds(recipe, task, model, ranks))
    first_epoch, (updates, epochs) = planner.updates(lengths, 0), count_budget(planner, task, EPOCHS_PLANNED)
    evaluations = None
    if task.dev_set is None:
        evaluations = 0
    elif updates and epochs:
        evaluations = math.ceil(updates / train.eval_every if train.eval_every else epochs)
    trained = [weight for weight in model.parameters() if weight.requires_grad]
    saved = {one.data_ptr(): one for one in task.saved_weights(model).values()}  # Some may be tied.
    # An optimizer keeps up to two moments for each weight that it trains.
    size = sum(one.nbytes for one in (*saved.values(), *trained, *trained))
    best = train.keep_best if evaluations is None else min(train.keep_best, evaluations)
    disk = size * (train.keep_last + best + 1)  # An old one goes only once the new one is whole.
    warmup = getattr(recipe.schedule, "warmup", None)
    return Forecast(
        hours=task.training_hours(),
        rows=len(lengths.source),
        ranks=ranks,
        batch_seconds=None if recipe.batching.max_tokens else float(planner.batching.max_seconds),
        batches=sum(len(update.batches) for update in first_epoch),
        updates_per_epoch=len(first_epoch),
        epochs=epochs,
        updates=updates,
        warmup_updates=round(warmup * updates) if warmup and updates else None,
        evaluations=evaluations,
        weights=sum(weight.numel() for weight in model.parameters()),
        trained_weights=sum(weight.numel() for weight in trained),
        checkpoint_bytes=size,
        disk_bytes=disk,
        warnings=[*too_few_updates(updates, recipe, task), *_too_little_disk(disk, recipe)],
    )


def _auto_seconds(recipe: Recipe, task: Task, model: nn.Module, ranks: int) -> float | None:
    if recipe.batching.max_seconds != "auto":
        return None
    device = pick_device(recipe.train.device)
    most = with_margin(auto_ceiling(recipe, task, device, ranks))
    if device.type == "cpu":  # A trial there either passes or ends the process.
        return most
    tune_process(device)
    precision = pick_precision(recipe.train.precision, device)
    return min(
        most, fit_batches(recipe, Updater(task, model.to(device), recipe, device, precision, Ranks())) or most
    )


def _too_little_disk(needed: int, recipe: Recipe) -> list[str]:
    folder = resolve_path(recipe.run.dir)
    free = shutil.disk_usage(next(place for place in (folder, *folder.parents) if place.exists())).free
    message = f"The run needs {needed / 1e9:,.1f} GB, but the disk of {folder} has {free / 1e9:,.1f} GB free."
    return [f"{message} Lower train.keep_best, or choose another run.dir."] if free < needed else []
