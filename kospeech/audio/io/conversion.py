"""Samples of any rate and channel count, made into the 16 kHz mono that models hear."""

from collections.abc import Iterable, Iterator

import numpy as np
import soxr

from kospeech.errors import UnusableUtterance

SAMPLE_RATE = 16000

_POLARITY_SECONDS = 0.25
_ALIKE = 0.6
"""Two sides whose correlation is this far from 0 carry one sound."""


def to_mono_16k(samples: np.ndarray, rate: int, channel: int | None = None) -> np.ndarray:
    """Convert [T] or [T, C] samples to float32 [T']. Integers are scaled by the range of their type."""
    if samples.ndim not in (1, 2) or rate <= 0:
        found = f"got shape {samples.shape} at {rate} Hz"
        raise UnusableUtterance("unreadable audio", f"give [time] or [time, channels] samples; {found}")
    return join(convert_blocks([as_block(samples)], rate, channel))


def as_block(samples: np.ndarray) -> np.ndarray:
    """[T] or [T, C] of any type → float32 [T, C]."""
    if samples.dtype.kind in "iu":
        half_range = 2.0 ** (8 * samples.itemsize - 1)
        samples = samples / half_range - (samples.dtype.kind == "u")
    frames = samples.astype(np.float32, copy=False)
    return frames[:, None] if frames.ndim == 1 else frames


class Converter:
    """Converts the float32 blocks [T, C] of one recording, with no seam between them."""

    def __init__(self, rate: float, channel: int | None) -> None:
        self.rate, self._channel, self._stereo = rate, channel, _StereoMix(rate)
        self._resampler = None if rate == SAMPLE_RATE else soxr.ResampleStream(rate, SAMPLE_RATE, 1)

    def __call__(self, block: np.ndarray) -> np.ndarray:
        is_mixed = self._channel is None and block.shape[1] == 2
        mono = self._stereo(block) if is_mixed else _to_mono(block, self._channel)
        return self._resampler.resample_chunk(mono) if self._resampler else mono

    def rest(self) -> list[np.ndarray]:
        """What the resampler still holds, once the recording has ended."""
        return [self._resampler.resample_chunk(np.zeros(0, np.float32), last=True)] if self._resampler else []


class _StereoMix:
    """The mean of two sides. While one is the other upside down, it is turned over, or they would cancel."""

    def __init__(self, rate: float) -> None:
        self._window, self._seen = round(_POLARITY_SECONDS * rate), 0
        self._products, self._sign = np.zeros(3), 1

    def __call__(self, block: np.ndarray) -> np.ndarray:
        starts = range(0, len(block), self._window)
        return join(self._mix(*block[start : start + self._window].T.copy()) for start in starts)

    def _mix(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        one, other = left - left.mean(), right - right.mean()
        # A live stream's pieces are too short to judge alone, so the past fades over about a window.
        self._products *= 0.1 ** (len(left) / self._window)
        self._products += one @ other, one @ one, other @ other
        self._seen += len(left)
        shared, *powers = self._products
        if self._seen >= self._window // 4 and shared**2 > _ALIKE**2 * powers[0] * powers[1]:
            self._sign = 1 if shared > 0 else -1
        return (left + right if self._sign > 0 else left - right) / 2


def convert_blocks(blocks: Iterable[np.ndarray], rate: float, channel: int | None) -> Iterator[np.ndarray]:
    yield from map(converter := Converter(rate, channel), blocks)
    yield from converter.rest()


def join(blocks: Iterable[np.ndarray]) -> np.ndarray:
    pieces = list(blocks) or [np.zeros(0, np.float32)]
    return pieces[0] if len(pieces) == 1 else np.concatenate(pieces)


def _to_mono(block: np.ndarray, channel: int | None) -> np.ndarray:
    channels = block.shape[1]
    if channels == 1:  # So that one `audio.channel` serves a corpus of calls and mono clips.
        return np.ascontiguousarray(block[:, 0])
    if channel is None:
        return block.mean(axis=1)
    if not 0 <= channel < channels:
        raise UnusableUtterance("no such channel", f"channel {channel} of {channels}, which count from 0")
    return np.ascontiguousarray(block[:, channel])
