"""How likely each moment is to be speech, by Silero's voice activity detector."""

from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
from scipy.ndimage import maximum_filter1d, uniform_filter1d

from kospeech.errors import KospeechError

FRAME_SAMPLES = 512
_CONTEXT_SAMPLES = 64

RESTART_FRAMES = 128
"""The detector has a memory, which can drift into doubting a voice. So it often starts afresh."""
_LEAD_FRAMES = 16

QUIET_PEAK = 0.1
"""The detector is deaf to very quiet speech, so a stretch whose peak is lower is raised to this."""
MAX_GAIN = 100
_GAIN_FRAMES = 47


def speech_probabilities(samples: np.ndarray, most_frames: int | None = None) -> np.ndarray:
    """[frames] for [samples] at 16 kHz. It runs on one thread of its own, and many may call it at once."""
    frames = _raise_quiet_stretches(as_frames(samples))[:most_frames]
    context = np.pad(frames[:-1, -_CONTEXT_SAMPLES:], ((1, 0), (0, 0)))
    inputs, state, chances = np.hstack([context, frames]), np.zeros((1, 1, 128), np.float32), []
    for first in range(0, len(inputs), RESTART_FRAMES):
        lead = min(first, _LEAD_FRAMES)
        stretch = {"input": inputs[first - lead : first + RESTART_FRAMES], "h": state, "c": state}
        chances.append(_session().run(["speech_probs"], stretch)[0].reshape(-1)[lead:])
    return np.concatenate(chances)


def as_frames(samples: np.ndarray) -> np.ndarray:
    return np.pad(samples, (0, -len(samples) % FRAME_SAMPLES)).reshape(-1, FRAME_SAMPLES)


def _raise_quiet_stretches(frames: np.ndarray) -> np.ndarray:
    peaks = maximum_filter1d(np.ptp(frames, axis=1) / 2, _GAIN_FRAMES)
    gains = uniform_filter1d(QUIET_PEAK / peaks.clip(QUIET_PEAK / MAX_GAIN, QUIET_PEAK), _GAIN_FRAMES // 4)
    return (frames * gains[:, None]).astype(np.float32)


@cache
def _session() -> Any:
    # The package is not imported, because that sets torch's thread count for the whole process.
    spec = find_spec("silero_vad")
    model = Path(spec.origin if spec and spec.origin else "").parent / "data" / "silero_vad_16k_sequence.onnx"
    if not (model.is_file() and find_spec("onnxruntime")):
        raise KospeechError(
            "Finding speech needs Silero VAD. Run `pip install --upgrade silero-vad onnxruntime`, or set "
            "decode.vad=false."
        )
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    return onnxruntime.InferenceSession(model.read_bytes(), options, ["CPUExecutionProvider"])
