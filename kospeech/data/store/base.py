"""The store of any task: which files in its folder are its own, and how it is built, read and replaced.

A new store is built beside the old one, in `_NEXT`. Renaming that to `_READY` commits the swap: the old
parts are then removed, and after a second rename, to `_MOVING`, the new ones move in. The header is replaced
last, and every reader holds a lock on it. Whoever next opens the folder finishes a swap that was killed.
"""

import json
import re
import shutil
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, ClassVar, Self

from kospeech.console import say
from kospeech.files.locking import file_lock, keep, locked
from kospeech.files.outputs import OutputGuard
from kospeech.files.writing import add_name, explain_write_errors, write_text
from kospeech.formats import stores
from kospeech.formats.stores import OWNER, UNFINISHED, explain_damage, read_header, read_unfinished
from kospeech.formats.versions import Format

WHOLE_CORPUS = "all"
"""In place of a split's name."""

_NEXT, _READY, _MOVING = (f".kospeech-{state}" for state in ("next", "ready", "moving"))
_ARRAY_FOLDER = re.compile(r"(?:features|labels|ids)-(?:[0-9a-f]{12}|none)")
_ARRAY_FILE = re.compile(
    r"shard-\d{5}\.(?:bin|json)|(?:index|train)\.npz|(?:vocabulary|dictionaries)\.json|\..*\.kospeech\.partial"
)


@dataclass(frozen=True, kw_only=True)
class BaseOrigin:
    """How a store was made."""

    key: str
    """Changes whenever the source or the settings do."""
    sources: list[str]
    reader: int
    """The revision of the readers that made its labels."""
    drawn_splits: list[str]
    """Those that the source did not have, and that were drawn from its training split."""
    rejected: dict[str, int]
    """Counts by split. Those of no known split are under the empty name."""


