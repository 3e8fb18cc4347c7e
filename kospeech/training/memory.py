"""Finding out in the first minute whether the batches fit in memory."""

from collections.abc import Callable

import numpy as np
import torch

from kospeech.data import Lengths, Plan
from kospeech.data.batching import padded_sizes
from kospeech.errors import KospeechError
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


def fits(updater: Updater, plan: Plan, epoch: int) -> bool:
    """Try the hardest batches of `plan`, leaving the weights and the random state as they were."""
    dataset, device = updater.task.train_set, updater.device
    buffers = {name: buffer.clone() for name, buffer in updater.model.named_buffers()}
    without_moments = [] if updater.optimizer.state else list(updater.model.parameters())
    try:
        # Stands in for the optimizer's two moments, which are made only by its first step.
        _moments = [weight.new_empty(2, *weight.shape) for weight in without_moments if weight.requires_grad]
        with torch.random.fork_rng(devices=[device] if device.type == "cuda" else []):
            for rows in hardest_batches(plan, dataset.lengths(epoch)):
                if batch := dataset.fetch(rows, epoch):
                    updater.backward(batch)
    except torch.OutOfMemoryError:
        return False
    finally:
        updater.model.zero_grad()
        updater.model.load_state_dict(buffers, strict=False)
    return True


def largest_fitting(fits_at: Callable[[float], bool], ceiling: float) -> float:
    """Seconds a batch, up to `ceiling`, that fit with a margin: by doubling, and then by halving the gap."""
    if not fits_at(SMALLEST_SECONDS):
        raise KospeechError(
            "Even the smallest batches do not fit in memory. Use a smaller model, or shorter clips."
        )
    low, ceiling = SMALLEST_SECONDS, min(ceiling, LARGEST_SECONDS)
    while low < ceiling and fits_at(high := min(2 * low, ceiling)):
        low = high
    if low >= ceiling:
        return float(int(MARGIN * low))
    for _ in range(3):
        middle = (low + high) / 2
        low, high = (middle, high) if fits_at(middle) else (low, middle)
    return float(int(MARGIN * low))
