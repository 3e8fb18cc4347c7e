"""Messages and progress bars. They go to standard error, which leaves standard output to results."""

import io
import os
import sys
import time
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import islice
from typing import IO, Any, cast

from rich.console import Console
from rich.progress import (
    BarColumn,
    MofNCompleteColumn,
    Progress,
    ProgressColumn,
    TextColumn,
    TimeRemainingColumn,
)

LOGGED_PROGRESS_SECONDS = 30


class _StandardError:
    """Drops messages that can no longer be written, so that a closed pipe does not end a training."""

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    @property
    def _stream(self) -> IO[str]:
        """While a bar is shown, `sys.stderr` is a proxy that would lead back here."""
        return getattr(sys.stderr, "rich_proxied_file", sys.stderr) or io.StringIO()

    def write(self, text: str) -> None:
        try:
            self._stream.write(text)
            self._stream.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), self._stream.fileno())


# Markup is off so that a transcript or a path with brackets stays text.
console = Console(
    file=cast(IO[str], _StandardError()), markup=False, emoji=False, highlight=False, soft_wrap=True
)


def say(message: str) -> None:
    console.print(message)


def warn(message: str) -> None:
    console.print(f"Warning: {message}", style="yellow")


@contextmanager
def status_bar(total: float, *columns: ProgressColumn) -> Iterator[Callable[[float, str, str], None]]:
    """Show a bar on a terminal, and a line now and then in a log.

    Call the yielded function with the amount done so far, a heading for the log, and the status.
    """
    # Results that go to the same terminal are printed above the bar. Any others must be left where they go.
    shown: dict[str, Any] = {
        "disable": not console.is_terminal,
        "redirect_stdout": bool(sys.stdout and sys.stdout.isatty()),
    }
    with Progress(*columns, console=console, transient=True, refresh_per_second=2, **shown) as bar:
        task, logged = bar.add_task("", total=total), time.monotonic()

        def show(done: float, heading: str, status: str) -> None:
            nonlocal logged
            bar.update(task, completed=done, description=status)
            if not console.is_terminal and time.monotonic() >= logged + LOGGED_PROGRESS_SECONDS:
                logged = time.monotonic()
                say(f"{heading}: {status}")

        yield show


@contextmanager
def progress_bar(label: str, total: int) -> Iterator[Callable[[float], None]]:
    """Call the yielded function with each amount that has been done."""
    done = 0.0

    def advance(amount: float) -> None:
        nonlocal done
        done += amount
        show(done, label, f"{done:,.0f} of {total:,}")

    columns = TextColumn(label), BarColumn(), MofNCompleteColumn(), TimeRemainingColumn()
    with status_bar(total, *columns) as show:
        yield advance


def name_a_few(names: Collection[str], shown: int = 5) -> str:
    more = f" and {len(names) - shown:,} more" if len(names) > shown else ""
    return ", ".join(islice(names, shown)) + more


def list_counts(counts: Mapping[str, int], shown: int = 12) -> str:
    listed = ", ".join(f"{name} ({count:,})" for name, count in list(counts.items())[:shown])
    return (listed or "none") + (f", and {len(counts) - shown:,} more" if len(counts) > shown else "")


def format_table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    """The first column is set left and the others right. It is never wrapped, so that it can be piped."""
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    return "\n".join(
        "   ".join([first.ljust(widths[0]), *map(str.rjust, others, widths[1:])])
        for first, *others in (header, *rows)
    )
