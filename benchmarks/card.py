"""What `gpu_check.py` measures of a recipe on a device."""

import copy
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import torch
from common import in_scratch, write_batches

from kospeech.data import Lengths, Loader, Plan, plan_epoch
from kospeech.hardware import autocast, pick_precision, wait_for
from kospeech.models.layers import Dropout
from kospeech.tasks import SpeechTask
from kospeech.training import load_recipe
from kospeech.training.distributed.ranks import Ranks
from kospeech.training.planning.memory import LARGEST_SECONDS, fits, largest_fitting
from kospeech.training.updating import Updater

EXTREMES = Lengths(np.array([50, 300, 560, *[3100] * 16]), np.array([2, 18, 35, *[260] * 16]))
"""From KsponSpeech's shortest clips to its longest, with enough text for a vocabulary of nearly its size."""


@dataclass
class Trial:
    """A fresh model, and a corpus of noise that holds the batches of `plan`."""

    recipe: object
    plan: Plan
    device: torch.device

    def __post_init__(self) -> None:
        self.task = SpeechTask.set_up(self.recipe, 1)
        precision, model = pick_precision(self.recipe.train.precision, self.device), self.task.build_model()
        self.updater = Updater(self.task, model.to(self.device), self.recipe, self.device, precision, Ranks())
        self.seconds = self.task.train_set.lengths(0).source.sum() / 100

    @classmethod
    def of_extremes(cls, name: str, overrides: list[str], folder: Path, device: torch.device) -> Self:
        plan = write_batches(folder / "corpus", EXTREMES, [np.arange(len(EXTREMES.source))])
        return cls(load_recipe(name, [*in_scratch(folder), *overrides]), plan, device)

    @classmethod
    def of_an_epoch(
        cls,
        name: str,
        overrides: list[str],
        folder: Path,
        device: torch.device,
        lengths: Lengths,
        batches: int,
    ) -> Self:
        """With so many of its `batches`, taken evenly from the shortest clips to the longest."""
        recipe = load_recipe(name, [*in_scratch(folder), *overrides])
        plan = sorted(plan_epoch(lengths, recipe.batching, 1, 0), key=lambda rows: lengths.source[rows].max())
        taken = [plan[int((place + 0.5) / batches * len(plan))] for place in range(batches)]
        return cls(recipe, write_batches(folder / "corpus", lengths, taken), device)

    def speed(self) -> float:
        """Seconds of audio trained a second, loading included. Each batch is an update."""
        loaded = Loader(self.task.train_set, self.recipe.loader, self.device).load([self.plan[0], *self.plan])
        self.updater.update([next(loaded)], [0], rate=1e-5)  # Meanwhile the loader gets ahead, as in a run.
        wait_for(self.device)
        began = time.perf_counter()
        for batch in loaded:
            self.updater.update([batch], [0], rate=1e-5)
        wait_for(self.device)
        return self.seconds / (time.perf_counter() - began)


def agreement(trial: Trial) -> dict[str, tuple[float, float]]:
    """By precision: the loss's relative distance from the CPU's, and the cosine between the gradients."""
    batch = trial.task.train_set.fetch(trial.plan[0][:3], 0)

    def loss_and_gradient(device: torch.device, precision: str) -> tuple[float, torch.Tensor]:
        model = copy.deepcopy(trial.updater.model).to(device)
        for module in model.modules():
            if isinstance(module, Dropout):
                module.rate = 0
        with autocast(device, precision):
            loss = trial.task.loss(model, batch.to(device)).total
        loss.backward()
        gradients = [weight.grad.flatten() for weight in model.parameters() if weight.grad is not None]
        return loss.item(), torch.cat(gradients).cpu().double()

    exact, direction = loss_and_gradient(torch.device("cpu"), "fp32")
    found = {
        precision: loss_and_gradient(trial.device, precision)
        for precision in ("fp32", trial.updater.precision)
    }
    return {
        precision: (abs(loss / exact - 1), torch.cosine_similarity(gradient, direction, dim=0).item())
        for precision, (loss, gradient) in found.items()
    }


def largest_batch(trial: Trial) -> float:
    """In seconds, with the trainer's margin, whether the batch holds the shortest clips or the longest."""
    frames = trial.task.train_set.lengths(0).source

    def fits_at(seconds: float) -> bool:
        plan = [
            np.full(max(1, int(100 * seconds / frames[row])), row)
            for row in (frames.argmin(), frames.argmax())
        ]
        return fits(trial.updater, plan, 0)

    return largest_fitting(fits_at, LARGEST_SECONDS if trial.device.type == "cuda" else 20)


def idle_share(trial: Trial, speed: float) -> float:
    """Tracing slows the host, so the kernels' time is set against that of a run at the untraced `speed`."""
    if trial.device.type != "cuda":
        raise RuntimeError("there is no GPU")
    batches = list(Loader(trial.task.train_set, trial.recipe.loader, trial.device).load(trial.plan))
    with torch.autograd.profiler.profile(use_device="cuda") as trace:
        for batch in batches:
            trial.updater.update([batch], [0], rate=1e-5)
    on_gpu = (event for event in trace.function_events if event.device_type == torch.autograd.DeviceType.CUDA)
    spans = sorted((one.time_range.start, one.time_range.end) for one in on_gpu if not one.is_user_annotation)
    if not spans:
        raise RuntimeError("the profiler saw no kernels")
    busy = reached = 0.0
    for start, end in spans:  # Kernels on different streams overlap.
        busy, reached = busy + max(0, end - max(start, reached)), max(reached, end)
    return max(0.0, 1 - busy / 1e6 / (trial.seconds / speed))
