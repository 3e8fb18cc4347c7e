"""Optimizers. Each is built as `Optimizer(settings, model)`, and its settings have the peak rate `lr`."""

from collections.abc import Callable
from typing import Annotated, Any

import torch
from pydantic import Field
from torch import nn

from kospeech.config import Choice
from kospeech.models import Model
from kospeech.registry import Registry

OPTIMIZERS: Registry[Callable[[Any, nn.Module], torch.optim.Optimizer]] = Registry("optimizer")
OptimizerSection = Annotated[Choice, OPTIMIZERS.section("adamw")]

Beta = Annotated[float, Field(ge=0, lt=1)]
RATE_SCALE = "rate_scale"
"""A group of weights with this key learns at that multiple of the schedule's rate."""


def pretrained_weights(model: nn.Module) -> list[torch.Tensor]:
    return model.pretrained_weights() if isinstance(model, Model) else []


class AdamSettings(Choice):
    lr: float = Field(1e-3, gt=0)
    """The peak learning rate. A pretrained model gets one that suits its size, unless you set it."""
    pretrained_lr: float = Field(5e-5, gt=0)
    """The peak learning rate of a pretrained encoder, beside which new layers are trained."""
    beta1: Beta = 0.9
    """How slowly the running mean of the gradient changes."""
    beta2: Beta = 0.98
    """How slowly the running mean of its square changes."""
    eps: float = Field(1e-8, gt=0)
    """A small number that keeps the step's divisor above zero."""
    weight_decay: float = Field(0.0, ge=0)
    """How strongly weights are pulled towards zero. Biases and normalisation weights are spared."""


@OPTIMIZERS.register("adam")
class Adam(torch.optim.Adam):
    """Adam, whose weight decay is added to the gradient."""

    Settings = AdamSettings
    decoupled = False

    def __init__(self, settings: AdamSettings, model: nn.Module) -> None:
        trained = [weight for weight in model.parameters() if weight.requires_grad]
        pretrained = set(pretrained_weights(model))
        groups = _by_decay([weight for weight in trained if weight not in pretrained], settings)
        if tuned := [weight for weight in trained if weight in pretrained]:
            scale = {RATE_SCALE: settings.pretrained_lr / settings.lr}
            groups += [group | scale for group in _by_decay(tuned, settings)]
        betas = settings.beta1, settings.beta2
        super().__init__(
            groups, settings.lr, betas, settings.eps, fused=True, decoupled_weight_decay=self.decoupled
        )


def _by_decay(weights: list[nn.Parameter], settings: AdamSettings) -> list[dict[str, Any]]:
    return [
        {"params": [weight for weight in weights if weight.ndim > 1], "weight_decay": settings.weight_decay},
        {"params": [weight for weight in weights if weight.ndim <= 1]},
    ]


@OPTIMIZERS.register("adamw")
class AdamW(Adam):
    """Adam, with weight decay applied apart from the gradient."""

    decoupled = True
