"""Audio that arrives through a pipe, and so cannot be read twice or to its end."""

from collections.abc import Iterator
from io import BufferedReader, BytesIO
from itertools import chain
from typing import Any

import soundfile

from kospeech.audio.recordings import RAW_FORMATS
from kospeech.audio.settings import AudioSettings
from kospeech.config import validate
from kospeech.errors import KospeechError

READ_BYTES = 1 << 12
MAX_HEADER_BYTES = 1 << 20
_MARKS = b"RIFF", b"RF64", b"OggS", b"fLaC", b"ID3", b"FORM", b".snd", b"\x1aE\xdf\xa3"
_ENCODINGS = {subtype: name for name, (subtype, endian, _) in RAW_FORMATS.items() if endian != "BIG"}
_REMEDY = "Convert it on the way, with `ffmpeg -i INPUT -f s16le -ar 16000 -ac 1 -`."


def is_file(head: bytes) -> bool:
    """Whether these first bytes are those of an audio file or a video, and so not samples."""
    return head.startswith(_MARKS) or head[4:8] == b"ftyp"


def read_pipe(pipe: BufferedReader, settings: AudioSettings) -> tuple[AudioSettings, Iterator[bytes]]:
    """The settings that describe its PCM, and its bytes as they come. A WAV header takes precedence."""
    head, rest = pipe.read(12), iter(lambda: pipe.read1(READ_BYTES), b"")
    if head[:4] == b"RIFF" and head[8:] == b"WAVE":
        return validate(AudioSettings, settings.plain() | _wav_format(pipe), "The WAV header"), rest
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
    return {
        "pcm_channels": found.channels,
        "pcm_rate": found.samplerate,
        "pcm_encoding": _ENCODINGS[found.subtype],
    }
