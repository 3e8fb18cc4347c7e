"""Audio that arrives through a pipe, and so cannot be read twice or to its end."""

import wave
from collections.abc import Iterator
from io import BufferedReader, BytesIO
from itertools import chain
from types import SimpleNamespace
from typing import Any

from kospeech.audio.settings import AudioSettings
from kospeech.config import validate
from kospeech.errors import KospeechError

READ_BYTES = 1 << 14
_CONTAINERS = b"OggS", b"fLaC", b"ID3", b"RF64", bytes.fromhex("1a45dfa3")
_REMEDY = "Convert it on the way, with `ffmpeg -i INPUT -f s16le -ar 16000 -ac 1 -`."


def read_pipe(pipe: BufferedReader, settings: AudioSettings) -> tuple[AudioSettings, Iterator[bytes]]:
    """The settings that describe its PCM, and its bytes as they come. A WAV header takes precedence."""
    head, rest = pipe.read(12), iter(lambda: pipe.read1(READ_BYTES), b"")
    if head[:4] == b"RIFF" and head[8:] == b"WAVE":
        return validate(
            AudioSettings, settings.plain() | _wav_format(BytesIO(head), pipe), "The WAV header"
        ), rest
    if head.startswith(_CONTAINERS) or head[4:8] == b"ftyp":
        raise KospeechError(f"Standard input holds a compressed file or a video, and not PCM. {_REMEDY}")
    return settings, chain([head], rest)


def _wav_format(head: BytesIO, pipe: BufferedReader) -> dict[str, Any]:
    """It reads up to the first sample. The declared length is ignored, since a recorder cannot know it."""
    whole: Any = SimpleNamespace(read=lambda count: head.read(count) or pipe.read(count))
    try:
        with wave.open(whole, "rb") as header:
            channels, width, rate, *_ = header.getparams()
    except (wave.Error, EOFError) as error:
        cause = str(error) or "it is cut short"
        raise KospeechError(f"Cannot use the WAV header on standard input ({cause}). {_REMEDY}") from None
    if width > 2:
        raise KospeechError(f"The WAV on standard input has {8 * width} bits, and not 8 or 16. {_REMEDY}")
    return {"pcm_channels": channels, "pcm_rate": rate, "pcm_encoding": "s16le" if width == 2 else "u8"}
