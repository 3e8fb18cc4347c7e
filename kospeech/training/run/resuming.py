"""What must stay the same when a run resumes, and what the user is told about the rest."""

from pathlib import Path
from typing import Any

from kospeech.config import flatten, resolve_path
from kospeech.console import say
from kospeech.errors import KospeechError
from kospeech.tasks import Task
from kospeech.training.recipe import Recipe
from kospeech.training.run.state import RunState

Changes = dict[str, tuple[Any, Any]]


def run_identity(recipe: Recipe, task: Task) -> dict[str, Any]:
    """What makes a run the run that it is. Budgets, rates, batch sizes and dropout may all change."""
    own = {"task": recipe.task, "run.seed": recipe.run.seed, "optimizer.name": recipe.optimizer.name}
    identity = {key: value for key, value in flatten(own | task.identity()) if not key.endswith(".dropout")}
    if identity.get("model.base_hash"):  # The base may move, as the hash says which it is.
        del identity["model.pretrained"]
    return identity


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


def changed_settings(saved: dict[str, Any], recipe: Recipe) -> Changes:
    """The old and the new value of each key in which `recipe` differs from the `saved` config."""
    old = dict(flatten(saved))
    new = {key: value for key, value in flatten(recipe.plain()) if key not in ("run.dir", "train.init_from")}
    # Other keys that only one side has come with a newer release, but a head's weight was added or removed.
    unset = {key: None for key in (*old, *new) if ".head_weights." in key}
    old, new = unset | old, unset | new
    return {key: (old[key], value) for key, value in new.items() if old.get(key, value) != value}


def with_saved_limits(recipe: Recipe, saved: dict[str, Any]) -> Recipe:
    """A command that does not say how many checkpoints to keep deletes none that the run was keeping."""
    return _keeping(recipe, saved, "train", {"keep_best", "keep_last"} - recipe.train.model_fields_set)


def with_saved_method(recipe: Any, saved: dict[str, Any]) -> Any:
    """`auto` does not decide a run's notation again, and new defaults do not change how it is tuned."""
    if text := getattr(recipe, "text", None):
        undecided = {key for key in ("notation", "pair_order") if getattr(text, key, None) == "auto"}
        recipe = _keeping(recipe, saved, "text", undecided)
    if keys := getattr(getattr(recipe, "model", None), "KEPT_BY_A_RUN", ()):
        recipe = _keeping(recipe, saved, "model", set(keys) - recipe.model.model_fields_set)
    return recipe


def with_saved_architecture(recipe: Any, saved: dict[str, Any], origin: Path) -> Any:
    """Trained weights keep the settings that their encoder says they must, whatever the recipe has become."""
    encoder, was = getattr(getattr(recipe, "model", None), "encoder", None), dict(flatten(saved))
    if encoder is None or was.get("model.encoder.name") != encoder.name:
        return recipe
    keys = set(getattr(encoder, "KEPT_WITH_WEIGHTS", ()))
    model = _keeping(recipe.model, saved["model"], "encoder", keys)
    for key in keys:
        if (value := getattr(model.encoder, key)) != getattr(encoder, key):
            say(f"{origin} was trained with model.encoder.{key}={value}, so this run keeps that.")
    return recipe.model_copy(update={"model": model})


def _keeping(settings: Any, saved: dict[str, Any], section: str, keys: set[str]) -> Any:
    kept = {key: saved[section][key] for key in keys & saved[section].keys()}
    return settings.model_copy(update={section: getattr(settings, section).model_copy(update=kept)})


def check_first_weights(recipe: Recipe, saved: dict[str, Any], state: RunState, folder: Path) -> None:
    """The command that began a run may resume it, but no other weights can be loaded into it."""
    if not (name := recipe.train.init_from):
        return
    before = filter(None, (saved["train"]["init_from"], state.started_from))
    if resolve_path(name) not in map(resolve_path, before):
        raise KospeechError(
            f"train.init_from={name} would not be loaded, because {folder} already holds a run that did not "
            "start from it. Choose another run.dir, or leave out train.init_from to resume that run."
        )
    say(f"train.init_from={name} is not loaded again, as this run has already started from it.")
