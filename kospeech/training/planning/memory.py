"""Finding out in the first minute whether the batches fit in memory."""

from collections.abc import Callable

import numpy as np
import torch

from kospeech.data import BatchingSettings, Lengths, Plan, plan_epoch
from kospeech.data.batches.plans import padded_sizes
from kospeech.errors import KospeechError
from kospeech.tasks import Task
from kospeech.training.planning.grouping import EpochPlan
from kospeech.training.recipe import Recipe
from kospeech.training.updating import Updater

SMALLEST_SECONDS = 10.0
LARGEST_SECONDS = 5120.0
MARGIN = 0.9
"""Later epochs have other batches, and the allocator's memory fragments."""


def hardest_batches(plan: Plan, lengths: Lengths) -> Plan:
    """Those with the longest source, the most rows, and the most padded source and target."""
    rows = np.array([len(batch) for batch in plan])
    source = padded_sizes(plan, lengths.source)
    measures = source / rows, rows, source, padded_sizes(plan, lengths.target)
    return [plan[place] for place in sorted({int(measure.argmax()) for measure in measures})]


def fits(updater: Updater, plan: Plan, epoch: int, pieces: int = 1) -> bool:
    """Try the hardest batches of `plan`, leaving the weights and the random state as they were."""
    dataset, device, model = updater.task.train_set, updater.device, updater.model
    buffers = {name: buffer.clone() for name, buffer in model.named_buffers()}
    # The first update will add the optimizer's two moments, and the copy that the ranks exchange.
    copies, reserved = 2 * (not updater.optimizer.state) + (updater.ranks.count > 1), []
    try:
        reserved += [one.new_empty(copies, *one.shape) for one in model.parameters() if one.requires_grad]
        with torch.random.fork_rng(devices=[device] if device.type == "cuda" else []):
            for rows in hardest_batches(plan, dataset.lengths(epoch)):
                for piece in dataset.fetch(rows, epoch).split(pieces):
                    updater.backward(piece)
    except torch.OutOfMemoryError:
        return False
    finally:
        reserved.clear()
        model.zero_grad()
        model.load_state_dict(buffers, strict=False)
        torch.cuda.empty_cache()  # NCCL and cuDNN allocate for themselves, and cannot use what torch keeps.
    return True


def largest_fitting(fits_at: Callable[[float], bool], ceiling: float) -> float:
    """Seconds a batch, up to `ceiling`, that fit with a margin: by doubling, and then by halving the gap."""
    # This comes first because cuBLAS sets itself up in the first pass, and cannot recover if memory is full.
    if not fits_at(SMALLEST_SECONDS):
        raise KospeechError(
            "Even the smallest batches do not fit in memory. Use a smaller model, or shorter clips."
        )
    low, ceiling = SMALLEST_SECONDS, min(ceiling, LARGEST_SECONDS)
    if fits_at(ceiling):
        return with_margin(ceiling)
    while (high := min(2 * low, ceiling)) < ceiling and fits_at(high):
        low = high
    for _ in range(3):
        middle = (low + high) / 2
        low, high = (middle, high) if fits_at(middle) else (low, middle)
    return with_margin(low)


def with_margin(seconds: float) -> float:
    return float(int(MARGIN * seconds))


def auto_ceiling(recipe: Recipe, task: Task, device: torch.device, ranks: int) -> float:
    """The largest batches that are worth trying, in seconds."""
    if recipe.train.update_seconds:
        ceiling = (recipe.train.update_seconds + 1) / MARGIN
    else:  # An epoch keeps 20 updates or more.
        ceiling = task.train_set.lengths(0).source.sum() / task.speed_unit[1] / 20 / ranks
    # A CPU gains nothing from large batches, and running out kills it.
    most = float(BatchingSettings().max_seconds) if device.type == "cpu" else LARGEST_SECONDS
    return max(SMALLEST_SECONDS, min(float(ceiling), most))


def fit_batches(
    recipe: Recipe, updater: Updater, epoch: int = 0, fitted: float | None = None
) -> float | None:
    """Try the hardest batches. Returns what `batching.max_seconds=auto` stands for, or else `fitted`."""
    lengths, ranks = updater.task.train_set.lengths(epoch), updater.ranks

    def fits_at(seconds: float | None, pieces: int = 1) -> bool:
        if auto and recipe.train.update_seconds:  # Batches that are full, so that the margin is real.
            full = {"max_seconds": seconds, "strategy": "audio", "row_multiple": 1}
            plan = plan_epoch(lengths, recipe.batching.model_copy(update=full), recipe.run.seed, epoch)
        else:
            plan = EpochPlan(recipe, lengths, epoch, ranks.count, seconds).batches()
        return all(ranks.gather(fits(updater, plan, epoch, pieces)))

    auto = recipe.batching.max_seconds == "auto"
    # When the updates do not depend on it, a resumed run measures the hardware that it has now.
    if auto and (fitted is None or recipe.train.update_seconds):
        return largest_fitting(fits_at, auto_ceiling(recipe, updater.task, updater.device, ranks.count))
    if not fits_at(fitted if auto else None, updater.pieces):
        raise KospeechError(
            "The largest batches do not fit in memory. Lower batching.max_seconds (or max_tokens, or size). "
            "To keep the size of an update, set train.update_seconds or raise train.accumulate."
        )
    return fitted
