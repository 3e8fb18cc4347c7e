"""The one guard on what commands write."""

import hashlib
import json
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from kospeech.console import say
from kospeech.errors import KospeechError
from kospeech.files.locking import keep, output_lock
from kospeech.files.writing import explain_write_errors, write_text

MAX_LINE_BYTES = 1 << 24


@dataclass(frozen=True)
class OutputKind:
    """A kind of file that kospeech writes."""

    name: str
    """As it stands in a sentence, such as "a report"."""
    recognizes: Callable[[Path], bool]
    """Whether a file is one of this kind, as kospeech left it. It may fail on a file of another."""

    def wrote(self, path: Path) -> bool:
        try:
            return self.recognizes(path)
        except (KospeechError, OSError, ValueError, TypeError, LookupError, RecursionError):
            return False


class OutputGuard:
    """An output may replace an earlier one of its kind or an empty file, and with `overwrite` a foreign file.

    It never replaces an input, or what `is_run_checkpoint`. Inputs and outputs may be named in any order,
    and must all be named before the work starts. If it `locks`, no other process can claim the same output
    until the end of the `keeping_read_locks` around it.
    """

    def __init__(
        self,
        overwrite: bool = False,
        is_run_checkpoint: Callable[[Path], bool] = lambda path: False,
        locks: bool = False,
    ) -> None:
        self.overwrite, self._is_run_checkpoint, self._locks = overwrite, is_run_checkpoint, locks
        self._locked: set[Path] = set()
        self._inputs: list[Path] = []
        self._claimed: set[Path] = set()
        self._existing: dict[Path, bool] = {}
        """Whether each output that is already there is foreign."""

    @property
    def replaces_foreign_files(self) -> bool:
        return any(self._existing.values())

    def protect(self, inputs: Iterable[Path]) -> None:
        """Name files that the command reads. A folder stands for every foreign file under it."""
        present = [path for path in inputs if os.path.exists(path)]  # noqa: PTH110 (It never raises.)
        self._inputs += present
        for path in self._existing:
            self._refuse_input(path, present)

    def claim(self, path: Path, kind: OutputKind) -> None:
        """Raise unless a file of `kind` may be written at `path`."""
        if path.resolve() in self._claimed:
            raise KospeechError(f"Two outputs are both {path}. Give each a name of its own.")
        self._claimed.add(path.resolve())
        with explain_write_errors(path):
            exists = path.exists()
        if exists:
            self._existing[path] = not (path.is_file() and (kind.wrote(path) or not path.stat().st_size))
            self._refuse_input(path, self._inputs)
        if exists and not path.is_file():
            what = "a folder" if path.is_dir() else "not an ordinary file"
            raise KospeechError(f"{path} is {what}. Name a file, for {kind.name}.")
        if self._is_run_checkpoint(path):
            raise KospeechError(
                f"{path} is a run's checkpoint, which is never replaced. Choose another name."
            )
        if exists and self._existing[path] and not self.overwrite:
            raise KospeechError(
                f"{path} already exists, and would be lost: it is not {kind.name} as kospeech wrote it. "
                "Choose another name, or add --overwrite."
            )
        check_writable_folder(path.parent)
        self._lock(path, lambda: _refuse_busy(path))

    def claim_folder(self, folder: Path) -> None:
        """Raise unless files may be added to `folder`. Each must then be claimed."""
        if folder.exists():
            self._existing[folder] = False
            self._refuse_input(folder, self._inputs)
        check_writable_folder(folder)

    def lock_folder(self, folder: Path, wait: bool = False) -> None:
        """For a command whose files in `folder` belong together. Only one that replaces none may `wait`."""
        check_writable_folder(folder)
        self._lock(folder / "folder", lambda: (_explain_wait if wait else _refuse_busy)(folder))

    def _lock(self, path: Path, when_busy: Callable[[], None]) -> None:
        if self._locks and path not in self._locked:
            self._locked.add(path)
            with ExitStack() as lock:
                lock.enter_context(output_lock(path, when_busy))
                keep(lock)

    def _refuse_input(self, path: Path, inputs: list[Path]) -> None:
        holders = [*path.resolve().parents, *path.parent.resolve().parents, path.parent]
        for other in inputs:
            if path.samefile(other):
                raise KospeechError(f"{path} is also an input, which would be lost. Choose another name.")
            if self._existing[path] and other.is_dir() and any(map(other.samefile, holders)):
                raise KospeechError(
                    f"{path} is part of the input {other}, and would be lost. Write elsewhere."
                )


def _refuse_busy(path: Path) -> None:
    raise KospeechError(f"Another command is writing {path}. Let it end, or choose another name.")


def _explain_wait(path: Path) -> None:
    say(f"Waiting for another command to finish writing {path}")


def signed_text(name: str) -> OutputKind:
    """The kind of file that `write_signed` writes. Once it has been edited, it is its editor's."""

    def is_unedited(path: Path) -> bool:
        with path.open("rb") as file:
            return file.readline(200) == _signature(file.read(MAX_LINE_BYTES * 16)).encode()

    return OutputKind(name, is_unedited)


def write_signed(path: Path, lines: Iterable[str]) -> None:
    """Its first line is a comment that holds a digest of the rest."""
    text = "".join(f"{line}\n" for line in lines)
    write_text(path, _signature(text.encode("utf-8", "backslashreplace")) + text)


def _signature(content: bytes) -> str:
    return f"# Written by kospeech ({hashlib.sha256(content).hexdigest()[:12]})\n"


def check_writable_folder(folder: Path) -> None:
    """Raise unless `folder` takes new files, or can be made."""
    with explain_write_errors(folder):
        nearest = next(path for path in (folder.absolute(), *folder.absolute().parents) if path.exists())
    if not nearest.is_dir():
        raise KospeechError(f"Cannot write in {folder}, because {nearest} is a file. Choose another name.")
    if not os.access(nearest, os.W_OK | os.X_OK):
        raise KospeechError(f"Cannot write in {folder}: there is no permission to write in {nearest}.")


def json_records(path: Path) -> Iterator[Any]:
    """The records of JSON Lines that kospeech may have written. A large foreign file fails early."""
    with path.open("rb") as file:
        yield from (json.loads(line) for line in iter(lambda: file.readline(MAX_LINE_BYTES), b""))


def head_of(path: Path, count: int = 1024) -> bytes:
    with path.open("rb") as file:
        return file.read(count)
