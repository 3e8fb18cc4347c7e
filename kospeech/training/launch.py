"""From a recipe to a running trainer."""

from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import torch
import yaml

from kospeech.config import resolve_path
from kospeech.console import say
from kospeech.data import BatchingSettings, plan_epoch
from kospeech.errors import KospeechError
from kospeech.files.writing import write_text
from kospeech.hardware import keep_freed_memory, pick_device, pick_precision
from kospeech.tasks import TASKS, Task
from kospeech.training.memory import fits, largest_fitting
from kospeech.training.ranks import Ranks, exit_when_orphaned
from kospeech.training.recipe import Recipe
from kospeech.training.reporting import LeadingReporter, Reporter
from kospeech.training.run_folder import RunFolder
from kospeech.training.starting import check_ranks_agree, check_same_run, initialize_from, run_identity
from kospeech.training.state import RunState
from kospeech.training.trainer import Trainer
from kospeech.training.updating import Updater


@dataclass(frozen=True)
class Result:
    updates: int
    minutes: float
    best_checkpoint: Path
    metric: str
    best_score: float | None
    """The task's metric on the dev set, if there is one."""
    signal: int
    """The signal that stopped the run before its end, or 0."""


def train(recipe: Recipe) -> Result:
    """Train in `run.dir`, from the newest checkpoint there if any. Under torchrun, every rank calls it."""
    exit_when_orphaned()
    keep_freed_memory()
    ranks, folder = Ranks.from_environment(), RunFolder(resolve_path(recipe.run.dir))
    device = pick_device(recipe.train.device, ranks.local_rank)
    if ranks.count > 1 and ":" in recipe.train.device:
        raise KospeechError("Under torchrun each rank takes a GPU of its own. Set train.device=cuda.")
    precision = pick_precision(recipe.train.precision, device)
    with ExitStack() as held:
        if ranks.leads:
            held.enter_context(folder.locked())
        # The ranks connect only afterwards, because preparing can take longer than a collective may wait.
        task = TASKS[recipe.task].set_up(recipe, recipe.run.seed)
        held.enter_context(ranks.connected(device))
        updater, state = _resume_or_start(recipe, task, folder, ranks, device, precision)
        reporter = Reporter()
        if ranks.leads:
            _introduce(recipe, updater, folder)
            folder.tidy(state, recipe.train)
            reporter = LeadingReporter(folder.path, task, state)
        trainer = Trainer(recipe, updater, state, folder, reporter)
        if not trainer.finished:
            _check_memory(recipe, updater, state)
        trainer.run()
        interrupted = trainer.signal if state.evaluation_due or not trainer.finished else 0
        best_score = task.as_cost(min(state.scores.values())) if state.scores else None
        return Result(state.update, state.seconds / 60, folder.best, task.metric, best_score, interrupted)


def _introduce(recipe: Recipe, updater: Updater, folder: RunFolder) -> None:
    weights = sum(weight.numel() for weight in updater.model.parameters())
    trained = sum(weight.numel() for weight in updater.model.parameters() if weight.requires_grad)
    size = f"{weights:,} weights" + (f" ({trained:,} trained)" if trained < weights else "")
    say(updater.task.describe())
    say(f"Model: {size}, on {updater.ranks.count} × {updater.device.type} in {updater.precision}")
    settings = yaml.safe_dump(recipe.plain(), allow_unicode=True, sort_keys=False)
    write_text(folder.path / "resolved_config.yaml", settings)


def _resume_or_start(
    recipe: Recipe, task: Task, folder: RunFolder, ranks: Ranks, device: torch.device, precision: str
) -> tuple[Updater, RunState]:
    identity = run_identity(recipe, task)
    check_ranks_agree(ranks.gather(identity))
    # Only the leader reads the checkpoint, so the other machines need not see its disk.
    checkpoint = ranks.broadcast(folder.newest() if ranks.leads else None)
    torch.manual_seed(recipe.run.seed)
    model = task.build_model()
    if checkpoint is None or checkpoint.training is None:
        if ranks.leads:
            folder.start_afresh()
            task.initialize(model)
            if recipe.train.init_from:
                initialize_from(resolve_path(recipe.train.init_from), model, task)
        return Updater(task, model.to(device), recipe, device, precision, ranks), RunState()
    check_same_run(checkpoint.training["identity"], identity, folder.path)
    model.load_state_dict(checkpoint.model)
    updater = Updater(task, model.to(device), recipe, device, precision, ranks)
    updater.restore(checkpoint.training)
    state = RunState(**checkpoint.training["state"])
    if ranks.leads:
        say(f"Resuming {folder.path} from update {state.update:,}.")
    return updater, state


def _check_memory(recipe: Recipe, updater: Updater, state: RunState) -> None:
    """Try the hardest batches now, and settle what `batching.max_seconds=auto` stands for."""
    lengths, ranks = updater.task.train_set.lengths(state.epoch), updater.ranks

    def fits_at(seconds: float | str | None) -> bool:
        batching = recipe.batching.model_copy(update={"max_seconds": seconds})
        plan = plan_epoch(lengths, batching, recipe.run.seed, state.epoch)
        return all(ranks.gather(fits(updater, plan, state.epoch)))

    auto = recipe.batching.max_seconds == "auto"
    if auto and state.fitted_seconds is None:
        # An epoch keeps 20 updates or more. A CPU gains nothing from large batches, and running out kills it.
        ceiling = lengths.source.sum() / updater.task.speed_unit[1] / 20 / ranks.count
        if updater.device.type == "cpu":
            ceiling = min(ceiling, float(BatchingSettings().max_seconds))
        state.fitted_seconds = largest_fitting(fits_at, float(ceiling))
        if ranks.leads:
            say(f"batching.max_seconds=auto is {state.fitted_seconds:g} for this run.")
    elif not fits_at(state.fitted_seconds if auto else recipe.batching.max_seconds):
        raise KospeechError(
            "The largest batches do not fit in memory. Lower batching.max_seconds (or max_tokens, or size), "
            "and raise train.accumulate to keep the size of an update."
        )
