"""Where the time of an update goes, measured on a few real ones that are then thrown away."""

import os
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from itertools import cycle, islice
from typing import Any

import numpy as np
import torch

from kospeech.criteria import Loss
from kospeech.data import Batch, Loader
from kospeech.data.batches.plans import padding_share
from kospeech.errors import KospeechError
from kospeech.hardware import pick_device, pick_precision, tune_process, wait_for
from kospeech.tasks import TASKS
from kospeech.training.distributed.ranks import Ranks
from kospeech.training.planning.grouping import Planner
from kospeech.training.planning.memory import fit_batches
from kospeech.training.run.updating import Updater

MOST_UPDATES = 40
ENOUGH_SECONDS = 20.0
TRACED_UPDATES = 2

_KINDS = {
    "recurrent layers": ("rnn", "lstm", "gru"),
    "convolutions": ("convolution",),
    "attention": ("attention", "softmax"),
    "CTC": ("ctc",),
    "matrix products": ("::mm", "::addmm", "::bmm", "::baddbmm"),
    "optimizer": ("_fused_adam", "_foreach"),
}
"""Parts of the names of torch's operations."""


@dataclass(frozen=True)
class Profile:
    device: str
    precision: str
    updates: int
    seconds_an_update: float
    speed: float
    """In the task's unit, each second."""
    phases: dict[str, float]
    """The shares of `waiting` for data, `forward`, `backward` and the `optimizer`."""
    operations: dict[str, float]
    """The share of each kind in the device's work."""
    padding: dict[str, float]
    """The shares of `source` and `target` over the whole epoch."""


class _TimedUpdater(Updater):
    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.seconds: dict[str, float] = {}

    @contextmanager
    def timing(self, name: str) -> Iterator[None]:
        began = time.perf_counter()
        yield
        wait_for(self.device)
        self.seconds[name] = self.seconds.get(name, 0) + time.perf_counter() - began

    def forward(self, batch: Batch) -> Loss:
        with self.timing("forward"):
            return super().forward(batch)

    def backward(self, batch: Batch) -> Loss:
        with self.timing("both passes"):
            return super().backward(batch)

    def step(self, loaded: Iterator[Batch], count: int) -> None:
        with self.timing("waiting"):
            batches = list(islice(loaded, count))
        with self.timing("update"):
            self.update(batches, range(count), rate=0.0)


def profile(recipe: Any) -> Profile:
    """Time updates of a fresh model on the recipe's own batches. `run.dir` is neither read nor written."""
    if Ranks.from_environment().count > 1:
        raise KospeechError("--profile measures one process. Run it without torchrun.")
    device = pick_device(recipe.train.device)
    tune_process(device)
    precision = pick_precision(recipe.train.precision, device)
    task = TASKS[recipe.task].set_up(recipe, recipe.run.seed)
    updater = _TimedUpdater(task, task.build_model().to(device), recipe, device, precision, Ranks())
    lengths = task.train_set.lengths(0)
    fitted = fit_batches(recipe, updater) if recipe.batching.max_seconds == "auto" else None
    groups = [update.batches for update in Planner(recipe, 1, fitted).updates(lengths, 0)]
    plan, counts = [rows for batches in groups for rows in batches], cycle(map(len, groups))

    with closing(Loader(task.train_set, recipe.loader, device).load(cycle(plan))) as loaded:
        updater.step(loaded, next(counts))  # The first one allocates.
        updater.seconds.clear()
        updates, began = 0, time.monotonic()
        while updates < MOST_UPDATES and (updates < 2 or time.monotonic() - began < ENOUGH_SECONDS):
            updater.step(loaded, next(counts))
            updates += 1
        seconds = Counter(updater.seconds)
        if device.type == "cpu":  # Or the tracer reports the lack of a GPU as an error.
            os.environ.setdefault("KINETO_LOG_LEVEL", "6")
        with torch.autograd.profiler.profile(use_device="cuda" if device.type == "cuda" else None) as trace:
            for _ in range(TRACED_UPDATES):
                updater.step(loaded, next(counts))

    phases = {
        "waiting": seconds["waiting"],
        "forward": seconds["forward"],
        "backward": seconds["both passes"] - seconds["forward"],
        "optimizer": seconds["update"] - seconds["both passes"],
    }
    total = sum(phases.values())
    rows = np.concatenate([rows for batches in islice(cycle(groups), 1, 1 + updates) for rows in batches])
    return Profile(
        device=device.type,
        precision=precision,
        updates=updates,
        seconds_an_update=total / updates,
        speed=float(lengths.source[rows].sum() / task.speed_unit[1] / total),
        phases={name: spent / total for name, spent in phases.items()},
        operations=_shares_by_kind(trace.key_averages(), device),
        padding={name: padding_share(plan, of_rows) for name, of_rows in vars(lengths).items()},
    )


def _shares_by_kind(operations: Any, device: torch.device) -> dict[str, float]:
    spent: Counter[str] = Counter()
    for operation in operations:
        if operation.key.startswith("aten::"):
            kinds = (kind for kind, parts in _KINDS.items() if any(part in operation.key for part in parts))
            own = operation.self_device_time_total if device.type == "cuda" else operation.self_cpu_time_total
            spent[next(kinds, "elementwise and other")] += own
    return {kind: own / max(spent.total(), 1) for kind, own in spent.most_common()}
