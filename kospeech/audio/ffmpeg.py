"""M4A and AAC, which libsndfile lacks, decoded by the ffmpeg program."""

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
_INPUT_OPTIONS = "-nostdin -v error -xerror -threads 1 -protocol_whitelist file -format_whitelist mov,aac"
# Sun AU has a header of six integers, which can be written to a pipe before the length is known.
_OUTPUT_OPTIONS = "-map 0:a:0 -c:a pcm_f32be -f au pipe:1"
_AU_HEADER = struct.Struct(">6I")


def is_needed(head: bytes) -> bool:
    """Whether a file that starts with `head` is an MP4 container or a bare AAC stream."""
    return head[4:8] == b"ftyp" or head[:2] in (b"\xff\xf1", b"\xff\xf9")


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
