"""Clips, segments and long recordings, read as float32 mono at 16 kHz. Safe to call from many threads."""

import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, suppress
from functools import lru_cache
from pathlib import Path

import numpy as np
import soundfile

from kospeech.audio.io.conversion import SAMPLE_RATE, convert_blocks, join, to_mono_16k
from kospeech.audio.io.formats import AUDIO_SUFFIXES
from kospeech.audio.io.locator import AudioLocator, FileContent
from kospeech.audio.io.recordings import HEAD_BYTES, explain_read_errors, is_raw, open_recording, raw_frames
from kospeech.audio.io.settings import AudioSettings
from kospeech.audio.io.timeline import Recording, Timeline
from kospeech.console import warn
from kospeech.errors import UnusableUtterance
from kospeech.files.archives import open_archive

__all__ = ["AUDIO_SUFFIXES", "SAMPLE_RATE", "AudioSettings", "estimate_seconds", "read_audio", "to_mono_16k"]

MAX_RECORDING_SECONDS = 12 * 3600  # For a recording that is decoded whole, to be cut into segments.

_SILENT_SPAN = 1e-4  # About three steps of 16-bit audio.
_OVERSHOOT_SECONDS = 0.5  # Labels often end a little after their recording.
_TRIM_BELOW_PEAK_DB = 40
_MAX_DAMAGE_SECONDS = 0.25  # A clip that lacks more lacks a syllable or two of its label.
_warn_once = lru_cache(maxsize=4096)(warn)  # Training may read a clip again in every epoch.


def read_audio(locator: AudioLocator, settings: AudioSettings) -> np.ndarray:
    """The samples [T] of one utterance. Raises `UnusableUtterance` unless they are fit to train on."""
    settings = settings.for_clip(locator)
    channel = settings.one_channel if locator.channel is None else locator.channel
    if locator.is_segment:
        samples = _read_segment(locator, channel, settings)
    else:
        with open_recording(locator, settings) as recording:
            samples, timeline = _read_whole(locator, recording, channel, settings.max_seconds)
        _check_damage(timeline, 0, len(samples))
    if not len(samples):
        raise UnusableUtterance("empty audio", "it has no samples")
    span = float(samples.max()) - float(samples.min())
    _check_finite(span)
    if span < _SILENT_SPAN:
        raise UnusableUtterance("silent audio")
    if not settings.trim_silence:
        return samples
    import librosa

    return librosa.effects.trim(samples, top_db=_TRIM_BELOW_PEAK_DB, frame_length=1024, hop_length=256)[0]


def stream_audio(path: Path | FileContent, settings: AudioSettings) -> Iterator[np.ndarray]:
    """Yield a recording of any length as blocks [T], in bounded memory. Silence is no error here."""
    with _open_whole(path, settings) as recording:
        for block in (timeline := Timeline()).blocks(recording.parts, settings.one_channel):
            _check_finite(block)
            if len(block):
                yield block
    for fault in timeline.faults():
        warn(f"{path if isinstance(path, Path) else path.name or 'The audio'} {fault}")


def count_channels(path: Path | FileContent, settings: AudioSettings) -> int:
    with _open_whole(path, settings) as recording:
        return recording.channels


def declared_seconds(content: FileContent, settings: AudioSettings) -> float:
    """The length by its header, which may be wrong."""
    with open_recording(content, settings) as recording:
        return recording.seconds


def _open_whole(path: Path | FileContent, settings: AudioSettings) -> AbstractContextManager[Recording]:
    source = path if isinstance(path, FileContent) else AudioLocator(str(path.absolute()))
    return open_recording(source, settings, thorough=True)


def estimate_seconds(locator: AudioLocator, settings: AudioSettings) -> float:
    """The length by the file's size or header, or 0 if it is unreadable."""
    try:
        end = _file_seconds(locator, settings.for_clip(locator)) if locator.end is None else locator.end
    except UnusableUtterance:
        return 0.0
    return max(end - (locator.start or 0.0), 0.0)


