"""Word times and confidence, from the places that a head found for the tokens."""

from dataclasses import replace
from statistics import fmean

import numpy as np

from kospeech.audio.conversion import SAMPLE_RATE
from kospeech.inference.transcript import Word
from kospeech.models.heads.head import TokenSpan
from kospeech.text.units import Tokenizer

FRAME_SECONDS = 0.02
QUIET_DB = 25
"""Below the loud parts of a clip."""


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
    """Cut the quiet from both ends of each word, for times that leave no gaps between words."""
    if not words:
        return []
    size = round(FRAME_SECONDS * SAMPLE_RATE)
    power = np.pad(samples, (0, -len(samples) % size)).reshape(-1, size).var(1)
    is_sound = power > np.percentile(power, 95) * 10 ** (-QUIET_DB / 10)

    def trimmed(word: Word) -> Word:
        first = round(word.start / FRAME_SECONDS)
        sounds = (first + np.flatnonzero(is_sound[first : round(word.end / FRAME_SECONDS)])).tolist()
        if not sounds:
            return word
        return replace(
            word, start=sounds[0] * FRAME_SECONDS, end=min((sounds[-1] + 1) * FRAME_SECONDS, word.end)
        )

    return list(map(trimmed, words))


def _confidence(spans: list[TokenSpan]) -> float:
    return fmean(span.probability for span in spans)
