"""How far an error rate could move by chance, judged by how much its speakers and its utterances differ.

A bootstrap is too narrow when those are few, so the variance is a jackknife's, and the tails are Student's.
`units` is [units, 2] of errors and length, and `voices` names the speaker of each utterance.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

CONFIDENCE = 0.95
BURST = 2.0
"""Errors come in runs, so their count varies about so many times more than that of lone errors."""

_PRIOR = 4
_SURE_DISTANCE = 1.96 + 0.84


class Spread(NamedTuple):
    variance: float
    """Of the total errors."""
    freedom: float

    @property
    def reach(self) -> float:
        """How many standard errors the interval goes to each side."""
        from scipy.special import stdtrit

        return float(stdtrit(self.freedom, (1 + CONFIDENCE) / 2))


def rate_interval(units: np.ndarray, voices: Sequence[str]) -> tuple[float, float]:
    """In percent. As Wilson's does, it holds each rate under which so many errors would be no surprise."""
    errors, length = units.sum(0)
    # A few errors say little about how they bunch, so the assumed bunching counts as much as some errors do.
    bend = max(
        spread.reach**2 * max((spread.variance + _PRIOR * BURST) / (errors + _PRIOR), 1 - errors / length)
        for spread in _spreads(units, voices, errors * BURST)
    )
    middle, margin = errors + bend / 2, np.sqrt(bend * errors + bend**2 / 4)
    most = min(middle + margin, max(length, 2 * errors))  # Or two lines could reach thousands of percent.
    return float(100 * max(middle - margin, 0) / length), float(100 * most / length)


def difference_test(units: np.ndarray, voices: Sequence[str]) -> tuple[tuple[float, float], float]:
    """The interval in points, and the two-sided p-value. `units` holds differences in place of errors."""
    from scipy.special import stdtr

    (difference, length), spreads = units.sum(0), _paired_spreads(units, voices)
    margin = max(spread.reach * spread.variance**0.5 for spread in spreads)
    p_value = max(2 * stdtr(freedom, -abs(difference) / variance**0.5) for variance, freedom in spreads)
    low, high = 100 * (difference - margin) / length, 100 * (difference + margin) / length
    return (float(low), float(high)), float(p_value)


def growth_needed(units: np.ndarray, voices: Sequence[str]) -> float:
    """The factor of more units and voices at which that test would find their difference 4 times in 5."""
    variance = max(spread.variance for spread in _paired_spreads(units, voices))
    return float(_SURE_DISTANCE**2 * variance / max(units[:, 0].sum() ** 2, 1))


def _paired_spreads(units: np.ndarray, voices: Sequence[str]) -> list[Spread]:
    least = np.abs(units[:, 0]).sum() + 1
    return [Spread(max(variance, least), free) for variance, free in _spreads(units, voices, least * BURST)]


def _spreads(units: np.ndarray, voices: Sequence[str], assumed_variance: float) -> Iterator[Spread]:
    """That of the units, and that of their speakers if there are several."""
    yield _jackknife(units) if len(units) > 1 else Spread(assumed_variance, np.inf)
    names, places = np.unique(voices, return_inverse=True)
    if 1 < len(names) < len(voices):
        yield _jackknife(np.column_stack([np.bincount(places, column) for column in units.T]))


def _jackknife(units: np.ndarray) -> Spread:
    units = units[np.lexsort(units.T)]  # So that their order does not change the last digit.
    errors, lengths = (units.sum(0) - units).T
    total = units[:, 1].sum()
    variance = (len(units) - 1) * np.var(total * errors / lengths.clip(min=1))
    like_sized = total**2 / np.square(units[:, 1]).sum()  # One that says most of it leaves fewer that count.
    return Spread(float(variance), max(like_sized - 1, min(len(units) - 1, 2)))
