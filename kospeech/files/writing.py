"""Writes that leave either the old file or the whole new one, whenever the process dies."""

import errno
import json
import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

from kospeech.errors import KospeechError
from kospeech.files.written import record_output

PARTIAL_SUFFIX = ".partial"


@contextmanager
def explain_write_errors(path: Path) -> Iterator[None]:
    """Turn a failure to write at `path` into a message with the remedy."""
    try:
        yield
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise KospeechError(
                f"The disk is full: cannot write {path}. What was saved before is intact. "
                "Free some space and run the same command again."
            ) from error
        raise KospeechError(f"Cannot write {path}: {error.strerror or error}.") from error


def partial_path(path: Path) -> Path:
    """Where `path` is while it is being written. The name is ours alone, so whatever has it may go."""
    return path.with_name(f".{path.name}.kospeech{PARTIAL_SUFFIX}")


@contextmanager
def atomic_write(path: Path) -> Iterator[BinaryIO]:
    """Open a file that takes the place of `path` only once it is whole and on the disk."""
    partial = partial_path(path)
    with explain_write_errors(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            partial.unlink(missing_ok=True)  # It may be a hard link to a file that must not change.
            with partial.open("wb") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            record_output(partial, path)
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
        _sync_folder(path.parent)


def add_name(file: Path, name: Path) -> None:
    """Make `name` a hard link to `file`, in place of what it was."""
    partial = partial_path(name)
    try:
        name.parent.mkdir(parents=True, exist_ok=True)
        partial.unlink(missing_ok=True)
        os.link(file, partial)
        partial.replace(name)
    except OSError:  # Some disks, such as Google Drive, have no hard links.
        with file.open("rb") as source, atomic_write(name) as copy:
            shutil.copyfileobj(source, copy)


def write_text(path: Path, text: str) -> None:
    with atomic_write(path) as file:
        file.write(text.encode("utf-8", "backslashreplace"))


def write_lines(path: Path, lines: Iterable[str]) -> None:
    write_text(path, "".join(f"{line}\n" for line in lines))


def json_line(record: Any) -> bytes:
    """One line of JSON Lines. File names that are not valid Unicode survive as escapes."""
    return (json.dumps(record, ensure_ascii=False) + "\n").encode("utf-8", "backslashreplace")


def write_json_lines(path: Path, records: Iterable[Any]) -> None:
    with atomic_write(path) as file:
        file.writelines(map(json_line, records))


def append_bytes(path: Path, lines: bytes) -> None:
    """They begin on a new line, because a stop or a full disk may have cut the last one short."""
    with explain_write_errors(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("ab") as file:
            file.write(b"\n" + lines)


def append_json_lines(path: Path, records: Iterable[Any]) -> None:
    append_bytes(path, b"".join(map(json_line, records)))


def appended_records(path: Path) -> Iterator[dict[str, Any]]:
    """The whole ones that `append_json_lines` has written, if the file is there."""
    with suppress(FileNotFoundError), path.open("rb") as file:
        for line in file:
            with suppress(ValueError):
                if isinstance(record := json.loads(line), dict):
                    yield record


def _sync_folder(folder: Path) -> None:
    with suppress(OSError):  # Windows, and some network disks, cannot sync a folder.
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
