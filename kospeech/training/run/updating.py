"""One update: gradients over this rank's batches, agreed between the ranks, and the optimizer's step."""

import math
from collections import Counter
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field
from typing import Any, Literal

import torch
from torch import Tensor, nn

from kospeech.console import warn
from kospeech.criteria import Loss
from kospeech.data import Batch
from kospeech.errors import KospeechError
from kospeech.hardware import autocast, compile_layers
from kospeech.models.layers import Recomputing
from kospeech.optim import OPTIMIZERS
from kospeech.optim.optimizers import RATE_SCALE, pretrained_weights
from kospeech.tasks import Task
from kospeech.training.distributed.exchange import GradientExchange
from kospeech.training.distributed.ranks import Ranks
from kospeech.training.recipe import Recipe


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


SMALLEST_LOSS_SCALE = 2**-6
"""A gradient that overflows even so is broken, and not merely large."""

Losses = list[tuple[Batch, Loss]]
Outcome = Literal["applied", "rescaled", "non-finite", "empty"]
"""`rescaled` is the loss scaler finding its range, which is no failure."""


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
        self._pretrained = [weight for weight in pretrained_weights(model) if weight.requires_grad]
        # On a GPU, cuDNN runs RNNs in fp16 even under bf16. The scale starts low because the loss is a sum.
        has_rnn = any(isinstance(module, nn.RNNBase | nn.RNNCellBase) for module in model.modules())
        needs_scaling = device.type == "cuda" and (precision == "fp16" or (precision == "bf16" and has_rnn))
        self.scaler = torch.amp.GradScaler(device.type, init_scale=64.0, enabled=needs_scaling)
        self._exchange = GradientExchange(model, ranks) if ranks.count > 1 else None

    def freeze_pretrained(self, frozen: bool) -> None:
        """The optimizer and the exchange were given these weights at the start, so they can thaw."""
        for weight in self._pretrained:
            weight.requires_grad_(not frozen)

    def update(
        self, batches: Sequence[Batch], seeds: Sequence[int], rate: float
    ) -> tuple[Outcome, UpdateStats]:
        """Learn from `batches`, at the learning rate `rate`. The result is the same on every rank."""
        losses = self._accumulate(batches, seeds)
        if self._exchange:
            self._exchange.finish()
        if not losses:
            self.scaler.scale(torch.zeros((), device=self.device))  # The scaler starts up on its first use.
        gradients = [weight.grad for weight in self.model.parameters() if weight.grad is not None]
        if gradients:
            self.scaler.unscale_(self.optimizer)
        norm, own = self._read(self._norm(gradients), batches, losses)
        stats = UpdateStats()
        for other in self.ranks.gather(own):
            stats.add(other)

        if stats.sums["tokens"] and not stats.non_finite and math.isfinite(norm):
            scale = 1 / stats.sums["tokens"]
            stats.sums.update({"grad_norm": norm * scale, "updates": 1})
            torch._foreach_mul_(gradients, min(scale, (self.clip_norm or math.inf) / (norm + 1e-12)))
            for group in self.optimizer.param_groups:
                group["lr"] = rate * group.get(RATE_SCALE, 1)
            with autocast(self.device, self.precision):  # For an optimizer that multiplies matrices.
                self.optimizer.step()
        self.model.zero_grad()
        return self._conclude(stats, bool(gradients)), stats

    def forward(self, batch: Batch) -> Loss:
        with autocast(self.device, self.precision):
            return self.task.loss(self.model, batch.to(self.device))

    def backward(self, batch: Batch) -> Loss:
        loss = self.forward(batch)
        self.scaler.scale(loss.total).backward()
        return loss

    def state(self) -> dict[str, Any]:
        return {"optimizer": self.optimizer.state_dict()["state"], "scaler": self.scaler.state_dict()}

    def restore(self, state: dict[str, Any]) -> None:
        """Take the moments from `state`, and the settings from the present config."""
        self.optimizer.load_state_dict(self.optimizer.state_dict() | {"state": state["optimizer"]})
        if state["scaler"]:
            self.scaler.load_state_dict(state["scaler"])

    def _accumulate(self, batches: Sequence[Batch], seeds: Sequence[int]) -> Losses:
        """Run every batch. A lack of memory leaves half a gradient, so then all run again, in more pieces."""
        pieces = 1
        while True:
            try:
                return self._run_in_pieces(batches, seeds, pieces)
            except torch.OutOfMemoryError:
                if pieces >= max(map(len, batches)):
                    some = ", ".join(max(batches, key=lambda batch: batch.source.size(1)).ids[:5])
                    raise KospeechError(
                        f"Out of memory even for one utterance at a time, among {some}. "
                        "Free the GPU of other work, or start a new run with a lower audio.max_seconds."
                    ) from None
            # This is outside the handler, whose traceback would keep the failed pass's tensors alive.
            pieces *= 2
            self.model.zero_grad()
            torch.cuda.empty_cache()
            warn(f"Out of memory: running this update's batches in {pieces} pieces. Nothing is dropped.")

    def _run_in_pieces(self, batches: Sequence[Batch], seeds: Sequence[int], pieces: int) -> Losses:
        losses = []
        for number, (batch, seed) in enumerate(zip(batches, seeds, strict=True), 1):
            self._seed(seed)
            is_last = pieces == 1 and number == len(batches)
            with self._exchange.overlapping() if self._exchange and is_last else nullcontext():
                losses += [(piece, self.backward(piece)) for piece in batch.split(pieces)]
        return losses

    def _norm(self, gradients: list[Tensor]) -> Tensor:
        return nn.utils.get_total_norm(gradients) if gradients else torch.zeros((), device=self.device)

    def _seed(self, seed: int) -> None:
        torch.default_generator.manual_seed(seed)
        if self.device.type == "cuda":
            torch.cuda.manual_seed(seed)

    def _read(self, norm: Tensor, batches: Sequence[Batch], losses: Losses) -> tuple[float, UpdateStats]:
        """Fetch every number from the device at once: the update's one wait for a GPU."""
        figures = [{"loss": loss.total} | loss.parts | loss.counts for _, loss in losses]
        sums = [
            one.detach().float() for named in figures for one in named.values() if isinstance(one, Tensor)
        ]
        values = iter(torch.stack([norm.float(), *sums]).tolist())
        norm_value, stats = next(values), UpdateStats()
        for (batch, loss), unread in zip(losses, figures, strict=True):
            named = {name: next(values) if isinstance(one, Tensor) else one for name, one in unread.items()}
            named |= {name: round(named[name]) for name in loss.counts if isinstance(unread[name], Tensor)}
            stats.sums.update(named | {"tokens": loss.tokens, "utterances": len(batch)})
            stats.ids += batch.ids
            stats.non_finite += [] if math.isfinite(named["loss"]) else batch.ids
        for batch in batches:
            stats.skipped |= batch.skipped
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
