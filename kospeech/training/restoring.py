"""A saved model together with its recipe and its task, for work that needs the run's corpus."""

from typing import Any, NamedTuple

from kospeech.inference import SavedModel
from kospeech.tasks import TASKS
from kospeech.training.recipe import check_recipe


class RestoredRun(NamedTuple):
    recipe: Any
    task: Any
    model: Any
    """What the task's `load_model` gives."""


def restore(saved: SavedModel, source: str | None = None) -> RestoredRun:
    """A `source` takes the place of the run's own corpus."""
    config, state = saved.config_for_use, saved.state_for_use
    kind = saved.check(lambda config: TASKS[config["task"]], config)
    recipe = saved.check(check_recipe, kind.config_for_use(config, state, source))
    task = kind.restore(recipe, state)
    return RestoredRun(recipe, task, task.load_model(saved))
