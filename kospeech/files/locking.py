"""Locks on folders. The operating system holds them, so a killed process leaves none behind."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from kospeech.files.writing import explain_write_errors


@contextmanager
def locked(folder: Path, when_busy: Callable[[], None]) -> Iterator[None]:
    """Create and hold `folder`. If another process has it, call `when_busy`, and wait unless that raises."""
    lock = FileLock(folder / ".lock")
    with explain_write_errors(folder):
        folder.mkdir(parents=True, exist_ok=True)
        try:
            lock.acquire(timeout=0)
        except Timeout:
            when_busy()
            lock.acquire()
    try:
        yield
    finally:
        lock.release()
