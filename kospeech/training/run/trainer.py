"""The training loop. It knows its task through the `Task` interface alone."""

import math
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing
from dataclasses import asdict, replace
from itertools import islice

import numpy as np
from rich.progress import BarColumn, TaskProgressColumn, TextColumn

from kospeech.console import say, status_bar, warn
from kospeech.data import Batch, Lengths, Loader, Plan
from kospeech.data.batches.plans import padded_sizes
from kospeech.errors import KospeechError
from kospeech.formats.checkpoints import Checkpoint
from kospeech.models.model import forget_derived
from kospeech.optim import SCHEDULES
from kospeech.training.planning.forecast import count_budget, too_few_updates
from kospeech.training.planning.grouping import EpochPlan, UpdateBatches
from kospeech.training.recipe import Recipe
from kospeech.training.run.baseline import Baseline
from kospeech.training.run.folder import RunFolder
from kospeech.training.run.logs import SKIPPED
from kospeech.training.run.reporting import Reporter
from kospeech.training.run.resuming import run_identity
from kospeech.training.run.signals import StopRequest
from kospeech.training.run.state import RunState
from kospeech.training.run.validation import evaluate, predict_dev, rescore
from kospeech.training.updating import Outcome, RankOutOfMemory, Updater, UpdateStats

DERIVED_UPDATES = 40
"""For so many, a model keeps what it has computed from its weights, such as a cached pad."""
_CAUSES = {
    "empty": "had no clip that could be read. Check the corpus, and run the same command again.",
    "non-finite": "were not finite. Run it again with a lower optimizer.lr, or with train.precision=fp32.",
}


