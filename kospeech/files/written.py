"""The record by which a command knows its earlier outputs, as long as nobody has changed them.

It is one file for each user, so it leaves nothing beside the outputs. A line has an output's size, and a
digest of its kind, its name and its content. So it holds no path or text, and a folder may be moved.
"""

import hashlib
import os
from contextlib import suppress
from pathlib import Path

_kinds: dict[Path, str] = {}
"""Of each output that this process has claimed, and has yet to write."""


def expect_output(path: Path, kind: str) -> None:
    _kinds[path.absolute()] = kind


def record_output(file: Path, path: Path) -> None:
    """Call it before `file` is renamed to `path`, so that a kill cannot leave an output with no record."""
    if kind := _kinds.pop(path.absolute(), None):
        with suppress(OSError, RuntimeError):  # With no home to write in, the next run needs --overwrite.
            _record().parent.mkdir(parents=True, exist_ok=True)
            with _record().open("ab") as record:
                record.write(b"\n%d %s" % (file.stat().st_size, _digest(file, path.name, kind)))


def is_unchanged_output(path: Path, kind: str) -> bool:
    with suppress(OSError, RuntimeError):
        lines, size = _record().read_bytes(), b"\n%d " % path.stat().st_size
        return path.is_file() and size in lines and size + _digest(path, path.name, kind) in lines
    return False


def _record() -> Path:
    return Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state", "kospeech", "outputs")


def _digest(file: Path, name: str, kind: str) -> bytes:
    with file.open("rb") as content:
        digest = hashlib.file_digest(content, lambda: hashlib.sha256(os.fsencode(f"{kind}/{name}/")))
    return digest.hexdigest()[:32].encode()
