"""An open audio file of any format, which gives blocks of samples at its own rate."""

import io
import os
import re
import stat
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import BinaryIO

import numpy as np
import soundfile

from kospeech.audio import ffmpeg
from kospeech.audio.locator import AudioLocator, FileContent
from kospeech.audio.settings import AudioSettings
from kospeech.errors import KospeechError, UnusableUtterance
from kospeech.files.archives import open_archive
from kospeech.files.names import suffix_of
from kospeech.files.text import check_size

RAW_SUFFIXES = frozenset({".pcm", ".raw"})
AUDIO_SUFFIXES = RAW_SUFFIXES | {".wav", ".flac", ".ogg", ".oga", ".opus", ".mp3", ".m4a", ".aac"}
MAX_MEMBER_BYTES = 1 << 32  # A member of a zip is decoded from memory.
HEAD_BYTES = 36

_RATES = range(1000, 768_001)
_BLOCK_FRAMES = 1 << 19  # Nearly every clip fits in one block.
RAW_FORMATS = {
    "s16le": ("PCM_16", "LITTLE", 2),
    "s16be": ("PCM_16", "BIG", 2),
    "u8": ("PCM_U8", "FILE", 1),
    "f32le": ("FLOAT", "LITTLE", 4),
    "mulaw": ("ULAW", "FILE", 1),
    "alaw": ("ALAW", "FILE", 1),
}
_SHORT_DATA = re.compile(r"^\s*(?:data|SSND|Riff size)\s*: (\d+) \(should be (\d+)\)", re.MULTILINE)
_UNKNOWN_SIZE = 0x7FFF0000  # A program that writes to a pipe declares about 2 or 4 GB.


@dataclass(frozen=True, slots=True)
class Recording:
    """`read(count)` gives up to `count` float32 frames [T, C]. `seek` is set if it is cheap and exact."""

    rate: int
    frames: int | None
    read: Callable[[int], np.ndarray]
    seek: Callable[[int], object] | None = None
    slack_frames: int = 0
    estimated_seconds: float = 0.0
    """For one whose exact number of `frames` is not known."""

    def blocks(self, start: int = 0, stop: int | None = None) -> Iterator[np.ndarray]:
        """Yield the frames from `start` to `stop`, and raise if there are fewer than the header declares."""
        if start and self.seek:
            self.seek(start)
        position, stop = start, self.frames if stop is None else stop
        while stop is None or position < stop:
            block = self.read(_BLOCK_FRAMES if stop is None else min(_BLOCK_FRAMES, stop - position))
            if not len(block):
                break
            position += len(block)
            yield block
        if stop is not None and position < stop - self.slack_frames:
            found, declared = position / self.rate, stop / self.rate
            raise UnusableUtterance("truncated audio", f"it ends at {found:.2f} s of {declared:.2f} s")


@contextmanager
def open_recording(source: AudioLocator | FileContent, settings: AudioSettings) -> Iterator[Recording]:
    """Open the whole file that `source` points into. Failures, in reading too, are `UnusableUtterance`."""
    locator = (
        AudioLocator("", source.name) if isinstance(source, FileContent) else source
    )  # As a zip's member.
    with explain_read_errors(), _open_bytes(source) as stream:
        head = stream.read(HEAD_BYTES)
        size = stream.seek(0, os.SEEK_END)
        stream.seek(0)
        if not size:
            raise UnusableUtterance("empty audio", "the file has no bytes")
        if is_raw(locator, head):
            with _open_raw(stream, size, settings) as recording:
                yield recording
        elif ffmpeg.is_needed(head, stream):
            with ffmpeg.decode(stream, _BLOCK_FRAMES) as (rate, seconds, blocks):
                yield Recording(
                    rate, None, lambda _: next(blocks, np.zeros((0, 1))), estimated_seconds=seconds
                )
        else:
            with soundfile.SoundFile(_for_libsndfile(locator, stream)) as sound:
                yield _checked(sound)


@contextmanager
def explain_read_errors() -> Iterator[None]:
    try:
        yield
    except UnusableUtterance:
        raise
    except FileNotFoundError as error:
        raise UnusableUtterance("missing audio", "there is no such file") from error
    except soundfile.LibsndfileError as error:
        reason = "truncated audio" if "lost sync" in error.error_string else "unreadable audio"
        raise UnusableUtterance(reason, error.error_string) from error
    except (OSError, KospeechError) as error:
        raise UnusableUtterance("unreadable audio", getattr(error, "strerror", "") or str(error)) from error


