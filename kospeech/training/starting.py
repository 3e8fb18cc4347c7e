"""Where a run's first weights come from: a checkpoint that it resumes, or another run's."""

from pathlib import Path
from typing import Any

from torch import nn

from kospeech.checkpoint import load_checkpoint
from kospeech.config import flatten
from kospeech.console import say
from kospeech.errors import KospeechError
from kospeech.tasks import Task
from kospeech.training.recipe import Recipe


def run_identity(recipe: Recipe, task: Task) -> dict[str, Any]:
    """What makes a run the run that it is. Budgets, rates, batch sizes and dropout may all change."""
    own = {"task": recipe.task, "run.seed": recipe.run.seed, "optimizer.name": recipe.optimizer.name}
    return {key: value for key, value in flatten(own | task.identity()) if not key.endswith(".dropout")}


def check_same_run(saved: dict[str, Any], present: dict[str, Any], folder: Path) -> None:
    if differences := _differences(saved, present, "was {}, is now {}"):
        raise KospeechError(
            f"Cannot resume the run in {folder}, which differs from this one:\n{differences}"
            "Choose another run.dir. To start from the old weights there, set train.init_from."
        )


def check_ranks_agree(identities: list[dict[str, Any]]) -> None:
    for rank, identity in enumerate(identities):
        if differences := _differences(identities[0], identity, "{} against {}"):
            raise KospeechError(
                f"Ranks 0 and {rank} differ:\n{differences}Give every machine the same corpus and config."
            )


def _differences(one: dict[str, Any], other: dict[str, Any], form: str) -> str:
    # A key that only one side has comes with a changed component name, or with a newer release.
    changed = [key for key in one if key in other and one[key] != other[key]]
    return "".join(f"  {key}: {form.format(one[key], other[key])}\n" for key in changed)


def initialize_from(path: Path, model: nn.Module, task: Task) -> None:
    """Take every weight that fits from the checkpoint at `path`, and say which ones start afresh."""
    checkpoint, own = load_checkpoint(path), model.state_dict()
    unfit, offered = (
        task.unfit_weights(model, checkpoint.task),
        getattr(model, "adopt", dict)(checkpoint.model),
    )
    taken = {
        name: weight
        for name, weight in offered.items()
        if name in own and name not in unfit and weight.shape == own[name].shape
    }
    wanted = sum(weight.numel() for name, weight in own.items() if name not in unfit)
    fresh = ", ".join(sorted({".".join(name.split(".")[:-1][:2]) for name in own.keys() - taken.keys()}))
    if 2 * sum(weight.numel() for weight in taken.values()) < wanted:
        raise KospeechError(
            f"train.init_from: most of the weights in {path} do not fit this model ({fresh}). "
            "Use the model settings that it was trained with."
        )
    model.load_state_dict(taken, strict=False)
    say(f"Starting from the weights of {path}." + (f" These start afresh: {fresh}." if fresh else ""))
