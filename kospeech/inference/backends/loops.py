"""Hearing past a repeated phrase, at which the search stops, and a model often loses its place.

The text cannot show how often the phrase was really said, but the audio can. A part of the clip holds only
its share of real repeats, and seldom leads a model into the same loop as the whole did.
"""

import re
from collections.abc import Callable, Sequence

import numpy as np
from scipy.ndimage import uniform_filter1d

from kospeech.audio.io.conversion import SAMPLE_RATE
from kospeech.inference.transcript import Segment, joined
from kospeech.inference.word_times import FRAME_SAMPLES, FRAME_SECONDS, frame_power, sounding_frames

SHORTEST_SECONDS = 1.5
"""Of a clip that is worth cutting in two."""
FEWEST_CHARACTERS = 4
"""In a second of sound, with the spaces. Korean speech has about twice as many."""
PAUSE_FRAMES = 7

Clips = Sequence[np.ndarray]


class Repeating(Segment):
    """One that repeats a phrase, so that it may be a loop, or lack the rest of its clip."""


def says_twice(text: str) -> bool:
    """Whether four or more letters come twice in a row. Shorter repeats are common, and do no harm."""
    return bool(re.search(r"(.{4,})\1", re.sub(r"[\W\d]", "", text)))


def past_loops(
    decode: Callable[[Clips], list[Segment]], clips: Clips, are_parts: bool = False
) -> list[Segment]:
    """What `decode` gives, where each clip with a repeat is decoded again in two parts.

    A part may lose its place too, and write a repeat only once. Then it has too little text for its sound.
    """
    segments = decode(clips)
    cuts = {
        row: _pause_in(clip)
        for row, (clip, segment) in enumerate(zip(clips, segments, strict=True))
        if len(clip) >= SHORTEST_SECONDS * SAMPLE_RATE
        and (isinstance(segment, Repeating) or (are_parts and _is_sparse(segment.text, clip)))
    }
    if cuts:
        halves = [half for row, cut in cuts.items() for half in np.split(clips[row], [cut])]
        parts = past_loops(decode, halves, are_parts=True)
        for (row, cut), first, second in zip(cuts.items(), parts[::2], parts[1::2], strict=True):
            segments[row] = joined([first, second.shifted(cut / SAMPLE_RATE)], segments[row].end)
    return segments


def _is_sparse(text: str, clip: np.ndarray) -> bool:
    return 0 < len(text) < FEWEST_CHARACTERS * FRAME_SECONDS * len(sounding_frames(frame_power(clip)))


def _pause_in(clip: np.ndarray) -> int:
    """The quietest place that leaves a quarter of the sound on each side, as silence alone invites text."""
    power = frame_power(clip)
    sounds = sounding_frames(power)
    first, last = np.percentile(sounds if len(sounds) > 4 else range(len(power)), [25, 75]).astype(int)
    return int(first + uniform_filter1d(power, PAUSE_FRAMES)[first:last].argmin()) * FRAME_SAMPLES
