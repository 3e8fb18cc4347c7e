"""Features for a live model. A frame needs no sound later than its own."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from kospeech.audio.features import FRAMES_PER_SECOND, FRONT_ENDS, HOP_SAMPLES, LogMel


@FRONT_ENDS.register("live_mel")
class LiveMel(LogMel):
    """Log-mel features as sherpa-onnx computes them for NeMo's models, less their running mean."""

    FLOOR = 2.0**-24
    EMPHASIS = 0.97
    LEAD_SAMPLES = (LogMel.WINDOW_SAMPLES - HOP_SAMPLES) // 2
    """A frame's window reaches so far to each side of its hop."""
    TAIL_SAMPLES = HOP_SAMPLES + LEAD_SAMPLES
    """The silence after a recording, which its last window reads."""

    MEMORY_FRAMES = 4 * FRAMES_PER_SECOND
    FRAMES_AT_ONCE = 15 * MEMORY_FRAMES
    """The weights within one sum grow with time, and must not overflow."""
    MOST_WEIGHT = 2.0
    """That of a frame of the usual level is 1. Without a limit, one bang would outweigh many sentences."""
    USUAL, USUAL_FRAMES = -8.5, 10
    """The mean always includes so many frames of this level, so that quiet at the start stays quiet."""
    OFFSET, SPREAD, LOWEST = 2.0, 3.0, -3.0
    """They give speech a mean near 0 and a spread near 1, and keep digital silence from being an outlier."""

    def extract(self, samples: np.ndarray) -> np.ndarray:
        return self.frames_of(self.with_lead(np.pad(samples, (0, self.TAIL_SAMPLES))))

    def with_lead(self, samples: np.ndarray) -> np.ndarray:
        """The start of a recording, after the mirror image that its first window reads."""
        return np.pad(samples, (self.LEAD_SAMPLES, 0), "symmetric")

    def frames_of(self, samples: np.ndarray) -> np.ndarray:
        """One for each window that lies wholly within `samples`."""
        return np.log(self._band_power(samples) + self.FLOOR).astype(np.float16, order="C")

    def extract_batch(self, samples: Tensor, counts: np.ndarray) -> Tensor:
        padded = pad(samples[:, : counts.max()], (0, self.TAIL_SAMPLES))
        padded = torch.cat([padded[:, : self.LEAD_SAMPLES].flip(1), padded], 1)
        return (self._band_power_of_batch(padded) + self.FLOOR).log()

    def _prepare(self, windows: Any) -> Any:
        emphasised = windows * 1  # A copy. Its first sample does not matter, since the window is zero there.
        emphasised[..., 1:] -= self.EMPHASIS * windows[..., :-1]
        return emphasised

    def normalize(self, features: Tensor, valid: Tensor) -> Tensor:
        parts, sums = [], self.no_sums(features)
        for block in zip(*(one.split(self.FRAMES_AT_ONCE, 1) for one in (features, valid)), strict=True):
            part, sums = self.normalize_after(block[0], block[1], sums)
            parts.append(part)
        return torch.cat(parts, 1) if len(parts) > 1 else parts[0]

    def no_sums(self, features: Tensor) -> Tensor:
        return features.new_zeros(len(features), self.size + 1)

    def normalize_after(self, features: Tensor, valid: Tensor, sums: Tensor) -> tuple[Tensor, Tensor]:
        """As `normalize`, for frames that follow others. Also returns the next `sums` [batch, size + 1].

        The mean holds the microphone's and the room's colour. Quiet frames count for little in it, so a
        pause hardly moves it.
        """
        levels = features - self.USUAL
        weights = (levels.mean(2, keepdim=True) / 2).exp().clamp(max=self.MOST_WEIGHT) * valid[..., None]
        ages = torch.arange(1, features.size(1) + 1, device=features.device)[:, None]
        growth = (ages / self.MEMORY_FRAMES).exp()
        running = (sums[:, None] + (torch.cat([weights * levels, weights], 2) * growth).cumsum(1)) / growth
        mean = running[..., :-1] / (running[..., -1:] + self.USUAL_FRAMES)
        standard = ((levels - mean + self.OFFSET) / self.SPREAD).clamp(min=self.LOWEST)
        return standard * valid[..., None], running[:, -1]
