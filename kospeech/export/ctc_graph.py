"""A recogniser's features, encoder and CTC head as one module, which torch can trace for any length."""

import sys

import numpy as np
import torch
from torch import Tensor, nn

from kospeech.audio.features import HOP_SAMPLES
from kospeech.inference import SpeechModel
from kospeech.models.heads.head import CTC

USUAL_LEVEL = 0.05
_ALL_SAMPLES = np.array([sys.maxsize])


class CtcGraph(nn.Module):
    """[1, samples] at 16 kHz → log probabilities [1, steps, ids + 1], with the blank last."""

    def __init__(self, model: SpeechModel) -> None:
        super().__init__()
        self.network, self.head, self.front_end = model.network, model.heads[CTC], model.front_end
        most = model.card.window.most
        self.window_samples = None if most == sys.maxsize else most * HOP_SAMPLES

    def forward(self, samples: Tensor) -> Tensor:
        samples = _at_usual_level(samples)
        if self.window_samples:
            samples = _in_windows(samples, self.window_samples)
        frames = self.front_end.extract_batch(samples, _ALL_SAMPLES).half().float()  # As a store has them.
        frames = self.front_end.normalize(frames, torch.ones(frames.shape[:2], dtype=torch.bool))
        encoded = self.network.encode(frames, torch.full(frames.shape[:1], frames.size(1)))
        scores = self.head(encoded.values).log_softmax(-1)
        return scores.reshape(1, -1, scores.size(2))


def _at_usual_level(samples: Tensor) -> Tensor:
    """sherpa-onnx scales every clip to a variance of 1, which is far louder than any recording can be."""
    return samples.where((samples.square().mean() < 0.3) | (samples.abs().max() <= 1), samples * USUAL_LEVEL)


def _in_windows(samples: Tensor, longest: int) -> Tensor:
    """[1, samples] → as few equal rows as there can be, with none over `longest`."""
    rows = (samples.size(1) + longest - 1) // longest
    each = (samples.size(1) + rows - 1) // rows
    return nn.functional.pad(samples, (0, rows * each - samples.size(1))).reshape(rows, each)
