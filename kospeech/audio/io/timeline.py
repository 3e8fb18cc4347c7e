"""A recording's stretches and gaps, laid end to end as 16 kHz mono."""

from collections.abc import Iterable, Iterator

import numpy as np

from kospeech.audio.io.clock import Gap, Stretch
from kospeech.audio.io.conversion import SAMPLE_RATE, convert_blocks
from kospeech.audio.io.ffmpeg import BLOCK_FRAMES


class Timeline:
    """It remembers where the recording was at fault."""

    def __init__(self) -> None:
        self.samples = 0
        self._damage: list[tuple[int, int]] = []
        self._jumps: list[tuple[int, float]] = []

    def blocks(self, parts: Iterable[Stretch | Gap], channel: int | None) -> Iterator[np.ndarray]:
        for part in parts:
            if isinstance(part, Gap):
                blocks = self._silence(part)
            else:
                blocks = convert_blocks(part.blocks, part.rate, channel)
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
