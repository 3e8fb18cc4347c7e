"""The back end for a Whisper that was trained with a pad. It does not pay for that pad."""

from typing import Self

import numpy as np
import torch

from kospeech.hardware import DTYPES, pick_device
from kospeech.inference import ModelCard, SavedModel, SpeechModel
from kospeech.inference.backends.backend import RUNTIMES
from kospeech.models import Model
from kospeech.tensors import Plan
from kospeech.whisper.conversion import Conversion
from kospeech.whisper.pad import MARGIN_STEPS

CPU_BATCH_SECONDS = 80.0
"""A larger batch is hardly faster there, and a second takes 4 MB of whisper-small's keys and values."""


@RUNTIMES.register("cached_pad")
class CachedPadBackend(SpeechModel):
    @classmethod
    def load(cls, card: ModelCard, saved: SavedModel) -> Self:
        conversion, precision = Conversion(card, saved), card.decode.precision
        device = pick_device("cpu" if (precision, saved.device) == ("int8", "auto") else saved.device)
        if device.type == "cpu" and precision in ("auto", "int8"):
            seconds = min(card.decode.batch_seconds, CPU_BATCH_SECONDS)
            decode = card.decode.model_copy(update={"precision": "int8", "batch_seconds": seconds})
            return cls(card.changed(decode=decode), conversion.int8_network())
        dtype, pads = DTYPES[card.decode.precision_on(device)], conversion.pads()
        network = conversion.network
        for layer in network.modules():
            if isinstance(layer, torch.nn.Linear):  # Autocast would round its weights again for every batch.
                layer.to(dtype)
        network.encoder.pad, network.decoder.pad = (pad.to(device) for pad in pads)
        return cls(card, network.to(device))

    def __init__(self, card: ModelCard, network: Model) -> None:
        super().__init__(card, network)
        self.seconds_at_once = 2 * card.decode.batch_seconds

    def decoding_plan(self, frames: np.ndarray) -> Plan:
        return self.card.decoding_plan(frames + 2 * MARGIN_STEPS, least=0)

    def heard_steps(self, steps: int, frames: int) -> int:
        return min(steps, (frames + 1) // 2)
