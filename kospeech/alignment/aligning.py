"""From a recording and its script to clips that hold just their text, and an account of the rest."""

from collections.abc import Iterable, Sequence
from itertools import groupby, pairwise, takewhile
from typing import NamedTuple

import numpy as np
from rapidfuzz.distance import Indel, Levenshtein
from scipy.ndimage import uniform_filter1d

from kospeech.alignment.matching import Match, Matcher, in_phrases
from kospeech.alignment.script import Sentence, sound_of
from kospeech.audio.features import FRAMES_PER_SECOND, HOP_SAMPLES
from kospeech.inference import Word

MAX_SECONDS = 30.0
MARGIN, LEEWAY, REACH = 25, 25, 120
"""In frames: the quiet that a clip keeps at each end, how far out a word's time may be, and how far from it a
pause is looked for."""
QUIET_DB = 18
"""Below the loud parts of a clip."""
LONGEST_JAMO_SECONDS, LONGEST_PAUSE_SECONDS = 0.12, 1.0
"""A word that lasts longer than these allow has swallowed speech which the model did not write."""
MAX_UNWRITTEN, MAX_UNHEARD = 3, 6
"""In jamo: the most that one side may have over the other in one place. Models drop more than they add."""
EXTRA_SHARE = 0.7
"""Of a heard word's jamo: if leaving it out saves so many edits, the text does not have it."""
MAX_STRAY_WORDS, RUN_ON_SECONDS = 2, 0.1


class AlignedClip(NamedTuple):
    sentence: Sentence
    start: float
    end: float
    score: float
    """From 0 to 1: how alike the text and what the model heard are."""


class Alignment(NamedTuple):
    clips: list[AlignedClip]
    unused_text: list[tuple[Sentence, str]]
    """Each with the reason."""
    unused_speech: list[Word]
    """Runs of words, each as one."""


