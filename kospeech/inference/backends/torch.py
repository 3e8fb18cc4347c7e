"""The back end that runs a `SpeechModel` in torch."""

from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean
from typing import Any

import numpy as np
import torch
from torch import Tensor

from kospeech.audio.features import FRAMES_PER_SECOND
from kospeech.audio.io.reading import SAMPLE_RATE
from kospeech.decoding import SEARCHES
from kospeech.errors import KospeechError
from kospeech.hardware import decoding_in, to_device
from kospeech.inference.backends.backend import ModelBackend
from kospeech.inference.backends.runtimes import ExportedNetwork
from kospeech.inference.backends.word_times import group_words, without_pauses
from kospeech.inference.live.chunks import ChunkEncoder
from kospeech.inference.live.stream import Stream
from kospeech.inference.output.transcript import Segment, Word
from kospeech.inference.speech_model import CANNOT_STREAM, Recognized, SpeechModel
from kospeech.models.heads.head import CTC, Aligner, AttentionAligner
from kospeech.models.layers import at_least_fp32
from kospeech.models.subsampling import FRAMES_IN_A_STEP
from kospeech.tensors import Batch, Padded, pad


class TorchBackend(ModelBackend):
    def __init__(self, model: SpeechModel) -> None:
        self.model = model
        self._aligner = model.head_that_is(Aligner) or model.head_that_is(AttentionAligner)
        _ = model.precision  # One that the device lacks should show now, and not at the first clip.
        self._chunks = ChunkEncoder(model) if model.settings.streams and CTC in model.heads else None
        if model.decode.chunk_seconds and not self._chunks:
            raise KospeechError(f"decode.chunk_seconds: {CANNOT_STREAM}")
        abilities = {
            "features": not model.decode.chunk_seconds,
            "align": self._aligner,
            "stream": self._chunks,
        }
        can = SEARCHES[model.decode.search].can | {name for name, has in abilities.items() if has}
        super().__init__(model.decode, model.max_seconds, can)

    def decode_features(self, batch: Batch) -> list[Segment]:
        rows = zip(self.model.recognize(batch), batch.source_lengths.tolist(), strict=True)
        return [self.model.segment(found.hypotheses, frames / FRAMES_PER_SECOND) for found, frames in rows]

    def recognize(self, clips: Sequence[np.ndarray]) -> list[Recognized]:
        """One batch of clips."""
        source = pad([self.model.front_end.extract(clip) for clip in clips], 0, np.float16)
        no_labels = pad([np.zeros(0)] * len(clips), self.model.tokenizer.pad, np.int64)
        names = [f"{len(clip) / SAMPLE_RATE:.1f} s of speech" for clip in clips]
        return self.model.recognize(Batch(names, *source, *no_labels))

    def encode_chunk(self, frames: np.ndarray, caches: Any) -> tuple[Tensor, Any]:
        assert self._chunks
        model, values = self.model, np.pad(frames, ((0, -len(frames) % FRAMES_IN_A_STEP), (0, 0)))
        chunk = Padded(
            to_device(torch.from_numpy(values), model.device).float()[None], torch.tensor([len(frames)])
        )
        with decoding_in(model.device, model.precision):
            steps, caches = self._chunks(chunk, caches)
        return at_least_fp32(steps.values[0]), caches

    def decode_once(self, clips: Sequence[np.ndarray], nbest: int, timed: bool) -> list[Segment]:
        if self.settings.chunk_seconds:
            return [Stream.decode_whole(self, clip, nbest) for clip in clips]
        model, segments = self.model, {}
        for rows in model.plan_for(clips):
            for row, found in zip(rows, self.recognize([clips[row] for row in rows]), strict=True):
                seconds = len(clips[row]) / SAMPLE_RATE
                words = self._words(found, clips[row]) if timed and self._aligner else []
                segments[row] = segment = model.segment(found.hypotheses, seconds, nbest, words)
                if words and isinstance(self._aligner, Aligner):
                    segments[row] = replace(segment, confidence=fmean(word.confidence for word in words))
        return [segments[row] for row in range(len(clips))]

    @torch.no_grad()
    def _words(self, found: Recognized, clip: np.ndarray) -> list[Word]:
        model, ids, seconds = self.model, found.hypotheses[0].ids, len(clip) / SAMPLE_RATE
        if isinstance(self._aligner, Aligner):
            return group_words(
                self._aligner.align(found.steps, ids), model.tokenizer, seconds / len(found.steps)
            )
        heard = model.heard_steps(len(found.steps), model.front_end.count_frames(len(clip)))
        with decoding_in(model.device, model.precision):
            spans = self._aligner.align_by_attention(found.steps, ids, model.tokenizer, heard)
        return without_pauses(group_words(spans, model.tokenizer, seconds / heard), clip)


def open_backend(model: SpeechModel) -> ModelBackend:
    """That of an export's own runtime, or else torch."""
    return model.network.backend(model) if isinstance(model.network, ExportedNetwork) else TorchBackend(model)
