"""What the prepared corpora of all tasks have in common."""

import hashlib
import json
from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any, Self

from kospeech.data.store.folder import StoreFolder
from kospeech.errors import KospeechError

REJECTED = "rejected.jsonl"
WHOLE_CORPUS = "all"
"""In place of a split's name."""


class BaseStore(ABC):
    sources: list[str]
    key: str | None
    """Changes whenever the source or the settings do."""
    reader: int
    """The revision of the readers that made its labels."""
    fingerprint: str
    """Of its content, so it stays the same when files move."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    @staticmethod
    @abstractmethod
    def place(folder: Path) -> StoreFolder:
        """`folder`, as the place where a store of this kind is built, locked and replaced."""

    @classmethod
    def is_at(cls, folder: Path) -> bool:
        return cls.place(folder).is_whole

    @classmethod
    def open(cls, folder: Path) -> Self:
        """For a piece of work, which `prepare` then waits for before it replaces the store."""
        with cls.place(folder).reading(lasting=True):
            return cls(folder)

    @abstractmethod
    def drawn_test_ids(self) -> set[str]:
        """Those of a test split that the source did not have, and that was drawn from train."""

    def source_files(self) -> set[Path]:
        """The files that it was made from, where it keeps a record of them."""
        return set()


def short_hash(*values: Any) -> str:
    """A name for JSON values that changes when they do."""
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()[:12]


def read_header(path: Path, kind: str, version: int) -> dict[str, Any]:
    try:
        header = json.loads(path.read_bytes())
    except (OSError, ValueError, RecursionError) as error:
        raise KospeechError(f"Cannot read {path} ({error}). Prepare the corpus into a new folder.") from None
    if not isinstance(header, dict) or header.get("format") != kind:
        raise KospeechError(f"{path} was not written by kospeech. Point at a corpus or a prepared folder.")
    if header.get("version") != version:
        raise KospeechError(
            f"{path} has format version {header.get('version')}, and this kospeech reads up to {version}. "
            "Upgrade kospeech, or prepare the corpus again."
        )
    return header
