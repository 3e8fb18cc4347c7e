"""Cutting text that runs on, such as a script with no punctuation, where its speaker paused."""

from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise

import numpy as np

from kospeech.alignment.matching import Matcher
from kospeech.alignment.script import Sentence, sound_of

MAX_WORDS = 20
"""A longer sentence is matched in parts, so that one slip does not cost all of it."""
MIN_WORDS, PAUSE_SECONDS = 3, 0.3


def in_phrases(script: Sequence[Sentence], heard: Sequence[str], pauses: Sequence[float]) -> list[Sentence]:
    """`heard` and `pauses` are as for `Matcher`, which here looks for what was heard in the script."""
    if all(len(sentence.words) <= MAX_WORDS for sentence in script):
        return list(script)
    phrases = ["".join(heard[first:stop]) for first, stop in _between_pauses(np.array(pauses))]
    written = [sound_of(word) for sentence in script for word in sentence.words]
    is_cut = np.zeros(len(written) + 1, bool)
    for match in Matcher(phrases, written, [0.0] * len(is_cut)).matches():
        is_cut[[match.first, match.stop]] = True
    starts = accumulate((len(sentence.words) for sentence in script), initial=0)
    return [
        sentence._replace(words=words)
        for sentence, (first, stop) in zip(script, pairwise(starts), strict=True)
        for words in _parts(sentence.words, np.flatnonzero(is_cut[first + 1 : stop]) + 1)
        if any(map(sound_of, words))
    ]


def _between_pauses(pauses: np.ndarray) -> list[tuple[int, int]]:
    """Runs of words, cut at each clear pause, and at the longest pause of a run that is still too long."""
    done, runs = [], [(0, len(pauses) - 1)]
    while runs:
        first, stop = runs.pop()
        inner = pauses[first + MIN_WORDS : max(stop - MIN_WORDS + 1, 0)]
        if len(inner) and (inner.max() >= PAUSE_SECONDS or stop - first > MAX_WORDS):
            cut = first + MIN_WORDS + int(inner.argmax())
            runs += [(cut, stop), (first, cut)]
        else:
            done.append((first, stop))
    return done


def _parts(words: list[str], cuts: np.ndarray) -> Iterator[list[str]]:
    for first, stop in pairwise([0, *(cuts.tolist() if len(words) > MAX_WORDS else ()), len(words)]):
        yield from (words[at : min(at + MAX_WORDS, stop)] for at in range(first, stop, MAX_WORDS))
