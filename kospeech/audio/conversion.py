"""Samples of any rate and channel count, made into the 16 kHz mono that models hear."""

from collections.abc import Iterable, Iterator

import numpy as np
import soxr

from kospeech.errors import UnusableUtterance

SAMPLE_RATE = 16000


def to_mono_16k(samples: np.ndarray, rate: int, channel: int | None = None) -> np.ndarray:
    """Convert [T] or [T, C] samples to float32 [T']. Integers are scaled by the range of their type."""
    if samples.ndim not in (1, 2) or rate <= 0:
        found = f"got shape {samples.shape} at {rate} Hz"
        raise UnusableUtterance("unreadable audio", f"give [time] or [time, channels] samples; {found}")
    if samples.dtype.kind in "iu":
        half_range = 2.0 ** (8 * samples.itemsize - 1)
        samples = samples / half_range - (samples.dtype.kind == "u")
    frames = samples.astype(np.float32, copy=False)
    return join(convert_blocks([frames[:, None] if frames.ndim == 1 else frames], rate, channel))


def convert_blocks(blocks: Iterable[np.ndarray], rate: int, channel: int | None) -> Iterator[np.ndarray]:
    """Convert float32 blocks [T, C] of one recording, with no seam between them."""
    mono = (_to_mono(block, channel) for block in blocks)
    if rate == SAMPLE_RATE:
        yield from mono
        return
    resampler = soxr.ResampleStream(rate, SAMPLE_RATE, 1)
    yield from map(resampler.resample_chunk, mono)
    yield resampler.resample_chunk(np.zeros(0, np.float32), last=True)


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
