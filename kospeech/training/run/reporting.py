"""What a run tells its user: its lines on the terminal, and its logs."""

from collections.abc import Mapping
from datetime import timedelta
from pathlib import Path

from kospeech.console import say, warn
from kospeech.tasks import Evaluation, Task
from kospeech.training.run.logs import SKIPPED, Logs
from kospeech.training.run.state import RunState

_SIZES = ("source", "padded_source", "target", "padded_target")
_TOTALS = ("tokens", "updates", "grad_norm", "seconds", "waiting", *_SIZES)
"""The sums that are logged only as parts of ratios."""


class Reporter:
    def __init__(self, folder: Path, task: Task, state: RunState) -> None:
        self.task, self.state, self.logs = task, state, Logs(folder)

    def status(self, progress: float) -> str:
        """The line beside the bar."""
        figures = self._window_figures()
        left = timedelta(seconds=round(self.state.seconds * max(0, 1 / progress - 1)))
        losses = {"loss": figures["loss"], **self.task.derived_figures(figures)}
        line = "".join(f"{name} {value:.2f}, " for name, value in losses.items())
        speed = f"{figures['speed']:,.0f} {self.task.speed_unit[0]}/s"
        return f"{line}{speed}, padding {figures['source_padding']:.0%}, {left} left"

    def log_window(self, rate: float) -> None:
        figures = self._window_figures()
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

    def _window_figures(self) -> dict[str, float]:
        """Turn the sums over some updates into the figures that are logged."""
        window = self.state.window
        losses = {name: total / window["tokens"] for name, total in window.items() if name.endswith("loss")}
        return losses | {
            "grad_norm": window["grad_norm"] / window["updates"],
            "speed": window["source"] / self.task.speed_unit[1] / window["seconds"],
            "waiting": window["waiting"] / window["seconds"],
            "source_padding": 1 - window["source"] / window["padded_source"],
            "target_padding": 1 - window["target"] / max(1, window["padded_target"]),
            **{name: count for name, count in window.items() if name not in (*losses, *_TOTALS)},
        }

    def _log(self, split: str, values: Mapping[str, float]) -> None:
        self.logs.metrics(
            split, self.state.update, self.state.epoch, {**values, "elapsed": self.state.seconds}
        )


def _in_line(evaluation: Evaluation) -> str:
    return ", ".join(f"{name.upper()} {value:.2f}" for name, value in evaluation.metrics.items())
