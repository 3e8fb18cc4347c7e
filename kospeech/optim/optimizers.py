"""Optimizers. Each is built as `Optimizer(settings, model)`, and its settings have the peak rate `lr`."""

from collections.abc import Callable
from typing import Annotated, Any

import torch
from pydantic import Field
from torch import nn

from kospeech.config import Choice
from kospeech.registry import Registry

OPTIMIZERS: Registry[Callable[[Any, nn.Module], torch.optim.Optimizer]] = Registry("optimizer")
OptimizerSection = Annotated[Choice, OPTIMIZERS.section("adamw")]

Beta = Annotated[float, Field(ge=0, lt=1)]


class AdamSettings(Choice):
    lr: float = Field(1e-3, gt=0)
    beta1: Beta = 0.9
    beta2: Beta = 0.98
    eps: float = Field(1e-8, gt=0)
    weight_decay: float = Field(0.0, ge=0)
    """Biases and normalisation weights are spared."""


@OPTIMIZERS.register("adam")
class Adam(torch.optim.Adam):
    Settings = AdamSettings
    decoupled = False

    def __init__(self, settings: AdamSettings, model: nn.Module) -> None:
        trained = [weight for weight in model.parameters() if weight.requires_grad]
        groups: list[dict[str, Any]] = [
            {
                "params": [weight for weight in trained if weight.ndim > 1],
                "weight_decay": settings.weight_decay,
            },
            {"params": [weight for weight in trained if weight.ndim <= 1]},
        ]
        betas = settings.beta1, settings.beta2
        super().__init__(
            groups, settings.lr, betas, settings.eps, fused=True, decoupled_weight_decay=self.decoupled
        )


@OPTIMIZERS.register("adamw")
class AdamW(Adam):
    decoupled = True
