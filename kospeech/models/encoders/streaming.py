"""A Conformer that can listen live, because no step needs anything past the end of its own chunk."""

import torch
from torch import Tensor, nn

from kospeech.config import Share
from kospeech.models.encoders.conformer import ConformerLayer, Convolution
from kospeech.models.encoders.encoder import ENCODERS
from kospeech.models.encoders.transformer import TransformerEncoder, within_window
from kospeech.models.layers import Size
from kospeech.models.past import Past
from kospeech.tensors import Padded


@ENCODERS.register("streaming_conformer")
class StreamingConformer(TransformerEncoder):
    """A Conformer with causal convolutions and attention in chunks. It decodes both offline and live."""

    class Settings(TransformerEncoder.Settings):
        window: Size = 64
        """How many steps to each side attention reaches. A live stream keeps so many steps of its past."""
        kernel: Size = 9
        """How many steps the convolution reads: its own step and those before it."""
        longest_chunk: Size = 24
        """In training, each clip is cut into chunks of a random size, up to so many steps of 0.04 seconds."""
        offline_share: Share = 0.4
        """The share of training clips that are heard whole instead."""

    settings: Settings

    def build_layer(self, settings: Settings) -> nn.Module:
        return ConformerLayer(settings, CausalConvolution)

    def forward(self, sequence: Padded, chunk_steps: int | None = None) -> Padded:
        """Whole clips in one pass. With `chunk_steps`, the result is what `step` gives a chunk at a time."""
        visible, valid = self._visible(sequence.valid), sequence.valid
        if chunk_steps or self.training:
            places = torch.arange(valid.size(1), device=valid.device)
            chunks = (places // (chunk_steps or self._draw_chunk_steps(valid))).unsqueeze(-2)
            visible = visible & (chunks <= chunks.mT).unsqueeze(-3)
        return self._run_layers(sequence, visible)

    def step(self, chunk: Padded, past: Past) -> Padded:
        """The next chunk of each stream. Only a stream's last chunk may have padding."""
        window = self.settings.window
        heard = past.before(chunk.valid.float(), window) > 0
        return self._run_layers(chunk, within_window(heard, window)[:, :, window:], past=past)

    def _draw_chunk_steps(self, valid: Tensor) -> Tensor:
        """[batch, 1]"""
        size, whole = torch.rand(2, len(valid), 1, device=valid.device)
        sizes = (size * self.settings.longest_chunk).long() + 1
        return sizes.masked_fill(whole < self.settings.offline_share, valid.size(1))


class CausalConvolution(Convolution):
    def __init__(self, size: int, kernel: int, dropout: float) -> None:
        super().__init__(size, kernel, dropout)
        self.depthwise.padding = (0, 0)

    def surround(self, gated: Tensor, valid: Tensor, past: Past | None) -> Tensor:
        return (past or Past()).before(gated, self.depthwise.kernel_size[0] - 1)
