"""Locks on files and folders. The operating system holds them, so a killed process leaves none behind."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path

from kospeech.files.writing import explain_write_errors

_kept: ContextVar[ExitStack | None] = ContextVar("kept read locks", default=None)


@contextmanager
def locked(folder: Path, when_busy: Callable[[], None], name: str = ".lock") -> Iterator[None]:
    """Create and hold `folder`. If another process has it, call `when_busy`, and wait unless that raises."""
    from filelock import FileLock, Timeout

    lock = FileLock(folder / name)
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


@contextmanager
def output_lock(path: Path, when_busy: Callable[[], None]) -> Iterator[None]:
    """Be the only writer of `path`, which need not exist. `when_busy` is as for `locked`.

    The lock is on a hidden file beside it. That goes at the end, as do folders that were made only for it.
    """
    lock = path.with_name(f".{path.name}.kospeech.lock")
    with ExitStack() as held:
        with explain_write_errors(path):
            for folder in reversed(lock.absolute().parents):
                if not folder.exists():
                    held.callback(_remove_if_empty, folder)
            if sys.platform == "win32":  # There, filelock removes its file.
                held.enter_context(locked(lock.parent, when_busy, lock.name))
            else:
                _take_passing_lock(held, lock, when_busy)
        yield


def _take_passing_lock(held: ExitStack, lock: Path, when_busy: Callable[[], None]) -> None:
    while True:
        lock.parent.mkdir(parents=True, exist_ok=True)
        lock.touch()
        with suppress(FileNotFoundError):  # Its last holder has just removed it.
            held.enter_context(file_lock(lock, shared=False, when_busy=when_busy))
            held.callback(lock.unlink, missing_ok=True)
            return


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()


@contextmanager
def keeping_read_locks() -> Iterator[None]:
    """Mark a piece of work, such as a training. What `keep` is given within it is held until its end."""
    with ExitStack() as locks:
        outer = _kept.set(locks)
        try:
            yield
        finally:
            _kept.reset(outer)


def keep(lock: ExitStack) -> None:
    if (locks := _kept.get()) is not None:
        locks.enter_context(lock.pop_all())


@contextmanager
def file_lock(path: Path, shared: bool, when_busy: Callable[[], None] = lambda: None) -> Iterator[None]:
    """Hold the file at `path`, beside other readers if `shared`, and otherwise alone. It is not changed.

    Where the system has no such locks, nothing is held.
    """
    if sys.platform == "win32":
        yield
        return
    import fcntl

    mode = fcntl.LOCK_SH if shared else fcntl.LOCK_EX
    while True:
        with path.open("rb" if shared else "r+b") as file:  # NFS locks a file only as it was opened.
            with suppress(OSError):
                try:
                    fcntl.flock(file, mode | fcntl.LOCK_NB)
                except BlockingIOError:
                    when_busy()
                    fcntl.flock(file, mode)
            if os.path.samestat(os.fstat(file.fileno()), path.stat()):  # Or it was replaced in the meantime.
                yield
                return