def loudness(blocks: Iterable[np.ndarray]) -> np.ndarray:
    """In dB, for each 10 ms."""
    powers, rest = [np.zeros(0, np.float32)], np.zeros(0, np.float32)
    for block in blocks:
        whole, rest = np.split(joined := np.append(rest, block), [len(joined) // HOP_SAMPLES * HOP_SAMPLES])
        powers.append(whole.reshape(-1, HOP_SAMPLES).var(1))
    return 10 * np.log10(np.concatenate(powers) + 1e-9)


def align_words(
    words: list[Word], levels: np.ndarray, script: Sequence[Sentence], min_score: float
) -> Alignment:
    """`words` are what a model heard in a recording, and `levels` are its `loudness`."""
    words = [word for word in words if sound_of(word.text)]
    sounds = [sound_of(word.text) for word in words]
    pauses = [np.inf, *(after.start - before.end for before, after in pairwise(words)), np.inf]
    script = in_phrases(script, sounds, pauses)
    texts = ["".join(map(sound_of, one.words)) for one in script]
    matches = {match.sentence: match for match in Matcher(texts, sounds, pauses).matches()}
    cutter, clips, unused, is_used = _Cutter(words, levels), [], [], np.zeros(len(words), bool)
    matched = np.zeros(len(words), bool)
    for one in matches.values():
        matched[one.first : one.stop] = True
    for number, sentence in enumerate(script):
        if (match := matches.get(number)) is None:
            unused.append((sentence, "it was not heard"))
            continue
        clip = AlignedClip(sentence, *cutter.around(match), round(match.likeness, 3))
        first, stop = match.first, match.stop
        heard = words[first:stop]
        if doubt := _doubt(clip, texts[number], heard, min_score):
            unused.append((sentence, f"{doubt} ('{_as_one(heard).text}')"))
        elif _runs_on(pauses[stop:], matched[stop:]) or _runs_on(pauses[first::-1], matched[:first][::-1]):
            unused.append((sentence, "a word seems to be missing from its start or its end"))
        else:
            clips.append(clip)
            is_used[first:stop] = True
    runs = groupby(zip(words, is_used, strict=True), lambda pair: pair[1])
    return Alignment(clips, unused, [_as_one([word for word, _ in run]) for used, run in runs if not used])


def _runs_on(pauses: Sequence[float], is_matched: np.ndarray) -> bool:
    """Whether words that are in no sentence seem to be the first or the last of this one.

    Both arguments lead away from one of its ends: the pause before each word, and whether a sentence has it.
    """
    strays = len(list(takewhile(lambda one: not one, is_matched[: MAX_STRAY_WORDS + 1])))
    if not strays:
        return False
    is_nearest = strays <= MAX_STRAY_WORDS and pauses[0] <= max(pauses[1 : strays + 1])
    return is_nearest or pauses[0] < RUN_ON_SECONDS


def _differs_by_a_word(text: str, heard: Sequence[str]) -> bool:
    """The text and the heard words are given by their sound."""
    whole = "".join(heard)
    # Between two stretches that surely agree, neither side may be much longer than the other.
    agreeing = [block for block in Indel.opcodes(text, whole).as_matching_blocks() if block.size > 3]
    surpluses = np.diff([0, *(block.b - block.a for block in agreeing), len(whole) - len(text)])
    if surpluses.min() < -MAX_UNHEARD or surpluses.max() > MAX_UNWRITTEN:
        return True
    distance = Levenshtein.distance(text, whole)
    without = ("".join([*heard[:at], *heard[at + 1 :]]) for at in range(len(heard)))
    saved = (distance - Levenshtein.distance(text, rest) for rest in without)
    return any(edits >= EXTRA_SHARE * len(word) for word, edits in zip(heard, saved, strict=True))


def _doubt(clip: AlignedClip, text: str, heard: list[Word], min_score: float) -> str | None:
    if clip.score < min_score:
        return f"what was heard scores only {clip.score:.2f}"
    sounds = [sound_of(word.text) for word in heard]
    allowed = LONGEST_JAMO_SECONDS * np.array(list(map(len, sounds)))
    if (np.array([word.end - word.start for word in heard]) - allowed).max() > LONGEST_PAUSE_SECONDS:
        return "the model seems to have skipped some speech in it"
    if _differs_by_a_word(text, sounds):
        return "what was heard has a word more or less"
    if not 0 < clip.end - clip.start <= MAX_SECONDS:
        return f"it would last {clip.end - clip.start:.0f} s"
    return None


def _as_one(words: list[Word]) -> Word:
    return Word(" ".join(word.text for word in words), words[0].start, words[-1].end, 0.0)


class _Cutter:
    """Cuts in the quiet around a match, because the times of words are only roughly right."""

    def __init__(self, words: list[Word], levels: np.ndarray) -> None:
        self._levels = uniform_filter1d(levels, 11)
        frames = np.array([(word.start, word.end) for word in words]) * FRAMES_PER_SECOND
        self._spans = frames.round().astype(int).clip(0, len(levels) - 1).tolist()

    def around(self, match: Match) -> tuple[float, float]:
        spans, last = self._spans, len(self._levels) - 1
        start, end = spans[match.first][0], spans[match.stop - 1][1]
        quiet = np.percentile(self._levels[start : max(start, end) + 1], 80) - QUIET_DB
        earliest = max(spans[match.first - 1][1] - LEEWAY if match.first else 0, start - REACH, 0)
        latest = min(spans[match.stop][0] + LEEWAY if match.stop < len(spans) else last, end + REACH, last)
        before, after = np.arange(start, min(start, earliest) - 1, -1), np.arange(end, max(end, latest) + 1)
        return self._cut(before, quiet), self._cut(after, quiet)

    def _cut(self, frames: np.ndarray, quiet: float) -> float:
        """A little way into the first clear pause along `frames`, or the longest, or else at the quietest."""
        is_quiet = np.pad(self._levels[frames] < quiet, 1)
        firsts, stops = np.flatnonzero(np.diff(is_quiet)).reshape(-1, 2).T
        if not len(firsts):
            return int(frames[self._levels[frames].argmin()]) / FRAMES_PER_SECOND
        best = (stops - firsts).clip(max=MARGIN).argmax()
        return int(frames[firsts[best] + min((stops[best] - firsts[best]) // 2, MARGIN)]) / FRAMES_PER_SECOND
