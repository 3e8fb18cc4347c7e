"""An open audio file of any format, which gives blocks of samples at its own rate."""

import io
import os
import re
import stat
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import BinaryIO

import numpy as np
import soundfile

from kospeech.audio.io import headers
from kospeech.audio.io.ffmpeg import open_track
from kospeech.audio.io.formats import RAW_SUFFIXES
from kospeech.audio.io.locator import AudioLocator, FileContent
from kospeech.audio.io.settings import AudioSettings
from kospeech.audio.io.timeline import Frames, Gap, Recording, Stretch
from kospeech.errors import KospeechError, UnusableUtterance
from kospeech.files.archives import open_archive
from kospeech.files.names import suffix_of
from kospeech.files.text import check_size

MAX_MEMBER_BYTES = 1 << 32  # A member of a zip is decoded from memory.
HEAD_BYTES = 36

_BUFFER_BYTES = 512  # For the small reads of a header.
_RATES = range(1000, 768_001)
RAW_FORMATS = {
    "s16le": ("PCM_16", "LITTLE", 2),
    "s16be": ("PCM_16", "BIG", 2),
    "u8": ("PCM_U8", "FILE", 1),
    "f32le": ("FLOAT", "LITTLE", 4),
    "mulaw": ("ULAW", "FILE", 1),
    "alaw": ("ALAW", "FILE", 1),
}
_LIBSNDFILE_MARKS = b"RIFF", b"RIFX", b"RF64", b"riff", b"FORM", b"fLaC", b"OggS", b"caff", b".snd", b"NIST"
_LIBSNDFILE_SUFFIXES = ".gsm", ".vox"  # They have no header, and libsndfile goes by the name.
_SHORT_DATA = re.compile(r"^\s*(?:data|SSND|Riff size)\s*: (\d+) \(should be (\d+)\)", re.MULTILINE)
_COMPRESSED = "FLAC", "OGG", "MP3"
_SAMPLES_AT_ONCE = 120 * 48000 * 2


@contextmanager
def open_recording(
    source: AudioLocator | FileContent, settings: AudioSettings, thorough: bool = False
) -> Iterator[Recording]:
    """Open the whole file that `source` points into. Failures, in reading too, are `UnusableUtterance`.

    Only a `thorough` reading searches a FLAC file for a second one, because that would slow every corpus.
    """
    # Bytes in memory are read as a zip's member is.
    locator = AudioLocator("", source.name) if isinstance(source, FileContent) else source
    with explain_read_errors(), _open_bytes(source) as stream, ExitStack() as stack:
        size = stream.seek(0, os.SEEK_END)
        head = headers.read_at(stream, 0, HEAD_BYTES)
        if not size:
            raise UnusableUtterance("empty audio", "the file has no bytes")
        if is_raw(locator, head):
            yield _open_raw(stream, size, settings, stack).recording(settings.pcm_channels)
        elif (thorough or head[:4] != b"fLaC") and len(files := headers.joined_files(stream, head, size)) > 1:
            yield _joined(stream, files, settings.track)
        else:
            yield _open_file(locator, stream, head, size, settings.track, stack)


def _joined(stream: BinaryIO, files: list[tuple[int, int]], track: int | None) -> Recording:
    def each() -> Iterator[Recording]:
        for start, stop in files:
            with ExitStack() as stack:
                file = io.BytesIO(data := headers.read_at(stream, start, stop - start))
                yield _open_file(AudioLocator("", ""), file, data[:HEAD_BYTES], len(data), track, stack)

    seconds, channels = zip(*((one.seconds, one.channels) for one in each()), strict=True)
    return Recording(sum(seconds), max(channels), (part for one in each() for part in one.parts))


def _open_file(
    locator: AudioLocator, stream: BinaryIO, head: bytes, size: int, track: int | None, stack: ExitStack
) -> Recording:
    """libsndfile is the quicker to open a file, but only FFmpeg keeps the time where one is damaged."""
    outgrew = _is_wav(head) and headers.wav_outgrew_header(stream, size)

    def by_ffmpeg() -> Recording:
        return stack.enter_context(open_track(stream, track, to_the_end=outgrew))

    is_known = head.startswith(_LIBSNDFILE_MARKS) or suffix_of(locator.file) in _LIBSNDFILE_SUFFIXES
    if outgrew or not (is_known or headers.is_indexed_mp3(stream, size)):
        return by_ffmpeg()
    try:
        sound = stack.enter_context(soundfile.SoundFile(_for_libsndfile(locator, stream)))
    except soundfile.LibsndfileError:
        return by_ffmpeg()
    _check(sound, kind := sound.format)
    if not 0 < sound.frames < sys.maxsize or (kind != "MP3" and sound.subtype.startswith("MPEG")):
        return by_ffmpeg()  # It states no length, or one that libsndfile can only estimate.
    frames = _frames_of(sound, sound.frames)

    def decoded() -> Iterator[Stretch | Gap]:
        """libsndfile passes over damage, which shows only at the end. So it gets what fits in one read."""
        clip = np.zeros(0)
        with suppress(soundfile.LibsndfileError):
            clip = frames.read(frames.length) if frames.length * sound.channels <= _SAMPLES_AT_ONCE else clip
        yield from [Stretch([clip], frames.rate)] if len(clip) == frames.length else by_ffmpeg().parts

    seconds, channels, parts, _ = frames.recording(sound.channels)
    exact = frames if kind not in ("MP3", "OGG") and sound.seekable() else None
    return Recording(seconds, channels, decoded() if kind in _COMPRESSED else parts, exact)


