"""What a run says when it begins and when it ends, and the result that it returns."""

import math
from dataclasses import dataclass
from pathlib import Path

from kospeech.console import say, warn
from kospeech.tasks import Task
from kospeech.tasks.task import Gain
from kospeech.training.planning.forecast import too_few_updates
from kospeech.training.run.folder import RunFolder
from kospeech.training.run.logs import SKIPPED
from kospeech.training.run.resuming import Changes
from kospeech.training.run.state import RunState
from kospeech.training.run.trainer import Trainer


@dataclass(frozen=True)
class Result:
    updates: int
    minutes: float
    best_checkpoint: Path
    metric: str
    best_score: float | None
    """The task's metric for that checkpoint on the dev set, if there is one."""
    signal: int
    """The signal that stopped the run before its end, or 0."""
    start_score: float | None = None
    """The metric of the trained weights that the run started from, if it did."""
    unreadable: int = 0
    """How many clips could not be read, and were skipped."""
    gain: Gain | None = None
    """Over those weights, if the run has beaten them."""


def result_of(task: Task, state: RunState, folder: RunFolder, signal: int = 0, unreadable: int = 0) -> Result:
    best, start = (
        None if cost is None else task.as_cost(cost) for cost in (state.best_score, state.start_score)
    )
    if state.start_leads and folder.holds_start:
        best = start
    output = {name: text for name, text in state.best_output.items() if name not in state.unread_dev}
    gain = task.gain(output, state.start_output) if output and start and not state.start_leads else None
    minutes = state.seconds / 60
    return Result(state.update, minutes, folder.best, task.metric, best, signal, start, unreadable, gain)


def verdict(gain: Gain, metric: str) -> str:
    low, high = gain.interval
    interval = f"95% interval {low:+.2f} to {high:+.2f}"
    change = f"Training changed the dev {metric} by {gain.difference:+.2f} ({interval})"
    if low * high > 0:
        return f"{change}, which is more than chance."
    needed = math.ceil(max(gain.minutes_needed, 2 * gain.dev_minutes))  # Few speakers widen the interval too.
    return (
        f"{change}. Dev has {gain.dev_minutes:,.1f} minutes of speech, which are too few to tell that from "
        f"chance. About {needed:,} minutes, from more speakers, would be enough."
    )


def introduce(trainer: Trainer, changes: Changes) -> None:
    updater, task, state = trainer.updater, trainer.task, trainer.state
    if state.update:
        standing = f"It has a learning rate of {trainer.rate():.3g}"
        if state.best_score is not None:
            standing += f", and a best dev {task.metric.upper()} of {task.as_cost(state.best_score):.2f}"
        say(f"Resuming {trainer.folder.path} from update {state.update:,}. {standing}.")
    if changes:
        say(f"Changed settings: {_in_line(changes)}.")
    weights = sum(weight.numel() for weight in updater.model.parameters())
    trained = sum(weight.numel() for weight in updater.model.parameters() if weight.requires_grad)
    size = f"{weights:,} weights" + (f" ({trained:,} trained)" if trained < weights else "")
    say(task.describe())
    say(f"Model: {size}, on {updater.ranks.count} × {updater.device.type} in {updater.precision}")
    for misfit in task.misfits(updater.model):
        warn(misfit)


def explain_finished(folder: RunFolder, changes: Changes) -> None:
    say(f"The run in {folder.path} has finished, so nothing is changed. A larger budget carries it on.")
    if changes:
        warn(f"These settings have no effect: {_in_line(changes)}.")


def conclude(result: Result, trainer: Trainer) -> None:
    state, folder, train = trainer.state, trainer.folder, trainer.settings
    if train.max_minutes and result.minutes >= train.max_minutes:  # Only now are its updates known.
        for warning in too_few_updates(state.update, trainer.recipe, trainer.task):
            warn(warning)
    if state.out_of_patience(train) and state.progress(train) < 1:
        say(f"Dev did not improve in {train.patience} evaluations, so the run has stopped early.")
    if result.unreadable:
        warn(f"{result.unreadable:,} clips could not be read. {folder.path / SKIPPED} lists them.")
    if state.start_leads and state.best_score is not None and not result.signal:
        kept = f"So {folder.best.name} is that model. " if folder.holds_start else ""
        warn(
            f"Training never beat the model that it started from: dev {result.metric.upper()} "
            f"{trainer.task.as_cost(state.best_score):.2f} against {result.start_score:.2f}. {kept}Try "
            "more data, or check the labels with `kospeech check_labels`."
        )


def _in_line(changes: Changes) -> str:
    return ", ".join(f"{key}={new} (was {old})" for key, (old, new) in changes.items())
