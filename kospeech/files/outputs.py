"""The one guard on what commands write."""

import json
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from kospeech.console import say
from kospeech.errors import KospeechError
from kospeech.files.locking import keep, output_lock
from kospeech.files.writing import explain_write_errors
from kospeech.files.written import expect_output, is_unchanged_output


class OutputGuard:
    """An output may replace an empty file or an unchanged one of its kind, and with `overwrite` any other.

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

    def claim(self, path: Path, kind: str, is_ours: bool = False) -> None:
        """Raise unless `kind`, such as "a report", may be written at `path`, which `atomic_write` then does.

        A caller that keeps its own list of what it wrote says whether the file that is there `is_ours`.
        """
        if path.resolve() in self._claimed:
            raise KospeechError(f"Two outputs are both {path}. Give each a name of its own.")
        self._claimed.add(path.resolve())
        with explain_write_errors(path):
            exists = path.exists()
        if exists:
            is_free = is_ours or not path.stat().st_size or is_unchanged_output(path, kind)
            self._existing[path] = not (path.is_file() and is_free)
            self._refuse_input(path, self._inputs)
        if exists and not path.is_file():
            what = "a folder" if path.is_dir() else "not an ordinary file"
            raise KospeechError(f"{path} is {what}. Name a file, for {kind}.")
        if self._is_run_checkpoint(path):
            raise KospeechError(
                f"{path} is a run's checkpoint, which is never replaced. Choose another name."
            )
        if exists and self._existing[path] and not self.overwrite:
            raise KospeechError(
                f"{path} already exists, and would be lost: kospeech has no record of writing it as {kind}, "
                "or it has changed since. Choose another name, or add --overwrite."
            )
        check_writable_folder(path.parent)
        self._lock(path, lambda: _refuse_busy(path))
        expect_output(path, kind)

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


def check_writable_folder(folder: Path) -> None:
    """Raise unless `folder` takes new files, or can be made."""
    with explain_write_errors(folder):
        nearest = next(path for path in (folder.absolute(), *folder.absolute().parents) if path.exists())
    if not nearest.is_dir():
        raise KospeechError(f"Cannot write in {folder}, because {nearest} is a file. Choose another name.")
    if not os.access(nearest, os.W_OK | os.X_OK):
        raise KospeechError(f"Cannot write in {folder}: there is no permission to write in {nearest}.")


def json_records(path: Path) -> Iterator[Any]:
    """The records of JSON Lines that kospeech wrote."""
    with path.open("rb") as file:
        yield from map(json.loads, file)


def head_of(path: Path, count: int = 1024) -> bytes:
    with path.open("rb") as file:
        return file.read(count)
