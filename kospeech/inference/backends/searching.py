"""A back end that runs our own searches over a model's heads, whatever computes its encoder."""

from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from kospeech.audio.features import FRAMES_PER_SECOND
from kospeech.audio.io.conversion import SAMPLE_RATE
from kospeech.decoding import SEARCHES, Hypothesis
from kospeech.decoding.hotwords import OwnHotwords
from kospeech.errors import KospeechError
from kospeech.hardware import decoding_in
from kospeech.inference.backends.backend import DOUBTFUL, CardBackend
from kospeech.inference.card import CANNOT_STREAM, ModelCard
from kospeech.inference.hints import Hints
from kospeech.inference.live.chunked import decode_as_live
from kospeech.inference.transcript import Segment, Word
from kospeech.inference.word_times import group_words, without_pauses
from kospeech.models.heads.head import CTC, Aligner, AttentionAligner, Head
from kospeech.tensors import Padded


class Recognized(NamedTuple):
    hypotheses: list[Hypothesis]
    """Best first."""
    steps: Tensor
    """[time, size]: the encoder's output for the utterance."""


class SearchingBackend(CardBackend):
    def __init__(self, card: ModelCard, heads: Mapping[str, Head], device: torch.device) -> None:
        self.heads = {name: heads[name] for name in card.trained_heads}
        self.device, self.precision = device, card.decode.precision_on(device)
        self._aligner = self.head_that_is(Aligner) or self.head_that_is(AttentionAligner)
        abilities = {"align": self._aligner, "stream": card.streams and CTC in self.heads}
        abilities["hints"] = "scorers" in SEARCHES[card.decode.search].can
        if card.decode.chunk_seconds and not abilities["stream"]:
            raise KospeechError(f"decode.chunk_seconds: {CANNOT_STREAM}")
        super().__init__(card, SEARCHES[card.decode.search].can | {*filter(abilities.get, abilities)})

    @abstractmethod
    def recognize(self, clips: Sequence[np.ndarray]) -> list[Recognized]:
        """Encode and search one batch."""

    @abstractmethod
    def encode_chunk(self, frames: np.ndarray, caches: Any) -> tuple[Tensor, Any]:
        """As a `StreamingBackend`."""

    def head_that_is(self, protocol: type) -> Any:
        """The first trained head that follows `protocol`, or None."""
        return next((head for head in self.heads.values() if isinstance(head, protocol)), None)

    def decode_batch(self, clips: Sequence[np.ndarray], nbest: int, timed: bool) -> Iterator[Segment]:
        if self.settings.chunk_seconds:
            yield from (decode_as_live(self, clip, nbest) for clip in clips)
            return
        for clip, found in zip(clips, self.recognize(clips), strict=True):
            words = self._words(found, clip) if timed and self._aligner else []
            segment = self.segment(found.hypotheses, len(clip) / SAMPLE_RATE, nbest, words)
            if words and isinstance(self._aligner, Aligner):
                segment = replace(segment, confidence=fmean(word.confidence for word in words))
            yield segment

    @torch.no_grad()
    def search(self, encoded: Padded, frames: Tensor, hints: Sequence[Hints] = ()) -> list[Recognized]:
        """For utterances of so many `frames`, and any `hints` for each."""
        decode, recognized = self.settings, []
        limits = (frames * decode.max_tokens_per_second / FRAMES_PER_SECOND).ceil().to(self.device)
        beam = max([decode.beam, *(one.beam for one in hints)])
        search = SEARCHES[decode.search](decode.model_copy(update={"beam": beam}), self.tokenizer)
        scorers = self.card.extra_scorers
        if any(one.prompt for one in hints):
            search.contexts = [one.prompt or decode.prompt for one in hints]
        if decode.hotword_weight and any(one.hotwords for one in hints):
            scorers.append((decode.hotword_weight, OwnHotwords([one.hotwords for one in hints])))
        with decoding_in(self.device, self.precision):
            found = search(self.heads, encoded, limits, scorers)
            for hypotheses, values, length in zip(
                found, encoded.values, encoded.lengths.tolist(), strict=True
            ):
                if self.mean_score(hypotheses[0]) < DOUBTFUL and self._hears_no_speech(values[:length]):
                    hypotheses = [replace(hypotheses[0], ids=[])]
                recognized.append(Recognized(hypotheses, values[:length]))
        return recognized

    def _hears_no_speech(self, steps: Tensor) -> bool:
        alone = Padded(steps[None], torch.tensor([len(steps)]))
        chances = (head.no_speech_probability(alone, self.tokenizer) for head in self.heads.values())
        return max(chances) > self.settings.max_no_speech

    @torch.no_grad()
    def _words(self, found: Recognized, clip: np.ndarray) -> list[Word]:
        steps, ids, seconds = found.steps, found.hypotheses[0].ids, len(clip) / SAMPLE_RATE
        if isinstance(self._aligner, Aligner):
            return group_words(self._aligner.align(steps, ids), self.tokenizer, seconds / len(steps))
        heard = self.heard_steps(len(steps), self.front_end.count_frames(len(clip)))
        with decoding_in(self.device, self.precision):
            spans = self._aligner.align_by_attention(steps, ids, self.tokenizer, heard)
        return without_pauses(group_words(spans, self.tokenizer, seconds / heard), clip)
