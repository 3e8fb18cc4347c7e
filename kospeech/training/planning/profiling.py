"""Where the time of an update goes, measured on a few that are then thrown away, and what to change."""

import os
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from itertools import cycle, islice
from typing import Any

import numpy as np
import torch

from kospeech.config import flatten
from kospeech.data import Loader
from kospeech.data.batches.plans import padding_share
from kospeech.errors import KospeechError
from kospeech.hardware import pick_device, pick_precision, wait_for
from kospeech.tasks import TASKS
from kospeech.training.distributed.ranks import Ranks
from kospeech.training.planning.fitting import fitted_to_corpus
from kospeech.training.planning.grouping import EpochPlan
from kospeech.training.planning.memory import fit_batches
from kospeech.training.recipe import Recipe
from kospeech.training.updating import Updater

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


def profile(recipe: Recipe) -> Profile:
    """Time updates of a fresh model on the recipe's own batches. `run.dir` is neither read nor written."""
    if Ranks.from_environment().count > 1:
        raise KospeechError("--profile measures one process. Run it without torchrun.")
    device, precision = recipe.train.set_up_device()
    task = TASKS[recipe.task].set_up(recipe, recipe.run.seed)
    recipe = fitted_to_corpus(recipe, task)
    updater: Any = Updater(task, task.build_model().to(device), recipe, device, precision, Ranks())
    lengths = task.train_set.lengths(0)
    fitted = fit_batches(recipe, updater) if recipe.batching.max_seconds == "auto" else None
    groups = [update.batches for update in EpochPlan(recipe, lengths, 0, 1, fitted).updates()]
    plan, counts = [rows for batches in groups for rows in batches], cycle(map(len, groups))
    seconds: dict[str, float] = defaultdict(float)

    @contextmanager
    def timing(name: str) -> Iterator[None]:
        began = time.perf_counter()
        yield
        wait_for(device)
        seconds[name] += time.perf_counter() - began

    def step() -> None:
        with timing("waiting"):
            batches = list(islice(loaded, next(counts)))
        with timing("update"):
            updater.update(batches, range(len(batches)), rate=0.0)

    updater.forward = timing("forward")(updater.forward)
    updater.backward = timing("both passes")(updater.backward)
    with closing(Loader(task.train_set, recipe.loader, device).load(cycle(plan))) as loaded:
        step()  # The first one allocates.
        seconds.clear()
        updates, began = 0, time.monotonic()
        while updates < MOST_UPDATES and (updates < 2 or time.monotonic() - began < ENOUGH_SECONDS):
            step()
            updates += 1
        phases = {
            "waiting": seconds["waiting"],
            "forward": seconds["forward"],
            "backward": seconds["both passes"] - seconds["forward"],
            "optimizer": seconds["update"] - seconds["both passes"],
        }
        if device.type == "cpu":  # Or the tracer reports the lack of a GPU as an error.
            os.environ.setdefault("KINETO_LOG_LEVEL", "6")
        with torch.autograd.profiler.profile(use_device="cuda" if device.type == "cuda" else None) as trace:
            for _ in range(TRACED_UPDATES):
                step()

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


def advise(found: Profile, recipe: Recipe) -> Iterator[str]:
    """Each is a finding and its remedy, and names only settings that this recipe has."""
    settings, phases = dict(flatten(recipe.plain())), found.phases
    if phases["waiting"] > 0.02:
        remedy = f"Raise loader.workers (now {recipe.loader.workers}), or move the store to a local disk."
        if settings.get("data.store_features") is False:
            remedy = f"Set data.store_features=true. {remedy}"
        yield f"{phases['waiting']:.0%} of an update is spent waiting for data. {remedy}"
    if (padding := max(found.padding.values())) > 0.15 and recipe.batching.strategy != "joint":
        yield f"Up to {padding:.0%} of a batch is padding. Set batching.strategy=joint."
    elif padding > 0.25:
        yield f"Up to {padding:.0%} of a batch is padding. So small a corpus needs smaller batches."
    if found.precision == "fp32" != (fastest := pick_precision("auto", pick_device(recipe.train.device))):
        yield f"This device is faster in {fastest} than in fp32. Set train.precision=auto."
    larger = "Make the batches larger, or raise train.accumulate."
    if recipe.train.update_seconds:
        larger = "Raise train.update_seconds."
    if phases["optimizer"] > 0.2:
        yield f"The optimizer takes {phases['optimizer']:.0%} of an update. {larger}"
    if found.device == "cuda" and found.seconds_an_update < 0.1 and recipe.batching.max_seconds != "auto":
        yield "Updates this short may leave the GPU idle. Make the batches larger."
    for key, value in settings.items():
        if key.endswith(".cell") and value == "gru" and found.device == "cpu":
            yield f"A GRU has no fast kernel on a CPU. Set {key}=lstm."
        if key.endswith(".attention") and value == "location":
            yield f"Location-aware attention trains a step at a time. Set {key}=multi_head."
        if key.endswith(".teacher_forcing") and value < 1:
            yield f"With teacher forcing below 1, the decoder trains a step at a time. Set {key}=1."
        if value == "vgg" and (share := found.operations.get("convolutions", 0)) > 0.3:
            yield f"Convolutions are {share:.0%} of the work. Set {key}=conv2d, which needs far fewer."
