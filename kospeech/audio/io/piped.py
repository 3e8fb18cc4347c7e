"""Audio that arrives through a pipe, and so cannot be read twice or to its end."""

from collections.abc import Iterator
from io import BufferedReader, BytesIO
from itertools import chain
from typing import Any

import soundfile

from kospeech.audio.io.ffmpeg import is_bare_stream
from kospeech.audio.io.formats import MPEG_FRAME, has_mark
from kospeech.audio.io.locator import PcmFormat
from kospeech.audio.io.recordings import RAW_FORMATS
from kospeech.audio.io.settings import AudioSettings
from kospeech.config import validate
from kospeech.errors import KospeechError

READ_BYTES = 1 << 12
MAX_HEADER_BYTES = 1 << 20
TELLING_BYTES = 1 << 13  # They hold a few frames of MP3 or AAC at any bit rate.
_ENCODINGS = {subtype: name for name, (subtype, endian, _) in RAW_FORMATS.items() if endian != "BIG"}
_REMEDY = "Convert it on the way, with `ffmpeg -i INPUT -f s16le -ar 16000 -ac 1 -`."


def is_file(head: bytes) -> bool:
    """Whether these first bytes are those of an audio file or a video, and so not samples."""
    frames = [found.start() for found in MPEG_FRAME.finditer(head)]  # A broadcast may be joined in mid-frame.
    return has_mark(head) or (len(frames) > 2 and is_bare_stream(head[frames[0] :]))


def read_pipe(pipe: BufferedReader, settings: AudioSettings) -> tuple[AudioSettings, Iterator[bytes]]:
    """The settings that describe its PCM, and its bytes as they come. A WAV header takes precedence."""
    head, rest = pipe.read(12), iter(lambda: pipe.read1(READ_BYTES), b"")
    if head[:4] == b"RIFF" and head[8:] == b"WAVE":
        return validate(AudioSettings, settings.plain() | _wav_format(pipe), "The WAV header"), rest
    # Live PCM must not be kept waiting, so only what begins as a frame does is read further than it has come.
    head += pipe.read(TELLING_BYTES) if MPEG_FRAME.match(head) else pipe.read1(TELLING_BYTES)
    if is_file(head):
        raise KospeechError(f"Standard input holds a file that is neither WAV nor PCM. {_REMEDY}")
    return settings, chain([head], rest)


def _wav_format(pipe: BufferedReader) -> dict[str, Any]:
    """It reads up to the first sample. The declared lengths are ignored, as a recorder cannot know them."""
    unknown = b"\xff" * 4
    header = b"RIFF" + unknown + b"WAVE"
    while (start := pipe.read(8)) and start[:4] != b"data":
        if len(header) + (size := int.from_bytes(start[4:], "little")) > MAX_HEADER_BYTES:
            raise KospeechError(f"The WAV header on standard input is over 1 MB. {_REMEDY}")
        header += start + pipe.read(size + size % 2)
    try:
        found = soundfile.info(BytesIO(header + b"data" + unknown + bytes(256)))
    except soundfile.LibsndfileError as error:
        raise KospeechError(f"Cannot use the WAV header on standard input. {error.error_string}") from None
    if found.subtype not in _ENCODINGS:
        raise KospeechError(f"The WAV on standard input is {found.subtype_info}. {_REMEDY}")
    return PcmFormat(found.samplerate, _ENCODINGS[found.subtype], found.channels)._asdict()
