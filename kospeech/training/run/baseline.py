"""The trained model that a run starts from. It is the run's best until an update beats it on dev."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import torch
from torch import nn

from kospeech.config import flatten, merge, resolve_path
from kospeech.console import say
from kospeech.errors import KospeechError
from kospeech.formats.checkpoints import Checkpoint, load_checkpoint
from kospeech.models.model import whole_weights
from kospeech.tasks import TASKS, Evaluation, Task
from kospeech.training.recipe import Recipe, check_recipe
from kospeech.training.run.state import RunState
from kospeech.training.run.validation import evaluate, predict_alone

LIKE_SIZE = 1.2
"""Adapters or another vocabulary make a model no more than so much larger."""


@dataclass(frozen=True)
class Baseline:
    """A model under its own `task` and `config`, so that it is used as it is meant to be."""

    task: Task
    config: dict[str, Any]
    model: nn.Module

    @classmethod
    def of_run(cls, task: Task, recipe: Recipe) -> Self | None:
        """None for a run that starts from random weights."""
        if recipe.train.init_from:
            return cls.at(resolve_path(recipe.train.init_from), task, recipe)
        if (published := task.as_published()) is None:
            return None
        published.initialize(model := published.build_model())
        return cls(published, published.settings.plain(), model)

    @classmethod
    def at(cls, path: Path, task: Task, recipe: Recipe) -> Self | None:
        checkpoint = load_checkpoint(path)
        try:
            settings = check_recipe(merge(checkpoint.config, {"plugins": recipe.plugins}))
        except KospeechError:  # It may need plug-ins that this run does not name.
            settings = None
        own = settings and TASKS[recipe.task].restore(settings, checkpoint.state)
        if not (own and task.reads_like(own)):
            say(f"{path} cannot read this run's dev batches, so it is not scored first.")
            return None
        (model := own.build_model()).load_state_dict(whole_weights(checkpoint.config, checkpoint.weights))
        return cls(own, settings.plain(), model)

    def score(self, task: Task, recipe: Recipe, state: RunState, device: torch.device) -> Evaluation | None:
        """On the dev split of the run's `task`. It becomes the score to beat."""
        say("Scoring the model that this run starts from on dev.")
        self.task.dev_set = task.dev_set
        state.start_output = predict_alone(self.task, self.model.to(device), recipe.loader, state)
        evaluation = evaluate(task, state.start_output, state)
        state.start_score = task.as_cost(evaluation.metrics[task.metric]) if evaluation else None
        return evaluation

    def can_stand_for(self, model: nn.Module, recipe: Recipe) -> bool:
        """A run that makes another kind of model, or a smaller one, is not after accuracy alone."""
        return _kind(self.config) == _kind(recipe.plain()) and _size(self.model) <= LIKE_SIZE * _size(model)

    def checkpoint(self, task: Task, recipe: Recipe) -> Checkpoint:
        """With the corpus of the run, so that `eval` scores it there, and its search if that fits."""
        state, of_run = self.task.state(), task.state()
        fits = all(state.get(key) == of_run.get(key) for key in ("tokenizer", "trained_heads"))
        own = {"model"} if fits else {"model", "criterion", "decode"}
        config = recipe.plain() | {key: self.config[key] for key in self.config.keys() & own}
        taken = {"corpus", "language_model", "hotwords"} if fits else {"corpus"}
        state |= {key: of_run[key] for key in of_run.keys() & taken}
        return Checkpoint.of_run(self.task.saved_weights(self.model), config, state).with_history(
            is_start=True
        )


def _kind(config: dict[str, Any]) -> dict[str, Any]:
    return {
        key: value
        for key, value in flatten(config)
        if key == "text.unit" or (key.startswith("model.") and key.endswith(".name"))
    }


def _size(model: nn.Module) -> int:
    return sum(weight.numel() for weight in model.parameters())
