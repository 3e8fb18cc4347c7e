"""The back end that runs a `SpeechModel` in torch."""

from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean

import numpy as np
import torch

from kospeech.audio.features import FRAMES_PER_SECOND
from kospeech.audio.reading import SAMPLE_RATE
from kospeech.decoding import SEARCHES
from kospeech.hardware import decoding_in
from kospeech.inference.backend import Backend
from kospeech.inference.runtimes import ExportedNetwork
from kospeech.inference.speech_model import Recognized, SpeechModel
from kospeech.inference.transcript import Segment, Word
from kospeech.inference.word_times import group_words, without_pauses
from kospeech.models.heads.head import Aligner, AttentionAligner
from kospeech.tensors import Batch, pad


class TorchBackend(Backend):
    def __init__(self, model: SpeechModel) -> None:
        self.model = model
        self._aligner = model.head_that_is(Aligner) or model.head_that_is(AttentionAligner)
        _ = model.precision  # One that the device lacks should show now, and not at the first clip.
        can = SEARCHES[model.decode.search].can | {"features", *(["align"] if self._aligner else [])}
        super().__init__(model.decode, model.max_seconds, can)

    def decode(self, clips: Sequence[np.ndarray], nbest: int = 1) -> list[Segment]:
        return self._decode(clips, nbest, timed=True)

    def decode_untimed(self, clips: Sequence[np.ndarray], nbest: int = 1) -> list[Segment]:
        return self._decode(clips, nbest, timed=False)

    def decode_features(self, batch: Batch) -> list[Segment]:
        rows = zip(self.model.recognize(batch), batch.source_lengths.tolist(), strict=True)
        return [self.model.segment(found.hypotheses, frames / FRAMES_PER_SECOND) for found, frames in rows]

    def recognize(self, clips: Sequence[np.ndarray]) -> list[Recognized]:
        """One batch of clips."""
        source = pad([self.model.front_end.extract(clip) for clip in clips], 0, np.float16)
        no_labels = pad([np.zeros(0)] * len(clips), self.model.tokenizer.pad, np.int64)
        names = [f"{len(clip) / SAMPLE_RATE:.1f} s of speech" for clip in clips]
        return self.model.recognize(Batch(names, *source, *no_labels))

    def _decode(self, clips: Sequence[np.ndarray], nbest: int, timed: bool) -> list[Segment]:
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


def open_backend(model: SpeechModel) -> Backend:
    """That of an export's own runtime, or else torch."""
    return model.network.backend(model) if isinstance(model.network, ExportedNetwork) else TorchBackend(model)
