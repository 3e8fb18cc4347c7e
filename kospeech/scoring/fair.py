"""Choosing, of the right ways to write a reference and a hypothesis, the two that are most alike."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice, product

import numpy as np
from rapidfuzz.distance import Levenshtein

from kospeech.text.notation import NotationSettings, strip_notation, with_both_sides
from kospeech.text.numbers import MAX_READINGS, with_readings

_SECTION_CHARACTERS = 1000
_AGREEMENT = 3
"""Where two texts agree for so many characters on both sides, no reading changes how they line up."""


def closest_forms(raw_reference: str, raw_hypothesis: str, settings: NotationSettings) -> tuple[str, str]:
    reference = [tuple(map(str.lower, sides)) for sides in with_both_sides(_folded(raw_reference), settings)]
    hypothesis = strip_notation(_folded(raw_hypothesis), settings).lower()
    written = "".join(ways[0] for ways in _kept_apart(with_readings(hypothesis)))

    def closest(parts: Sequence[tuple[str, ...]]) -> tuple[str, str]:
        said = _closest(_kept_apart(part for sides in parts for part in _ways(sides, hypothesis)), written)
        heard = _kept_apart(with_readings(hypothesis, said))
        return " ".join(said.split()), " ".join(_closest(heard, said).split())

    # One number may span pairs, as in (3)/(삼)만, and then only its whole spelling shows its value.
    spelt: list[tuple[str, ...]] = [("".join(sides[0] for sides in reference),)]
    forms = map(closest, [reference, spelt] if len(reference) > 1 else [reference])
    return min(forms, key=lambda pair: Levenshtein.distance(*(text.replace(" ", "") for text in pair)))


def _folded(text: str) -> str:
    """With no full-width forms and no tilde that only draws a word out."""
    return re.sub(r"(?<![0-9])~+", "", unicodedata.normalize("NFKC", text))


def _kept_apart(parts: Iterable[list[str]]) -> list[list[str]]:
    """With a mark between two numbers in digits, because spaces are not scored and 1 2 is not 12."""
    marked, last = [], ""
    for ways in parts:
        marked.append([f"~{way}" if last.isdigit() and way[:1].isdigit() else way for way in ways])
        last = ways[0].rstrip()[-1:] or last
    return marked


def _ways(sides: tuple[str, ...], other: str) -> list[list[str]]:
    if len(sides) == 1:
        return list(with_readings(sides[0], other))
    ways = (islice(product(*_kept_apart(with_readings(side))), MAX_READINGS) for side in sides)
    return [["".join(way) for way in chain(*ways)]]


def _closest(parts: list[list[str]], other: str) -> str:
    """One way for each part, at the least edit distance from `other`. Of equals, the first is taken."""
    return "".join(_closest_in(*section) for section in _sections(parts, other.replace(" ", "")))


def _sections(parts: list[list[str]], other: str) -> Iterator[tuple[list[list[str]], str]]:
    """The search takes the square of its length, so long texts are cut where their first ways agree."""
    if len(other) <= _SECTION_CHARACTERS:
        yield parts, other
        return
    places = []  # For each character, its place in `other`, and for how far the two agree around it.
    for run in Levenshtein.opcodes("".join(ways[0] for ways in parts).replace(" ", ""), other, score_hint=1):
        size, other_size = run.src_end - run.src_start, run.dest_end - run.dest_start
        for step in range(size):
            agreement = min(step, size - step, _AGREEMENT) if run.tag == "equal" else 0
            places.append((run.dest_start + min(step, other_size), agreement))
    section: list[list[str]] = []
    done, begun, other_begun = 0, 0, 0
    for ways in (one for part in parts for one in ([part] if part[1:] else map(list, part[0]))):
        # The longer a section grows, the less agreement it takes to end it.
        if done < len(places) and (done - begun) << places[done][1] >= _SECTION_CHARACTERS:
            yield section, other[other_begun : places[done][0]]
            section, begun, other_begun = [], done, places[done][0]
        if section and not section[-1][1:] and not ways[1:]:
            section[-1] = [section[-1][0] + ways[0]]
        else:
            section.append(ways)
        done += len(ways[0].replace(" ", ""))
    yield section, other[other_begun:]


def _closest_in(parts: list[list[str]], other: str) -> str:
    if all(len(ways) == 1 for ways in parts):
        return "".join(ways[0] for ways in parts)
    target = np.array(list(map(ord, other)), int)
    # `rests[n][k]` is the least cost of the last `n` parts against the last `k` characters.
    rests = [np.arange(len(target) + 1)]
    for ways in reversed(parts[1:]):
        rests.append(np.min([_extend(rests[-1], way[::-1], target[::-1]) for way in ways], 0))
    costs, chosen = rests[0], []
    for ways, rest in zip(parts, reversed(rests), strict=True):
        after = [_extend(costs, way, target) for way in ways]
        best = int(np.argmin([(one + rest[::-1]).min() for one in after]))
        costs = after[best]
        chosen.append(ways[best])
    return "".join(chosen)


def _extend(costs: np.ndarray, text: str, target: np.ndarray) -> np.ndarray:
    """The edit distance from each beginning of `target`, once `text` follows what `costs` are for."""
    places = np.arange(len(costs))
    for character in text.replace(" ", ""):
        costs = np.minimum(costs + 1, np.append(costs[0] + 1, costs[:-1] + (target != ord(character))))
        costs = np.minimum.accumulate(costs - places) + places
    return costs
