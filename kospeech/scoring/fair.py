"""Choosing, of the right ways to write a reference and a hypothesis, the two that are most alike."""

from collections.abc import Iterable, Sequence
from itertools import islice, product

import numpy as np
from rapidfuzz.distance import Levenshtein

from kospeech.text.numbers import MAX_READINGS, with_readings


def closest_forms(reference: Sequence[tuple[str, ...]], hypothesis: str) -> tuple[str, str]:
    """`reference` is in parts, each with the sides of its pair."""
    heard = _kept_apart(with_readings(hypothesis))

    def closest(parts: Sequence[tuple[str, ...]]) -> tuple[str, str]:
        said = _closest(
            _kept_apart(part for sides in parts for part in _ways(sides)), "".join(ways[0] for ways in heard)
        )
        return " ".join(said.split()), " ".join(_closest(heard, said).split())

    # One number may span pairs, as in (3)/(삼)만, and then only its whole spelling shows its value.
    spelt = [("".join(sides[0] for sides in reference),)]
    forms = map(closest, [reference, spelt] if len(reference) > 1 else [reference])
    return min(forms, key=lambda pair: Levenshtein.distance(*(text.replace(" ", "") for text in pair)))


def _kept_apart(parts: Iterable[list[str]]) -> list[list[str]]:
    """With a mark between two numbers in digits, because spaces are not scored and 1 2 is not 12."""
    marked, last = [], ""
    for ways in parts:
        marked.append([f"~{way}" if last.isdigit() and way[:1].isdigit() else way for way in ways])
        last = ways[0].rstrip()[-1:] or last
    return marked


def _ways(sides: tuple[str, ...]) -> list[list[str]]:
    if len(sides) == 1:
        return list(with_readings(sides[0]))
    return [
        [
            "".join(way)
            for side in sides
            for way in islice(product(*_kept_apart(with_readings(side))), MAX_READINGS)
        ]
    ]


def _closest(parts: list[list[str]], other: str) -> str:
    """One way for each part, at the least edit distance from `other`. Of equals, the first is taken."""
    if all(len(ways) == 1 for ways in parts):
        return "".join(ways[0] for ways in parts)
    target = np.array([ord(one) for one in other if one != " "], int)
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
