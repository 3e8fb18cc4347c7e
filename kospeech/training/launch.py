"""From a recipe to a running trainer."""

from contextlib import ExitStack

import torch
from torch import nn

from kospeech.config import resolve_path
from kospeech.console import say
from kospeech.errors import KospeechError
from kospeech.files.locking import keeping_read_locks
from kospeech.formats.checkpoints import Checkpoint, peek_checkpoint
from kospeech.models.model import whole_weights
from kospeech.tasks import TASKS, Task
from kospeech.training.distributed.ranks import Ranks, exit_when_orphaned
from kospeech.training.planning.fitting import fitted_to_corpus
from kospeech.training.planning.memory import fit_batches
from kospeech.training.recipe import Recipe
from kospeech.training.run.baseline import Baseline
from kospeech.training.run.folder import PIECES, RunFolder
from kospeech.training.run.resuming import (
    Changes,
    changed_settings,
    check_first_weights,
    check_ranks_agree,
    check_same_run,
    run_identity,
    with_saved_architecture,
    with_saved_limits,
    with_saved_method,
)
from kospeech.training.run.starting import initialize_from
from kospeech.training.run.state import RunState
from kospeech.training.run.summary import Result, conclude, explain_finished, introduce, result_of
from kospeech.training.run.trainer import Trainer
from kospeech.training.run.validation import rescore
from kospeech.training.updating import Updater


def train(recipe: Recipe, overwrite: bool = False) -> Result:
    """Train in `run.dir`, from the newest checkpoint there if any. Under torchrun, every rank calls it.

    With `overwrite`, a new run may replace files there that have the names of its own.
    """
    exit_when_orphaned()
    ranks, folder = Ranks.from_environment(), RunFolder(resolve_path(recipe.run.dir))
    device, precision = recipe.train.set_up_device(ranks.local_rank)
    if ranks.count > 1 and ":" in recipe.train.device:
        raise KospeechError("Under torchrun each rank takes a GPU of its own. Set train.device=cuda.")
    with keeping_read_locks(), ExitStack() as held:
        if ranks.leads:
            held.enter_context(folder.locked())
        # The ranks connect only afterwards, because preparing can take longer than a collective may wait.
        recipe, task = _set_up(recipe, folder)
        recipe = fitted_to_corpus(recipe, task)
        task.check_device(device)
        held.enter_context(ranks.connected(device))
        check_ranks_agree(ranks.gather(identity := run_identity(recipe, task)))
        # Only the leader reads the checkpoint, so the other machines need not see its disk.
        checkpoint = ranks.broadcast(folder.newest() if ranks.leads else None)
        state, changes = RunState(), {}
        if checkpoint and checkpoint.training:
            check_same_run(checkpoint.training["identity"], identity, folder.path)
            state = RunState(**checkpoint.training["state"])
            recipe = with_saved_limits(recipe, checkpoint.config)
            check_first_weights(recipe, checkpoint.config, state, folder.path)
            changes = changed_settings(checkpoint.config, recipe)
            if state.finished(recipe.train) and not state.evaluation_due:
                if ranks.leads:
                    folder.name_last_and_best(state, displace=False)  # A kill may have prevented that.
                explain_finished(folder, changes)
                return result_of(task, state, folder)
        elif ranks.leads:
            folder.start_afresh(overwrite)
        model = _model(recipe, task, checkpoint, state, ranks.leads)
        updater = Updater(task, model.to(device), recipe, device, precision, ranks)
        if checkpoint and checkpoint.training:
            updater.restore(checkpoint.training)
        del checkpoint
        trainer = Trainer(recipe, updater, state, folder)
        introduce(trainer, changes)
        if not trainer.finished:
            _size_batches(trainer)
        if ranks.leads:
            _take_charge(trainer, changes)
        trainer.share_scores()
        trainer.run()
        interrupted = trainer.signal if state.evaluation_due or not trainer.finished else 0
        result = result_of(task, state, folder, interrupted, len(trainer.unreadable))
        conclude(result, trainer)
        return result


def _set_up(recipe: Recipe, folder: RunFolder) -> tuple[Recipe, Task]:
    kind, last = TASKS[recipe.task], peek_checkpoint(folder.last)
    if last and last.training and last.task == recipe.task:
        recipe = with_saved_architecture(with_saved_method(recipe, last.config), last.config, folder.last)
        return recipe, kind.set_up(kind.resuming(recipe, last.state), recipe.run.seed)
    if recipe.train.init_from and (first := peek_checkpoint(path := resolve_path(recipe.train.init_from))):
        recipe = with_saved_architecture(recipe, first.config, path)
    return recipe, kind.set_up(recipe, recipe.run.seed)


def _model(
    recipe: Recipe, task: Task, checkpoint: Checkpoint | None, state: RunState, leads: bool
) -> nn.Module:
    """With the weights of the `checkpoint` that is resumed, or else on the leader the first ones."""
    torch.manual_seed(recipe.run.seed)
    model = task.build_model()
    if checkpoint:
        model.load_state_dict(whole_weights(recipe.plain(), checkpoint.weights))
        task.inherit(checkpoint.state)
    elif leads:
        task.initialize(model)
        if recipe.train.init_from:
            initialize_from(first := resolve_path(recipe.train.init_from), model, task, recipe)
            state.started_from = str(first)
    if leads:
        task.check_model(model)
    return model


def _take_charge(trainer: Trainer, changes: Changes) -> None:
    """What the leader does once the run is sure to start: its first writes, and the scores to beat."""
    recipe, task, state, folder = trainer.recipe, trainer.task, trainer.state, trainer.folder
    device = trainer.updater.device
    scores_start = not state.update
    if state.scores and any(key.startswith(task.dev_settings) for key in changes):
        say("Dev is now decoded in another way, so the checkpoints that were kept are scored again.")
        rescore(task, task.build_model().to(device), state, folder, recipe.loader)
        scores_start = state.start_score is not None and not state.started_from  # That has its own search.
    folder.write_config(recipe)
    folder.name_last_and_best(state)
    trainer.reporter.logs.open(state.log_sizes, state.update)
    baseline = Baseline.of_run(task, recipe) if scores_start and task.dev_set else None
    if baseline and (evaluation := baseline.score(task, recipe, state, device)):
        trainer.reporter.started(evaluation)
        if state.start_leads and baseline.can_stand_for(trainer.updater.model, recipe):
            folder.save_start(baseline.checkpoint(task, recipe))


def _size_batches(trainer: Trainer) -> None:
    recipe, state, updater, folder = trainer.recipe, trainer.state, trainer.updater, trainer.folder
    updater.pieces = max(trainer.ranks.gather(folder.pieces()))  # The machines may not share a disk.
    if updater.pieces > 1:
        say(
            f"A rank ran out of memory earlier, so each batch runs in {updater.pieces} pieces. To undo that, "
            f"delete {folder.path / PIECES}*."
        )
    before = state.fitted_seconds
    state.fitted_seconds = fit_batches(recipe, updater, state.epoch, before)
    if state.fitted_seconds != before:
        say(f"batching.max_seconds=auto is {state.fitted_seconds:g} for this run.")
    most, update = recipe.batching.max_seconds, recipe.train.update_seconds
    if update and most != "auto" and most > update and not recipe.train.fit_to_corpus:
        say(f"A batch never holds more than an update, which train.update_seconds limits to {update:g} s.")
