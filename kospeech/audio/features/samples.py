"""Samples in the shape of frames, so that a store and a batch hold them as they hold features."""

import numpy as np
from torch import Tensor

from kospeech.audio.features import HOP_SAMPLES, FrontEnd
from kospeech.config import Choice

FULL_SCALE = 32768


class Samples(FrontEnd):
    """Each frame is one hop of 16-bit samples. The last is filled up with zeros."""

    size, dtype, stores = HOP_SAMPLES, np.int16, "samples"

    def __init__(self, later: FrontEnd) -> None:
        """`later` makes the features, once the samples have been augmented."""
        super().__init__(Choice(name="samples"))
        self.later = later

    def count_later_frames(self, hops: np.ndarray) -> np.ndarray:
        return self.later.count_frames(samples_in(hops))

    def extract(self, samples: np.ndarray) -> np.ndarray:
        scale = FULL_SCALE / max(1.0, float(np.abs(samples).max()))  # A decoder may overshoot.
        return in_hops(np.rint(samples * scale).clip(max=FULL_SCALE - 1).astype(np.int16))

    def normalize(self, features: Tensor, valid: Tensor) -> Tensor:
        return features / FULL_SCALE

    @property
    def band_hertz(self) -> np.ndarray:
        raise NotImplementedError("Samples have no bands.")


def in_hops(samples: np.ndarray) -> np.ndarray:
    return np.pad(samples, (0, HOP_SAMPLES - len(samples) % HOP_SAMPLES)).reshape(-1, HOP_SAMPLES)


def samples_in(hops: np.ndarray) -> np.ndarray:
    """The most samples of a clip that fills so many `hops`."""
    return hops * HOP_SAMPLES - 1
