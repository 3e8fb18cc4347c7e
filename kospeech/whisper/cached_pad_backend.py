"""The back end for a Whisper that was trained with a pad. It does not pay for that pad."""

from typing import Self

import numpy as np

from kospeech.audio.features import FRAMES_PER_SECOND
from kospeech.hardware import DTYPES, pick_device
from kospeech.inference import ModelCard, SavedModel, SpeechModel
from kospeech.inference.backends.backend import RUNTIMES
from kospeech.models import Model
from kospeech.tensors import Plan
from kospeech.whisper.conversion import Conversion

CPU_BATCH_BYTES = 1.1e9
"""Of the keys and values that the decoder reads. A second takes 4 MB in whisper-small, and 16 MB in large."""
CPU_BATCH_CLIPS = 24
"""More are hardly faster there."""


@RUNTIMES.register("cached_pad")
class CachedPadBackend(SpeechModel):
    @classmethod
    def load(cls, card: ModelCard, saved: SavedModel) -> Self:
        conversion, precision = Conversion(card, saved), card.decode.precision
        device = pick_device("cpu" if (precision, saved.device) == ("int8", "auto") else saved.device)
        if device.type == "cpu" and precision in ("auto", "int8"):
            network = conversion.int8_network()
            seconds = min(card.decode.batch_seconds, CPU_BATCH_BYTES // network.bytes_in_a_second)
            decode = card.decode.model_copy(update={"precision": "int8", "batch_seconds": seconds})
            return cls(card.changed(decode=decode), network)
        pads, whisper = conversion.pads(), conversion.network
        whisper.round_layers(DTYPES[card.decode.precision_on(device)])
        whisper.encoder.pad, whisper.decoder.pad = (pad.to(device) for pad in pads)
        return cls(card, whisper.to(device))

    def __init__(self, card: ModelCard, network: Model) -> None:
        super().__init__(card, network)
        # On a CPU, the long pieces of a recording then make one batch, and their text is not kept waiting.
        self.seconds_at_once = (0.75 if self.device.type == "cpu" else 3) * card.decode.batch_seconds

    def decoding_plan(self, frames: np.ndarray) -> Plan:
        share = self.settings.batch_seconds * FRAMES_PER_SECOND / CPU_BATCH_CLIPS
        computed = (frames + FRAMES_PER_SECOND).clip(
            max=self.card.window.most
        )  # With the margin and the tail.
        return self.card.decoding_plan(computed, int(share) * (self.device.type == "cpu"))

    def heard_steps(self, steps: int, frames: int) -> int:
        return min(steps, (frames + 1) // 2)
