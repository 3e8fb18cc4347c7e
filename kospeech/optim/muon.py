"""Muon (Jordan et al., 2024) for the hidden matrices, and AdamW for everything else."""

from collections import defaultdict
from typing import Any

import torch
from pydantic import Field
from torch import Tensor, nn

from kospeech.optim.optimizers import OPTIMIZERS, AdamSettings, AdamW


@OPTIMIZERS.register("muon")
class Muon(AdamW):
    """Moves each matrix by its momentum with all singular values set near 1, which learns in fewer updates.

    `torch.optim.Muon` takes matrices only, one at a time, and always in bf16. This one takes a whole model,
    and treats all the matrices of one shape in one batched product.
    """

    class Settings(AdamSettings):
        momentum: float = Field(0.95, ge=0, lt=1)
        """The momentum of the hidden matrices. All other weights are left to AdamW."""

    def __init__(self, settings: Settings, model: nn.Module) -> None:
        super().__init__(settings, model)
        self._momentum = settings.momentum
        outer: set[str] = getattr(model, "vocabulary_weights", set)()
        self._by_shape: dict[torch.Size, list[Tensor]] = defaultdict(list)
        new = set(self.param_groups[0]["params"])  # Pretrained weights are left to AdamW.
        for name, weight in model.named_parameters():
            if weight in new and weight.ndim == 2 and name not in outer:
                self._by_shape[weight.shape].append(weight)

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        decaying = self.param_groups[0]
        for shape, alike in self._by_shape.items():
            weights = [weight for weight in alike if weight.grad is not None]
            if not weights:
                continue
            directions = orthogonalize(torch.stack([self._look_ahead(weight) for weight in weights]))
            # This gives the step the size that AdamW's has, so that one rate serves both.
            size = decaying["lr"] * 0.2 * max(shape) ** 0.5
            for weight, direction in zip(weights, directions.float(), strict=True):
                weight.mul_(1 - decaying["lr"] * decaying["weight_decay"]).sub_(direction, alpha=size)
                weight.grad = None  # So that AdamW passes it by.
        super().step()

    def _look_ahead(self, weight: Any) -> Tensor:
        """Update the momentum, and return Nesterov's direction."""
        state = self.state[weight]
        if not state:
            state.update(step=torch.zeros((), device=weight.device), momentum=torch.zeros_like(weight))
        state["momentum"].lerp_(weight.grad, 1 - self._momentum)
        return weight.grad.lerp(state["momentum"], self._momentum)


def orthogonalize(matrices: Tensor) -> Tensor:
    """Bring the singular values of [count, rows, columns] near 1, by five Newton-Schulz steps."""
    tall = matrices.size(1) > matrices.size(2)
    wide = matrices.mT if tall else matrices
    wide = (wide / wide.norm(dim=(1, 2), keepdim=True).clamp(min=1e-12)).contiguous()
    for _ in range(5):
        gram = wide @ wide.mT
        wide = torch.baddbmm(
            wide, torch.baddbmm(gram, gram, gram, beta=-4.775, alpha=2.0315), wide, beta=3.4445
        )
    return wide.mT if tall else wide
