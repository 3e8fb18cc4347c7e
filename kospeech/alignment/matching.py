"""Finding each sentence of a script among the words that a model heard."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np
from rapidfuzz import fuzz
from rapidfuzz.distance import Indel

from kospeech.alignment.script import Sentence, sound_of

GRAM = 4
"""In jamo."""
COMMON = 200
"""A gram in more places than this says nothing of where a sentence is."""
PLACES = 4
CHANCE = 0.55
"""The likeness that unrelated Korean can reach."""
LEEWAY = 2
"""In words, at each end."""
PAUSE_WORTH, LONG_PAUSE_SECONDS = 3.0, 0.3
"""A sentence tends to begin and end at a pause, which so counts for a few jamo."""
MAX_WORDS = 20
"""A longer sentence is matched in parts, so that one slip does not cost all of it."""
MIN_WORDS, PAUSE_SECONDS = 3, 0.3


class Match(NamedTuple):
    sentence: int
    first: int
    stop: int
    """The heard words are those from `first` up to this."""
    likeness: float
    worth: float


class Matcher:
    """Texts are given by their sound. `pauses` has the seconds before each heard word, and after the last."""

    def __init__(self, sentences: Sequence[str], heard: Sequence[str], pauses: Sequence[float]) -> None:
        self._sentences, self._heard = sentences, "".join(heard)
        self._edges = np.array(list(accumulate(map(len, heard), initial=0)))
        self._bonuses = PAUSE_WORTH * np.clip(np.array(pauses) / LONG_PAUSE_SECONDS, 0, 1)

    def matches(self) -> list[Match]:
        """In the order of both sides. Between those that are found, it looks again for shorter sentences."""
        found, gaps = [], [(range(len(self._sentences)), range(len(self._edges) - 1))]
        while gaps:
            sentences, words = gaps.pop()
            if not (sentences and words and (chain := _best_chain(list(self._candidates(sentences, words))))):
                continue
            found += chain
            starts = [(sentences.start, words.start), *((one.sentence + 1, one.stop) for one in chain)]
            stops = [*((one.sentence, one.first) for one in chain), (sentences.stop, words.stop)]
            gaps += [(range(a, c), range(b, d)) for (a, b), (c, d) in zip(starts, stops, strict=True)]
        return sorted(found)

    def _candidates(self, sentences: range, words: range) -> Iterator[Match]:
        low, high = self._edges[[words.start, words.stop]].tolist()
        places = defaultdict(list)
        for place in range(low, high - GRAM + 1):
            places[self._heard[place : place + GRAM]].append(place)
        for number in sentences:
            text = self._sentences[number]
            width, grams = max(len(text) // 2, GRAM), range(len(text) - GRAM + 1)
            votes = Counter(
                (place - offset) // width
                for offset in grams
                for place in places.get(text[offset : offset + GRAM], ())[:COMMON]
            )
            starts = [band * width for band, _ in votes.most_common(PLACES)]
            if not starts and high - low < 8 * width:
                starts = [low]
            fits = {
                self._fit(number, max(start - width, low), min(start + 2 * width + len(text), high), words)
                for start in starts
            }
            yield from (one for one in fits if one and one.likeness > CHANCE)

    def _fit(self, number: int, low: int, high: int, words: range) -> Match | None:
        """The best run of whole words near the jamo from `low` to `high`."""
        text, edges = self._sentences[number], self._edges
        if (rough := fuzz.partial_ratio_alignment(text, self._heard[low:high])) is None:
            return None
        ends = edges.searchsorted([low + rough.dest_start, low + rough.dest_end]).tolist()
        firsts, stops = (
            range(max(end - LEEWAY - 1, words.start), min(end + LEEWAY, words.stop) + 1) for end in ends
        )

        def cost(run: tuple[int, int]) -> float:
            return Indel.distance(text, self._between(*run)) - self._bonuses[run[0]] - self._bonuses[run[1]]

        if not (runs := [(first, stop) for first in firsts for stop in stops if first < stop]):
            return None
        likeness = Indel.normalized_similarity(text, self._between(*(best := min(runs, key=cost))))
        return Match(number, *best, likeness, (likeness - CHANCE) * len(text))

    def _between(self, first: int, stop: int) -> str:
        return self._heard[self._edges[first] : self._edges[stop]]


def _best_chain(candidates: list[Match]) -> list[Match]:
    """Of the most worth, with sentences and words both in order."""
    candidates = sorted(candidates)
    sentences, stops = (np.array([getattr(one, name) for one in candidates]) for name in ("sentence", "stop"))
    totals, before = np.zeros(len(candidates)), []
    for place, one in enumerate(candidates):
        usable = totals[:place] * ((sentences[:place] < one.sentence) & (stops[:place] <= one.first))
        before.append(int(usable.argmax()) if usable.any() else -1)
        totals[place] = one.worth + usable.max(initial=0)
    chain, place = [], int(totals.argmax()) if candidates else -1
    while place >= 0:
        chain.append(candidates[place])
        place = before[place]
    return chain[::-1]


def in_phrases(script: Sequence[Sentence], heard: Sequence[str], pauses: Sequence[float]) -> list[Sentence]:
    """Long sentences, cut where the speaker paused. Here `Matcher` looks for the speech in the script."""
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
