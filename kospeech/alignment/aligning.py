"""From a recording and its script to clips that hold just their text, and an account of the rest."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
from rapidfuzz.distance import Indel
from scipy.ndimage import uniform_filter1d

from kospeech.alignment.matching import Match, Matcher
from kospeech.alignment.script import Sentence, sound_of
from kospeech.audio.reading import SAMPLE_RATE, stream_audio
from kospeech.inference import Recognizer, Word

MAX_SECONDS = 30.0
MARGIN_SECONDS = 0.25
"""Of quiet, kept at each end of a clip. A word's time may be as far out."""
MAX_SURPLUS = 6
"""In jamo: the most that one side may have over the other in one place. It is about one word."""
FRAME = 160


class AlignedClip(NamedTuple):
    sentence: Sentence
    start: float
    end: float
    score: float
    """From 0 to 1: how alike the text and what the model heard are."""


@dataclass(frozen=True)
class Alignment:
    clips: list[AlignedClip]
    unused_text: list[tuple[Sentence, str]]
    """Each with the reason."""
    unused_speech: list[Word]
    """Runs of words, each as one."""


def align(recognizer: Recognizer, recording: Path, script: Sequence[Sentence], min_score: float) -> Alignment:
    """Only the words and the loudness of the recording are held in memory."""
    segments = recognizer.recognize(recording).segments
    words = [word for segment in segments for word in segment.words if sound_of(word.text)]
    return align_words(words, loudness(stream_audio(recording, recognizer.audio)), script, min_score)


def loudness(blocks: Iterable[np.ndarray]) -> np.ndarray:
    """In dB, for each 10 ms."""
    powers, rest = [np.zeros(0, np.float32)], np.zeros(0, np.float32)
    for block in blocks:
        whole, rest = np.split(joined := np.append(rest, block), [len(joined) // FRAME * FRAME])
        powers.append(whole.reshape(-1, FRAME).var(1))
    return 10 * np.log10(np.concatenate(powers) + 1e-9)


def align_words(
    words: list[Word], levels: np.ndarray, script: Sequence[Sentence], min_score: float
) -> Alignment:
    sounds, texts = (
        [sound_of(word.text) for word in words],
        ["".join(map(sound_of, one.words)) for one in script],
    )
    pauses = [np.inf, *(after.start - before.end for before, after in pairwise(words)), np.inf]
    matches = {match.sentence: match for match in Matcher(texts, sounds, pauses).matches()}
    cutter, clips, unused, is_used = _Cutter(words, levels), [], [], np.zeros(len(words), bool)
    for number, sentence in enumerate(script):
        if (match := matches.get(number)) is None:
            unused.append((sentence, "it was not heard"))
            continue
        clip = AlignedClip(sentence, *cutter.around(match), round(match.likeness, 3))
        if doubt := _doubt(clip, texts[number], "".join(sounds[match.first : match.stop]), min_score):
            unused.append((sentence, f"{doubt} ('{_as_one(words[match.first : match.stop]).text}')"))
        else:
            clips.append(clip)
            is_used[match.first : match.stop] = True
    runs = groupby(zip(words, is_used, strict=True), lambda pair: pair[1])
    return Alignment(clips, unused, [_as_one([word for word, _ in run]) for used, run in runs if not used])


def _doubt(clip: AlignedClip, text: str, heard: str, min_score: float) -> str | None:
    if clip.score < min_score:
        return f"what was heard scores only {clip.score:.2f}"
    if max(map(abs, _surpluses(text, heard)), default=0) > MAX_SURPLUS:
        return "what was heard has a word more or less"
    if not 0 < clip.end - clip.start <= MAX_SECONDS:
        return f"it would last {clip.end - clip.start:.0f} s"
    return None


def _surpluses(text: str, heard: str) -> Iterator[int]:
    """How much longer `heard` is, in each stretch between two that surely agree."""
    agreeing = [block for block in Indel.opcodes(text, heard).as_matching_blocks() if block.size > 3]
    shifts = [0, *(block.b - block.a for block in agreeing), len(heard) - len(text)]
    return (after - before for before, after in pairwise(shifts))


def _as_one(words: list[Word]) -> Word:
    return Word(" ".join(word.text for word in words), words[0].start, words[-1].end, 0.0)


class _Cutter:
    """Cuts between words at the quietest moment, as their own times are only roughly right."""

    def __init__(self, words: list[Word], levels: np.ndarray) -> None:
        self._words, self._levels = words, uniform_filter1d(levels, 9)
        self._seconds = np.arange(len(levels)) * FRAME / SAMPLE_RATE

    def around(self, match: Match) -> tuple[float, float]:
        start = max(self._cut_before(match.first), self._words[match.first].start - 2 * MARGIN_SECONDS)
        end = min(self._cut_before(match.stop), self._words[match.stop - 1].end + 2 * MARGIN_SECONDS)
        return round(start, 2), round(end, 2)

    def _cut_before(self, word: int) -> float:
        if word in (0, len(self._words)):
            return float(self._seconds[-1 if word else 0])
        before, after = self._words[word - 1 : word + 1]
        earliest = max(before.end - MARGIN_SECONDS, (before.start + before.end) / 2)
        latest = min(after.start + MARGIN_SECONDS, (after.start + after.end) / 2)
        first, last = self._seconds.searchsorted([earliest, max(earliest, latest)]).clip(
            max=len(self._seconds) - 1
        )
        quietest = np.flatnonzero((levels := self._levels[first : last + 1]) <= levels.min() + 3)
        return float(self._seconds[first + quietest[len(quietest) // 2]])
