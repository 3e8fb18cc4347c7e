"""Text files as people save them: in any encoding used for Korean, with any line ending."""

import bz2
import codecs
import gzip
import io
import lzma
import unicodedata
import zlib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import chardet

from kospeech.errors import KospeechError

MAX_TEXT_BYTES = 1 << 30  # KsponSpeech's train.trn is about a tenth of this.
MAX_LINE_CHARACTERS = 100_000

_MARKED = ["utf-8-sig", "utf-16", "utf-32"]
_ENCODINGS = ["ascii", "utf-8", "cp949", "utf-16-le", "utf-16-be", *_MARKED]
_WITHOUT_CONTROLS = bytes(
    ord("?") if 0 < byte < 32 and byte not in b"\t\n\r" else byte for byte in range(256)
)
_ENOUGH_BYTES = 64
_HEAD_BYTES = 1 << 24
_OPENERS: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_AS_NUL = "kospeech-nul"
"""An error handler that leaves a mark, so that the line of a bad byte can be named."""
codecs.register_error(_AS_NUL, lambda error: ("\0", error.end))


def read_text(path: Path, encoding: str | None = None) -> str:
    """The text of a file, as `decode_text` gives it."""
    return decode_text(read_bytes(path), str(path), encoding)


def read_lines(path: Path) -> Iterator[tuple[int, str]]:
    """Yield the number and the stripped text of each line that is not blank."""
    return split_lines(read_text(path), str(path))


def read_bytes(path: Path, max_bytes: int = MAX_TEXT_BYTES) -> bytes:
    """The content of a file that is to be parsed in memory."""
    try:
        with path.open("rb") as file:
            size = path.stat().st_size
            check_size(size, max_bytes, str(path))
            return file.read() if size else file.read(max_bytes)  # A pipe has no size.
    except OSError as error:
        raise KospeechError(f"Cannot read {path}: {error.strerror or error}. Check the path.") from error


def check_size(size: int, max_bytes: int, name: str) -> None:
    if size > max_bytes:
        raise KospeechError(
            f"{name} has {size:,} bytes, and the limit is {max_bytes:,}. "
            "Check that it is the right file, or split it."
        )


def decode_text(data: bytes, name: str, stated: str | None = None) -> str:
    """Decode UTF-8, CP949 or UTF-16 to composed (NFC) text whose lines end in \\n. `name` is for messages.

    An encoding that the user has `stated` yields only to a byte order mark.
    """
    encoding = _detect(data, stated)
    with suppress(UnicodeDecodeError):
        if "\0" not in (text := data.decode(encoding)):
            return _tidy(text)
    # One bad byte makes UTF-8 look like CP949, so the fault is where the longer reading stops.
    readings = (data.decode(one, "replace").replace("\0", "\ufffd") for one in (encoding, stated or "utf-8"))
    line = 1 + max(_tidy(reading.partition("\ufffd")[0]).count("\n") for reading in readings)
    remedy = "Check data.encoding." if stated else "Save it as UTF-8, or name its encoding in data.encoding."
    raise KospeechError(
        f"{name}, line {line}: this is not {stated or 'UTF-8, CP949 or UTF-16'} text. {remedy}"
    )


def _detect(data: bytes, stated: str | None = None) -> str:
    # chardet takes a few bytes for binary data if they hold a control character, or the zeros of UTF-16.
    sample = data.translate(_WITHOUT_CONTROLS) * (1 + _ENOUGH_BYTES // (len(data) + 1))
    found = chardet.detect(
        sample, include_encodings=_ENCODINGS, no_match_encoding="cp949", max_bytes=len(sample) + 1
    )["encoding"]
    return stated if stated and str(found).lower() not in _MARKED else found or "utf-8"


def stream_lines(path: Path) -> Iterator[tuple[int, str]]:
    """As `read_lines`, in flat memory, for a file of any size. It may be a .gz, .bz2 or .xz."""
    number = 0
    try:
        with _OPENERS.get(path.suffix.lower(), open)(path, "rb") as file:
            found = _detect((buffered := io.BufferedReader(file, _HEAD_BYTES)).peek())
            text = io.TextIOWrapper(buffered, "utf-8" if found == "ascii" else found, _AS_NUL)
            for number, read in enumerate(iter(lambda: text.readline(2 * MAX_LINE_CHARACTERS), ""), start=1):
                _check_line(line := read.removesuffix("\n"), number, str(path))
                if "\0" in line:
                    raise KospeechError(f"{path}, line {number}: this is not {found} text. Save it as UTF-8.")
                if stripped := _tidy(line).strip(" \t"):
                    yield number, stripped
    except (OSError, EOFError, lzma.LZMAError, zlib.error) as error:
        place = f" after line {number}" if number else ""
        cause = getattr(error, "strerror", None) or error
        raise KospeechError(f"Cannot read {path}{place}: {cause}. Check the file.") from None


def _check_line(line: str, number: int, name: str) -> None:
    if len(line) > MAX_LINE_CHARACTERS:
        raise KospeechError(
            f"{name}, line {number}: the line is over the limit of {MAX_LINE_CHARACTERS:,} characters. "
            "Put one record on each line."
        )


def split_lines(text: str, name: str) -> Iterator[tuple[int, str]]:
    """Yield the number and the stripped text of each line of decoded `text` that is not blank."""
    for number, line in enumerate(text.split("\n"), start=1):
        _check_line(line, number, name)
        if stripped := line.strip():
            yield number, stripped


def _tidy(text: str) -> str:
    # Files that were joined keep a byte order mark in the middle, and old editors end one with Ctrl-Z.
    text = text.replace("\ufeff", "").removesuffix("\x1a")
    return unicodedata.normalize("NFC", text.replace("\r\n", "\n").replace("\r", "\n"))
