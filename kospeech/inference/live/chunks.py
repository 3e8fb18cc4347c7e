"""Cutting a stream's samples into chunks of frames, and running the encoder on each with its caches."""

from collections.abc import Iterator, Sequence
from typing import cast

import numpy as np
import torch
from torch import Tensor, nn

from kospeech.audio.features import HOP_SAMPLES, FrontEnd
from kospeech.audio.features.live import LiveMel
from kospeech.inference.card import ModelCard
from kospeech.models.model import Model, StreamingModel
from kospeech.models.past import Past
from kospeech.tensors import Padded


class Chunker:
    """Gives the frames that `extract` would make of the whole stream, as soon as a chunk of them is heard."""

    def __init__(self, card: ModelCard) -> None:
        self._front_end, self._chunk_frames = cast(LiveMel, card.front_end), card.chunk_frames
        self._waiting, self._has_lead = np.zeros(0, np.float32), False

    def add(self, samples: np.ndarray, is_last: bool = False) -> Iterator[np.ndarray]:
        """Chunks [frames, bands]. Only the very last may be short."""
        front_end, hops = self._front_end, self._chunk_frames * HOP_SAMPLES
        ending = np.zeros(front_end.TAIL_SAMPLES if is_last else 0, np.float32)
        self._waiting = np.concatenate([self._waiting, samples, ending])
        if not self._has_lead and len(self._waiting) >= front_end.LEAD_SAMPLES:
            self._waiting, self._has_lead = front_end.with_lead(self._waiting), True
        whole = hops + 2 * front_end.LEAD_SAMPLES
        while len(self._waiting) >= (front_end.WINDOW_SAMPLES if is_last else whole):
            chunk, self._waiting = self._waiting[:whole], self._waiting[hops:]
            yield front_end.frames_of(chunk)


class ChunkEncoder(nn.Module):
    """All that a chunk goes through before the heads. It keeps nothing, so any number of streams share it."""

    def __init__(self, network: Model, front_end: FrontEnd) -> None:
        super().__init__()
        self.network, self.front_end = cast(StreamingModel, network), cast(LiveMel, front_end)

    def forward(self, chunk: Padded, caches: Sequence[Tensor]) -> tuple[Padded, list[Tensor]]:
        """Frames → steps, and the caches for the next chunk. A stream starts with none, or with zeros."""
        sums, *of_layers = caches or [self.front_end.no_sums(chunk.values)]
        with torch.autocast(sums.device.type, enabled=False):
            features, sums = self.front_end.normalize_after(chunk.values, chunk.valid, sums)
        steps = self.network.encode_next(chunk.with_values(features), past := Past(of_layers))
        return steps, [sums, *past.kept]