@contextmanager
def explain_read_errors() -> Iterator[None]:
    try:
        yield
    except UnusableUtterance:
        raise
    except FileNotFoundError as error:
        raise UnusableUtterance("missing audio", "there is no such file") from error
    except soundfile.LibsndfileError as error:
        raise UnusableUtterance("unreadable audio", error.error_string) from error
    except (OSError, KospeechError) as error:
        raise UnusableUtterance("unreadable audio", getattr(error, "strerror", "") or str(error)) from error


def is_raw(locator: AudioLocator, head: bytes) -> bool:
    """Only WAV's mark is looked for in a .pcm: raw samples pass for other formats' shorter marks."""
    return suffix_of(locator.member or locator.file) in RAW_SUFFIXES and not _is_wav(head)


def _is_wav(head: bytes) -> bool:
    return head[:4] == b"RIFF" and head[8:12] == b"WAVE"


def raw_frames(size: int, settings: AudioSettings) -> int:
    """Whole frames only: each of KsponSpeech's eval clips ends in a spare byte."""
    return size // _frame_bytes(settings)


def decode_raw(data: bytes, settings: AudioSettings) -> tuple[np.ndarray, bytes]:
    """The frames [T, C] in a piece of headerless audio, and the bytes of any that it only begins."""
    if not (frames := raw_frames(len(data), settings)):
        return np.zeros((0, settings.pcm_channels), np.float32), data
    with ExitStack() as stack:
        block = _open_raw(io.BytesIO(data), len(data), settings, stack).read(frames)
    return block, data[frames * _frame_bytes(settings) :]


def _frame_bytes(settings: AudioSettings) -> int:
    return RAW_FORMATS[settings.pcm_encoding][2] * settings.pcm_channels


def _open_bytes(locator: AudioLocator | FileContent) -> BinaryIO:
    if isinstance(locator, FileContent):
        return io.BytesIO(locator.data)
    if locator.member is None:
        if not stat.S_ISREG(os.stat(locator.file).st_mode):  # noqa: PTH116 (A Path would slow each clip.)
            # Opening a pipe would wait for ever.
            raise UnusableUtterance("unreadable audio", "it is not an ordinary file; save the audio to one")
        return open(locator.file, "rb", buffering=_BUFFER_BYTES)  # noqa: PTH123
    archive = open_archive(locator.file)
    check_size(archive.size(locator.member), MAX_MEMBER_BYTES, locator.member)
    return io.BytesIO(archive.read(locator.member))


def _open_raw(stream: BinaryIO, size: int, settings: AudioSettings, stack: ExitStack) -> Frames:
    rate, channels, count = settings.pcm_rate, settings.pcm_channels, raw_frames(size, settings)
    stream.seek(0)
    if settings.pcm_encoding != "s16le" or channels > 1:
        subtype, endian, _ = RAW_FORMATS[settings.pcm_encoding]
        sound = soundfile.SoundFile(stream, "r", rate, channels, subtype, endian, "RAW")
        return _frames_of(stack.enter_context(sound), count)

    def read(count: int) -> np.ndarray:  # KsponSpeech's format skips libsndfile's overhead.
        data = stream.read(2 * count)
        return _scaled(np.frombuffer(data, "<i2", len(data) // 2)[:, None])

    return Frames(rate, count, read, lambda frame: stream.seek(2 * frame))


def _frames_of(sound: soundfile.SoundFile, count: int) -> Frames:
    def read(count: int) -> np.ndarray:
        if sound.subtype == "PCM_16":  # NumPy scales it sooner than libsndfile does.
            return _scaled(sound.read(count, "int16", always_2d=True))
        return sound.read(count, "float32", always_2d=True)

    return Frames(sound.samplerate, count, read, sound.seek)


def _scaled(frames: np.ndarray) -> np.ndarray:
    return np.multiply(frames, 1 / 32768, dtype=np.float32)


def _for_libsndfile(locator: AudioLocator, stream: BinaryIO) -> BinaryIO | str | bytes:
    """A path where possible, as libsndfile then reads without the GIL."""
    stream.seek(0)
    if locator.member is not None:
        return stream
    if suffix_of(locator.file) == ".raw":  # soundfile would go by the name, and not look for the header.
        return io.BytesIO(stream.read())
    return locator.file if sys.platform == "win32" else os.fsencode(locator.file)


def _check(sound: soundfile.SoundFile, kind: str) -> None:
    """libsndfile reads a truncated AIFF or Ogg without complaint, and admits it only in its log."""
    log = "" if kind in ("WAV", "WAVEX", "FLAC") else sound.extra_info
    for declared, found in _SHORT_DATA.findall(log):
        if int(declared) < headers.UNKNOWN_SIZE:
            headers.check_whole(int(found), int(declared))
    if "lacks an end-of-stream bit" in log:
        raise UnusableUtterance("truncated audio", "the Ogg stream has no end")
    if sound.samplerate not in _RATES:
        raise UnusableUtterance("unreadable audio", f"its header gives a rate of {sound.samplerate} Hz")
