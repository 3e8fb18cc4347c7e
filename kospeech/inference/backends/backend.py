"""The back end interface: whatever runs a recogniser on short clips."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import Self

import numpy as np

from kospeech.decoding import DecodeSettings, Hypothesis
from kospeech.decoding.hotwords import listed_hotwords
from kospeech.decoding.scorers import ends_in_loop
from kospeech.errors import KospeechError
from kospeech.inference.backends.loops import Repeating, may_have_skipped, past_loops, past_skips, says_twice
from kospeech.inference.card import ModelCard
from kospeech.inference.hints import NO_HINTS, Hints
from kospeech.inference.loading import SavedModel
from kospeech.inference.transcript import Alternative, Segment, Word
from kospeech.registry import Registry
from kospeech.tensors import Plan

DOUBTFUL = -1.0
"""A mean score for each token, under which text may have been invented."""
LONE_BEAM = 3
"""For a sentence that a model which wants long pieces has to hear alone."""

RUNTIMES: Registry[type["CardBackend"]] = Registry("runtime")
RUNTIMES.lazy("onnx", "kospeech.inference.backends.onnx")
RUNTIMES.lazy("cached_pad", "kospeech.whisper")
RUNTIMES.lazy("ctranslate2", "kospeech.whisper")


class Backend(ABC):
    """All that `Recognizer` knows of a model.

    Args:
        settings: One that needs more than the back end can do is refused.
        max_seconds: The longest clip that it should be given.
        can: What it can do besides `decode`. With `features` it decodes a store's features, with `align` its
            segments have word times, with `beam` it keeps several hypotheses, with `scorers` it adds up
            the scores of heads and language models, with `hints` it follows those of each clip, and with
            `stream` it is a `StreamingBackend`.
    """

    seconds_at_once = 900.0
    """Of speech, what it should be given: enough to sort into batches, and little enough to wait for."""
    wants_long_pieces = False
    """Whether it makes fewer errors when it hears several sentences together."""

    def __init__(self, settings: DecodeSettings, max_seconds: float, can: frozenset[str]) -> None:
        self.settings, self.max_seconds, self.can = settings, max_seconds, can
        try:
            settings.refuse_beyond(can, type(self).__name__)
        except ValueError as clash:
            raise KospeechError(str(clash)) from None

    @abstractmethod
    def decode(self, clips: Sequence[np.ndarray], nbest: int = 1) -> list[Segment]:
        """A segment for each clip of 16 kHz samples, in their order, with times from the clip's start."""

    def decode_untimed(self, clips: Sequence[np.ndarray], nbest: int = 1) -> list[Segment]:
        """As `decode`, but it may save time by leaving out the words and what they add to the confidence."""
        return self.decode(clips, nbest)

    def hints(self, prompt: str | None, hotwords: Sequence[str]) -> Hints:
        """For the clips of one call."""
        if prompt or hotwords:
            raise KospeechError("With its present search, this model takes no prompt or hot words.")
        return NO_HINTS

    def hints_after(self, text: str, hints: Hints) -> Hints:
        """For a sentence that follows `text`, but has to be heard without its audio."""
        return hints


class CardBackend(Backend):
    """It runs a card's model in batches, and hears a clip again in parts if the model loses its place."""

    def __init__(self, card: ModelCard, can: frozenset[str]) -> None:
        super().__init__(card.decode, card.max_seconds, can)
        self.card, self.tokenizer, self.front_end = card, card.tokenizer, card.front_end
        self.wants_long_pieces = card.window.least > 0  # It was trained on whole windows.

    @classmethod
    @abstractmethod
    def load(cls, card: ModelCard, saved: SavedModel) -> Self:
        """It changes nothing in the process: no random state, thread count or allocator."""

    @abstractmethod
    def decode_batch(self, clips: Sequence[np.ndarray], nbest: int, timed: bool) -> Iterable[Segment]:
        """For clips of like length."""

    def decode(self, clips: Sequence[np.ndarray], nbest: int = 1) -> list[Segment]:
        return self._decode_all(clips, nbest, timed=True)

    def decode_untimed(self, clips: Sequence[np.ndarray], nbest: int = 1) -> list[Segment]:
        return self._decode_all(clips, nbest, timed=False)

    def _decode_all(self, clips: Sequence[np.ndarray], nbest: int, timed: bool) -> list[Segment]:
        decode = partial(past_loops, partial(self.decode_once, nbest=nbest, timed=timed))
        return past_skips(decode, clips) if self.wants_long_pieces else decode(clips)

    def hints(self, prompt: str | None, hotwords: Sequence[str]) -> Hints:
        if "hints" not in self.can:
            return super().hints(prompt, hotwords)
        if isinstance(hotwords, str):
            raise KospeechError(f"hotwords should be a list of phrases, such as [{hotwords!r}].")
        ending = self.tokenizer.end_of(prompt) if prompt and prompt.strip() else None
        return Hints(ending, listed_hotwords(hotwords, self.tokenizer))

    def hints_after(self, text: str, hints: Hints) -> Hints:
        if not (self.wants_long_pieces and "hints" in self.can):
            return hints
        context = self.hints(f"{hints.prompt or self.settings.prompt or ''} {text}", ())
        return replace(hints, prompt=context.prompt, beam=LONE_BEAM)

    def doubts(self, segment: Segment) -> bool:
        """Whether `decode` might have heard the clip of this segment again."""
        return isinstance(segment, Repeating) or (self.wants_long_pieces and may_have_skipped(segment))

    def decode_once(self, clips: Sequence[np.ndarray], nbest: int, timed: bool) -> list[Segment]:
        segments: dict[int, Segment] = {}
        frames = np.array([self.front_end.count_frames(len(clip)) for clip in clips], int)
        for rows in self.decoding_plan(frames):
            segments |= zip(rows, self.decode_batch([clips[row] for row in rows], nbest, timed), strict=True)
        return [segments[row] for row in range(len(clips))]

    def decoding_plan(self, frames: np.ndarray) -> Plan:
        return self.card.decoding_plan(frames, self.card.window.least)

    def heard_steps(self, steps: int, frames: int) -> int:
        """How many of the encoder's `steps` hold a clip of so many `frames`, and not the model's own pad."""
        return math.ceil(steps * frames / max(frames, self.card.window.least))

    def segment(
        self, hypotheses: Sequence[Hypothesis], seconds: float, nbest: int = 1, words: Sequence[Word] = ()
    ) -> Segment:
        """Its confidence comes from the score of the search."""
        scores: dict[str, float] = {}
        for hypothesis in hypotheses:  # Different ids can spell the same text.
            scores.setdefault(self.tokenizer.decode(hypothesis.ids), hypothesis.score)
        alternatives = [Alternative(*pair) for pair in scores.items()][:nbest]
        confidence = math.exp(min(0, self.mean_score(hypotheses[0])))
        text, most = next(iter(scores)), self.settings.max_repeats
        repeats = most and (ends_in_loop(hypotheses[0].ids, most) or says_twice(text))
        return (Repeating if repeats else Segment)(text, 0.0, seconds, confidence, list(words), alternatives)

    def mean_score(self, hypothesis: Hypothesis) -> float:
        """For each token, without the length penalty."""
        tokens = len(hypothesis.ids)
        return (hypothesis.score - self.settings.length_penalty * tokens) / (tokens + 1)


def open_backend(card: ModelCard, saved: SavedModel) -> CardBackend:
    return RUNTIMES[saved.runtime or card.runtime].load(card, saved)
