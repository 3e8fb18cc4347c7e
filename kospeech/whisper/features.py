"""Whisper's log-mel features."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from kospeech.audio.features import FRONT_ENDS, HOP_SAMPLES, LogMel


@FRONT_ENDS.register("whisper")
class WhisperMel(LogMel):
    """The first frames of Whisper's own features for a clip that is followed by silence."""

    FFT_SAMPLES = 400
    FLOOR = 1e-10
    TAIL_FRAMES = 2
    """Those past the clip's end whose windows still reach into it."""

    def count_frames(self, samples: Any) -> Any:
        return super().count_frames(samples) + self.TAIL_FRAMES

    def extract(self, samples: np.ndarray) -> np.ndarray:
        half = self.WINDOW_SAMPLES // 2
        padded = np.pad(np.pad(samples, (0, self.TAIL_FRAMES * HOP_SAMPLES + half)), (half, 0), "reflect")
        return (np.log10(self._band_power(padded).clip(self.FLOOR)) / 4 + 1).astype(np.float16, order="C")

    def extract_batch(self, samples: Tensor, counts: np.ndarray) -> Tensor:
        half = self.WINDOW_SAMPLES // 2
        padded = pad(
            pad(samples[:, : counts.max()], (0, self.TAIL_FRAMES * HOP_SAMPLES + half)), (half, 0), "reflect"
        )
        return self._band_power_of_batch(padded).clamp(min=self.FLOOR).log10() / 4 + 1

    def normalize(self, features: Tensor, valid: Tensor) -> Tensor:
        return features.maximum(self.silence(features, valid)) * valid[..., None]

    @staticmethod
    def silence(features: Tensor, valid: Tensor) -> Tensor:
        """[batch, 1, 1]: silence in each clip, which is 80 dB under its loudest, or the floor."""
        return (_loudest(features, valid) - 2).clamp(min=-1.5)


@FRONT_ENDS.register("whisper_levelled")
class LevelledWhisperMel(WhisperMel):
    """Whisper's features for a clip that is first brought to a usual loudness, so that its gain is lost."""

    LOUDEST = 1.25
    MOST_GAIN = 1.25
    """50 dB, so that silence stays quiet."""

    def normalize(self, features: Tensor, valid: Tensor) -> Tensor:
        gain = (self.LOUDEST - _loudest(features, valid)).clamp(max=self.MOST_GAIN)
        return super().normalize(features + gain, valid)


def _loudest(features: Tensor, valid: Tensor) -> Tensor:
    return features.masked_fill(~valid[..., None], -torch.inf).amax((1, 2), keepdim=True)
