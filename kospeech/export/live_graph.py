"""A streaming model's chunk as one module, with the inputs and outputs of NeMo's cache-aware CTC models.

sherpa-onnx knows that form. It only hands the three caches back, so ours all travel in the first.
"""

import torch
from torch import Tensor, nn

from kospeech.inference import SpeechModel
from kospeech.inference.live.chunks import ChunkEncoder
from kospeech.models.heads.head import CTC
from kospeech.models.subsampling import FRAMES_IN_A_STEP
from kospeech.tensors import Padded

CACHES = "cache_last_channel", "cache_last_time", "cache_last_channel_len"
INPUTS = "audio_signal", "length", *CACHES
OUTPUTS = "log_probs", "encoded_lengths", *(f"{name}_next" for name in CACHES)


class LiveGraph(nn.Module):
    """Features [streams, bands, frames] → log probabilities [streams, steps, ids + 1]."""

    def __init__(self, model: SpeechModel) -> None:
        super().__init__()
        self.encoder, self.head = ChunkEncoder(model.network, model.front_end), model.heads[CTC]
        self._frames, self._bands = model.card.chunk_frames, model.front_end.size
        self._ids = len(model.tokenizer)
        with torch.no_grad():
            chunk = Padded(torch.zeros(1, self._frames, self._bands), torch.tensor([self._frames]))
            self._shapes = [cache.shape[1:] for cache in self.encoder(chunk, [])[1]]
        self._sizes = [shape.numel() for shape in self._shapes]

    def forward(
        self, features: Tensor, lengths: Tensor, packed: Tensor, unused: Tensor, heard: Tensor
    ) -> tuple[Tensor, ...]:
        parts = zip(packed.flatten(1).split(self._sizes, 1), self._shapes, strict=True)
        steps, caches = self.encoder(
            Padded(features.mT, lengths), [one.unflatten(1, shape) for one, shape in parts]
        )
        packed = torch.cat([cache.flatten(1) for cache in caches], 1)[:, None, None]
        return (
            self.head(steps.values).log_softmax(-1),
            steps.lengths,
            packed,
            unused + 0,
            heard + steps.lengths,
        )

    def example(self, streams: int) -> tuple[Tensor, ...]:
        return (
            torch.zeros(streams, self._bands, self._frames),
            torch.full((streams,), self._frames),
            torch.zeros(streams, 1, 1, sum(self._sizes)),
            torch.zeros(streams, 1, 1, 1),
            torch.zeros(streams, dtype=torch.int64),
        )

    def metadata(self) -> dict[str, int]:
        """What sherpa-onnx reads. Its `vocab_size` leaves out the blank."""
        sizes = {
            f"{name}_dim{axis}": cache.size(axis)
            for name, cache in zip(CACHES[:2], self.example(1)[2:4], strict=True)
            for axis in (1, 2, 3)
        }
        frames = {"window_size": self._frames, "chunk_shift": self._frames}
        return sizes | frames | {"subsampling_factor": FRAMES_IN_A_STEP, "vocab_size": self._ids}
