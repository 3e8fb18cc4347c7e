"""A 3×3 convolution that trains quickly on CPUs for which oneDNN has no good kernel."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import conv2d, pad

TILE = 4
"""Neighbouring bands that are transformed together."""
POINTS = 0, 1, -1, 2, -2, 0.5
"""Where Winograd's method evaluates its polynomials: one for each band that a tile reads."""
STRIP = 64
"""Frames at a time, few enough to stay in the cache."""


class Conv3x3(nn.Conv2d):
    """Keeps the size of its maps, [batch, channels, time, bands], which have channels last in memory."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(inputs, outputs, 3, padding=1)

    def forward(self, maps: Tensor) -> Tensor:
        # With AVX2 alone, oneDNN finds these weights' gradient at a fifth of the rate of its other passes.
        slow = maps.is_cpu and torch.backends.cpu.get_cpu_capability() == "AVX2"
        if slow and maps.requires_grad and not torch.is_autocast_enabled("cpu"):
            return WinogradBackward.apply(maps, self.weight, self.bias)
        return super().forward(maps)


class WinogradBackward(torch.autograd.Function):
    """The usual convolution, but for how the weights' gradient is found."""

    @staticmethod
    def forward(context: Any, maps: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        context.save_for_backward(maps, weight)
        return conv2d(maps, weight, bias, padding=1)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        maps, weight = context.saved_tensors
        of_maps = conv2d(gradient, weight.flip(2, 3).transpose(0, 1), padding=1)
        return of_maps, *_weight_and_bias_gradients(maps.permute(0, 2, 3, 1), gradient.permute(0, 2, 3, 1))


def _weight_and_bias_gradients(maps: Tensor, gradient: Tensor) -> tuple[Tensor, Tensor]:
    """From the input and the output's gradient, both [batch, time, bands, channels].

    Along the bands it uses Winograd's method (Lavin and Gray, 2016), which needs half the products.
    """
    powers = torch.linalg.vander(torch.tensor(POINTS, dtype=torch.float64))
    interpolate, powers = powers.inverse().T.to(maps.dtype), powers.to(maps.dtype)
    extra = -maps.size(2) % TILE
    tiles = (maps.size(2) + extra) // TILE
    sums = maps.new_zeros(3, len(POINTS), gradient.size(3), maps.size(3))
    for clip, clip_gradient in zip(maps, gradient, strict=True):
        clip = pad(clip, (0, 0, 1, 1 + extra, 1, 1))
        for first in range(0, len(clip_gradient), STRIP):
            given = _transform(pad(clip_gradient[first : first + STRIP], (0, 0, 0, extra)), powers[:, :TILE])
            read = _transform(clip[first : first + STRIP + 2], interpolate)
            for row, total in enumerate(sums):
                total.baddbmm_(given.mT, read.narrow(1, row * tiles, given.size(1)))
    return torch.einsum("rpoi,pc->oirc", sums, powers[:, :3]), gradient.sum((0, 1, 2))


def _transform(strip: Tensor, matrix: Tensor) -> Tensor:
    """[time, bands, channels] → [points, time × tiles, channels]: `matrix` times the bands of each tile."""
    tiles = strip.unfold(1, matrix.size(1), TILE).permute(3, 0, 1, 2)
    return (matrix @ tiles.flatten(1)).view(len(matrix), -1, strip.size(2))
