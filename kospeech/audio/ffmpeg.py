"""What libsndfile cannot read, such as M4A, decoded by the ffmpeg program."""

import shutil
import struct
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import BinaryIO

import numpy as np

from kospeech.errors import UnusableUtterance

TYPICAL_BYTES_PER_SECOND = 12_000

# With the formats named, a playlist that poses as audio cannot make ffmpeg open anything else.
_INPUT_OPTIONS = "-nostdin -v error -xerror -protocol_whitelist file -format_whitelist mov,aac,mp3,flac"
# Sun AU has a header of six integers, which can be written to a pipe before the length is known.
_OUTPUT_OPTIONS = "-map 0:a:0 -c:a pcm_f32be -f au pipe:1"
_AU_HEADER = struct.Struct(">6I")


def is_needed(head: bytes) -> bool:
    """Whether a file that starts with `head` is an MP4 container or a bare AAC stream."""
    return head[4:8] == b"ftyp" or head[:2] in (b"\xff\xf1", b"\xff\xf9")


def is_better(head: bytes, stream: BinaryIO) -> bool:
    """Whether ffmpeg can take a FLAC or MP3 that states no length, which libsndfile would misread."""
    if head.startswith(b"fLaC"):
        lacks_length = int.from_bytes(head[21:26]) % 2**36 == 0
    elif head.startswith((b"ID3", b"\xff")):
        tag_bytes = 10 + sum(byte << 7 * place for place, byte in enumerate(head[9:5:-1]))
        stream.seek(tag_bytes if head.startswith(b"ID3") else 0)
        first_frame = stream.read(64)
        stream.seek(0)
        lacks_length = b"Xing" not in first_frame and b"Info" not in first_frame
    else:
        return False
    return lacks_length and shutil.which("ffmpeg") is not None


@contextmanager
def decode(source: Path | BinaryIO) -> Iterator[tuple[int, Callable[[int], np.ndarray]]]:
    """Give the sample rate, and a function that reads up to so many float32 frames [T, C]."""
    program = shutil.which("ffmpeg")
    if program is None:
        raise UnusableUtterance("ffmpeg is not installed", "install it to read M4A, or convert to WAV")
    with ExitStack() as stack:
        if not isinstance(source, Path):  # An MP4's index may be at its end, so a pipe will not do.
            copy = Path(stack.enter_context(tempfile.TemporaryDirectory())) / "clip"
            copy.write_bytes(source.read())
            source = copy
        log = stack.enter_context(tempfile.TemporaryFile())
        command = [program, *_INPUT_OPTIONS.split(), "-i", f"file:{source}", *_OUTPUT_OPTIONS.split()]
        process = stack.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE, stderr=log))
        stack.callback(process.kill)

        def take(count: int) -> bytes:
            data = process.stdout.read(count) if process.stdout else b""
            if len(data) < count:
                status = process.wait()
                log.seek(0)
                complaint = log.readline(300).decode("utf-8", "replace").strip()
                if status or complaint:
                    raise UnusableUtterance("unreadable audio", f"ffmpeg: {complaint}")
            return data

        header = take(_AU_HEADER.size)
        if len(header) < _AU_HEADER.size:
            raise UnusableUtterance("empty audio", "ffmpeg found no samples")
        _, data_offset, _, _, rate, channels = _AU_HEADER.unpack(header)
        take(data_offset - _AU_HEADER.size)

        def read(count: int) -> np.ndarray:
            return np.frombuffer(take(4 * channels * count), ">f4").astype(np.float32).reshape(-1, channels)

        yield rate, read
