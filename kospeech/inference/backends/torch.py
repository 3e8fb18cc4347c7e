"""The back end that runs a network in torch."""

from collections.abc import Sequence
from typing import Any, Self, cast

import numpy as np
import torch
from torch import Tensor

from kospeech.audio.features import FRAMES_PER_SECOND
from kospeech.audio.io.conversion import SAMPLE_RATE
from kospeech.errors import KospeechError
from kospeech.hardware import decoding_in, to_device
from kospeech.inference.backends.backend import RUNTIMES
from kospeech.inference.backends.searching import Recognized, SearchingBackend
from kospeech.inference.card import ModelCard
from kospeech.inference.hints import Hints, hints_of
from kospeech.inference.live.chunks import ChunkEncoder
from kospeech.inference.loading import SavedModel
from kospeech.inference.transcript import Segment
from kospeech.models.heads.head import Attender
from kospeech.models.layers import at_least_fp32
from kospeech.models.model import Model, StreamingModel
from kospeech.models.subsampling import FRAMES_IN_A_STEP
from kospeech.tensors import Batch, Padded, model_input, pad


@RUNTIMES.register("torch")
class SpeechModel(SearchingBackend):
    """A card and its network. Training, `eval` and `transcribe` all decode through one."""

    def __init__(self, card: ModelCard, network: Model) -> None:
        super().__init__(card, network.named_heads(), next(network.parameters(), torch.empty(0)).device)
        self.network = network
        if not card.decode.chunk_seconds:
            self.can |= {"features"}

    @classmethod
    def load(cls, card: ModelCard, saved: SavedModel) -> Self:
        return cls(card, saved.load_network(card.build_network))

    def recognize(self, clips: Sequence[np.ndarray]) -> list[Recognized]:
        source = pad([self.front_end.extract(clip) for clip in clips], 0, np.float16)
        no_labels = pad([np.zeros(0)] * len(clips), self.tokenizer.pad, np.int64)
        names = [f"{len(clip) / SAMPLE_RATE:.1f} s of speech" for clip in clips]
        return self.recognize_features(Batch(names, *source, *no_labels), list(map(hints_of, clips)))

    def recognize_features(self, batch: Batch, hints: Sequence[Hints] = ()) -> list[Recognized]:
        """A batch that does not fit in memory is halved."""
        try:
            return self.search(self.encode(batch), batch.source_lengths, hints) if batch else []
        except torch.OutOfMemoryError:
            if len(batch) == 1:
                raise KospeechError(f"Out of memory for {batch.ids[0]} alone. Lower decode.beam.") from None
        first, second = batch.split(2)
        found = self.recognize_features(first, hints[: len(first)])
        return found + self.recognize_features(second, hints[len(first) :])

    def decode_features(self, batch: Batch) -> list[Segment]:
        """From a store's features and with no word times, so that no audio is needed."""
        rows = zip(self.recognize_features(batch), batch.source_lengths.tolist(), strict=True)
        return [self.segment(found.hypotheses, frames / FRAMES_PER_SECOND) for found, frames in rows]

    @torch.no_grad()
    def encode(self, batch: Batch) -> Padded:
        batch = model_input(batch.to(self.device), self.front_end)
        with decoding_in(self.device, self.precision):
            if self.settings.chunk_seconds:
                network = cast(StreamingModel, self.network)
                encoded = network.encode_in_chunks(batch.source, batch.source_lengths, self.card.chunk_steps)
            else:
                encoded = self.network.encode(batch.source, batch.source_lengths)
        return encoded.with_values(at_least_fp32(encoded.values))

    def encode_chunk(self, frames: np.ndarray, caches: Any) -> tuple[Tensor, Any]:
        values = torch.from_numpy(np.pad(frames, ((0, -len(frames) % FRAMES_IN_A_STEP), (0, 0))))
        chunk = Padded(to_device(values, self.device).float()[None], torch.tensor([len(frames)]))
        with decoding_in(self.device, self.precision):
            steps, caches = ChunkEncoder(self.network, self.front_end)(chunk, caches)
        return at_least_fp32(steps.values[0]), caches

    @torch.no_grad()
    def attention_picture(self, batch: Batch) -> bytes | None:
        """A PNG of where a head looks as it writes the text of the first row, if any head attends."""
        from kospeech.pictures import attention_picture

        if (head := self.head_that_is(Attender)) is None:
            return None
        encoded, prompt = self.encode(alone := batch.take([0])), self.tokenizer.prompt
        ids = self.search(encoded, alone.source_lengths)[0].hypotheses[0].ids
        with decoding_in(self.device, self.precision):
            weights = head.attention_weights(torch.tensor([prompt + ids], device=self.device), encoded)
        frames = min(int(alone.source_lengths), self.card.window.most)
        weights = weights[0, len(prompt) - 1 :, : self.heard_steps(encoded.values.size(1), frames)]
        tokens = [self.tokenizer.tokens[index] for index in [*ids, self.tokenizer.end]]
        return attention_picture(weights.float().cpu().numpy(), tokens, frames / FRAMES_PER_SECOND)
