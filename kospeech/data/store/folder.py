"""The folder of a store, for any task: which files are its own, and how it is built, read and replaced.

A new store is built beside the old one, in `_NEXT`. Renaming that to `_READY` commits the swap: the old
parts are then removed, and after a second rename, to `_MOVING`, the new ones move in. The header is replaced
last, and every reader holds a lock on it. Whoever next opens the folder finishes a swap that was killed.
"""

import re
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from kospeech.console import say
from kospeech.errors import KospeechError
from kospeech.files.locking import file_lock, keep, locked
from kospeech.files.outputs import OutputGuard, head_of
from kospeech.files.writing import add_name, explain_write_errors, write_text

UNFINISHED = "unfinished.txt"
"""Marks a folder that is being prepared. It holds the key of that work, and the names of its files."""
_OWNER = ".kospeech"
"""In each folder of arrays, it holds that folder's name."""
_NEXT, _READY, _MOVING = (f".kospeech-{state}" for state in ("next", "ready", "moving"))

_ARRAY_FOLDER = re.compile(r"(?:features|labels|ids)-(?:[0-9a-f]{12}|none)")
_ARRAY_FILE = re.compile(
    r"shard-\d{5}\.(?:bin|json)|(?:index|train)\.npz|(?:vocabulary|dictionaries)\.json|\..*\.kospeech\.partial"
)
_INDEX_KEYS = {"index.npz": {"shards", "offsets", "step"}, "train.npz": {"source_lengths", "target_lengths"}}


@dataclass(frozen=True)
class StoreFolder:
    path: Path
    header: str
    """The name of the file that makes the folder a store."""
    files_of: Callable[[Path], Iterable[str]]
    """The names of the other files that a header says its store has."""

    @property
    def is_whole(self) -> bool:
        return (self.path / self.header).is_file()

    @property
    def is_unfinished(self) -> bool:
        return not self.is_whole and bool(self._marker())

    @contextmanager
    def reading(self, lasting: bool = False) -> Iterator[None]:
        """Keep the store from being replaced: if `lasting`, to the end of any `keeping_read_locks`."""
        while True:
            with ExitStack() as lock:
                lock.enter_context(file_lock(self.path / self.header, shared=True))
                if not any((self.path / state / self.header).exists() for state in (_READY, _MOVING)):
                    yield
                    if lasting:
                        keep(lock)
                    return
            with self._alone():
                self._finish_swap()

    def ensure(self, is_current: Callable[[], bool], build: Callable[[], None]) -> None:
        """Call `build` unless the store is there and `is_current`. Of several processes, one does."""

        def is_done() -> bool:
            if not self.is_whole:
                return False
            with self.reading():
                return is_current()

        if not is_done():
            with waiting_lock(self.path, ".kospeech-building"):
                if not is_done():
                    build()

    @contextmanager
    def building(self, key: str, files: list[str], guard: OutputGuard) -> Iterator[Path]:
        """Give the folder in which to write `files` and last the header, and then put the store in place.

        What an interrupted build with the same `key` left there is kept.
        """
        own = self._own_files()
        for name in (*files, *([] if self.is_whole else [UNFINISHED])):
            guard.claim(self.path / name, "part of a prepared store", is_ours=name in own)
        work = replace(self, path=self.path / _NEXT) if self.is_whole else self
        if work._marker() != (marker := [key, *files]):
            with explain_write_errors(work.path):
                if work is self:
                    self._remove_parts()
                else:
                    shutil.rmtree(work.path, ignore_errors=True)
            write_text(work.path / UNFINISHED, "\n".join(marker))
        yield work.path
        if work is self:
            (self.path / UNFINISHED).unlink()
            return
        with self._alone():
            work.path.rename(self.path / _READY)
            self._finish_swap()

    def copy_to(self, target: Path) -> None:
        """With links, which take no space. The header is last, so a copy that was killed is no store."""
        arrays = [
            file
            for folder in self.path.iterdir()
            if _ARRAY_FOLDER.fullmatch(folder.name)
            for file in folder.glob("*")
        ]
        for file in [*arrays, *(self.path / name for name in (*self._own_files(), self.header))]:
            if file.is_file() and not (copy := target / file.relative_to(self.path)).exists():
                add_name(file, copy)

    @contextmanager
    def _alone(self) -> Iterator[None]:
        def explain() -> None:
            say(f"Waiting to replace the store in {self.path}, until the commands that read it have ended.")

        with explain_write_errors(self.path), file_lock(self.path / self.header, False, explain):
            yield

    def _finish_swap(self) -> None:
        ready, moving = self.path / _READY, self.path / _MOVING
        if ready.exists():
            self._remove_parts()
            (ready / UNFINISHED).unlink(missing_ok=True)
            shutil.rmtree(moving, ignore_errors=True)
            ready.rename(moving)
        if (header := moving / self.header).exists():
            for file in [*(path for path in moving.rglob("*") if path.is_file() and path != header), header]:
                target = self.path / file.relative_to(moving)
                target.parent.mkdir(exist_ok=True)
                file.replace(target)
            shutil.rmtree(moving)

    def _marker(self) -> list[str]:
        with suppress(OSError, ValueError):
            lines = head_of(self.path / UNFINISHED, 1 << 16).decode().split("\n")
            return lines if re.fullmatch("[0-9a-f]{12}", lines[0]) else []
        return []

    def _own_files(self) -> set[str]:
        marker = self._marker()
        names = {UNFINISHED, *marker[1:]} if marker else set()
        if marker[1:] == [] != marker:  # Version 1 wrote the key alone, and this one file before its header.
            names.add("rejected.jsonl")
        if self.is_whole:
            names.update(self.files_of(self.path / self.header))
        return {name for name in names if Path(name).name == name}

    def _remove_parts(self) -> None:
        """All that the store's records say that it wrote, but for the header."""
        for folder in self.path.iterdir():
            remove_arrays(folder)
        for name in sorted(self._own_files(), key=UNFINISHED.__eq__):
            (self.path / name).unlink(missing_ok=True)


