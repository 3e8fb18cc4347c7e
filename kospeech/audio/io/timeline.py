"""A recording as stretches of sound and gaps, kept in step with its clock, and laid end to end at 16 kHz."""

from collections.abc import Callable, Iterable, Iterator
from typing import Literal, NamedTuple

import numpy as np

from kospeech.audio.io.conversion import SAMPLE_RATE, convert_blocks
from kospeech.errors import UnusableUtterance

BLOCK_FRAMES = 1 << 19  # Nearly every clip fits in one block.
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

    blocks: Iterable[np.ndarray]
    rate: float


class Gap(NamedTuple):
    """Time with no sound. A jump is a gap too long to believe, and takes no time."""

    seconds: float
    cause: Cause


class Frames(NamedTuple):
    """`read(count)` gives up to `count` float32 frames [T, C], from wherever `seek` has led."""

    rate: int
    length: int
    read: Callable[[int], np.ndarray]
    seek: Callable[[int], object]

    def blocks(self, start: int, stop: int) -> Iterator[np.ndarray]:
        """Yield the frames from `start` to `stop`, and raise if there are fewer than the header declares."""
        if start:
            self.seek(start)
        while start < stop and len(block := self.read(min(BLOCK_FRAMES, stop - start))):
            start += len(block)
            yield block
        check_reached(start / self.rate, stop / self.rate)

    def recording(self, channels: int) -> "Recording":
        whole = Stretch(self.blocks(0, self.length), self.rate)
        return Recording(self.length / self.rate, channels, [whole], self)


class Recording(NamedTuple):
    seconds: float
    """By its header, which may be only an estimate."""
    channels: int
    parts: Iterable[Stretch | Gap]
    """All of it, in order of time. It can be read once."""
    frames: Frames | None = None
    """Set if seeking is cheap and exact."""


def check_reached(seconds: float, declared: float, slack: float = 0.0) -> None:
    if seconds < declared - slack:
        raise UnusableUtterance("truncated audio", f"it ends at {seconds:.2f} s of {declared:.2f} s")


class Clock:
    """FFmpeg's `aresample` would fill a gap of any length in memory, and drop what follows a new start."""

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


class Timeline:
    """It remembers where the recording was at fault."""

    def __init__(self) -> None:
        self.samples = 0
        self._damage: list[tuple[int, int]] = []
        self._jumps: list[tuple[int, float]] = []

    def blocks(self, parts: Iterable[Stretch | Gap], channel: int | None) -> Iterator[np.ndarray]:
        for part in parts:
            blocks = self._silence(part) if isinstance(part, Gap) else convert_blocks(*part, channel)
            for block in blocks:
                self.samples += len(block)
                yield block

    def _silence(self, gap: Gap) -> Iterator[np.ndarray]:
        if gap.cause == "jump":
            self._jumps.append((self.samples, gap.seconds))
            return
        count = round(gap.seconds * SAMPLE_RATE)
        if gap.cause == "damage":
            self._damage.append((self.samples, self.samples + count))
        for start in range(0, count, BLOCK_FRAMES):
            yield np.zeros(min(BLOCK_FRAMES, count - start), np.float32)

    def seconds_lost(self, start: int, stop: int) -> float:
        """To damage, between those two samples."""
        return sum(max(min(stop, last) - max(start, first), 0) for first, last in self._damage) / SAMPLE_RATE

    def faults(self) -> Iterator[str]:
        """Each ends a sentence that begins with the recording's name."""
        if self._damage:
            yield (
                f"is damaged, first at {self._damage[0][0] / SAMPLE_RATE:,.1f} s. Silence takes the place of "
                f"the {self.seconds_lost(0, self.samples):,.2f} s that could not be decoded."
            )
        if self._jumps:
            place, seconds = self._jumps[0]
            yield (
                f"has a clock that jumps by {seconds:,.0f} s at {place / SAMPLE_RATE:,.1f} s. That is too "
                "long for a pause, so the times go on as if it had not."
            )
