"""Opening a checkpoint for use."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from kospeech.checkpoint import load_checkpoint
from kospeech.config import flatten, merge, parse_overrides
from kospeech.errors import KospeechError
from kospeech.hardware import keep_freed_memory, pick_device
from kospeech.models import Model
from kospeech.tasks import TASKS, SpeechTask
from kospeech.tasks.recognition import Recognition
from kospeech.training.recipe import check_recipe

_CHANGEABLE = ("decode.", "data.", "audio.", "loader.", "plugins", "text.pair_order", "train.device")


@dataclass(frozen=True)
class Trained:
    recipe: Any
    task: SpeechTask
    model: Model

    @property
    def recognition(self) -> Recognition:
        return self.task.recognition(self.model)


def load_trained(path: str | Path, overrides: Iterable[str] = (), own_corpus: bool = True) -> Trained:
    """The model at `path`, ready to decode in fp32, with `key=value` overrides of its config.

    Unless it is to read its `own_corpus`, the settings that describe that corpus's files are dropped.
    """
    path = Path(path).expanduser()
    checkpoint, changes = load_checkpoint(path), parse_overrides(overrides)
    changed = dict(flatten(changes))
    if fixed := [key for key in changed if not key.startswith(_CHANGEABLE)]:
        allowed = ", ".join(key + "*" * key.endswith(".") for key in _CHANGEABLE)
        raise KospeechError(f"'{fixed[0]}' cannot be set for a trained model. These can: {allowed}.")
    saved = checkpoint.config
    # A checkpoint is data: only the user's own command may name code to run.
    config = merge(saved, {"plugins": [], "train": {"device": "auto"}})
    config["data"] = saved["data"] | {"corpus": checkpoint.task["corpus"]["sources"]}
    if not own_corpus:
        config |= {"data": {"cache_dir": saved["data"]["cache_dir"]}, "audio": {}}
    try:
        recipe = check_recipe(merge(config, changes))
    except KospeechError as error:
        if saved["plugins"] and "plugins" not in changed:
            raise KospeechError(
                f"{error}\n{path} was trained with plug-ins, which a checkpoint never runs by itself. If you "
                f"trust them, add 'plugins=[{', '.join(saved['plugins'])}]'."
            ) from None
        raise
    other_language_model = any(
        saved["decode"][key] != getattr(recipe.decode, key) for key in ("lm", "lm_order")
    )
    task = TASKS[recipe.task].restore(
        recipe, checkpoint.task | ({"language_model": None} if other_language_model else {})
    )
    assert isinstance(task, SpeechTask)
    model = task.build_model()
    model.load_state_dict(checkpoint.model)
    keep_freed_memory()
    return Trained(recipe, task, model.to(pick_device(recipe.train.device)).eval())
