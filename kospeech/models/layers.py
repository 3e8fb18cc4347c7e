"""Small parts that the architectures share."""

import math
from collections.abc import Callable
from typing import Annotated, Any

import torch
from pydantic import Field
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

Size = Annotated[int, Field(ge=1)]
DropoutRate = Annotated[float, Field(ge=0, le=0.9)]


def zero_padding(values: Tensor, valid: Tensor) -> Tensor:
    """Zero [batch, time, size] past the lengths, as a sequence alone would be padded by a convolution."""
    return values * valid[..., None]


def halved(lengths: Tensor) -> Tensor:
    return (lengths + 1) // 2


def position_angles(first: int, steps: int, size: int, device: torch.device) -> Tensor:
    """[steps, size / 2]: each position's angle on wheels that turn at geometrically falling rates."""
    rates = torch.exp(torch.arange(0, size, 2, device=device) * (-math.log(10_000) / size))
    return torch.arange(first, first + steps, device=device)[:, None] * rates


def add_positions(values: Tensor, first: int = 0) -> Tensor:
    """Add sinusoids to [batch, time, size], whose first step is at position `first`."""
    _, steps, size = values.shape
    angles = position_angles(first, steps, size, values.device)
    return values + torch.cat([angles.sin(), angles.cos()], -1)[:, :size].to(values.dtype)


class Recomputing(nn.Module):
    """A stack of layers that can do gradient checkpointing."""

    recomputes = False

    def run(self, layer: Callable[..., Tensor], *inputs: Any, **named: Any) -> Tensor:
        if self.recomputes and torch.is_grad_enabled():
            # No shape in a layer depends on its values, so torch need not compare the two passes.
            return checkpoint(layer, *inputs, use_reentrant=False, determinism_check="none", **named)
        return layer(*inputs, **named)


class Dropout(nn.Module):
    """Dropout that on a CPU takes eight decisions from each random number, where torch's takes one.

    The rate is therefore rounded to 256ths there.
    """

    def __init__(self, rate: float) -> None:
        super().__init__()
        self.rate = rate

    def forward(self, values: Tensor) -> Tensor:
        if not self.training or self.rate == 0:
            return values
        if values.device.type != "cpu" or torch.compiler.is_compiling():  # `random_` would split the graph.
            return nn.functional.dropout(values, self.rate)
        dropped = round(self.rate * 256)
        words = torch.empty(-(-values.numel() // 8), dtype=torch.int64).random_(-(2**63), None)
        kept = words.view(torch.uint8)[: values.numel()].ge_(dropped).view(values.shape)
        return values * kept.to(values.dtype).mul_(256 / (256 - dropped))


class FeedForward(nn.Sequential):
    """The residual branch of a Transformer or Conformer layer."""

    def __init__(self, size: int, expansion: int, dropout: float) -> None:
        inner = size * expansion
        super().__init__(
            nn.LayerNorm(size), nn.Linear(size, inner), nn.SiLU(), nn.Linear(inner, size), Dropout(dropout)
        )


def at_least_fp32(logits: Tensor) -> Tensor:
    return logits.to(torch.promote_types(logits.dtype, torch.float32))
