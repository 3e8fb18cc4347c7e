"""Finding, building and locking the store that a config names, for any task."""

import re
import threading
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any, Generic, TypeVar

from kospeech.config import Settings, flatten, resolve_path
from kospeech.console import say, warn
from kospeech.data.settings import SourceSettings
from kospeech.data.store.base import BaseStore, waiting_lock
from kospeech.errors import KospeechError
from kospeech.files.outputs import OutputGuard, head_of
from kospeech.formats.stores import read_unfinished

S = TypeVar("S", bound=BaseStore)

PREPARE_AGAIN = "Run `kospeech prepare` again to bring it up to date."
HALF_PREPARED = "is only half prepared. Run the same `prepare` again to finish it."
_ANY_HEADER = re.compile(rb'\{\s*"format": "kospeech-')


class Preparation(ABC, Generic[S]):
    """The way from `data.corpus` to its store: a prepared folder, or a raw source's place in the cache."""

    store_class: type[S]

    def __init__(self, data: SourceSettings) -> None:
        self.data = data

    @cached_property
    def names(self) -> list[str]:
        """Of the sources, as a store records them."""
        return [str(resolve_path(name)) for name in self.data.corpus]

    @property
    def sources(self) -> list[Path]:
        return [Path(name) for name in self.names]

    @property
    def prefix(self) -> str:
        """How the names of this source's folders in the cache begin."""
        return f"{self.sources[0].stem[:40]}-"

    @property
    @abstractmethod
    def key(self) -> str:
        """Changes when the sources do, or the readers, or a setting that decides what is read."""

    @abstractmethod
    def accept(self, prepared: S) -> S:
        """The store to use when `data.corpus` names a `prepared` one. It warns of settings with no effect."""

    @abstractmethod
    def differs_only_by_reader(self, store: S) -> bool:
        """Whether earlier readers made `store` from these very sources and settings."""

    @abstractmethod
    def build(self, folder: Path, guard: OutputGuard) -> None:
        """Read the sources, and write the store within `store_class.building`."""

    @abstractmethod
    def finish(self, store: S) -> None:
        """Check the limit on rejections, and add what these settings need, to a new store or an old one."""

    @abstractmethod
    def source_has_changed(self, store: S) -> bool:
        """It takes a look at every file. A source that is no longer there has not changed."""

    def open(self, out: Path | None = None, guard: OutputGuard | None = None) -> S:
        """A raw source is prepared in `out` or the cache, unless it has been."""
        kind, guard = self.store_class, guard or OutputGuard()
        self._check_sources(out)
        if kind.is_at(self.sources[0]):
            return self.accept(kind.open(self.sources[0]))
        # A run keeps the labels that it began with, though today's readers might read them otherwise.
        if (kept := self.data.resumed_store) and kind.is_at(kept):
            with kind.reading(kept) as store:
                if self.differs_only_by_reader(store):
                    say(f"This run keeps its store, {kept}. A new run will read the labels again.")
                    return kind.open(kept)
        folder = out or resolve_path(self.data.cache_dir) / f"{self.prefix}{self.key}"
        self._check_folder(folder, "--out" if out else "data.cache_dir")
        if not self._is_current(folder, guard.overwrite):
            with waiting_lock(folder, ".kospeech-building"):
                if not self._is_current(folder, guard.overwrite):
                    say(f"Preparing {', '.join(self.names)} in {folder}")
                    self.build(folder, guard)
        self.finish(store := kind.open(folder))
        return store

    def warn_if_stale(self, store: S, wait_seconds: float | None = None) -> None:
        """For a prepared folder, which only `prepare` brings up to date.

        A check that takes longer than `wait_seconds` goes on beside the caller's work, and warns later.
        """

        def check() -> None:
            if self.source_has_changed(store):
                problem = f"{', '.join(store.sources)} has changed since {store.folder} was prepared."
                warn(f"{problem} {PREPARE_AGAIN}")

        if store.folder in self.sources:
            (checking := threading.Thread(target=check, name="source check", daemon=True)).start()
            checking.join(wait_seconds)

    def _check_sources(self, out: Path | None) -> None:
        if not self.names:
            raise KospeechError("data.corpus is not set. Add data.corpus=PATH to the command.")
        for source in self.sources:
            if not self.store_class.is_at(source):
                if read_unfinished(source):
                    raise KospeechError(f"{source} {HALF_PREPARED}")
            elif out or len(self.names) > 1:
                remedy = "Name the raw source." if out else "Only raw sources can be combined."
                raise KospeechError(f"{source} is already prepared. {remedy}")

    def _check_folder(self, folder: Path, setting: str) -> None:
        for source in filter(folder.is_relative_to, self.sources):
            problem = f"{folder} lies inside the source {source}, which is never written to."
            raise KospeechError(f"{problem} Point {setting} elsewhere.")
        for file in folder.glob("*.json"):
            if file.name != self.store_class.HEADER and file.is_file() and _ANY_HEADER.match(head_of(file)):
                raise KospeechError(f"{folder} holds the store of another task. Choose another folder.")

    def _is_current(self, folder: Path, overwrite: bool) -> bool:
        if not self.store_class.is_at(folder):
            return False
        with self.store_class.reading(folder) as store:
            if store.sources != self.names and not overwrite:
                problem = f"{folder} holds the store of {', '.join(store.sources)}."
                raise KospeechError(f"{problem} Choose another folder, or add --overwrite.")
            return store.key == self.key


def ignored_settings(used: Mapping[str, Any], **sections: Settings) -> Iterator[tuple[str, Any]]:
    """The dotted key and the value of each that was given, and that a store has `used` otherwise."""
    given = {name: section.model_dump(mode="json", exclude_unset=True) for name, section in sections.items()}
    return ((key, value) for key, value in flatten(given) if value != used.get(key, value))
