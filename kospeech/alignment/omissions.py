"""Signs that a sentence lacks a word which was said, or has one which was not."""

from collections.abc import Iterator, Sequence
from itertools import pairwise, takewhile

from rapidfuzz.distance import Indel, Levenshtein

MAX_UNWRITTEN, MAX_UNHEARD = 3, 6
"""In jamo: the most that one side may have over the other in one place. Models drop more than they add."""
EXTRA_SHARE = 0.7
"""Of a heard word's jamo: if leaving it out saves so many edits, the text does not have it."""
MAX_STRAY_WORDS = 2
RUN_ON_SECONDS = 0.1


def differs_by_a_word(text: str, heard: Sequence[str]) -> bool:
    """The text and the heard words are given by their sound."""
    if not all(-MAX_UNHEARD <= surplus <= MAX_UNWRITTEN for surplus in _surpluses(text, "".join(heard))):
        return True
    distance = Levenshtein.distance(text, "".join(heard))
    without = (
        Levenshtein.distance(text, "".join([*heard[:at], *heard[at + 1 :]])) for at in range(len(heard))
    )
    return any(distance - rest >= EXTRA_SHARE * len(word) for word, rest in zip(heard, without, strict=True))


def runs_on(pauses: Sequence[float], is_matched: Sequence[bool]) -> bool:
    """Whether words that are in no sentence seem to be the first or the last of this one.

    Both arguments lead away from one of its ends: the pause before each word, and whether a sentence has it.
    """
    strays = len(list(takewhile(lambda one: not one, is_matched[: MAX_STRAY_WORDS + 1])))
    if not strays:
        return False
    is_nearest = strays <= MAX_STRAY_WORDS and pauses[0] <= max(pauses[1 : strays + 1])
    return is_nearest or pauses[0] < RUN_ON_SECONDS


def _surpluses(text: str, heard: str) -> Iterator[int]:
    """How much longer `heard` is, in each stretch between two that surely agree."""
    agreeing = [block for block in Indel.opcodes(text, heard).as_matching_blocks() if block.size > 3]
    shifts = [0, *(block.b - block.a for block in agreeing), len(heard) - len(text)]
    return (after - before for before, after in pairwise(shifts))
