"""The files under a folder, with zips seen as folders."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import lru_cache, total_ordering
from pathlib import Path
from typing import Any, NamedTuple

from kospeech.errors import KospeechError
from kospeech.files.archives import ARCHIVE_NAME, open_archive
from kospeech.files.names import disk_name, is_litter, suffix_of
from kospeech.files.text import MAX_TEXT_BYTES, check_size, decode_text, read_bytes, split_lines

STORE_MARKER = "store.json"  # A prepared store may be cached under its own source.


class _Place(NamedTuple):
    """What the files of one folder share."""

    folder: str
    """With its last slash."""
    on_disk: str
    """The path of their archive, or that of their folder with its last separator."""
    is_archive: bool
    encoding: str | None


@lru_cache(maxsize=1024)
def _shared(*place: Any) -> _Place:
    return _Place(*place)


@total_ordering
class SourceFile:
    """A file on the disk, or a `member` of the archive at `file`. There may be millions, so each is small.

    `name` is its tidied path from the folder that was walked, and starts with that folder's own name.
    `encoding` is that of its text, if the user has stated one.
    """

    __slots__ = "_own", "_place", "basename"

    def __init__(self, name: str, file: str, member: str | None = None, encoding: str | None = None) -> None:
        self.basename = name.rpartition("/")[2]
        own = member or file.rpartition(os.sep)[2]
        self._own = self.basename if own == self.basename else own
        on_disk = file if member else file.removesuffix(own)
        self._place = _shared(name.removesuffix(self.basename), on_disk, bool(member), encoding)

    def __str__(self) -> str:
        return self.file if self.member is None else f"{self.file}/{self.member}"

    def __repr__(self) -> str:
        return f"SourceFile({self.name!r}, {self.file!r}, {self.member!r})"

    def __hash__(self) -> int:
        return hash((self._place, self._own))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, SourceFile) and (self._own, self._place) == (other._own, other._place)

    def __lt__(self, other: "SourceFile") -> bool:
        return (self.name, str(self)) < (other.name, str(other))

    def in_encoding(self, encoding: str | None) -> "SourceFile":
        return self if encoding == self.encoding else SourceFile(self.name, self.file, self.member, encoding)

    @property
    def name(self) -> str:
        return self._place.folder + self.basename

    @property
    def file(self) -> str:
        return self._place.on_disk if self._place.is_archive else self._place.on_disk + self._own

    @property
    def member(self) -> str | None:
        return self._own if self._place.is_archive else None

    @property
    def encoding(self) -> str | None:
        return self._place.encoding

    @property
    def folder(self) -> str:
        return self._place.folder[:-1]

    @property
    def suffix(self) -> str:
        return suffix_of(self.basename)

    @property
    def stem(self) -> str:
        basename = self.basename
        return basename.rpartition(".")[0] or basename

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

    def glimpse(self, max_bytes: int = 16384, errors: str = "ignore") -> str:
        """The ASCII characters at the start of the file, to tell its format before its encoding is known."""
        if self.member is not None:
            head = open_archive(self.file).read(self.member, max_bytes)
        else:
            try:
                with Path(self.file).open("rb") as file:
                    head = file.read(max_bytes)
            except OSError:
                return ""
        return head.replace(b"\0", b"").decode("ascii", errors)


def walk(folder: Path, name: str) -> Iterator[SourceFile]:
    """Yield the files under `folder` in the order of their names, without litter and prepared stores."""
    return _walk(str(folder), name, visited=set())


def expand_archives(entries: Iterable[SourceFile]) -> list[SourceFile]:
    """Replace each archive with its members, less those that also lie unpacked beside it."""
    expanded: list[SourceFile] = []
    archives: dict[str, SourceFile] = {}
    for entry in entries:
        if match := ".zip" in entry.name.lower() and ARCHIVE_NAME.fullmatch(entry.name):
            archives[match["stem"]] = min(entry, archives.get(match["stem"], entry))  # The zip, or part0.
        else:
            expanded.append(entry)
            if entry.suffix == ".parquet":
                with suppress(KospeechError):  # Its reader reports it.
                    expanded += (
                        SourceFile(f"{entry.name}/{name}", entry.file, name)
                        for name in open_archive(entry.file)
                    )
    unpacked = {entry.name for entry in expanded} if archives else set()
    for name, archive in archives.items():
        for member in sorted(open_archive(archive.file)):
            parts = [part for part in member.split("/") if part not in ("", ".", "..")]
            inner = "/".join(parts)
            is_copy = f"{name}/{inner}" in unpacked or f"{archive.folder}/{inner}" in unpacked
            if not is_copy and not any(map(is_litter, parts)):
                expanded.append(SourceFile(f"{name}/{inner}", archive.file, member))
    return expanded


def _walk(folder: str, name: str, visited: set[str]) -> Iterator[SourceFile]:
    real = os.path.realpath(folder)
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
        if is_litter(child_name):
            continue
        if child.is_symlink() and not Path(child.path).exists():
            continue
        if child.is_dir():
            yield from _walk(child.path, f"{name}/{child_name}", visited)
        elif child.is_file():
            yield SourceFile(f"{name}/{child_name}", child.path)
