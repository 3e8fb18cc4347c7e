"""How a command ends when it cannot go on: with one message and a status, and no traceback."""

import os
import re
import signal
import sys
from contextlib import suppress
from types import FrameType
from typing import TextIO

from kospeech.errors import KospeechError

INTERRUPTED = 128 + signal.SIGINT
READER_GONE = 141

# Libraries report a lack of memory or of space in their own words, and under many types.
_NO_MEMORY = re.compile(
    r"can(?:'t|not|not be) allocate|out of memory|bad_alloc|failed to (?:allocate|map segment)"
    r"|can't start new thread|could not create a (?:primitive|memory)",
    re.IGNORECASE,
)
_NO_SPACE = re.compile(
    r"No space left on device|Disk quota exceeded|File too large|not enough space on the disk"
)
_NO_HOME = "Could not determine home directory"


def report(error: BaseException, program: str) -> int:
    """Tell the user of a failure that is theirs or the machine's to mend, and raise any other again."""
    if isinstance(error, KeyboardInterrupt):
        message, status = "interrupted", INTERRUPTED
    elif isinstance(error, BrokenPipeError):  # The reader, such as `head`, has seen enough.
        message, status = "", READER_GONE
    elif (explanation := _explain(error)) is not None:
        message, status = explanation, 2
    else:
        raise error
    _write_or_discard(sys.stdout, "")
    _write_or_discard(sys.stderr, f"{program}: {message}\n" if message else "")
    return status


def interrupt(_: int, frame: FrameType | None) -> None:
    """Ctrl-C. Inside an import it ends the process, as torch may turn an exception there into a crash."""
    while frame is not None:
        if frame.f_code.co_filename.startswith("<frozen importlib"):
            with suppress(OSError):
                os.write(2, b"kospeech: interrupted\n")
            os._exit(INTERRUPTED)
        frame = frame.f_back
    raise KeyboardInterrupt


def _explain(error: BaseException) -> str | None:
    if isinstance(error, KospeechError):
        return str(error)
    if isinstance(error, MemoryError) or _NO_MEMORY.search(str(error)):
        return (
            "Out of memory. Lower batching.max_seconds for training, or decode.batch_seconds and decode.beam "
            "for decoding. Or use a smaller model, or give the process more memory."
        )
    if isinstance(error, OSError):
        if error.filename is not None:
            return f"Cannot use {os.fsdecode(error.filename)}: {error.strerror}. Check the path."
        return f"Cannot read the input or write the output: {error.strerror or error}."
    if _NO_SPACE.search(str(error)):
        return f"The disk is full ({error}). Free some space and run the same command again."
    if isinstance(error, RuntimeError) and _NO_HOME in str(error):
        paths = [path for word in sys.argv[1:] for path in re.findall(r"(?:^|=)(~[^/]+.*)", word)]
        return (
            f"{paths[0] if paths else 'A path with ~'} names no user's home folder. Write the path in full."
        )
    if isinstance(error, RuntimeError) and str(error).startswith("Symlink loop"):
        return f"{error}. Check the path."
    return None


def _write_or_discard(stream: TextIO, text: str) -> None:
    """What cannot be written is thrown away, or Python would fail on it again as it exits."""
    try:
        stream.write(text)
        stream.flush()
    except OSError:
        with suppress(OSError):
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