def waiting_lock(folder: Path, name: str = ".lock") -> AbstractContextManager[None]:
    """Of several ranks or runs that need the same work, one does it and the others wait."""
    return locked(folder, lambda: say(f"Waiting for another process to finish writing {folder}"), name)


def begin_arrays(folder: Path) -> None:
    """Make a folder of arrays, with the record that it is the store's."""
    write_text(folder / _OWNER, folder.name)


def remove_arrays(folder: Path) -> None:
    """If `folder` is one of a store's arrays, remove the files that we wrote, and then it if it is empty."""
    if not (_ARRAY_FOLDER.fullmatch(folder.name) and _holds_our_arrays(folder)):
        return
    files = [file for file in folder.iterdir() if _ARRAY_FILE.fullmatch(file.name)]
    for file in (*sorted(files, key=lambda file: file.name in _INDEX_KEYS), folder / _OWNER):
        file.unlink(missing_ok=True)
    with suppress(OSError):
        folder.rmdir()


def _holds_our_arrays(folder: Path) -> bool:
    """By its record. In a store that was written without those, by its index."""
    with suppress(OSError):
        return head_of(folder / _OWNER) == folder.name.encode()
    for name, keys in _INDEX_KEYS.items():
        with suppress(Exception), np.load(folder / name, allow_pickle=False) as index:
            return keys <= set(index)
    return False


@contextmanager
def explain_damage(path: Path, remedy: str = "Prepare the corpus into a new folder.") -> Iterator[None]:
    """Turn a failure to read or parse one of a store's own files into a message."""
    try:
        yield
    except (OSError, ValueError, TypeError, LookupError, AttributeError, RecursionError) as error:
        cause = getattr(error, "strerror", None) or "it is damaged or was edited"
        raise KospeechError(f"Cannot read {path}: {cause}. {remedy}") from None
