"""One update: gradients over this rank's batches, agreed between the ranks, and the optimizer's step."""

import math
from collections import Counter
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field
from typing import Any, Literal

import torch
from torch import Tensor, nn

from kospeech.console import name_a_few, warn
from kospeech.data import Batch
from kospeech.errors import KospeechError
from kospeech.hardware import autocast, compile_layers
from kospeech.models import Model
from kospeech.models.layers import Recomputing
from kospeech.optim import OPTIMIZERS
from kospeech.optim.optimizers import RATE_SCALE, pretrained_weights
from kospeech.tasks import Task
from kospeech.training.anchoring import Anchor
from kospeech.training.distributed.gradients import Figures, TaskLoss, across_ranks
from kospeech.training.distributed.ranks import Ranks
from kospeech.training.recipe import Recipe

SMALLEST_LOSS_SCALE = 2**-6
"""A gradient that overflows even so is broken, and not merely large."""

Passes = list[tuple[Batch, Figures]]
Outcome = Literal["applied", "rescaled", "non-finite", "empty"]
"""`rescaled` is the loss scaler finding its range, which is no failure."""


class RankOutOfMemory(Exception):
    """The other ranks are waiting for this one's gradients, so only a restart of them all can go on."""


@dataclass
class UpdateStats:
    """What one rank, or all of them, saw in an update."""

    sums: Counter[str] = field(default_factory=Counter)
    ids: list[str] = field(default_factory=list)
    non_finite: list[str] = field(default_factory=list)
    """The ids of each batch whose loss was not finite."""
    skipped: dict[str, str] = field(default_factory=dict)

    def add(self, other: "UpdateStats") -> None:
        self.sums.update(other.sums)
        self.ids += other.ids
        self.non_finite += other.non_finite
        self.skipped |= other.skipped


