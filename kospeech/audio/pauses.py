"""Cutting a recording of any length at its pauses, while holding only a minute or so of it."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
from scipy.ndimage import uniform_filter1d

from kospeech.audio.features import FRAMES_PER_SECOND, HOP_SAMPLES
from kospeech.audio.reading import SAMPLE_RATE

# In frames of 10 ms.
PAUSE = 50
MARGIN = 15
SHORTEST_SOUND = 8

ABOVE_NOISE_DB = 6
BELOW_SPEECH_DB = 40
SILENCE_DB = -80


class Piece(NamedTuple):
    start: float
    """In seconds from the start of the recording."""
    samples: np.ndarray


def cut_at_pauses(blocks: Iterable[np.ndarray], max_seconds: float) -> Iterator[Piece]:
    """Yield the stretches of sound, none longer than `max_seconds`. Silence and steady noise yield nothing.

    A clip that is short enough and has no pause comes out whole, exactly as evaluation would read it.
    """
    longest = int(max_seconds * FRAMES_PER_SECOND)
    enough = max(3 * longest, 60 * FRAMES_PER_SECOND) * HOP_SAMPLES
    held, offset = np.zeros(0, np.float32), 0

    def piece(first: int, last: int) -> Piece:
        return Piece(
            (offset + first * HOP_SAMPLES) / SAMPLE_RATE,
            held[first * HOP_SAMPLES : last * HOP_SAMPLES].copy(),
        )

    for block in blocks:
        held = np.concatenate([held, block])
        while len(held) >= enough:
            # What ends near the edge may go on, so it waits for the next round.
            edge = enough // HOP_SAMPLES - PAUSE
            spans = _spans(held[:enough], longest)
            done = [(first, last) for first, last in spans if last < edge]
            yield from (piece(*span) for span in done)
            used = min([edge, *(first for first, _ in spans[len(done) :])]) * HOP_SAMPLES
            held, offset = held[used:], offset + used
    yield from (piece(*span) for span in _spans(held, longest))


def _spans(samples: np.ndarray, longest: int) -> list[tuple[int, int]]:
    """The first frame of each piece, and the one after its last."""
    frames = -(-len(samples) // HOP_SAMPLES)
    if frames < SHORTEST_SOUND:
        return []
    # The differences between samples hold little of the hum and rumble that come and go in a quiet room.
    changes = np.pad(np.diff(samples), (0, frames * HOP_SAMPLES - len(samples) + 1))
    power = np.square(changes, dtype=np.float64).reshape(frames, -1).mean(1)
    levels = 10 * np.log10(uniform_filter1d(power, 5).clip(min=1e-12))
    noise, speech = np.percentile(levels, [10, 95])
    loud = np.flatnonzero(levels > max(noise + ABOVE_NOISE_DB, speech - BELOW_SPEECH_DB, SILENCE_DB))
    spans = []
    for sound in np.split(loud, np.flatnonzero(np.diff(loud) > PAUSE) + 1):
        if len(sound) < SHORTEST_SOUND:
            continue
        first = 0
        if sound[0] >= PAUSE:
            # The margin is for soft onsets. Digital silence holds none, and misleads a model.
            first = int(sound[0]) - MARGIN
            first += int((power[first : sound[-1]] > 10 ** (SILENCE_DB / 10)).argmax())
        last = frames if frames - sound[-1] < PAUSE else int(sound[-1]) + MARGIN
        while last - first > longest:
            earliest, latest = first + longest // 4, min(first + longest, last - longest // 4)
            cut = earliest + int(uniform_filter1d(levels, 15)[earliest:latest].argmin())
            spans.append((first, cut))
            first = cut
        spans.append((first, last))
    return spans
