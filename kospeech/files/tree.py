"""The files under a folder, with zips seen as folders."""

import os
import sys
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from kospeech.errors import KospeechError
from kospeech.files.archives import ARCHIVE_NAME, open_archive
from kospeech.files.json_files import MAX_JSON_BYTES, parse_json
from kospeech.files.names import disk_name, is_litter, suffix_of
from kospeech.files.tables import Aliases, Table, find_tables
from kospeech.files.text import MAX_TEXT_BYTES, check_size, decode_text, read_bytes, split_lines

STORE_MARKER = "store.json"  # A prepared store may be cached under its own source.
_GLIMPSE_BYTES = 16384


@dataclass(slots=True, unsafe_hash=True, init=False)
class SourceFile:
    """A file on the disk, or a `member` of the archive at `file`.

    `name` is its tidied path from the folder that was walked, and starts with that folder's own name.
    There may be millions, so the files of one folder share what their paths have in common.
    """

    folder: str
    basename: str
    member: str | None
    _home: str
    _own: str
    encoding: str | None = field(compare=False)
    """That of its text, if the user has stated one."""

    def __init__(self, name: str, file: str, member: str | None = None) -> None:
        folder, _, self.basename = name.rpartition("/")
        own = "" if member else file.rpartition(os.sep)[2]
        self.folder, self._home = sys.intern(folder), sys.intern(file.removesuffix(own))
        self._own = self.basename if own == self.basename else own
        self.member, self.encoding = member, None

    def __str__(self) -> str:
        return self.file if self.member is None else f"{self.file}/{self.member}"

    @property
    def name(self) -> str:
        return f"{self.folder}/{self.basename}" if self.folder else self.basename

    @property
    def file(self) -> str:
        return self._home + self._own

    @property
    def suffix(self) -> str:
        return suffix_of(self.basename)

    @property
    def stem(self) -> str:
        return self.basename.rpartition(".")[0] or self.basename

    def read_bytes(self, max_bytes: int = MAX_TEXT_BYTES) -> bytes:
        if self.member is None:
            return read_bytes(Path(self.file), max_bytes)
        archive = open_archive(self.file)
        check_size(archive.size(self.member), max_bytes, str(self))
        return archive.read(self.member)

    def read_text(self, max_bytes: int = MAX_TEXT_BYTES) -> str:
        return decode_text(self.read_bytes(max_bytes), str(self), self.encoding)

    def read_lines(self) -> Iterator[tuple[int, str]]:
        return split_lines(self.read_text(), str(self))

    def read_json(self) -> Any:
        return parse_json(self.read_text(MAX_JSON_BYTES), str(self))

    def read_tables(self, columns: Aliases, required: Collection[str]) -> tuple[list[Table], list[str]]:
        return find_tables(self.read_bytes(), str(self), columns, required, self.encoding)

    def glimpse(self, errors: str = "ignore") -> str:
        """The ASCII characters at the start of the file, to tell its format before its encoding is known."""
        head = b""
        if self.member is not None:
            head = open_archive(self.file).read(self.member, _GLIMPSE_BYTES)
        else:
            with suppress(OSError), Path(self.file).open("rb") as file:
                head = file.read(_GLIMPSE_BYTES)
        return head.replace(b"\0", b"").decode("ascii", errors)


def expand_archives(entries: Iterable[SourceFile]) -> list[SourceFile]:
    """Replace each archive with its members, less those that also lie unpacked beside it."""
    expanded: list[SourceFile] = []
    archives: dict[str, SourceFile] = {}
    for entry in entries:
        if match := ".zip" in entry.name.lower() and ARCHIVE_NAME.fullmatch(entry.name):
            archives.setdefault(match["stem"], entry)  # The zip, or its first slice.
            continue
        expanded.append(entry)
        if entry.suffix == ".parquet":
            with suppress(KospeechError):  # Its reader reports it.
                clips = open_archive(entry.file)
                expanded += (SourceFile(f"{entry.name}/{name}", entry.file, name) for name in clips)
    unpacked = {entry.name for entry in expanded} if archives else set()
    for name, archive in archives.items():
        for member in sorted(open_archive(archive.file)):
            parts = [part for part in member.split("/") if part not in ("", ".", "..")]
            inner = "/".join(parts)
            is_copy = f"{name}/{inner}" in unpacked or f"{archive.folder}/{inner}" in unpacked
            if not is_copy and not any(map(is_litter, parts)):
                expanded.append(SourceFile(f"{name}/{inner}", archive.file, member))
    return expanded


def walk(folder: Path | str, name: str, visited: set[str] | None = None) -> Iterator[SourceFile]:
    """Yield the files under `folder` in the order of their names, without litter and prepared stores."""
    visited, real = visited or set(), os.path.realpath(folder)
    if real in visited:  # Links may form a loop.
        return
    visited.add(real)
    try:
        with os.scandir(folder) as listing:
            children = sorted(((disk_name(child.name), child) for child in listing), key=lambda pair: pair[0])
    except OSError as error:
        if Path(folder).name in ("lost+found", "System Volume Information"):
            return
        raise KospeechError(f"Cannot list {folder}: {error.strerror}. Check its permissions.") from error
    if any(child_name == STORE_MARKER for child_name, _ in children):
        return
    for child_name, child in children:
        if is_litter(child_name) or (child.is_symlink() and not Path(child.path).exists()):
            continue
        if child.is_dir():
            yield from walk(child.path, f"{name}/{child_name}", visited)
        elif child.is_file():
            yield SourceFile(f"{name}/{child_name}", child.path)
