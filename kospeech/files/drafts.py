"""Telling a model's own transcripts from those that a person has written or corrected."""

import hashlib
import unicodedata
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path, PurePosixPath

from kospeech.files.names import disk_name, tidy_path
from kospeech.files.tree import SourceFile
from kospeech.files.writing import append_bytes

RECORD = ".kospeech-drafts"
"""In a folder that `transcribe` wrote text files or a spreadsheet to, it has the digest of each text."""
MODEL_LABELLED = "model-labelled"
DRAFT = "draft"
"""The key of a record, or the header of a column, that holds the digest of the text as a model wrote it."""


def draft_digest(text: str) -> str:
    """It stays the same when a file is only saved again, in any encoding."""
    words = unicodedata.normalize("NFC", text).split()
    return hashlib.sha256(" ".join(words).encode(errors="replace")).hexdigest()[:16]


def draft_fields(text: str) -> dict[str, str]:
    """What marks a JSON record whose text a model wrote."""
    return {"label_source": MODEL_LABELLED, DRAFT: draft_digest(text)}


def draft_cell(text: str) -> str:
    """It begins with words, because a spreadsheet may take a bare digest for a number."""
    return f"{MODEL_LABELLED} {draft_digest(text)}"


def row_name(path: str) -> str:
    """What a row is recorded under. It is no stem, so that clearing a row's `draft` cell is enough."""
    return f"row:{PurePosixPath(tidy_path(path)).stem}"


def record_drafts(folder: Path, drafts: Iterable[tuple[str, str]]) -> None:
    """Each is the stem of a recording, or the `row_name` of its path, and a text."""
    digests = (draft_digest(f"{disk_name(name)} {text}") for name, text in drafts)
    append_bytes(folder / RECORD, "".join(f"{digest}\n" for digest in digests).encode())


class RecordedDrafts:
    """Reads the record of each folder once."""

    def __init__(self) -> None:
        self._digests: dict[str, set[str]] = {}

    def holds(self, document: SourceFile, stem: str, text: str) -> bool:
        """Whether `text`, from `document`, is a draft for the recording `stem`."""
        if (folder := document.folder) not in self._digests:
            self._digests[folder] = set()
            with suppress(OSError):
                self._digests[folder] = set(
                    Path(document.file).with_name(RECORD).read_text("latin-1").split()
                )
        return bool(self._digests[folder]) and draft_digest(f"{stem} {text}") in self._digests[folder]