class Trainer:
    """Every rank runs this loop in step, with the same `state`."""

    def __init__(self, recipe: Recipe, updater: Updater, state: RunState, folder: RunFolder) -> None:
        self.recipe, self.settings, self.state = recipe, recipe.train, state
        self.updater, self.task, self.ranks = updater, updater.task, updater.ranks
        self.folder, self.reporter = folder, Reporter(folder.path, self.task, state)
        self.schedule = SCHEDULES[recipe.schedule.name](recipe.schedule)
        self.signal = 0
        """The signal that the ranks have agreed to stop for."""
        self.unreadable: set[str] = set()
        self._stop = StopRequest()
        self._clock_origin = 0.0

    @property
    def finished(self) -> bool:
        return self.state.finished(self.settings)

    def rate(self, ahead: int = 1) -> float:
        """The learning rate of the next update, which covers so many places of the plan."""
        return self.recipe.optimizer.lr * self.schedule(self.state.progress(self.settings, ahead))  # type: ignore[attr-defined]

    def run(self) -> None:
        """Train until the budget or the patience runs out, or a signal arrives."""
        columns = BarColumn(12), TaskProgressColumn(), TextColumn("{task.description}", markup=False)
        with self._stop, status_bar(1, *columns) as self._show:
            self._clock_origin = time.monotonic() - self.state.seconds
            if self.state.evaluation_due:
                self._evaluate()
                self._save()
            while not (self.finished or self.signal):
                self._train_epoch()

    def _train_epoch(self) -> None:
        state, recipe, dataset = self.state, self.recipe, self.task.train_set
        seconds = state.fitted_seconds if recipe.batching.max_seconds == "auto" else None
        lengths, terms = dataset.lengths(state.epoch), state.planned_with if state.cursor else None
        plan = EpochPlan(recipe, lengths, state.epoch, self.ranks.count, seconds, terms)
        state.planned_with, state.batches = plan.terms, len(plan.places)
        if not (state.epoch or state.cursor):
            updates, _ = count_budget(self.settings, [len(plan)])
            for warning in too_few_updates(updates, recipe, self.task):
                warn(warning)
        own = (rows for update in plan.updates(state.cursor) for rows in self.ranks.share(update.batches))
        with closing(Loader(dataset, recipe.loader, self.updater.device).load(own, state.epoch)) as batches:
            for update in plan.updates(state.cursor):
                self._run_update(update, batches, lengths)
                if self.finished or self.signal:
                    return

    def _run_update(self, update: UpdateBatches, loaded: Iterator[Batch], lengths: Lengths) -> None:
        state, settings, began = self.state, self.settings, time.monotonic()
        seeds = self.ranks.share(update.seeds(self.recipe.run.seed, state.epoch))
        batches = list(islice(loaded, len(seeds)))
        waiting = time.monotonic() - began
        if state.update % DERIVED_UPDATES == 0:
            forget_derived(self.updater.model)
        rate = self.rate(ahead=len(update.places))
        try:
            outcome, stats = self.updater.update(batches, seeds, rate, state.update < settings.frozen_updates)
        except RankOutOfMemory:
            self.folder.ask_for_pieces(pieces := 2 * self.updater.pieces)
            raise KospeechError(
                f"Rank {self.ranks.rank} ran out of memory. The same command goes on from the last "
                f"checkpoint, with each batch in {pieces} pieces. torchrun --max-restarts runs it by itself."
            ) from None
        self._agree()

        state.cursor = update.places.stop
        self._count(outcome, stats)
        if outcome == "applied":
            sizes = _sizes(update.batches, lengths)
            times = {"seconds": time.monotonic() - began, "waiting": waiting}
            for name, value in {**stats.sums, **sizes, **times}.items():
                state.window[name] = state.window.get(name, 0) + value
            done = state.progress(settings)
            self._show(done, f"Update {state.update:,} ({min(done, 1):.0%})", self.reporter.status(done))
        epoch_ended = state.cursor == state.batches
        if epoch_ended:
            state.epoch, state.cursor = state.epoch + 1, 0
        self._log_evaluate_and_save(outcome == "applied", epoch_ended, rate)

    def _log_evaluate_and_save(self, updated: bool, epoch_ended: bool, rate: float) -> None:
        """Whichever of them is due."""
        state, settings = self.state, self.settings
        if state.failures > 1 and not self.finished:
            return  # In a streak of failures the weights are suspect, so the last good checkpoint stays last.

        def every(updates: int) -> bool:
            return updated and state.update % updates == 0

        due = self.finished or (every(settings.eval_every) if settings.eval_every else epoch_ended)
        if state.window and (every(settings.log_every) or due):
            self.reporter.log_window(rate)
            state.window = {}
        state.evaluation_due = due and state.update > state.evaluated_at
        if state.evaluation_due:
            if self.task.dev_set is not None:
                self._save()  # A failure in decoding must not cost the updates.
            self._evaluate()
        if due or self.signal or every(settings.checkpoint_every):
            self._save()

    def _count(self, outcome: Outcome, stats: UpdateStats) -> None:
        state = self.state
        self._count_unreadable(stats.skipped)
        if outcome == "applied":
            state.update, state.failures = state.update + 1, 0
        elif outcome == "non-finite":
            culprits = ", ".join(stats.non_finite or stats.ids)
            warn(f"Skipped an update whose loss or gradient was not finite, on: {culprits}")
        state.failures += outcome in ("non-finite", "empty")
        if state.failures >= self.settings.max_failures:
            raise KospeechError(
                f"Stopping: {state.failures} updates in a row {_CAUSES[outcome]} The checkpoints in "
                f"{self.folder.path} are intact."
            )

    def _count_unreadable(self, reasons: Mapping[str, str]) -> None:
        self.reporter.skipped(reasons)
        self.unreadable.update(reasons)
        if len(self.unreadable) > self.task.max_unreadable:
            raise KospeechError(
                f"Stopping: {len(self.unreadable):,} clips could not be read, which is more than "
                f"data.max_rejected allows. {self.folder.path / SKIPPED} lists them, and the checkpoints are "
                "intact. Mend them and run the same command again. One of the causes is "
                f"{min(reasons.values())}"
            )

    def _evaluate(self) -> None:
        """Score the dev set. A signal leaves the evaluation due, for the resume."""
        state, task, model = self.state, self.task, self.updater.model
        if task.dev_set is not None:
            predictions = self._with_better_share(self._predict(self.settings.start_share))
            if self.signal:
                return
            if evaluation := evaluate(task, predictions, state):
                state.add_score(state.update, task.as_cost(evaluation.metrics[task.metric]), predictions)
                plan, leads = task.dev_plan(), self.ranks.leads
                shown = task.dev_set.fetch(plan[len(plan) // 2][:1], 0) if leads else None
                self.reporter.evaluated(evaluation, task.pictures(model, shown) if shown else {})
            forget_derived(model.train())
        state.evaluation_due, state.evaluated_at = False, state.update

    def _with_better_share(self, mixed: dict[str, str]) -> dict[str, str]:
        """Where the run may end, the predictions with no `train.start_share` if they are clearly better."""
        state, task = self.state, self.task
        unimproved = replace(state, scores=state.scores | {state.update: math.inf})
        if self.signal or not (self.settings.start_share and unimproved.finished(self.settings)):
            return mixed
        unmixed = self._predict(0)
        gain = None if self.signal or not mixed else task.gain(unmixed, mixed)
        if gain is None or max(map(task.as_cost, gain.interval)) >= 0:
            return mixed
        say("Dev is clearly better with no train.start_share, so this checkpoint has none.")
        state.unmixed_at = state.update
        return unmixed

    def _predict(self, start_share: float) -> dict[str, str]:
        def stops() -> bool:
            return bool(self.signal or self._stop.signal)

        with self.updater.anchor.pulling(start_share):
            model = self.updater.model.eval()
            predictions, skipped = predict_dev(self.task, model, self.recipe.loader, self.ranks, stops)
        self._agree()
        if not self.signal:
            self._count_unreadable(skipped)
            if skipped.keys() - self.state.unread_dev:
                self._leave_out_of_dev(skipped)
        return predictions

    def _leave_out_of_dev(self, unread: Iterable[str]) -> None:
        """The earlier scores include those rows, so the models that are still there are scored again."""
        state, task, recipe, device = self.state, self.task, self.recipe, self.updater.device
        state.unread_dev, state.start_score = sorted({*state.unread_dev, *unread}), None
        if self.ranks.leads:
            if state.scores:
                rescore(task, task.build_model().to(device), state, self.folder, recipe.loader)
            if self.folder.holds_start and (baseline := Baseline.at(self.folder.best, task, recipe)):
                baseline.score(task, recipe, state, device)
        self.share_scores()

    def share_scores(self) -> None:
        """Give every rank what the leader has found by itself."""
        state = self.state
        names = "scores", "start_score", "best_output", "start_output", "unread_dev"
        vars(state).update(self.ranks.broadcast({name: getattr(state, name) for name in names}))

    def _agree(self) -> None:
        """Take the leader's clock and anyone's signal, so that all ranks make the same decisions."""
        views = self.ranks.gather((time.monotonic() - self._clock_origin, self._stop.signal))
        self.state.seconds, self.signal = views[0][0], max(signal for _, signal in views)

    def _save(self) -> None:
        if not self.ranks.leads:
            return
        state, identity = self.state, run_identity(self.recipe, self.task)
        state.log_sizes, is_mixed = self.reporter.logs.sizes(), state.update != state.unmixed_at
        with self.updater.anchor.pulling(self.settings.start_share * is_mixed) as anchor:
            training = {
                "state": asdict(state),
                "identity": identity,
                "anchor": anchor,
                **self.updater.state(),
            }
            weights = self.task.saved_weights(self.updater.model)
            checkpoint = Checkpoint.of_run(weights, self.recipe.plain(), self.task.state(), training)
            self.folder.save(checkpoint, state, self.settings)


def _sizes(batches: Plan, lengths: Lengths) -> dict[str, int]:
    rows, sizes = np.concatenate(batches), {}
    for name, of_rows in vars(lengths).items():
        sizes[name] = int(of_rows[rows].sum())
        sizes[f"padded_{name}"] = int(padded_sizes(batches, of_rows).sum())
    return sizes
