"""File names, spelled one way whichever system wrote them."""

import os
import unicodedata

_LITTER = {"__MACOSX", "$RECYCLE.BIN", "@eaDir"}


def tidy_path(written: str) -> str:
    """A path with forward slashes and composed Hangul. macOS stores names decomposed."""
    return unicodedata.normalize("NFC", written.replace("\\", "/"))


def decode_name(name: bytes) -> str:
    """A name that was stored as bytes in an unstated encoding."""
    try:
        return tidy_path(name.decode("utf-8"))
    except UnicodeDecodeError:
        return tidy_path(name.decode("cp949", "backslashreplace"))


def disk_name(name: str) -> str:
    """A name from the file system, as it reads whatever the locale is."""
    return tidy_path(name) if name.isascii() else decode_name(os.fsencode(name))


def suffix_of(name: str) -> str:
    """The lower-case extension. It is many times faster than `Path`, which counts over a million files."""
    _, dot, extension = name.rpartition(".")
    return f".{extension.lower()}" if dot and "/" not in extension else ""


def is_litter(name: str) -> bool:
    """Whether a file or folder is hidden, or was left by an operating system or a spreadsheet."""
    return name in _LITTER or (name.startswith((".", "~$")) and name not in (".", ".."))
