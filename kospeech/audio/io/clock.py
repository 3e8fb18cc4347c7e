"""Decoded sound, kept in step with the timestamps of its container.

FFmpeg's `aresample` filter would fill a gap of any length in memory, and drop the sound after a clock that
starts again.
"""

from collections.abc import Iterable
from typing import Literal, NamedTuple

import numpy as np

JITTER_SECONDS = 0.1
RESTART_SECONDS = 1.0
"""A clock that goes back further has started again, as in two broadcasts that were joined."""
HURRY = 1.01
"""Sound that has run ahead of its clock is played this much faster until it is in step, so none is cut."""
SPARE_SECONDS, SILENCE_PER_SECOND = 3600, 10
"""Gaps may add up to so many seconds, and so many more for each second of sound. Any more is a fault."""


Cause = Literal["pause", "damage", "jump"]


class Stretch(NamedTuple):
    """Sound with no gap, as float32 blocks [T, C]."""

    rate: float
    blocks: Iterable[np.ndarray]


class Gap(NamedTuple):
    """Time with no sound. A jump is a gap too long to believe, and takes no time."""

    seconds: float
    cause: Cause


class Clock:
    def __init__(self, origin: float, cause: Cause) -> None:
        """`origin` is the timestamp, in seconds, at which a player shows 0:00. Its gaps have that `cause`."""
        self._due, self._cause, self._spare = origin, cause, float(SPARE_SECONDS)
        self.speed = 1.0

    def place(self, start: float | None, seconds: float) -> Gap | None:
        """Take the next sound, and give any gap before it. Play it at `speed`."""
        gap, late = None, 0.0 if start is None else start - self._due
        if late > JITTER_SECONDS:
            gap = Gap(late, self._cause if late <= self._spare else "jump")
            self._spare -= 0 if gap.cause == "jump" else late
        if gap or late < -RESTART_SECONDS:
            self._due, late = self._due + late, 0.0
        if start is not None and not -JITTER_SECONDS <= late < 0:
            self.speed = HURRY if late < 0 else 1.0
        self._due += seconds / self.speed
        self._spare += SILENCE_PER_SECOND * seconds
        return gap
