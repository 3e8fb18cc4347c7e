"""A budget for tuning a pretrained model, from the hours of speech."""

import math

from kospeech.config.loading import BUDGETS
from kospeech.errors import KospeechError
from kospeech.tasks import Task
from kospeech.training.recipe import Recipe

HOURS, EPOCHS, UPDATE_SECONDS, START_SHARE = 2.0, 1.5, 40.0, 0.5
"""These were chosen together, by measuring. Other hours are scaled from them."""
LARGEST_START_SHARE = 0.9
EVALUATIONS, FEWEST_BETWEEN_EVALUATIONS = 5, 10


def fitted_to_corpus(recipe: Recipe, task: Task) -> Recipe:
    """With `train.fit_to_corpus`, more speech gets fewer epochs, and more and larger updates."""
    train = recipe.train
    if not train.fit_to_corpus:
        return recipe
    if (hours := task.training_hours()) is None:
        raise KospeechError("train.fit_to_corpus counts hours of speech, and this task has none. Remove it.")
    size = train.update_seconds or max(
        UPDATE_SECONDS / 2, round(UPDATE_SECONDS * math.sqrt(hours / HOURS), -1)
    )
    epochs = train.max_epochs or max(EPOCHS * (HOURS / hours) ** 0.2, 1)
    updates = train.max_updates or math.ceil(epochs * hours * 3600 / (size * train.accumulate))
    fitted = {
        "update_seconds": size if train.accumulate == 1 else None,
        "eval_every": train.eval_every or max(math.ceil(updates / EVALUATIONS), FEWEST_BETWEEN_EVALUATIONS),
    }
    if "start_share" not in train.model_fields_set:  # A little speech teaches less, and can harm as much.
        share = 1 - (1 - START_SHARE) * math.sqrt(min(hours / HOURS, 1))
        fitted["start_share"] = min(round(share, 2), LARGEST_START_SHARE)
    if not any(getattr(train, budget) for budget in BUDGETS):
        fitted["max_updates"] = updates
    return recipe.model_copy(update={"train": train.model_copy(update=fitted)})
