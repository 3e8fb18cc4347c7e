"""The Transformer encoder, with rotary positions and normalisation before each branch."""

from typing import Any, Self

import torch
from pydantic import model_validator
from torch import Tensor, nn

from kospeech.config import Choice
from kospeech.models.attention import Rotation, SelfAttention, check_heads
from kospeech.models.encoders.encoder import ENCODERS, Encoder
from kospeech.models.layers import Dropout, DropoutRate, FeedForward, Recomputing, Size
from kospeech.tensors import Padded


class TransformerSettings(Choice):
    size: Size = 256
    """The width of its layers. It must be a multiple of twice `heads`."""
    layers: Size = 6
    """The number of layers."""
    heads: Size = 4
    """The number of attention heads."""
    expansion: Size = 4
    """The feed-forward layers' inner size, as a multiple of `size`."""
    dropout: DropoutRate = 0.1
    """The share of values that are zeroed at random during training."""

    @model_validator(mode="after")
    def _heads_divide_size(self) -> Self:
        check_heads(self.size, self.heads)
        return self


@ENCODERS.register("transformer")
class TransformerEncoder(Encoder, Recomputing):
    """A Transformer encoder with rotary positions."""

    class Settings(TransformerSettings):
        window: Size | None = None
        """How many steps to each side attention reaches. Null means all. A limit keeps a small corpus from
        being memorised."""

    def __init__(self, settings: Settings, input_size: int) -> None:
        super().__init__()
        self.settings, self.output_size = settings, settings.size
        self.input = nn.Sequential(
            nn.Linear(input_size, settings.size), nn.LayerNorm(settings.size), Dropout(settings.dropout)
        )
        self.layers = nn.ModuleList(self.build_layer(settings) for _ in range(settings.layers))
        self.norm = nn.LayerNorm(settings.size)

    def build_layer(self, settings: Any) -> nn.Module:
        return TransformerLayer(settings)

    def forward(self, sequence: Padded) -> Padded:
        return self._run_layers(sequence, self._visible(sequence.valid))

    def _run_layers(self, sequence: Padded, visible: Tensor, **for_each_layer: Any) -> Padded:
        values = self.input(sequence.values)
        rotate = Rotation(visible.size(-1), self.settings.size // self.settings.heads, values)
        for layer in self.layers:
            values = self.run(layer, values, sequence.valid, visible, rotate, **for_each_layer)
        return sequence.with_values(self.norm(values))

    def _visible(self, valid: Tensor) -> Tensor:
        window = self.settings.window
        return valid[:, None, None, :] if window is None else within_window(valid, window)


def within_window(valid: Tensor, window: int) -> Tensor:
    """[batch, time] → [batch, 1, time, time]: the valid steps that each step can attend to."""
    steps = torch.arange(valid.size(1), device=valid.device)
    distances = (steps[:, None] - steps).abs()
    # A step of padding sees itself, because one that saw nothing would be NaN in some kernels.
    return (valid[:, None, None, :] & (distances <= window)) | (distances == 0)


class TransformerLayer(nn.Module):
    compiles_well = True

    def __init__(self, settings: TransformerSettings) -> None:
        super().__init__()
        self.attention = SelfAttention(settings.size, settings.heads, settings.dropout)
        self.feed_forward = FeedForward(settings.size, settings.expansion, settings.dropout)

    def forward(self, values: Tensor, valid: Tensor, visible: Tensor, rotate: Rotation) -> Tensor:
        values = values + self.attention(values, visible, rotate)
        return values + self.feed_forward(values)
