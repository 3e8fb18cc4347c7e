"""Listening live with a model that hears only whole clips: the utterance is decoded again as it grows."""

import time
from collections import deque
from dataclasses import replace

import numpy as np
from scipy.ndimage import uniform_filter1d

from kospeech.audio.io.conversion import SAMPLE_RATE
from kospeech.audio.speech import (
    FAINT,
    FRAME_SAMPLES,
    LIKELY,
    MARGIN,
    SILENCE_DB,
    AudioSpan,
    speech_probabilities,
)
from kospeech.inference.backends.backend import Backend
from kospeech.inference.hints import Hints
from kospeech.inference.live.settling import Settling, letters
from kospeech.inference.transcript import Segment

FRAME_SECONDS = FRAME_SAMPLES / SAMPLE_RATE
STEP, LEAD, FEWEST_OF_SPEECH = 4, 16, 3
"""In frames. The detector judges a step at a time, after it has heard a lead again."""
GUESS_SECONDS, SLACK = 0.3, 1.25
"""A guess waits for so much new audio, and so many times what the last one took, so that it keeps up."""
PATIENT_SECONDS, SHORT_PAUSE = 12, 6
"""An utterance that is longer ends at a pause of so few frames, because each guess costs more."""
CONTEXT_WORDS = 30
"""Of the earlier segments, which a final one is told of."""


class RepeatingListener:
    """Its final segments depend on the audio alone. Its guesses also depend on the machine's speed."""

    def __init__(self, backend: Backend, nbest: int, hints: Hints, pause_seconds: float) -> None:
        self._pause = pause_seconds / FRAME_SECONDS
        self._backend, self._nbest, self._hints = backend, nbest, hints
        self._held, self._chances, self._dropped = np.zeros(0, np.float32), np.zeros(0), 0
        self._guessed = self._due = 0.0
        self.settling, self._said = Settling(), deque[str](maxlen=CONTEXT_WORDS)

    @property
    def start(self) -> float:
        return self._dropped * FRAME_SECONDS

    def text(self) -> str:
        return self.settling.text

    def hear(self, samples: np.ndarray, is_last: bool) -> list[Segment]:
        self._held, ended = np.concatenate([self._held, samples]), []
        while len(self._held) >= ((known := len(self._chances)) + STEP) * FRAME_SAMPLES:
            stretch = self._held[max(known - LEAD, 0) * FRAME_SAMPLES : (known + STEP) * FRAME_SAMPLES]
            self._chances = np.append(self._chances, speech_probabilities(stretch)[-STEP:])
            if cut := self._next_cut():
                ended += self._end_at(cut)
        if is_last:
            return ended + self._end_at(len(self._chances) + STEP)
        if _is_speech(self._chances):
            self._guess_if_due()
        return ended

    def _next_cut(self) -> int:
        """How many of the frames are done with."""
        length, sounds = len(self._chances), np.flatnonzero(self._chances > FAINT)
        if not len(sounds):
            return max(length - LEAD, 0)
        quiet, is_long = length - 1 - sounds[-1], length * FRAME_SECONDS > PATIENT_SECONDS
        if quiet >= self._pause or (is_long and quiet >= SHORT_PAUSE):
            return int(sounds[-1] + 1 + min(quiet // 2, MARGIN))
        if (length + 2 * STEP) * FRAME_SECONDS < self._backend.max_seconds:
            return 0
        frames = self._held[: length * FRAME_SAMPLES].reshape(length, -1)
        return length // 2 + int(uniform_filter1d(frames.var(1), 5)[length // 2 :].argmin())

    def _end_at(self, cut: int) -> list[Segment]:
        spoken = self._speech_before(cut) if _is_speech(self._chances[:cut]) else None
        self._held, self._chances = self._held[cut * FRAME_SAMPLES :], self._chances[cut:]
        self._dropped, self.settling = self._dropped + cut, Settling()
        if spoken is None:
            return []
        segment = self._final(spoken.samples)
        if segment.words:
            segment = replace(segment, start=segment.words[0].start, end=segment.words[-1].end)
        return [segment.shifted(spoken.start)] if segment.text else []

    def _final(self, samples: np.ndarray) -> Segment:
        """A model that makes out nothing may copy its context, so then it listens again without any."""
        for said in (" ".join(self._said), ""):
            hints = self._backend.hints_after(said, self._hints)
            (segment,) = self._backend.decode([hints.on(samples)], self._nbest)
            if hints == self._hints or not (said and letters(segment.text) in letters(said)):
                break
        self._said.extend(segment.text.split())
        return segment

    def _speech_before(self, end: int) -> AudioSpan:
        """With a margin before it, but with no digital silence, which misleads a model."""
        first = max(int((self._chances > FAINT).argmax()) - MARGIN, 0) * FRAME_SAMPLES
        first += int((np.abs(self._held[first:]) > 10 ** (SILENCE_DB / 20)).argmax())
        samples = self._held[first : max(end * FRAME_SAMPLES, first + 1)]
        return AudioSpan(self.start + first / SAMPLE_RATE, samples)

    def _guess_if_due(self) -> None:
        now = self.start + len(self._held) / SAMPLE_RATE
        last_sound = self.start + np.flatnonzero(self._chances > FAINT)[-1] * FRAME_SECONDS
        if now >= self._due and self._guessed < last_sound + GUESS_SECONDS:
            began = time.monotonic()
            spoken = self._hints.on(self._speech_before(len(self._chances) + STEP).samples)
            self.settling.guess(self._backend.decode_untimed([spoken])[0].text)
            self._guessed, self._due = now, now + max(GUESS_SECONDS, SLACK * (time.monotonic() - began))


def _is_speech(chances: np.ndarray) -> bool:
    return bool((chances > LIKELY).sum() >= FEWEST_OF_SPEECH)
