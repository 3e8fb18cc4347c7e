"""What a run tells its user: the progress bar, the lines under it, and the logs."""

import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path

from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn

from kospeech.console import console, say, warn
from kospeech.tasks import Evaluation, Task
from kospeech.training.run.logs import SKIPPED, Logs
from kospeech.training.run.state import RunState

SECONDS_BETWEEN_LINES = 30
"""Where there is no terminal for a bar, as in a log file."""
_SIZES = ("source", "padded_source", "target", "padded_target")
_TOTALS = ("tokens", "updates", "grad_norm", "seconds", "waiting", *_SIZES)
"""The sums that are logged only as parts of ratios."""


def window_metrics(window: Mapping[str, float], steps_in_unit: float) -> dict[str, float]:
    """Turn the sums over some updates into the figures that are logged."""
    losses = {name: total / window["tokens"] for name, total in window.items() if name.endswith("loss")}
    return losses | {
        "grad_norm": window["grad_norm"] / window["updates"],
        "speed": window["source"] / steps_in_unit / window["seconds"],
        "waiting": window["waiting"] / window["seconds"],
        "source_padding": 1 - window["source"] / window["padded_source"],
        "target_padding": 1 - window["target"] / max(1, window["padded_target"]),
        **{name: count for name, count in window.items() if name not in (*losses, *_TOTALS)},
    }


class Reporter:
    """This one is silent, for the ranks that do not lead."""

    @contextmanager
    def showing(self) -> Iterator[None]:
        yield

    def updated(self, progress: float) -> None: ...

    def log_window(self, rate: float) -> None: ...

    def evaluated(self, evaluation: Evaluation, pictures: Mapping[str, bytes]) -> None: ...

    def started(self, evaluation: Evaluation) -> None: ...

    def skipped(self, reasons: Mapping[str, str]) -> None: ...

    def warn(self, message: str) -> None: ...

    def log_sizes(self) -> dict[str, int]:
        return {}


class LeadingReporter(Reporter):
    def __init__(self, folder: Path, task: Task, state: RunState) -> None:
        self.task, self.state = task, state
        self.logs = Logs(folder, state.log_sizes, state.update)
        columns = BarColumn(12), TaskProgressColumn(), TextColumn("{task.description}", markup=False)
        self._bar = Progress(*columns, console=console, transient=True, refresh_per_second=2)
        self._bar_task = self._bar.add_task("", total=1)
        self._last_line = time.monotonic()

    @contextmanager
    def showing(self) -> Iterator[None]:
        if not console.is_terminal:
            yield
            return
        with self._bar:
            yield

    def updated(self, progress: float) -> None:
        state, (unit, steps_in_unit) = self.state, self.task.speed_unit
        figures = window_metrics(state.window, steps_in_unit)
        left = timedelta(seconds=round(state.seconds * max(0, 1 / progress - 1)))
        losses = {"loss": figures["loss"], **self.task.derived_figures(figures)}
        line = "".join(f"{name} {value:.2f}, " for name, value in losses.items())
        line += f"{figures['speed']:,.0f} {unit}/s, padding {figures['source_padding']:.0%}, {left} left"
        self._bar.update(self._bar_task, completed=progress, description=line)
        if not console.is_terminal and time.monotonic() - self._last_line > SECONDS_BETWEEN_LINES:
            self._last_line = time.monotonic()
            say(f"Update {state.update:,} ({min(progress, 1):.0%}): {line}")

    def log_window(self, rate: float) -> None:
        figures = window_metrics(self.state.window, self.task.speed_unit[1])
        self._log("train", figures | self.task.derived_figures(figures) | {"lr": rate})

    def evaluated(self, evaluation: Evaluation, pictures: Mapping[str, bytes]) -> None:
        update, unread = self.state.update, len(self.state.unread_dev)
        self._log("dev", evaluation.metrics | ({"unread": unread} if unread else {}))
        self.logs.samples(update, evaluation.samples)
        for name, picture in pictures.items():
            self.logs.picture(update, name, picture)
        remark = f", without {unread:,} clips that could not be read" if unread else ""
        if self.state.best_updates()[:1] == [update] and not self.state.start_leads:
            remark += " (best)"
        say(f"Update {update:,}, {self.state.seconds / 60:.1f} min: dev {_in_line(evaluation)}{remark}")
        for reference, output in evaluation.samples if evaluation.print_samples else ():
            say(f"  REF {reference}\n  HYP {output}")

    def started(self, evaluation: Evaluation) -> None:
        self._log("start", evaluation.metrics)
        say(f"Before training: dev {_in_line(evaluation)}")

    def skipped(self, reasons: Mapping[str, str]) -> None:
        for clip, reason in reasons.items():
            if self.logs.skipped(self.state.update, clip, reason):
                warn(f"Skipping {clip}, which is listed in {SKIPPED}: {reason}")

    def warn(self, message: str) -> None:
        warn(message)

    def log_sizes(self) -> dict[str, int]:
        return self.logs.sizes()

    def _log(self, split: str, values: Mapping[str, float]) -> None:
        self.logs.metrics(
            split, self.state.update, self.state.epoch, {**values, "elapsed": self.state.seconds}
        )


def _in_line(evaluation: Evaluation) -> str:
    return ", ".join(f"{name.upper()} {value:.2f}" for name, value in evaluation.metrics.items())