class BaseStore(ABC):
    FORMAT: ClassVar[Format]
    HEADER: ClassVar[str]
    """The name of the file that makes a folder a store of this kind."""
    origin: BaseOrigin

    def __init__(self, folder: Path) -> None:
        self.folder, header = folder, read_header(folder / self.HEADER, self.FORMAT)
        with explain_damage(folder / self.HEADER):
            self.fingerprint: str = header["fingerprint"]
            """Of its content, so it stays the same when files move."""
            self._read_header(header)
        self.sources, self.key, self.reader = self.origin.sources, self.origin.key, self.origin.reader

    @abstractmethod
    def _read_header(self, header: dict[str, Any]) -> None:
        """Set `origin`, and whatever else the header gives."""

    @abstractmethod
    def drawn_test_ids(self) -> set[str]:
        """Those of a test split that the source did not have, and that was drawn from train."""

    def source_files(self) -> set[Path]:
        """The files that it was made from, where it keeps a record of them."""
        return set()

    @classmethod
    def is_at(cls, folder: Path) -> bool:
        return (folder / cls.HEADER).is_file()

    @classmethod
    def open(cls, folder: Path) -> Self:
        """For a piece of work, which `prepare` then waits for before it replaces the store."""
        with cls.reading(folder, lasting=True) as store:
            return store

    @classmethod
    @contextmanager
    def reading(cls, folder: Path, lasting: bool = False) -> Iterator[Self]:
        """Keep the store from being replaced: if `lasting`, to the end of any `keeping_read_locks`."""
        while True:
            with ExitStack() as lock:
                lock.enter_context(file_lock(folder / cls.HEADER, shared=True))
                if not any(cls.is_at(folder / state) for state in (_READY, _MOVING)):
                    yield cls(folder)
                    if lasting:
                        keep(lock)
                    return
            cls._swap(folder)

    @classmethod
    @contextmanager
    def building(cls, folder: Path, key: str, files: list[str], guard: OutputGuard) -> Iterator[Path]:
        """Give the folder in which to write `files` and last the header, and then put the store in place.

        What an interrupted build with the same `key` left there is kept.
        """
        own, replaces = cls._own_files(folder), cls.is_at(folder)
        for name in files if replaces else [*files, UNFINISHED]:
            guard.claim(folder / name, "part of a prepared store", is_ours=name in own)
        work = folder / _NEXT if replaces else folder
        if read_unfinished(work) != [key, *files]:
            with explain_write_errors(work):
                if replaces:
                    shutil.rmtree(work, ignore_errors=True)
                else:
                    cls._remove_parts(folder)
            write_text(work / UNFINISHED, "\n".join([key, *files]))
        yield work
        if replaces:
            cls._swap(folder, built=work)
        else:
            (folder / UNFINISHED).unlink()

    @classmethod
    def write_header(cls, folder: Path, origin: BaseOrigin, files: list[str], fields: dict[str, Any]) -> None:
        """It marks the store as whole, so it is written last."""
        header = cls.FORMAT.stamp | fields | {"files": files, "origin": asdict(origin)}
        write_text(folder / cls.HEADER, json.dumps(header, ensure_ascii=False, indent=1))

    def copy_to(self, target: Path) -> None:
        """With links, which take no space. The header is last, so a copy that was killed is no store."""
        arrays = [file for file in self.folder.glob("*/*") if _ARRAY_FOLDER.fullmatch(file.parent.name)]
        for file in [*arrays, *(self.folder / name for name in (*self._own_files(self.folder), self.HEADER))]:
            if file.is_file() and not (copy := target / file.relative_to(self.folder)).exists():
                add_name(file, copy)

    def ensure_arrays(self, index: Path, write: Callable[[], None]) -> None:
        """Add a folder of arrays, unless the `index` is there, which is the last file that `write` writes."""
        if not index.is_file():
            with waiting_lock(self.folder):
                if not index.is_file():
                    write()

    @classmethod
    def _swap(cls, folder: Path, built: Path | None = None) -> None:
        """Put the store that was `built` in place, or finish a swap that was killed."""

        def explain_wait() -> None:
            say(f"Waiting to replace the store in {folder}, until the commands that read it have ended.")

        ready, moving = folder / _READY, folder / _MOVING
        with explain_write_errors(folder), file_lock(folder / cls.HEADER, False, explain_wait):
            if built:
                built.rename(ready)
            if ready.exists():
                cls._remove_parts(folder)
                (ready / UNFINISHED).unlink(missing_ok=True)
                shutil.rmtree(moving, ignore_errors=True)
                ready.rename(moving)
            if cls.is_at(moving):
                files = filter(Path.is_file, moving.rglob("*"))
                for file in sorted(files, key=lambda file: file == moving / cls.HEADER):
                    target = folder / file.relative_to(moving)
                    target.parent.mkdir(exist_ok=True)
                    file.replace(target)
                shutil.rmtree(moving)

    @classmethod
    def _own_files(cls, folder: Path) -> set[str]:
        """All that the folder's records say that a store wrote there, but for its header and its arrays."""
        names = {UNFINISHED, *marker[1:]} if (marker := read_unfinished(folder)) else set()
        if cls.is_at(folder):
            with explain_damage(folder / cls.HEADER):
                names.update(read_header(folder / cls.HEADER, cls.FORMAT)["files"])
        return {name for name in names if Path(name).name == name}

    @classmethod
    def _remove_parts(cls, folder: Path) -> None:
        for arrays in folder.iterdir():
            remove_arrays(arrays)
        for name in sorted(cls._own_files(folder), key=lambda name: name == UNFINISHED):
            (folder / name).unlink(missing_ok=True)


def waiting_lock(folder: Path, name: str = ".lock") -> AbstractContextManager[None]:
    """Of several ranks or runs that need the same work, one does it and the others wait."""
    return locked(folder, lambda: say(f"Waiting for another process to finish writing {folder}"), name)


def begin_arrays(folder: Path) -> None:
    """Make a folder of arrays, with the record that it is the store's."""
    write_text(folder / OWNER, folder.name)


def remove_arrays(folder: Path) -> None:
    """If `folder` is one of a store's arrays, remove the files that we wrote, and then it if it is empty."""
    if _ARRAY_FOLDER.fullmatch(folder.name) and stores.holds_our_arrays(folder):
        files = [file for file in folder.iterdir() if _ARRAY_FILE.fullmatch(file.name)]
        for file in (*sorted(files, key=lambda file: file.name in stores.ARRAY_INDEXES), folder / OWNER):
            file.unlink(missing_ok=True)
        with suppress(OSError):
            folder.rmdir()
