"""The listener of listen-attend-spell: bidirectional recurrent layers."""

from typing import Any, Literal, Self

import torch
from pydantic import Field, model_validator
from torch import Tensor, nn

from kospeech.config import Choice
from kospeech.hardware import to_device
from kospeech.models.encoders.encoder import ENCODERS, Encoder
from kospeech.models.layers import Dropout, DropoutRate, Size, halved, zero_padding
from kospeech.tensors import Padded

CELLS: dict[str, type[nn.LSTM] | type[nn.GRU]] = {"lstm": nn.LSTM, "gru": nn.GRU}


@ENCODERS.register("listener")
class Listener(Encoder):
    """Bidirectional recurrent layers: the listener of listen-attend-spell."""

    class Settings(Choice):
        cell: Literal["lstm", "gru"] = "lstm"
        """The kind of recurrent layer. On a CPU, only the LSTM has a fast kernel."""
        size: Size = 256
        """The width of each direction."""
        layers: Size = 3
        """The number of layers."""
        pyramid: int = Field(0, ge=0)
        """How many layers, from the second on, join pairs of frames and so halve their number."""
        dropout: DropoutRate = 0.1
        """The share of values that are zeroed at random during training."""

        @model_validator(mode="after")
        def _pyramid_fits(self) -> Self:
            if self.pyramid >= self.layers:
                raise ValueError(f"pyramid ({self.pyramid}) should be less than layers ({self.layers}).")
            return self

    def __init__(self, settings: Settings, input_size: int) -> None:
        super().__init__()
        self.output_size = 2 * settings.size
        self.joining = range(1, 1 + settings.pyramid)
        sizes = [self.output_size * (2 if n in self.joining else 1) for n in range(1, settings.layers)]
        self.layers = nn.ModuleList(
            BidirectionalLayer(settings.cell, size, settings.size) for size in [input_size, *sizes]
        )
        self.norms = nn.ModuleList(nn.LayerNorm(size) for size in [input_size, *sizes, self.output_size])
        self.dropout = Dropout(settings.dropout)

    def forward(self, sequence: Padded) -> Padded:
        reversal = _reversal(sequence)
        for number, layer in enumerate(self.layers):
            if number in self.joining:
                sequence = _join_pairs(sequence)
                reversal = _reversal(sequence)
            values = self.dropout(layer(self.norms[number](sequence.values), sequence.lengths, reversal))
            if number and number not in self.joining:
                values = values + sequence.values
            sequence = sequence.with_values(values)
        return sequence.with_values(self.norms[-1](sequence.values))


class BidirectionalLayer(nn.Module):
    """Two one-way RNNs over the padded batch, which is several times faster on a CPU than packing it.

    The backward one reads each sequence reversed within its own length, so padding comes last for it too.
    """

    def __init__(self, cell: str, input_size: int, size: int) -> None:
        super().__init__()
        self.forwards = CELLS[cell](input_size, size, batch_first=True)
        self.backwards = CELLS[cell](input_size, size, batch_first=True)

    def forward(self, values: Tensor, lengths: Tensor, reversal: Tensor | None = None) -> Tensor:
        """[batch, time, input size] → [batch, time, 2 × size]"""
        reversal = _reversal(Padded(values, lengths)) if reversal is None else reversal
        backwards = self.backwards(_Reverse.apply(values, reversal))[0]
        return torch.cat([self.forwards(values)[0], _Reverse.apply(backwards, reversal)], -1)


def _reversal(sequence: Padded) -> Tensor:
    """[batch × time]: the order of steps that reverses each sequence within its own length."""
    batch, time = sequence.values.shape[:2]
    places = sequence.lengths[:, None] - 1 - torch.arange(time)
    places = places + time * (torch.arange(batch)[:, None] + (places < 0))
    return to_device(places.flatten(), sequence.values.device)


class _Reverse(torch.autograd.Function):
    """Reorders the steps of a batch. A reversal undoes itself, so its gradient needs no slow scatter."""

    @staticmethod
    def forward(context: Any, values: Tensor, reversal: Tensor) -> Tensor:
        context.save_for_backward(reversal)
        return values.flatten(0, 1).index_select(0, reversal).view(values.shape)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return _Reverse.apply(gradient, *context.saved_tensors), None


def _join_pairs(sequence: Padded) -> Padded:
    values = zero_padding(sequence.values, sequence.valid)
    values = nn.functional.pad(values, (0, 0, 0, values.size(1) % 2))
    return Padded(values.reshape(len(values), -1, 2 * values.size(2)), halved(sequence.lengths))
