"""Finding speech with Silero's detector, and cutting a recording at its pauses, a minute or so at a time."""

from collections.abc import Iterable, Iterator
from functools import cache
from importlib.util import find_spec
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy.ndimage import maximum_filter1d, uniform_filter1d

from kospeech.audio.io.reading import SAMPLE_RATE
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

# In frames of 32 ms.
PAUSE = 16
LONG_PAUSE = 62
MARGIN = 12
TAIL = 5
NEAR = 480
WINDOW = 1875
OPENING = 24
SURE_FRAMES = 5

POSSIBLE, FAINT, LIKELY, SURE = 0.15, 0.3, 0.7, 0.95
SILENCE_DB = -80


class AudioSpan(NamedTuple):
    start: float
    """In seconds from the start of the recording."""
    samples: np.ndarray


def cut_at_pauses(
    blocks: Iterable[np.ndarray],
    max_seconds: float,
    vad: bool = True,
    keep_whole: bool = True,
    join: bool = False,
) -> Iterator[AudioSpan]:
    """Yield the stretches of speech, none longer than `max_seconds`. Without `vad`, everything is speech.

    With `keep_whole`, a clip that is short enough and holds any speech comes out as evaluation would read it.
    With `join`, a piece goes on through short pauses for as long as it may.
    """
    longest = int(max_seconds * SAMPLE_RATE / FRAME_SAMPLES)
    enough = max(3 * longest, WINDOW) * FRAME_SAMPLES
    held, offset = np.zeros(0, np.float32), 0

    def spans_of(samples: np.ndarray) -> list[tuple[int, int]]:
        spans = _spans(samples, longest, vad)
        return _joined(spans, longest) if join else spans

    def piece(first: int, last: int) -> AudioSpan:
        start = first * FRAME_SAMPLES
        if vad:  # Even the digital silence within its first frame can cost a small model the first word.
            start += int((np.abs(held[start : start + FRAME_SAMPLES]) > 10 ** (SILENCE_DB / 20)).argmax())
        return AudioSpan((offset + start) / SAMPLE_RATE, held[start : last * FRAME_SAMPLES].copy())

    for block in blocks:
        held = np.concatenate([held, block])
        while len(held) >= enough:
            # What ends near the edge may go on, or not be sure yet, so it waits for the next round.
            edge = enough // FRAME_SAMPLES - 4 * PAUSE
            spans = spans_of(held[:enough])
            done = [(first, last) for first, last in spans if last < edge]
            yield from (piece(*span) for span in done)
            used = min([edge, *(first for first, _ in spans[len(done) :])]) * FRAME_SAMPLES
            held, offset = held[used:], offset + used
    is_clip = keep_whole and not offset and 0 < len(held) <= max_seconds * SAMPLE_RATE
    if is_clip and (not vad or _may_be_speech(held)):
        yield AudioSpan(0.0, held)
    elif len(held) and not is_clip:
        yield from (piece(*span) for span in spans_of(held))


def _may_be_speech(clip: np.ndarray) -> bool:
    """A clip that somebody hands over is very likely speech, so a faint sign of it is enough."""
    for frames in (OPENING, None):  # Most clips open with speech, and then the rest need not be heard.
        chances = speech_probabilities(clip, frames)
        if (chances > FAINT).sum() >= SURE_FRAMES or (chances > SURE).sum() >= 2:
            return True
    return False


def _spans(samples: np.ndarray, longest: int, vad: bool) -> list[tuple[int, int]]:
    """The first frame of each piece, and the one after its last."""
    levels = 10 * np.log10(_as_frames(samples).var(1).clip(min=1e-12))
    chances = speech_probabilities(samples) if vad else np.ones(len(levels))
    liveliness = uniform_filter1d(levels + 30 * chances, 5)
    spans = []
    for first, last in _with_margins(list(_speech(chances)), levels > SILENCE_DB):
        while last - first > longest:
            earliest, latest = first + longest // 4, min(first + longest, last - longest // 4)
            cut = earliest + int(liveliness[earliest:latest].argmin())
            spans.append((first, cut))
            first = cut
        spans.append((first, last))
    return spans


def _joined(spans: list[tuple[int, int]], longest: int) -> list[tuple[int, int]]:
    joined = spans[:1]
    for first, last in spans[1:]:
        if first - joined[-1][1] <= LONG_PAUSE and last - joined[-1][0] <= longest:
            first = joined.pop()[0]
        joined.append((first, last))
    return joined


def _speech(chances: np.ndarray) -> Iterator[tuple[int, int]]:
    """Tones and cries can seem likely to be speech, so that counts only near a stretch which surely is."""
    possible, near_speech = np.flatnonzero(chances > POSSIBLE), np.zeros(len(chances), bool)
    runs = [run for run in np.split(possible, np.flatnonzero(np.diff(possible) > PAUSE) + 1) if len(run)]
    for run in runs:
        if (chances[run] > SURE).sum() >= np.clip(len(run) / 4, 2, SURE_FRAMES):
            near_speech[max(run[0] - NEAR, 0) : run[-1] + NEAR] = True
    for run in runs:
        if chances[run].max() > LIKELY and near_speech[run].any():
            yield int(run[0]), int(run[-1]) + 1


def _with_margins(spans: list[tuple[int, int]], is_sound: np.ndarray) -> Iterator[tuple[int, int]]:
    """The margins are for soft onsets and endings.

    Digital silence holds none and misleads a model, but a piece ends in a `TAIL` of it, as clips do.
    """
    bounds = [0, *((before[1] + after[0]) // 2 for before, after in pairwise(spans)), len(is_sound)]
    for (first, last), (least, most) in zip(spans, pairwise(bounds), strict=False):
        earliest, latest = max(first - MARGIN, least), min(last + MARGIN, most)
        before = is_sound[earliest:first]
        sound_ends = earliest + len(np.trim_zeros(is_sound[earliest:latest], "b"))
        yield first - len(np.trim_zeros(before, "f")), min(max(last, sound_ends + TAIL), latest)


def speech_probabilities(samples: np.ndarray, most_frames: int | None = None) -> np.ndarray:
    """[frames] for [samples] at 16 kHz. It runs on one thread of its own, and many may call it at once."""
    frames = _raise_quiet_stretches(_as_frames(samples))[:most_frames]
    context = np.pad(frames[:-1, -_CONTEXT_SAMPLES:], ((1, 0), (0, 0)))
    inputs, state, chances = np.hstack([context, frames]), np.zeros((1, 1, 128), np.float32), []
    for first in range(0, len(inputs), RESTART_FRAMES):
        lead = min(first, _LEAD_FRAMES)
        stretch = {"input": inputs[first - lead : first + RESTART_FRAMES], "h": state, "c": state}
        chances.append(_session().run(["speech_probs"], stretch)[0].reshape(-1)[lead:])
    return np.concatenate(chances)


def _as_frames(samples: np.ndarray) -> np.ndarray:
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
