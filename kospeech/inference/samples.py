"""Samples that a Python caller gives, checked for the mistakes that would turn into junk text."""

import numpy as np
import torch

from kospeech.errors import KospeechError

LOUDEST_FLOAT = 8.0
"""Mixing and resampling may overshoot 1, but not by this much."""
_EXPECTED = "Audio should be a path, a file, its bytes, or an array of samples with its rate in sample_rate"


def check_rate(sample_rate: object) -> None:
    if not isinstance(sample_rate, int | float | np.number) or not 1000 <= sample_rate <= 768_000:
        raise KospeechError(f"sample_rate should be in hertz, such as 16000, but is {sample_rate!r}.")


def checked_samples(audio: object) -> np.ndarray:
    """[time] or [time, channels]."""
    samples = checked_values(audio, "Audio should be a path, or")
    check_range(samples, spare_bits=8)
    has_channels_first = samples.ndim == 2 and len(samples) < samples.shape[1]  # As in torchaudio.
    return samples.T if has_channels_first else samples


def checked_values(audio: object, expected: str) -> np.ndarray:
    """`expected` begins the message for anything that is not samples."""
    samples = _as_array(audio)
    if samples.ndim not in (1, 2) or samples.dtype.kind not in "fiu" or not np.isfinite(samples).all():
        found = f"{samples.dtype} {samples.shape}" if samples.ndim else f"a {type(audio).__name__}"
        raise KospeechError(f"{expected} finite samples in one or two dimensions, but is {found}.")
    if samples.dtype.kind == "f" and (peak := _peak(samples)) > LOUDEST_FLOAT:
        raise KospeechError(
            f"Float samples should be from -1 to 1, but these reach {peak:,.0f}. Divide them by their full "
            "scale, which is 32768 for 16-bit audio."
        )
    return samples


def check_range(samples: np.ndarray, spare_bits: int) -> None:
    """Wide integers that leave so many of their top bits unused are narrower audio in the wrong type."""
    is_wide = samples.dtype.kind != "f" and samples.itemsize > 2
    if is_wide and 0 < (peak := _peak(samples)) <= 2.0 ** (8 * samples.itemsize - 1 - spare_bits):
        raise KospeechError(
            f"{samples.dtype} samples are expected to fill the range of that type, but these reach only "
            f"{peak:,.0f}. Give 16-bit audio as int16, and any other as floats from -1 to 1."
        )


def _peak(samples: np.ndarray) -> float:
    return max(float(samples.max(initial=0)), -float(samples.min(initial=0)))


def _as_array(audio: object) -> np.ndarray:
    if isinstance(audio, torch.Tensor):
        return (audio.float() if audio.dtype == torch.bfloat16 else audio).detach().cpu().numpy()
    if isinstance(audio, tuple) and len(audio) == 2 and np.isscalar(audio[0]) != np.isscalar(audio[1]):
        raise KospeechError(f"{_EXPECTED}, but is a tuple. Call transcribe(audio, sample_rate=rate).")
    try:
        return np.asarray(audio)
    except (ValueError, TypeError):
        raise KospeechError(f"{_EXPECTED}, but is a {type(audio).__name__} of unequal parts.") from None
