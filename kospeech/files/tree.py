"""The files under a folder, with zips seen as folders."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from kospeech.errors import KospeechError
from kospeech.files.archives import ARCHIVE_NAME, open_archive
from kospeech.files.names import disk_name, is_litter, suffix_of
from kospeech.files.text import MAX_TEXT_BYTES, check_size, decode_text, read_bytes, split_lines

STORE_MARKER = "store.json"  # A prepared store may be cached under its own source.


class SourceFile(NamedTuple):
    """A file on the disk, or a `member` of the archive at `file`.

    `name` is its tidied path from the folder that was walked, and starts with that folder's own name.
    """

    name: str
    file: str
    member: str | None = None
    encoding: str | None = None
    """That of its text, if the user has stated one."""

    def __str__(self) -> str:
        return self.file if self.member is None else f"{self.file}/{self.member}"

    @property
    def folder(self) -> str:
        return self.name.rpartition("/")[0]

    @property
    def basename(self) -> str:
        return self.name.rpartition("/")[2]

    @property
    def suffix(self) -> str:
        return suffix_of(self.name)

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

    def glimpse(self, max_bytes: int = 16384) -> str:
        """The ASCII characters at the start of the file, to tell its format before its encoding is known."""
        if self.member is not None:
            head = open_archive(self.file).read(self.member, max_bytes)
        else:
            try:
                with Path(self.file).open("rb") as file:
                    head = file.read(max_bytes)
            except OSError:
                return ""
        return head.replace(b"\0", b"").decode("ascii", "ignore")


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
