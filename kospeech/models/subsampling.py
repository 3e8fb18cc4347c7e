"""Convolutional front ends, which shorten the frames fourfold before an encoder reads them."""

from itertools import pairwise
from typing import Annotated

import torch
from torch import Tensor, nn

from kospeech.config import Choice
from kospeech.models.layers import Size, halved, zero_padding
from kospeech.models.past import Past
from kospeech.registry import Registry
from kospeech.tensors import Padded, valid_steps

FRAMES_IN_A_STEP = 4

SUBSAMPLERS: Registry[type["Subsampler"]] = Registry("subsampler")
SubsamplerSection = Annotated[Choice, SUBSAMPLERS.section("conv2d")]


class Subsampler(nn.Module):
    """Maps `Padded` features, which are zero past their lengths, to shorter `Padded` of `output_size`."""

    output_size: int


@SUBSAMPLERS.register("conv1d")
class Conv1dSubsampler(Subsampler):
    """Two strided convolutions over time. This is the cheapest subsampler."""

    class Settings(Choice):
        channels: Size = 192
        """The number of channels in each convolution."""

    def __init__(self, settings: Settings, input_size: int) -> None:
        super().__init__()
        self.output_size = settings.channels
        sizes = pairwise([input_size, settings.channels, settings.channels])
        self.layers = nn.ModuleList(nn.Conv1d(a, b, 5, stride=2, padding=2) for a, b in sizes)

    def forward(self, features: Padded) -> Padded:
        for layer in self.layers:
            values = layer(zero_padding(features.values, features.valid).mT).mT
            features = Padded(nn.functional.silu(values), halved(features.lengths))
        return features


@SUBSAMPLERS.register("conv2d")
class Conv2dSubsampler(Subsampler):
    """Two strided convolutions over time and frequency, which carry over better to other voices."""

    class Settings(Choice):
        channels: Size = 32
        """The number of channels in each convolution."""

    def __init__(self, settings: Settings, input_size: int) -> None:
        super().__init__()
        self.output_size = settings.channels * -(-input_size // 4)
        sizes = pairwise([1, settings.channels, settings.channels])
        self.layers = nn.ModuleList(nn.Conv2d(a, b, 3, stride=2, padding=1) for a, b in sizes)

    def forward(self, features: Padded) -> Padded:
        maps, lengths = _as_maps(features.values), features.lengths
        for layer in self.layers:
            lengths = halved(lengths)
            maps = _zero_padding(layer(maps), lengths).relu_()
        return Padded(_as_frames(maps), lengths)

    def step(self, chunk: Padded, past: Past) -> Padded:
        """The next frames of each stream, a multiple of four. A step reads no frame later than its own."""
        maps, lengths = _as_maps(chunk.values), chunk.lengths
        for layer in self.layers:
            weight, bias = layer.parameters()
            maps = nn.functional.conv2d(past.before(maps, 1, dim=2), weight, bias, stride=2, padding=(0, 1))
            lengths = halved(lengths)
            maps = maps.relu() * valid_steps(lengths, maps.size(2), maps.device)[:, None, :, None]
        return Padded(_as_frames(maps), lengths)


@SUBSAMPLERS.register("vgg")
class VggSubsampler(Subsampler):
    """Two blocks of two convolutions and a max-pool; the second block has twice the channels."""

    class Settings(Choice):
        channels: Size = 64
        """The number of channels in the first block."""

    def __init__(self, settings: Settings, input_size: int) -> None:
        super().__init__()
        narrow, wide = settings.channels, 2 * settings.channels
        self.output_size = wide * -(-input_size // 4)
        sizes = pairwise([1, narrow, narrow, wide, wide])
        self.layers = nn.ModuleList(nn.Conv2d(a, b, 3, padding=1) for a, b in sizes)

    def forward(self, features: Padded) -> Padded:
        maps, lengths = _as_maps(features.values), features.lengths
        for number, layer in enumerate(self.layers):
            maps = _zero_padding(layer(maps), lengths)
            if number % 2:  # Before the ReLU, which gives the same from a quarter of the cells.
                maps, lengths = nn.functional.max_pool2d(maps, 2, ceil_mode=True), halved(lengths)
            maps = maps.relu_()
        return Padded(_as_frames(maps), lengths)


def _as_maps(frames: Tensor) -> Tensor:
    """[batch, time, bands] → [batch, 1, time, bands], with channels last in memory, as fast kernels want."""
    return frames[..., None].permute(0, 3, 1, 2)


def _as_frames(maps: Tensor) -> Tensor:
    return maps.permute(0, 2, 3, 1).flatten(2)


def _zero_padding(maps: Tensor, lengths: Tensor) -> Tensor:
    """In place, ahead of a ReLU. Only the last few frames can hold padding, so only they are touched."""
    if torch.compiler.is_exporting():  # An exported graph takes no padding.
        return maps
    shortest = int(lengths.min())
    # The ReLU passes no gradient where its output is zero, so autograd need not know of the zeroing.
    with torch.no_grad():
        valid = valid_steps(lengths - shortest, maps.size(2) - shortest, maps.device)
        maps[:, :, shortest:] *= valid[:, None, :, None].to(maps.dtype)
    return maps
