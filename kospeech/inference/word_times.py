"""Word times and confidence, from the places that a head found for the tokens."""

from dataclasses import replace
from itertools import pairwise
from statistics import fmean

import numpy as np

from kospeech.audio.io.conversion import SAMPLE_RATE
from kospeech.inference.transcript import Word
from kospeech.models.heads.head import TokenSpan
from kospeech.text.units import Tokenizer

FRAME_SECONDS = 0.02
FRAME_SAMPLES = round(FRAME_SECONDS * SAMPLE_RATE)
QUIET_DB = 25
"""Below the loud parts of a clip."""
PAUSE_FRAMES, LONG_PAUSE_FRAMES = 10, 25
TAIL_FRAMES, NOISE_FRAMES = 30, 6
"""The most sound before a pause in a word that is not its own: after another word, and at a clip's start."""
_FINAL_MARKS = ".", "?", "!"


def group_words(spans: list[TokenSpan], tokenizer: Tokenizer, step_seconds: float) -> list[Word]:
    """A word's confidence is the mean probability of its tokens where they are placed."""
    groups: list[list[TokenSpan]] = [[]]
    for span in spans:
        token = tokenizer.tokens[span.token]
        if token.startswith(" "):
            groups.append([])
        if token.strip():
            groups[-1].append(span)
    return [
        Word(text, group[0].start * step_seconds, group[-1].end * step_seconds, _confidence(group))
        for group in groups
        if (text := tokenizer.decode([span.token for span in group]))
    ]


def without_pauses(words: list[Word], samples: np.ndarray) -> list[Word]:
    """Take the quiet out of words whose times leave no gaps between them.

    Attention moves on to the next word a little early, so a word that follows a pause begins with the end of
    the word before it, and the last word ends too soon. But the mark that ends a sentence may hold on
    through the pause after it, and into the next word.
    """
    if not (words and len(samples)):
        return words
    sounds = sounding_frames(frame_power(samples))
    edges = sounds.searchsorted(
        [round(time / FRAME_SECONDS) for time in (*(one.start for one in words), words[-1].end)]
    )
    for place, word in enumerate(words):
        gaps = np.diff(sounds[edges[place] : edges[place + 1]])
        early = gaps[: TAIL_FRAMES if place else NOISE_FRAMES]
        if word.text.endswith(_FINAL_MARKS) and _has_late_pause(gaps):
            edges[place + 1] = edges[place] + gaps.argmax() + 1
        elif early.max(initial=0) > PAUSE_FRAMES:
            edges[place] += early.argmax() + 1
    rest = np.append(sounds[max(edges[-1] - 1, 0) :][: TAIL_FRAMES + 1], np.inf)
    edges[-1] += (np.diff(rest) > PAUSE_FRAMES).argmax() if len(rest) > 1 else 0
    times, seconds = (sounds * FRAME_SECONDS).tolist(), len(samples) / SAMPLE_RATE
    return [
        replace(word, start=times[first], end=min(times[stop - 1] + FRAME_SECONDS, seconds))
        if first < stop
        else word
        for word, (first, stop) in zip(words, pairwise(edges), strict=True)
    ]


def _has_late_pause(gaps: np.ndarray) -> bool:
    return bool(gaps.max(initial=0) > LONG_PAUSE_FRAMES and gaps.argmax() >= len(gaps) / 2)


def frame_power(samples: np.ndarray) -> np.ndarray:
    return np.pad(samples, (0, -len(samples) % FRAME_SAMPLES)).reshape(-1, FRAME_SAMPLES).var(1)


def sounding_frames(power: np.ndarray) -> np.ndarray:
    return np.flatnonzero(power > np.percentile(power, 95) * 10 ** (-QUIET_DB / 10))


def _confidence(spans: list[TokenSpan]) -> float:
    return fmean(span.probability for span in spans)
