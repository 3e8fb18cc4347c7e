"""Zip files, whole or in AI Hub's `.partN` slices, read in place. Nothing is ever extracted."""

import bisect
import io
import itertools
import lzma
import os
import re
import threading
import zipfile
import zlib
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import Any

from kospeech.errors import KospeechError
from kospeech.files.names import decode_name, tidy_path
from kospeech.files.parquet import ParquetClips

ARCHIVE_NAME = re.compile(r"(?P<zip>(?P<stem>.+)\.zip)(?:\.part(?P<offset>\d+))?", re.IGNORECASE)

_UTF8_NAME_FLAG = 0x800
_ENCRYPTED_FLAG = 0x1
_DEFLATE64 = 9
_DAMAGE = (zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, OSError, ValueError, NotImplementedError)
_opening = threading.Lock()


class Archive:
    """The members of a zip under their tidied names. Threads may share one; processes may not."""

    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            self._zip = zipfile.ZipFile(_JoinedSlices(slices_of(path)))
        except _DAMAGE as error:
            raise KospeechError(
                f"Cannot read {path} as a zip ({error}). If it is a download, its end may be missing: "
                "fetch it again, or move it out of the source."
            ) from error
        named = ((_member_name(member), member) for member in self._zip.infolist())
        self._members = {name: member for name, member in named if not name.endswith("/")}

    def __iter__(self) -> Iterator[str]:
        return iter(self._members)

    def size(self, name: str) -> int:
        return self._member(name).file_size

    def read(self, name: str, max_bytes: int | None = None) -> bytes:
        """The content of a member, or its first `max_bytes`."""
        member = self._member(name)
        if member.flag_bits & _ENCRYPTED_FLAG:
            raise KospeechError(f"{self.path} has a password. Unpack it, and give the folder instead.")
        if member.compress_type == _DEFLATE64:
            raise KospeechError(
                f"{self.path} is compressed with Deflate64, which Python cannot read. "
                "Unpack it with 7-Zip or unzip, and give the folder instead."
            )
        try:
            with self._zip.open(member) as stream:
                # A bounded read, because a member may inflate to far more than it declares.
                return stream.read(member.file_size if max_bytes is None else max_bytes)
        except _DAMAGE as error:
            raise KospeechError(f"{name} in {self.path} is damaged ({error}). Fetch it again.") from error

    def _member(self, name: str) -> zipfile.ZipInfo:
        if name not in self._members:
            raise KospeechError(f"{self.path} holds no {name}. Prepare the corpus again.")
        return self._members[name]


def open_archive(file: str) -> Archive | ParquetClips:
    """The archive at `file`, whose directory is read once in each process."""
    try:
        status = Path(file).stat()
    except OSError as error:
        raise KospeechError(f"Cannot read {file}: {error.strerror}. Check the path.") from error
    with _opening:
        return _cached_archive(Path(file), os.getpid(), status.st_size, status.st_mtime_ns)


@lru_cache(maxsize=32)
def _cached_archive(path: Path, *_identity: int) -> Archive | ParquetClips:
    return ParquetClips(path) if path.suffix.lower() == ".parquet" else Archive(path)


def slices_of(path: Path) -> list[Path]:
    """The files that make up an archive, in order. Each `.partN` is named by its byte offset."""
    name = ARCHIVE_NAME.fullmatch(path.name)
    if name is None or name["offset"] is None:
        return [path]
    neighbours = ((ARCHIVE_NAME.fullmatch(file.name), file) for file in path.parent.iterdir())
    slices = sorted(
        (int(match["offset"]), file)
        for match, file in neighbours
        if match and match["offset"] and match["zip"] == name["zip"]
    )
    expected = 0
    for offset, file in slices:
        if offset != expected:
            raise KospeechError(
                f"{file} starts at byte {offset}, but the slices before it hold {expected} bytes: "
                f"{name['zip']}.part{expected} is missing, or the slice before it is incomplete. "
                "Fetch it again."
            )
        expected += file.stat().st_size
    return [file for _, file in slices]


def _member_name(member: zipfile.ZipInfo) -> str:
    if member.flag_bits & _UTF8_NAME_FLAG or member.filename.isascii():
        return tidy_path(member.filename)
    return decode_name(member.orig_filename.encode("cp437"))  # Undo zipfile's guess.


class _JoinedSlices(io.RawIOBase):
    """Several files read as one. It keeps none open, so that nothing is shared by a fork or left to close."""

    def __init__(self, slices: list[Path]) -> None:
        self._slices = slices
        self._offsets = [0, *itertools.accumulate(file.stat().st_size for file in slices)]
        self._position = 0

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        origin = {os.SEEK_SET: 0, os.SEEK_CUR: self._position, os.SEEK_END: self._offsets[-1]}[whence]
        if origin + offset < 0:
            raise OSError("the file is too short")
        self._position = origin + offset
        return self._position

    def readinto(self, buffer: Any) -> int:
        unfilled = memoryview(buffer)
        while unfilled and self._position < self._offsets[-1]:
            index = bisect.bisect_right(self._offsets, self._position) - 1
            with self._slices[index].open("rb", buffering=0) as file:
                file.seek(self._position - self._offsets[index])
                count = file.readinto(unfilled)
            if not count:
                break
            self._position += count
            unfilled = unfilled[count:]
        return len(buffer) - len(unfilled)
