"""The Conformer encoder. It has no BatchNorm, so that batch-mates never change a result."""

from typing import Any, ClassVar, Literal

from pydantic import field_validator
from torch import Tensor, nn

from kospeech.models.attention import Rotation, SelfAttention
from kospeech.models.encoders.encoder import ENCODERS
from kospeech.models.encoders.transformer import TransformerEncoder
from kospeech.models.layers import Dropout, FeedForward, Size, zero_padding
from kospeech.models.normalization import OverTime
from kospeech.models.past import Past
from kospeech.tensors import Padded


@ENCODERS.register("conformer")
class ConformerEncoder(TransformerEncoder):
    """A Conformer encoder, which adds a convolution to each Transformer layer."""

    class Settings(TransformerEncoder.Settings):
        KEPT_WITH_WEIGHTS: ClassVar = ("norm",)

        kernel: Size = 15
        """How many steps the convolution reads. It must be odd."""
        norm: Literal["layer", "utterance"] = "layer"
        """With `utterance`, each channel of the input and of every convolution is normalised over the whole
        clip, so that learning depends less on the seed. With `layer`, each step is normalised alone.
        A run that has trained weights keeps their setting."""

        @field_validator("kernel")
        @classmethod
        def _is_odd(cls, kernel: int) -> int:
            if kernel % 2 == 0:
                raise ValueError(f"should be odd, but is {kernel}.")
            return kernel

    def __init__(self, settings: Settings, input_size: int) -> None:
        super().__init__(settings, input_size)
        self.by_utterance = settings.norm == "utterance"

    def build_layer(self, settings: Settings) -> nn.Module:
        return ConformerLayer(settings, Convolution)

    def forward(self, sequence: Padded) -> Padded:
        if not self.by_utterance:
            return super().forward(sequence)
        over_time = OverTime(sequence.valid)
        standard = sequence.with_values(over_time(sequence.values))
        return self._run_layers(standard, self._visible(sequence.valid), over_time=over_time)


class Convolution(nn.Module):
    """A gated depthwise convolution over time, as a residual branch."""

    def __init__(self, size: int, kernel: int, dropout: float) -> None:
        super().__init__()
        self.gate = nn.Sequential(nn.LayerNorm(size), nn.Linear(size, 2 * size), nn.GLU())
        self.depthwise = nn.Conv2d(size, size, (kernel, 1), padding=(kernel // 2, 0), groups=size)
        self.output = nn.Sequential(nn.LayerNorm(size), nn.SiLU(), nn.Linear(size, size), Dropout(dropout))

    def forward(self, values: Tensor, valid: Tensor, over_time: OverTime | None, past: Past | None) -> Tensor:
        gated = self.surround(self.gate(values), valid, past)
        # Seen as an image one pixel wide, [batch, time, size] already has its channels last: no copy is made.
        heard = self.depthwise(gated[:, :, None].permute(0, 3, 1, 2)).permute(0, 2, 3, 1).squeeze(2)
        if over_time is None:
            return self.output(heard)
        norm, activate, project, drop = self.output
        return drop(project(activate(over_time(heard, norm.weight, norm.bias))))  # type: ignore[arg-type]

    def surround(self, gated: Tensor, valid: Tensor, past: Past | None) -> Tensor:
        """`gated`, with what the kernel is to find beyond each sequence."""
        return zero_padding(gated, valid)


class ConformerLayer(nn.Module):
    compiles_well = True

    def __init__(self, settings: Any, convolution: type[Convolution]) -> None:
        super().__init__()
        self.before = FeedForward(settings.size, settings.expansion, settings.dropout)
        self.attention = SelfAttention(settings.size, settings.heads, settings.dropout)
        self.convolution = convolution(settings.size, settings.kernel, settings.dropout)
        self.after = FeedForward(settings.size, settings.expansion, settings.dropout)
        self.norm = nn.LayerNorm(settings.size)
        # Branches start quiet, so that the first layers' sound reaches the output and learning starts sooner.
        for branch in (self.before, self.attention.output, self.convolution.output, self.after):
            for weight in branch[-2].parameters():
                weight.data *= 0.1

    def forward(
        self,
        values: Tensor,
        valid: Tensor,
        visible: Tensor,
        rotate: Rotation,
        over_time: OverTime | None = None,
        past: Past | None = None,
    ) -> Tensor:
        values = values.add(self.before(values), alpha=0.5)
        values = values + self.attention(values, visible, rotate, past)
        values = values + self.convolution(values, valid, over_time, past)
        return self.norm(values.add(self.after(values), alpha=0.5))
