"""What a run will do and need, found without training."""

import math
import shutil
from collections.abc import Iterable, Iterator
from itertools import chain
from statistics import fmean
from typing import Any

from torch import nn

from kospeech.config import resolve_path
from kospeech.tasks import TASKS, Task
from kospeech.training.distributed.ranks import Ranks
from kospeech.training.planning.fitting import fitted_to_corpus
from kospeech.training.planning.grouping import EpochPlan
from kospeech.training.planning.memory import auto_ceiling, fit_batches, with_margin
from kospeech.training.recipe import Recipe, TrainSettings
from kospeech.training.updating import Updater

EPOCHS_PLANNED = 50
FEWEST_FROM_SCRATCH = 500
FEWEST_FROM_TRAINED = 50


def forecast(recipe: Recipe, ranks: int = 1) -> dict[str, Any]:
    """What `train --plan` prints for a new run on so many `ranks`. `run.dir` is not touched.

    A figure is None if it depends on the clock. A budget in minutes, or patience, may end a run sooner.
    """
    task = TASKS[recipe.task].set_up(recipe, recipe.run.seed)
    recipe = fitted_to_corpus(recipe, task)
    model, train = task.build_model(), recipe.train
    seconds = _auto_seconds(recipe, task, model, ranks) if recipe.batching.max_seconds == "auto" else None
    plans = (EpochPlan(recipe, task.train_set.lengths(n), n, ranks, seconds) for n in range(EPOCHS_PLANNED))
    first = next(plans)
    updates, epochs = count_budget(train, chain([len(first)], map(len, plans)))
    evaluations = None
    if task.dev_set is None:
        evaluations = 0
    elif updates and epochs:
        evaluations = math.ceil(updates / train.eval_every if train.eval_every else epochs)
    trained = [weight for weight in model.parameters() if weight.requires_grad]
    saved = {one.data_ptr(): one for one in task.saved_weights(model).values()}  # Some may be tied.
    copies = 4 if train.start_share else 2  # An optimizer's two moments, and the two ends of a mix.
    size = sum(one.nbytes for one in (*saved.values(), *trained * copies))
    best = train.keep_best if evaluations is None else min(train.keep_best, evaluations)
    disk = size * (train.keep_last + best + 1)  # An old one goes only once the new one is whole.
    warmup = getattr(recipe.schedule, "warmup", None)
    return {
        "hours": task.training_hours(),
        "rows": len(first.lengths.source),
        "ranks": ranks,
        "batch_seconds": None if recipe.batching.max_tokens else float(first.limits.max_seconds),
        "update_seconds": train.update_seconds,
        "batches": len(first.batches()),
        "updates_per_epoch": len(first),
        "epochs": epochs,
        "updates": updates,
        "warmup_updates": round(warmup * updates) if warmup and updates else None,
        "evaluations": evaluations,
        "weights": sum(weight.numel() for weight in model.parameters()),
        "trained_weights": sum(weight.numel() for weight in trained),
        "lora_rank": getattr(getattr(recipe, "model", None), "lora_rank", 0) or None,
        "learning_rate": getattr(recipe.optimizer, "lr", None),
        "start_share": train.start_share or None,
        "checkpoint_bytes": size,
        "disk_bytes": disk,
        "warnings": [*too_few_updates(updates, recipe, task), *_too_little_disk(disk, recipe)],
    }


def count_budget(train: TrainSettings, by_epoch: Iterable[int]) -> tuple[int | None, float | None]:
    """The updates and the epochs after which a run ends at the latest, unless only the clock ends it.

    `by_epoch` gives the updates of the first epochs. Later ones are taken to be like those.
    """
    most_updates, most_epochs = train.max_updates or math.inf, train.max_epochs or math.inf
    if most_updates == most_epochs == math.inf:
        return None, None
    counts: list[int] = []
    for count in by_epoch:
        counts.append(count)
        if len(counts) >= most_epochs or sum(counts) >= most_updates:
            break
    each = counts[-1] if sum(counts) >= most_updates else fmean(counts)
    updates = round(min(most_updates, sum(counts) + (most_epochs - len(counts)) * each))
    return updates, min(most_epochs, len(counts) + (updates - sum(counts)) / each)


def too_few_updates(updates: int | None, recipe: Recipe, task: Task) -> Iterator[str]:
    is_trained = recipe.train.init_from or task.as_published()
    fewest = FEWEST_FROM_TRAINED if is_trained else FEWEST_FROM_SCRATCH
    if updates is not None and updates < fewest:
        remedy = "Raise train.max_updates."
        if updates != recipe.train.max_updates:
            size = "train.update_seconds" if recipe.train.update_seconds else "the size of the batches"
            remedy = f"Raise the budget, or lower {size}."
        yield (
            f"The budget gives only {updates:,} updates, and a model that starts from "
            f"{'trained' if is_trained else 'random'} weights learns little in fewer than {fewest}. {remedy}"
        )


def _auto_seconds(recipe: Recipe, task: Task, model: nn.Module, ranks: int) -> float:
    device, precision = recipe.train.set_up_device()
    most = with_margin(auto_ceiling(recipe, task, device, ranks))
    if device.type == "cpu":  # A trial there either passes or ends the process.
        return most
    updater = Updater(task, model.to(device), recipe, device, precision, Ranks())
    return min(most, fit_batches(recipe, updater) or most)


def _too_little_disk(needed: int, recipe: Recipe) -> list[str]:
    folder = resolve_path(recipe.run.dir)
    free = shutil.disk_usage(next(place for place in (folder, *folder.parents) if place.exists())).free
    message = f"The run needs {needed / 1e9:,.1f} GB, but the disk of {folder} has {free / 1e9:,.1f} GB free."
    return [f"{message} Lower train.keep_best, or choose another run.dir."] if free < needed else []
