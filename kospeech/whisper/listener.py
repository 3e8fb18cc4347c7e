"""Whisper's encoder as the listener of a model with our own heads and units."""

from typing import Any, ClassVar, Self

import torch
from pydantic import Field, model_validator
from torch import Tensor

from kospeech.config import Choice, PathText
from kospeech.models.attention import Memory, check_heads
from kospeech.models.encoders.conformer import ConformerEncoder
from kospeech.models.encoders.encoder import ENCODERS, PretrainedEncoder
from kospeech.models.layers import DropoutRate, Size
from kospeech.tensors import Padded
from kospeech.whisper.layers import WhisperEncoder
from kospeech.whisper.library import quiet_transformers
from kospeech.whisper.pad import CLUSTERS
from kospeech.whisper.pad_encoding import encode_pad
from kospeech.whisper.pretrained import DEFAULT, Shape, name_and_shape, published_weights, with_needs

HEADS = 4
USUAL_STEPS = 200
"""Every clip gets the pad that would follow so many."""


@ENCODERS.register("whisper")
class WhisperListener(PretrainedEncoder):
    """The encoder of a pretrained Whisper, with new Conformer layers on top of it if you ask for any."""

    class Settings(Choice):
        KEPT_WITH_WEIGHTS: ClassVar = ("cached_pad",)

        pretrained: PathText = DEFAULT
        """The name of a Whisper on the Hugging Face hub, or its folder."""
        layers: Size | None = None
        """How many of Whisper's layers are kept, from the lowest. Null means all. Fewer are faster."""
        frozen_layers: int = Field(0, ge=0)
        """How many of them are never trained, from the lowest. Any at all also freeze the convolutions."""
        cached_pad: bool = False
        """Whether Whisper's layers also attend to a stored pad, and so give what they gave in Whisper."""
        new_layers: int = Field(0, ge=0)
        """How many new Conformer layers follow."""
        new_size: Size = 256
        """The width of the new layers. It must be a multiple of 8."""
        dropout: DropoutRate = 0.1
        """The share of values that are zeroed at random in the layers that are trained."""
        shape: Shape
        """The sizes of the network. They are read from `pretrained`. Do not set them."""

        @model_validator(mode="after")
        def _has_so_many_layers(self) -> Self:
            check_heads(self.new_size, HEADS)
            if self.kept > self.shape.encoder_layers:
                raise ValueError(
                    f"layers={self.kept}, but {self.pretrained} has {self.shape.encoder_layers}."
                )
            if self.frozen_layers > self.kept:
                raise ValueError(f"frozen_layers={self.frozen_layers}, but only {self.kept} layers are kept.")
            return self

        @property
        def kept(self) -> int:
            return self.layers or self.shape.encoder_layers

    def __init__(self, settings: Settings, input_size: int) -> None:
        super().__init__()
        self.settings, self.frozen_size = settings, settings.shape.d_model
        with quiet_transformers():
            from transformers.models.whisper.modeling_whisper import WhisperEncoder as Network

            network = Network(settings.shape.config(encoder_layers=settings.kept))
        self.whisper = WhisperEncoder(network, settings.dropout)
        if settings.frozen_layers:
            for module in (network.conv1, network.conv2, network.layers[: settings.frozen_layers]):
                module.requires_grad_(False)
        if settings.cached_pad:
            heads = settings.shape.encoder_attention_heads
            # The keys, the values and the bias, side by side. It is saved, as the layers learn to use it.
            self.pad = torch.nn.Buffer(
                torch.zeros(settings.kept, heads, CLUSTERS, 2 * self.frozen_size // heads + 1)
            )
        self.new, self.output_size = None, self.frozen_size
        if settings.new_layers:
            sizes: dict[str, Any] = {"size": settings.new_size, "layers": settings.new_layers, "heads": HEADS}
            new = ConformerEncoder.Settings(
                **sizes, expansion=2, kernel=15, window=32, dropout=settings.dropout
            )
            self.new, self.output_size = ConformerEncoder(new, self.frozen_size), settings.new_size

    @classmethod
    def complete(cls, config: dict[str, Any]) -> dict[str, Any]:
        name, shape = name_and_shape(config["model"]["encoder"])
        model = config["model"] | {"encoder": config["model"]["encoder"] | {"shape": shape}}
        return with_needs(config | {"model": model}, name, shape, {}, features={"name": "whisper_levelled"})

    @classmethod
    def max_frames(cls, settings: Settings) -> int:
        return settings.shape.max_frames

    def initialize(self) -> None:
        weights = published_weights(self.settings.pretrained)
        self.whisper.load_state_dict({name: weights[f"encoder.{name}"] for name in self.whisper.state_dict()})
        if self.settings.cached_pad:
            pad, _ = encode_pad(self.whisper.eval())
            self.whisper.train(self.training)
            for stored, (keys, values, bias) in zip(
                self.pad, pad.after(torch.tensor([USUAL_STEPS])), strict=True
            ):
                stored.copy_(torch.cat([keys, values, bias[0].mT], 2))

    def pretrained_weights(self) -> list[Tensor]:
        return [*self.whisper.parameters(), *self.buffers(recurse=False)]

    def run_frozen(self, features: Padded) -> Padded:
        most, whisper = self.max_frames(self.settings), self.whisper
        steps = whisper.embed(Padded(features.values[:, :most], features.lengths.clamp(max=most)))
        whisper.dropout.eval()
        try:
            return self._run_layers(steps, slice(self.settings.frozen_layers))
        finally:
            whisper.dropout.train(self.training)

    def run_trained(self, steps: Padded) -> Padded:
        steps = self._run_layers(steps, slice(self.settings.frozen_layers, None))
        steps = steps.with_values(self.whisper.network.layer_norm(steps.values))
        return steps if self.new is None else self.new(steps)

    def _run_layers(self, steps: Padded, which: slice) -> Padded:
        pads = []
        for pad in self.pad[which] if self.settings.cached_pad else ():
            keys, values, bias = pad.split(pad.size(2) // 2, 2)
            pads.append(Memory(keys, values, bias.mT.expand(steps.values.size(0), -1, -1, -1)))
        return self.whisper.run_layers(steps, self.whisper.network.layers[which], pads)
