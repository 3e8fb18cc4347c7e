"""One live stream of audio, and what it has been heard to say."""

from dataclasses import dataclass, replace
from statistics import fmean
from typing import Any, Protocol, cast

import numpy as np
import torch
from torch import Tensor

from kospeech.audio.io.reading import SAMPLE_RATE, AudioSettings
from kospeech.decoding.running import RunningBeam
from kospeech.decoding.scorers import SpellingScorer
from kospeech.errors import KospeechError
from kospeech.inference.card import STEP_SECONDS, ModelCard
from kospeech.inference.live.chunks import Chunker
from kospeech.inference.live.pieces import Piece, Pieces
from kospeech.inference.live.segments import OpenSegment, Stretch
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

    def search(self, encoded: Padded, frames: Tensor) -> list[Any]: ...

    def segment(self, hypotheses: Any, seconds: float, nbest: int, words: Any) -> Segment: ...

    def encode_chunk(self, frames: np.ndarray, caches: Any) -> tuple[Tensor, Any]:
        """[frames, bands] → steps [time, size] for the heads, and the caches. The first are None."""


@dataclass(frozen=True)
class StreamUpdate:
    finals: list[Segment]
    """The segments that have just ended. Each is given once, and never changes."""
    partial: str
    """The text since the last of them, which may still change."""
    seconds: float
    """All the audio that the stream has been fed."""


class Stream:
    """Made by `Recognizer.stream`. Different threads may feed different streams of one recogniser."""

    def __init__(
        self, backend: StreamingBackend, audio: AudioSettings, sample_rate: int | None = None, nbest: int = 1
    ) -> None:
        self._backend, self._nbest, card = backend, nbest, backend.card
        self._pieces, self._chunker = Pieces(audio, sample_rate), Chunker(card)
        pause, most = (
            max(1, round(seconds / STEP_SECONDS)) for seconds in (card.decode.pause_seconds, card.max_seconds)
        )
        self._open = OpenSegment(card.tokenizer, pause, most, _beam_for_partials(card, backend.device))
        self._caches, self._is_finished = None, False

    def feed(self, piece: Piece, sample_rate: int | None = None) -> StreamUpdate:
        """Hear the next piece, of any length.

        It is samples [time] or [time, channels], or the bytes of headerless PCM as the `audio.pcm_` settings
        describe it. `sample_rate` is for a piece whose rate is not that of the stream.
        """
        if self._is_finished:
            raise KospeechError("This stream is finished. Open another with recognizer.stream().")
        return self._update(self._hear(self._pieces.convert(piece, sample_rate), is_last=False))

    def finish(self) -> StreamUpdate:
        """End the stream, and with it any segment that is open."""
        if self._is_finished:
            return self._update([])
        self._is_finished = True
        return self._update(self._hear(self._pieces.rest(), is_last=True))

    @torch.no_grad()
    def _hear(self, samples: np.ndarray, is_last: bool) -> list[Segment]:
        ended: list[Segment] = []
        for frames in self._chunker.add(samples, is_last and self._pieces.seconds > 0):
            steps, self._caches = self._backend.encode_chunk(frames, self._caches)
            self._open.add(steps, self._backend.heads[CTC](steps).log_softmax(-1).cpu().numpy())
            ended += map(self._search, self._open.take_ended(is_last=False))
        if is_last:
            ended += map(self._search, self._open.take_ended(is_last=True))
        return [segment for segment in ended if segment.text]

    def _update(self, finals: list[Segment]) -> StreamUpdate:
        return StreamUpdate(finals, self._open.text(), round(self._pieces.seconds, 6))

    def _search(self, stretch: Stretch) -> Segment:
        """With all that the model's search has: its decoder, its language model and its hot words."""
        model, length = self._backend, torch.tensor([len(stretch.steps)])
        found = model.search(Padded(stretch.steps[None], length), length * FRAMES_IN_A_STEP)[0].hypotheses
        start = stretch.first * STEP_SECONDS
        seconds = min(len(stretch.steps) * STEP_SECONDS, self._pieces.seconds - start)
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

    @classmethod
    def decode_whole(cls, backend: StreamingBackend, clip: np.ndarray, nbest: int) -> Segment:
        """What a live user would get for a clip at 16 kHz, as one segment."""
        stream = cls(backend, AudioSettings(), nbest=nbest)
        samples = stream._pieces.convert(clip, None)
        return joined(stream._hear(samples, is_last=True), len(clip) / SAMPLE_RATE)


def _beam_for_partials(card: ModelCard, device: torch.device) -> RunningBeam | None:
    """With no language model and no hot words, a beam would add little to the best path."""
    if not (extra := card.extra_scorers):
        return None
    scorers = [(1.0, SpellingScorer(card.tokenizer, device)), *extra]
    beam = min(card.decode.beam, WIDEST_RUNNING_BEAM)
    return RunningBeam(scorers, card.tokenizer, beam, card.decode.length_penalty, device)
