"""Listening live with a streaming model, which encodes each chunk once."""

from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean
from typing import Any, Protocol, cast

import numpy as np
import torch
from torch import Tensor

from kospeech.audio.io.reading import SAMPLE_RATE
from kospeech.decoding.running import RunningBeam
from kospeech.decoding.scorers import SpellingScorer
from kospeech.inference.card import STEP_SECONDS, ModelCard
from kospeech.inference.hints import Hints, hints_of
from kospeech.inference.live.chunks import Chunker
from kospeech.inference.live.segments import OpenSegment, Stretch
from kospeech.inference.live.settling import Settling
from kospeech.inference.transcript import Segment, joined
from kospeech.inference.word_times import group_words
from kospeech.models.heads.head import CTC, Aligner, Head
from kospeech.models.subsampling import FRAMES_IN_A_STEP
from kospeech.tensors import Padded

WIDEST_RUNNING_BEAM = 8


class StreamingBackend(Protocol):
    card: ModelCard
    heads: dict[str, Head]
    device: torch.device

    def search(self, encoded: Padded, frames: Tensor, hints: Sequence[Hints]) -> list[Any]: ...

    def segment(self, hypotheses: Any, seconds: float, nbest: int, words: Any) -> Segment: ...

    def encode_chunk(self, frames: np.ndarray, caches: Any) -> tuple[Tensor, Any]:
        """[frames, bands] → steps [time, size] for the heads, and the caches. The first are None."""


class ChunkedListener:
    def __init__(self, backend: StreamingBackend, nbest: int, hints: Hints, pause_seconds: float) -> None:
        self._backend, self._nbest, self._hints, card = backend, nbest, hints, backend.card
        pause, most = (max(1, round(seconds / STEP_SECONDS)) for seconds in (pause_seconds, card.max_seconds))
        self._open = OpenSegment(card.tokenizer, pause, most, _beam_for_partials(card, backend.device))
        self._chunker, self._caches, self._samples, self.settling = Chunker(card), None, 0, Settling()

    @property
    def start(self) -> float:
        return self._open.first * STEP_SECONDS

    def text(self) -> str:
        return self._open.text()

    @torch.no_grad()
    def hear(self, samples: np.ndarray, is_last: bool) -> list[Segment]:
        ended, before, has_advanced = list[Segment](), self._open.first, False
        self._samples += len(samples)
        for frames in self._chunker.add(samples, is_last and self._samples > 0):
            steps, self._caches = self._backend.encode_chunk(frames, self._caches)
            self._open.add(steps, self._backend.heads[CTC](steps).log_softmax(-1).cpu().numpy())
            ended += map(self._search, self._open.take_ended(is_last=False))
            has_advanced = True
        if is_last:
            ended += map(self._search, self._open.take_ended(is_last=True))
        if self._open.first != before:
            self.settling = Settling()
        if has_advanced:
            self.settling.guess(self.text())
        return [segment for segment in ended if segment.text]

    def _search(self, stretch: Stretch) -> Segment:
        """With all that the model's search has: its decoder, its language model and its hot words."""
        model, length = self._backend, torch.tensor([len(stretch.steps)])
        found = model.search(Padded(stretch.steps[None], length), length * FRAMES_IN_A_STEP, [self._hints])[
            0
        ].hypotheses
        start = stretch.first * STEP_SECONDS
        seconds = min(len(stretch.steps) * STEP_SECONDS, self._samples / SAMPLE_RATE - start)
        spans = cast(Aligner, model.heads[CTC]).align(stretch.steps, found[0].ids)
        words = [
            replace(word, end=min(word.end, seconds))
            for word in group_words(spans, model.card.tokenizer, STEP_SECONDS)
        ]
        segment = model.segment(found, seconds, self._nbest, words)
        if words:
            confidence = fmean(word.confidence for word in words)
            segment = replace(segment, start=words[0].start, end=words[-1].end, confidence=confidence)
        return segment.shifted(start)


def decode_as_live(backend: StreamingBackend, clip: np.ndarray, nbest: int) -> Segment:
    """What a live user would get for a clip at 16 kHz, as one segment."""
    finals = ChunkedListener(backend, nbest, hints_of(clip), backend.card.decode.pause_seconds).hear(
        clip, is_last=True
    )
    return joined(finals, len(clip) / SAMPLE_RATE)


def _beam_for_partials(card: ModelCard, device: torch.device) -> RunningBeam | None:
    """With no language model and no hot words, a beam would add little to the best path."""
    if not (extra := card.extra_scorers):
        return None
    scorers = [(1.0, SpellingScorer(card.tokenizer, device)), *extra]
    beam = min(card.decode.beam, WIDEST_RUNNING_BEAM)
    return RunningBeam(scorers, card.tokenizer, beam, card.decode.length_penalty, device)