def is_raw(locator: AudioLocator, head: bytes) -> bool:
    """Only WAV's mark is looked for in a .pcm: raw samples pass for other formats' shorter marks."""
    is_wav = head[:4] == b"RIFF" and head[8:12] == b"WAVE"
    return suffix_of(locator.member or locator.file) in RAW_SUFFIXES and not is_wav


def raw_frames(size: int, settings: AudioSettings) -> int:
    """Whole frames only: each of KsponSpeech's eval clips ends in a spare byte."""
    return size // _frame_bytes(settings)


def decode_raw(data: bytes, settings: AudioSettings) -> tuple[np.ndarray, bytes]:
    """The frames [T, C] in a piece of headerless audio, and the bytes of any that it only begins."""
    if not (frames := raw_frames(len(data), settings)):
        return np.zeros((0, settings.pcm_channels), np.float32), data
    with _open_raw(io.BytesIO(data), len(data), settings) as recording:
        return recording.read(frames), data[frames * _frame_bytes(settings) :]


def _frame_bytes(settings: AudioSettings) -> int:
    return RAW_FORMATS[settings.pcm_encoding][2] * settings.pcm_channels


def _open_bytes(locator: AudioLocator | FileContent) -> BinaryIO:
    if isinstance(locator, FileContent):
        return io.BytesIO(locator.data)
    if locator.member is None:
        if not stat.S_ISREG(Path(locator.file).stat().st_mode):  # Opening a pipe would wait for ever.
            raise UnusableUtterance("unreadable audio", "it is not an ordinary file; save the audio to one")
        return Path(locator.file).open("rb", buffering=0)
    archive = open_archive(locator.file)
    check_size(archive.size(locator.member), MAX_MEMBER_BYTES, locator.member)
    return io.BytesIO(archive.read(locator.member))


@contextmanager
def _open_raw(stream: BinaryIO, size: int, settings: AudioSettings) -> Iterator[Recording]:
    rate, channels, frames = settings.pcm_rate, settings.pcm_channels, raw_frames(size, settings)
    if (
        settings.pcm_encoding == "s16le" and channels == 1
    ):  # KsponSpeech's format skips libsndfile's overhead.

        def read(count: int) -> np.ndarray:
            data = stream.read(2 * count)
            return np.frombuffer(data, "<i2", len(data) // 2)[:, None] * np.float32(1 / 32768)

        yield Recording(rate, frames, read, lambda frame: stream.seek(2 * frame))
    else:
        subtype, endian, _ = RAW_FORMATS[settings.pcm_encoding]
        with soundfile.SoundFile(stream, "r", rate, channels, subtype, endian, "RAW") as sound:
            yield Recording(rate, frames, partial(sound.read, dtype="float32", always_2d=True), sound.seek)


def _for_libsndfile(locator: AudioLocator, stream: BinaryIO) -> BinaryIO | str | bytes:
    """A path where possible, as libsndfile then reads without the GIL."""
    if locator.member is not None:
        return stream
    if suffix_of(locator.file) == ".raw":  # soundfile would go by the name, and not look for the header.
        return io.BytesIO(stream.read())
    return locator.file if sys.platform == "win32" else os.fsencode(locator.file)


def _checked(sound: soundfile.SoundFile) -> Recording:
    """libsndfile reads a truncated WAV or Ogg without complaint, and admits it only in its log."""
    log = sound.extra_info
    for declared, found in _SHORT_DATA.findall(log):
        if int(found) + 1 < int(declared) < _UNKNOWN_SIZE:
            raise UnusableUtterance("truncated audio", f"it has {found} of {declared} bytes")
    if "lacks an end-of-stream bit" in log:
        raise UnusableUtterance("truncated audio", "the Ogg stream has no end")
    if sound.samplerate not in _RATES:
        raise UnusableUtterance("unreadable audio", f"its header gives a rate of {sound.samplerate} Hz")
    frames = sound.frames if sound.frames < sys.maxsize else None
    is_exact = sound.format not in ("MP3", "OGG") and sound.seekable()
    # The length of an MP3 with no index is estimated from its bit rate.
    slack = sound.frames // 100 + 2304 if sound.format == "MP3" else 0
    read = partial(sound.read, dtype="float32", always_2d=True)
    return Recording(sound.samplerate, frames, read, sound.seek if is_exact else None, slack)
