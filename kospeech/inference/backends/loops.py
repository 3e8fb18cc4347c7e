"""Hearing a clip again in two parts, when a model may have lost its place in it.

That happens at a repeated phrase, where the search stops. The text cannot show how often the phrase was
really said, but the audio can: a part holds only its share of real repeats, and seldom leads a model into
the same loop as the whole did. In a long clip, a model may also pass over whole sentences.
"""

import re
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from scipy.ndimage import uniform_filter1d

from kospeech.audio.io.conversion import SAMPLE_RATE
from kospeech.inference.transcript import Segment, joined
from kospeech.inference.word_times import FRAME_SAMPLES, FRAME_SECONDS, frame_power, sounding_frames

SHORTEST_SECONDS = 1.5
"""Of a clip that is worth cutting in two."""
FEWEST_CHARACTERS = 4
"""In a second of sound, with the spaces. Korean speech has about twice as many."""
LONG_SECONDS, MUCH_MORE = 10, 1.2
PAUSE_FRAMES = 7

Clips = Sequence[np.ndarray]
Decode = Callable[[Clips], list[Segment]]


class Repeating(Segment):
    """One that repeats a phrase, so that it may be a loop, or lack the rest of its clip."""


def says_twice(text: str) -> bool:
    """Whether four or more letters come twice in a row. Shorter repeats are common, and do no harm."""
    return bool(re.search(r"(.{4,})\1", re.sub(r"[\W\d]", "", text)))


def past_loops(decode: Decode, clips: Clips, are_parts: bool = False) -> list[Segment]:
    """What `decode` gives, where each clip with a repeat is decoded again in two parts.

    A part may lose its place too, and write a repeat only once. Then it has too little text for its sound.
    """
    segments = dict(enumerate(decode(clips)))
    doubted = {
        row: clip
        for row, clip in enumerate(clips)
        if len(clip) >= SHORTEST_SECONDS * SAMPLE_RATE
        and (isinstance(segments[row], Repeating) or (are_parts and _is_sparse(segments[row].text, clip)))
    }
    return list((segments | _in_parts(partial(past_loops, decode, are_parts=True), doubted)).values())


def past_skips(decode: Decode, clips: Clips) -> list[Segment]:
    """The same for each long clip with too little text. It may only be slow, so its parts must say more."""
    segments = decode(clips)
    doubted = {
        row: clip
        for row, clip in enumerate(clips)
        if may_have_skipped(segments[row]) and _is_sparse(segments[row].text, clip)
    }
    for row, again in _in_parts(partial(past_skips, decode), doubted).items():
        if len(again.text) > MUCH_MORE * len(segments[row].text):
            segments[row] = again
    return segments


def may_have_skipped(segment: Segment) -> bool:
    """As far as can be told without its audio."""
    return segment.end > LONG_SECONDS and 0 < len(segment.text) < FEWEST_CHARACTERS * segment.end


def _in_parts(decode: Decode, clips: dict[int, np.ndarray]) -> dict[int, Segment]:
    cuts = {row: _pause_in(clip) for row, clip in clips.items()}
    parts = (
        decode([part for row, cut in cuts.items() for part in np.split(clips[row], [cut])]) if cuts else []
    )
    return {
        row: joined([first, second.shifted(cut / SAMPLE_RATE)], len(clips[row]) / SAMPLE_RATE)
        for (row, cut), first, second in zip(cuts.items(), parts[::2], parts[1::2], strict=True)
    }


def _is_sparse(text: str, clip: np.ndarray) -> bool:
    return 0 < len(text) < FEWEST_CHARACTERS * FRAME_SECONDS * len(sounding_frames(frame_power(clip)))


def _pause_in(clip: np.ndarray) -> int:
    """The quietest place that leaves a quarter of the sound on each side, as silence alone invites text."""
    power = frame_power(clip)
    sounds = sounding_frames(power)
    first, last = np.percentile(sounds if len(sounds) > 4 else range(len(power)), [25, 75]).astype(int)
    return int(first + uniform_filter1d(power, PAUSE_FRAMES)[first:last].argmin()) * FRAME_SAMPLES
