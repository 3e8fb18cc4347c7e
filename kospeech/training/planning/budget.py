"""How many updates a budget gives, and whether a model can learn from so few."""

import math
from collections.abc import Iterator
from statistics import fmean
from typing import NamedTuple

from kospeech.tasks import Task
from kospeech.training.planning.grouping import Planner
from kospeech.training.recipe import Recipe

FEWEST_FROM_SCRATCH = 500
FEWEST_FROM_TRAINED = 50


class Budget(NamedTuple):
    """Where a run ends at the latest. Both are None if only the clock ends it."""

    updates: int | None
    epochs: float | None


def count_budget(planner: Planner, task: Task, epochs_planned: int) -> Budget:
    """It is exact for a run of up to `epochs_planned`. Later epochs are taken to be like those."""
    most_updates, most_epochs = planner.train.max_updates or math.inf, planner.train.max_epochs or math.inf
    if most_updates == most_epochs == math.inf:
        return Budget(None, None)
    counts: list[int] = []
    while len(counts) < min(most_epochs, epochs_planned) and sum(counts) < most_updates:
        counts.append(planner.count_updates(task.train_set.lengths(len(counts)), len(counts)))
    each = counts[-1] if sum(counts) >= most_updates else fmean(counts)
    updates = round(min(most_updates, sum(counts) + (most_epochs - len(counts)) * each))
    return Budget(updates, min(most_epochs, len(counts) + (updates - sum(counts)) / each))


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
