"""Scoring a model on the dev split, so that only like is ranked against like."""

from collections.abc import Callable
from contextlib import closing

from torch import nn

from kospeech.console import say, warn
from kospeech.data import Loader, LoaderSettings
from kospeech.errors import KospeechError
from kospeech.formats.checkpoints import load_checkpoint
from kospeech.models.model import forget_derived, whole_weights
from kospeech.tasks import Evaluation, Task
from kospeech.training.distributed.ranks import Ranks
from kospeech.training.run.folder import RunFolder
from kospeech.training.run.state import RunState


def predict_dev(
    task: Task, model: nn.Module, loader: LoaderSettings, ranks: Ranks, stops: Callable[[], bool] = bool
) -> tuple[dict[str, str], dict[str, str]]:
    """By id, the model's output and why any row was skipped. Each rank decodes a share, and gets all."""
    assert task.dev_set is not None
    forget_derived(model)
    predictions: dict[str, str] = {}
    skipped: dict[str, str] = {}
    with closing(Loader(task.dev_set, loader).load(ranks.share(task.dev_plan()))) as batches:
        for batch in batches:
            if stops():
                break
            predictions |= task.predict(model, batch)
            skipped |= batch.skipped
    for their_predictions, their_skipped in ranks.gather((predictions, skipped)):
        predictions |= their_predictions
        skipped |= their_skipped
    return predictions, skipped


def predict_alone(task: Task, model: nn.Module, loader: LoaderSettings, state: RunState) -> dict[str, str]:
    """On this rank. Rows that cannot be read are added to those that the run leaves out."""
    predictions, skipped = predict_dev(task, model.eval(), loader, Ranks())
    state.unread_dev = sorted({*state.unread_dev, *skipped})
    return predictions


def evaluate(task: Task, predictions: dict[str, str], state: RunState) -> Evaluation | None:
    """On the rows that have always been readable, if there are any."""
    unread = set(state.unread_dev)
    readable = {name: text for name, text in predictions.items() if name not in unread}
    return task.evaluate(readable) if readable else None


def rescore(task: Task, model: nn.Module, state: RunState, folder: RunFolder, loader: LoaderSettings) -> None:
    """Replace the run's scores with those that its kept checkpoints get now. `model` is overwritten."""
    kept, heard, earlier, state.scores = folder.numbered(), {}, state.scores, {}
    for update in filter(kept.__contains__, earlier):
        try:
            checkpoint = load_checkpoint(kept[update])
            model.load_state_dict(whole_weights(checkpoint.config, checkpoint.weights))
        except KospeechError as error:
            warn(f"{error} It is no longer ranked.")
            continue
        heard[update] = predict_alone(task, model, loader, state)
    for update, predictions in heard.items():
        if evaluation := evaluate(task, predictions, state):
            score = evaluation.metrics[task.metric]
            state.add_score(update, task.as_cost(score), predictions)
            say(
                f"Update {update:,}: dev {task.metric.upper()} {score:.2f}, was "
                f"{task.as_cost(earlier[update]):.2f}"
            )