class Updater:
    def __init__(
        self, task: Task, model: nn.Module, recipe: Recipe, device: torch.device, precision: str, ranks: Ranks
    ) -> None:
        self.task, self.model, self.device, self.precision, self.ranks = task, model, device, precision, ranks
        self.clip_norm = recipe.train.clip_norm
        if recipe.train.compile:
            compile_layers(model)
        if recipe.train.gradient_checkpointing:
            _recompute_layers(model)
        task.save_memory(model, device, precision)
        self.optimizer = OPTIMIZERS[recipe.optimizer.name](recipe.optimizer, model)
        self.anchor = Anchor([weight for weight in model.parameters() if weight.requires_grad])
        self._is_anchored = bool(recipe.train.start_share)
        self._pretrained = [weight for weight in pretrained_weights(model) if weight.requires_grad]
        # On a GPU, cuDNN runs RNNs in fp16 even under bf16. The scale starts low because the loss is a sum.
        has_rnn = any(isinstance(module, nn.RNNBase | nn.RNNCellBase) for module in model.modules())
        needs_scaling = device.type == "cuda" and (precision == "fp16" or (precision == "bf16" and has_rnn))
        self.scaler = torch.amp.GradScaler(device.type, init_scale=64.0, enabled=needs_scaling)
        self.pieces = 1
        """How many parts each batch is run in. More take less memory, and make the same update."""
        self._loss: nn.Module = TaskLoss(task, model, device)

    def update(
        self, batches: Sequence[Batch], seeds: Sequence[int], rate: float, frozen: bool = False
    ) -> tuple[Outcome, UpdateStats]:
        """Learn from `batches` at the learning rate `rate`, sparing pretrained weights if they are `frozen`.

        The result is the same on every rank.
        """
        if self.ranks.count > 1 and isinstance(self._loss, TaskLoss):
            self._loss = across_ranks(self._loss)  # Any earlier, it would take trial passes for real ones.
        if self._is_anchored:  # Only now has every rank the leader's weights.
            self.anchor.drop()
        for weight in self._pretrained:
            weight.requires_grad_(not frozen)
        passes = self._accumulate(batches, seeds)
        gradients = [weight.grad for weight in self.model.parameters() if weight.grad is not None]
        if gradients:
            self.scaler.unscale_(self.optimizer)
        norm, own = self._read(gradients, passes)
        own.skipped = {clip: reason for batch in batches for clip, reason in batch.skipped.items()}
        stats = UpdateStats()
        for other in self.ranks.gather(own):
            stats.add(other)

        if stats.sums["tokens"] and not stats.non_finite and math.isfinite(norm):
            scale = self.ranks.count / stats.sums["tokens"]  # The gradients are means over the ranks.
            stats.sums.update({"grad_norm": norm * scale, "updates": 1})
            torch._foreach_mul_(gradients, min(scale, (self.clip_norm or math.inf) / (norm + 1e-12)))
            for group in self.optimizer.param_groups:
                group["lr"] = rate * group.get(RATE_SCALE, 1)
            with autocast(self.device, self.precision):  # For an optimizer that multiplies matrices.
                self.optimizer.step()
        self._loss.zero_grad()
        return self._conclude(stats, bool(gradients)), stats

    def forward(self, batch: Batch | None) -> tuple[Tensor, Figures]:
        with autocast(self.device, self.precision):
            return self._loss(batch)

    def backward(self, batch: Batch | None) -> Figures:
        total, figures = self.forward(batch)
        self.scaler.scale(total).backward()
        return figures

    def state(self) -> dict[str, Any]:
        state = {"optimizer": self.optimizer.state_dict()["state"], "scaler": self.scaler.state_dict()}
        return state | {"derived": getattr(self.model, "derived", None)}

    def restore(self, state: dict[str, Any]) -> None:
        """Take the moments from `state`, and the settings from the present config."""
        self.optimizer.load_state_dict(self.optimizer.state_dict() | {"state": state["optimizer"]})
        if isinstance(self.model, Model):
            self.model.derived = state.get("derived")
        if anchor := state.get("anchor"):
            self.anchor.restore(**anchor)
        if state["scaler"]:
            self.scaler.load_state_dict(state["scaler"])

    def _accumulate(self, batches: Sequence[Batch], seeds: Sequence[int]) -> Passes:
        """Run every batch. A lack of memory leaves half a gradient, so then all run again, in more pieces."""
        pieces = self.pieces
        while True:
            try:
                return self._run_in_pieces(batches, seeds, pieces)
            except torch.OutOfMemoryError:
                if not any(len(batch) > pieces for batch in batches):
                    some = name_a_few([clip for batch in batches for clip in batch.ids])
                    raise KospeechError(
                        f"Out of memory even for one utterance at a time, among {some}. "
                        "Free the GPU of other work, or start a new run with a lower audio.max_seconds."
                    ) from None
                if self.ranks.count > 1:
                    raise RankOutOfMemory from None
            # This is outside the handler, whose traceback would keep the failed pass's tensors alive.
            pieces *= 2
            self.model.zero_grad()
            torch.cuda.empty_cache()
            warn(f"Out of memory: running this update's batches in {pieces} pieces. Nothing is dropped.")

    def _run_in_pieces(self, batches: Sequence[Batch], seeds: Sequence[int], pieces: int) -> Passes:
        """The ranks exchange their gradients once, during the last backward pass."""
        work = [(batch, seed) for batch, seed in zip(batches, seeds, strict=True) if len(batch)]
        if not work:
            self.backward(None)
        passes, no_sync = [], getattr(self._loss, "no_sync", nullcontext)
        for number, (batch, seed) in enumerate(work, 1):
            torch.default_generator.manual_seed(seed)
            if self.device.type == "cuda":
                torch.cuda.manual_seed(seed)
            for piece in (parts := batch.split(pieces)):
                with nullcontext() if number == len(work) and piece is parts[-1] else no_sync():
                    passes.append((piece, self.backward(piece)))
        return passes

    def _read(self, gradients: list[Tensor], passes: Passes) -> tuple[float, UpdateStats]:
        """Fetch the gradient's norm and every other number at once: the update's one wait for a GPU."""
        norm = nn.utils.get_total_norm(gradients) if gradients else torch.zeros((), device=self.device)
        unread = [one for _, figures in passes for one in figures.values() if isinstance(one, Tensor)]
        values = iter(torch.stack([one.float() for one in (norm, *unread)]).tolist())

        def read(one: Tensor) -> float:
            return next(values) if one.is_floating_point() else round(next(values))

        norm_value, stats = read(norm), UpdateStats()
        for batch, figures in passes:
            sums = {name: read(one) if isinstance(one, Tensor) else one for name, one in figures.items()}
            stats.add(UpdateStats(Counter(sums), batch.ids, [] if math.isfinite(sums["loss"]) else batch.ids))
        return norm_value, stats

    def _conclude(self, stats: UpdateStats, had_gradients: bool) -> Outcome:
        """Let the loss scaler adapt, and say what became of the update."""
        if stats.sums["updates"]:
            self.scaler.update()
            return "applied"
        before = self.scaler.get_scale()
        if had_gradients:
            self.scaler.update()
        if not stats.sums["tokens"]:
            return "empty"
        backed_off = SMALLEST_LOSS_SCALE <= self.scaler.get_scale() < before
        return "rescaled" if backed_off and not stats.non_finite else "non-finite"


def _recompute_layers(model: nn.Module) -> None:
    stacks = [module for module in model.modules() if isinstance(module, Recomputing)]
    if not stacks:
        warn("train.gradient_checkpointing has no effect on this model's encoder.")
    for stack in stacks:
        stack.recomputes = True
