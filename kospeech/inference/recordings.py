"""The recordings that the names of files and folders stand for."""

import os
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from kospeech.audio.io.formats import AUDIO_SUFFIXES, MPEG_FRAME, VIDEO_SUFFIXES, has_mark
from kospeech.audio.io.piped import TELLING_BYTES, is_file
from kospeech.console import warn
from kospeech.files.names import is_litter, suffix_of

# TypeScript ends in .ts and .mts too, so those videos are known by their bytes.
_SUFFIXES = (AUDIO_SUFFIXES | VIDEO_SUFFIXES | {".gsm", ".vox", ".ulaw", ".alaw"}) - {".ts", ".mts"}


class Found(NamedTuple):
    path: Path
    relative: Path
    """Its path from the folder that was named."""


class Recordings:
    def __init__(self) -> None:
        self.skipped: list[dict[str, str]] = []
        """What may hold speech, and is not read."""

    def find(self, name: str) -> list[Found]:
        """Each file that `name` stands for. A folder with none stands for itself."""
        path = Path(name).expanduser()
        inside = sorted(self._walk(path, ())) if path.is_dir() else []
        return [Found(file, file.relative_to(path)) for file in inside] or [Found(path, Path(path.name))]

    def _walk(self, folder: Path, outer: tuple[Path, ...]) -> Iterator[Path]:
        if folder.resolve() in outer:  # Links may form a loop.
            return
        if not os.access(folder, os.R_OK | os.X_OK):
            self._skip(folder, "there is no permission to read it")
            return
        for path in sorted(path for path in folder.iterdir() if not is_litter(path.name)):
            suffix = path.suffix.lower()
            if path.is_dir():
                yield from self._walk(path, (*outer, folder.resolve()))
            elif not path.exists():
                self._skip(path, "its link leads nowhere")
            elif suffix in _SUFFIXES or (path.is_file() and _holds_sound(path)):
                yield path
            elif suffix == ".zip" and path.is_file() and _may_hold_recordings(path):
                self._skip(path, "it is an archive; unpack it first")

    def _skip(self, path: Path, reason: str) -> None:
        self.skipped.append({"path": str(path), "reason": reason})
        warn(f"Skipped {path}: {reason}.")


def _holds_sound(path: Path) -> bool:
    with suppress(OSError), path.open("rb") as file:
        head = file.read(TELLING_BYTES)
        return is_file(head) if MPEG_FRAME.match(head) else has_mark(head)
    return False


def _may_hold_recordings(path: Path) -> bool:
    with suppress(OSError, zipfile.BadZipFile, ValueError), zipfile.ZipFile(path) as archive:
        return any(suffix_of(name) in _SUFFIXES for name in archive.namelist())
    return True
