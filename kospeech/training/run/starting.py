"""Starting a new run from the weights of another."""

import re
from collections.abc import Iterable
from pathlib import Path

import torch
from torch import nn

from kospeech.config import flatten
from kospeech.console import say, warn
from kospeech.errors import KospeechError
from kospeech.formats.checkpoints import Checkpoint, load_checkpoint
from kospeech.models.model import whole_weights
from kospeech.tasks import Task
from kospeech.training.recipe import Recipe

_CHANGES_MEANING = re.compile(r"task|features\.name|model\..*heads")
"""Settings under which weights of the same shape would compute something else."""
_PART = re.compile(r".*?\.[0-9]+(?=\.)|[^.]+\.[^.]+(?=\.)|[^.]+")
"""Of a weight's name, its numbered layer or else its module."""


def initialize_from(path: Path, model: nn.Module, task: Task, recipe: Recipe) -> None:
    """Take every weight that fits from the checkpoint at `path`, and say what was left out on either side."""
    checkpoint, own = load_checkpoint(path), model.state_dict()
    _refuse_other_meaning(checkpoint, recipe, path)
    unfit = task.unfit_weights(model, checkpoint.state)
    offered = getattr(model, "adopt", dict)(whole_weights(checkpoint.config, checkpoint.weights))
    taken = {
        name: weight
        for name, weight in offered.items()
        if name in own and name not in unfit and weight.shape == own[name].shape
    }
    wanted = sum(weight.numel() for name, weight in own.items() if name not in unfit)
    fresh, unused = _parts(own.keys() - taken.keys()), _parts(offered.keys() - own.keys())
    if 2 * sum(weight.numel() for weight in taken.values()) < wanted:
        raise KospeechError(
            f"train.init_from: most of the weights in {path} do not fit this model ({fresh}). "
            "Use the model settings that it was trained with."
        )
    if any(
        not torch.equal(taken[name], own[name]) for name in taken.keys() - task.saved_weights(model).keys()
    ):
        raise KospeechError(
            f"train.init_from: {path} has tuned weights that this run's checkpoints would not hold. Set "
            "model.adapters_only=false, or export it with --format huggingface and name that folder in "
            "model.pretrained."
        )
    model.load_state_dict(taken, strict=False)
    task.inherit(checkpoint.state)
    say(f"Starting from the weights of {path}." + (f" These start afresh: {fresh}." if fresh else ""))
    if unused:
        warn(f"These parts of {path} are not loaded, as this model has no place for them: {unused}.")


def _refuse_other_meaning(checkpoint: Checkpoint, recipe: Recipe, path: Path) -> None:
    saved = dict(flatten(checkpoint.config))
    for key, value in flatten({"task": recipe.task} | recipe.plain()):
        if _CHANGES_MEANING.fullmatch(key) and saved.get(key, value) != value:
            raise KospeechError(
                f"train.init_from: {path} was trained with {key}={saved[key]}, so its weights mean nothing "
                f"with {key}={value}. Use the setting that it was trained with."
            )


def _parts(names: Iterable[str]) -> str:
    return ", ".join(sorted({match[0] for match in map(_PART.match, names) if match}))