def _file_seconds(locator: AudioLocator, settings: AudioSettings) -> float:
    if locator.member is not None:  # Its size may spare inflating all of it.
        with explain_read_errors():
            archive = open_archive(locator.file)
            head, size = archive.read(locator.member, HEAD_BYTES), archive.size(locator.member)
        if is_raw(locator, head):
            return raw_frames(size, settings) / settings.pcm_rate
        if head[8:16] == b"WAVEfmt " and (byte_rate := int.from_bytes(head[28:32], "little")):
            return (size - 44) / byte_rate
    with open_recording(locator, settings) as recording:
        return recording.seconds


def _read_whole(
    locator: AudioLocator, recording: Recording, channel: int | None, max_seconds: float
) -> tuple[np.ndarray, Timeline]:
    _check_length(recording.seconds if recording.frames else 0, max_seconds)
    blocks, timeline = [], Timeline()
    for block in timeline.blocks(recording.parts, channel):
        blocks.append(block)
        _check_length(timeline.samples / SAMPLE_RATE, max_seconds)  # Not every format declares a length.
    for fault in timeline.faults():
        _warn_once(f"{AudioLocator(locator.file, locator.member)} {fault}")
    return join(blocks), timeline


def _check_damage(timeline: Timeline, start: int, stop: int) -> None:
    if (lost := timeline.seconds_lost(start, stop)) > _MAX_DAMAGE_SECONDS:
        raise UnusableUtterance("damaged audio", f"{lost:.2f} s of it cannot be decoded")


class _LastRecording(threading.local):
    """What this thread last decoded whole, or why it could not: its next segment is likely there too."""

    key: object = None
    outcome: tuple[np.ndarray, Timeline] | UnusableUtterance


_last = _LastRecording()


def _read_segment(locator: AudioLocator, channel: int | None, settings: AudioSettings) -> np.ndarray:
    """Seek where that is cheap and exact. Otherwise decode the whole recording, and keep it."""
    with explain_read_errors():
        key = (locator.file, locator.member, channel, settings, Path(locator.file).stat().st_mtime_ns)
    if _last.key != key and locator.member is None:
        with open_recording(locator, settings) as recording:
            if frames := recording.frames:
                span = _span(locator, frames.rate, frames.length, settings)
                with suppress(soundfile.LibsndfileError):  # A damaged FLAC file is decoded whole.
                    return join(convert_blocks(frames.blocks(*span), frames.rate, channel))
    if _last.key != key:
        try:
            with open_recording(locator, settings) as recording:
                _last.outcome = _read_whole(locator, recording, channel, MAX_RECORDING_SECONDS)
        except UnusableUtterance as error:
            _last.outcome = error
        _last.key = key
    if isinstance(_last.outcome, UnusableUtterance):
        raise UnusableUtterance(_last.outcome.reason, _last.outcome.detail)
    samples, timeline = _last.outcome
    start, stop = _span(locator, SAMPLE_RATE, len(samples), settings)
    _check_damage(timeline, start, stop)
    return samples[start:stop].copy()


def _span(locator: AudioLocator, rate: int, frames: int, settings: AudioSettings) -> tuple[int, int]:
    """The first frame of a segment, and the one after its last."""
    length = frames / rate
    start, end = locator.start or 0.0, length if locator.end is None else locator.end
    if not 0 <= start < min(end, length) or end > length + _OVERSHOOT_SECONDS:
        detail = f"{start:.2f} s to {end:.2f} s, in a recording of {length:.2f} s"
        raise UnusableUtterance("segment outside its recording", detail)
    _check_length(end - start, settings.max_seconds)
    return round(start * rate), min(round(end * rate), frames)


def _check_length(seconds: float, max_seconds: float) -> None:
    if seconds > max_seconds:
        remedy = "" if max_seconds == MAX_RECORDING_SECONDS else " or raise audio.max_seconds"
        raise UnusableUtterance("audio too long", f"it is over {max_seconds:g} s; cut it{remedy}")


def _check_finite(values: float | np.ndarray) -> None:
    if not np.isfinite(values).all():
        raise UnusableUtterance("NaN in audio", "some samples are NaN or infinite")
