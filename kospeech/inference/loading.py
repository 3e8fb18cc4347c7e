"""Opening a checkpoint for use."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from kospeech.checkpoint import Checkpoint, load_checkpoint
from kospeech.config import flatten, merge, parse_overrides
from kospeech.decoding.settings import TRANSCRIPTS
from kospeech.errors import KospeechError
from kospeech.hardware import keep_freed_memory, pick_device
from kospeech.inference.hugging_face import is_published, published_checkpoint
from kospeech.models import Model
from kospeech.tasks import TASKS
from kospeech.tasks.recognition import Recognition
from kospeech.training.recipe import check_recipe

_COMMANDS = {"speech": "transcribe", "translation": "translate"}
_CHANGEABLE = (
    "decode.",
    "score.",
    "data.",
    "audio.",
    "loader.",
    "plugins",
    "text.pair_order",
    "train.device",
)
_ANY_CORPUS = (
    "cache_dir",
    "store_features",
    "dev_share",
    "test_share",
    "max_held_out",
    "split_seed",
    "source",
    "target",
    "max_characters",
)
"""The data settings that carry over to another source. The rest describe the files of the run's own."""


@dataclass(frozen=True)
class Trained:
    recipe: Any
    task: Any
    model: Model
    reads_anew: bool
    """Whether an override changes which corpus is read, or how."""

    @property
    def recognition(self) -> Recognition:
        return self.task.recognition(self.model)


def load_trained(
    path: str | Path,
    overrides: Iterable[str] = (),
    source: str | None = None,
    task_name: str | None = "speech",
) -> Trained:
    """The model at `path`, ready to decode in fp32, with `key=value` overrides of its config.

    `path` may also be a Whisper's name or folder. A `source` takes the place of the run's own corpus. With no
    `task_name`, a model of any task will do.
    """
    path, changes = Path(path).expanduser(), parse_overrides(overrides)
    changed = dict(flatten(changes))
    if fixed := [key for key in changed if not key.startswith(_CHANGEABLE)]:
        allowed = ", ".join(f"{key}*" if key.endswith(".") else key for key in _CHANGEABLE)
        raise KospeechError(f"'{fixed[0]}' cannot be set for a trained model. These can: {allowed}.")
    published = is_published(path)
    checkpoint = published_checkpoint(path) if published else load_checkpoint(path)
    if task_name not in (None, found := checkpoint.config["task"]):
        remedy = f" Use it with `kospeech {_COMMANDS[found]}`." if found in _COMMANDS else ""
        raise KospeechError(f"{path} is a {found} model, where a {task_name} model is needed.{remedy}")
    try:
        recipe = check_recipe(merge(_config_for_use(checkpoint, source), changes))
    except KospeechError as error:
        if not checkpoint.config["plugins"] or "plugins" in changed:
            raise
        raise KospeechError(
            f"{error}\n{path} was trained with plug-ins, which a checkpoint never runs by itself. If you "
            f"trust them, add 'plugins=[{', '.join(checkpoint.config['plugins'])}]'."
        ) from None

    task = TASKS[recipe.task].restore(recipe, _task_state(checkpoint, recipe, changed))
    model: Any = task.build_model()
    if published:
        task.initialize(model)
    else:
        model.load_state_dict(checkpoint.model)
    keep_freed_memory()
    reads_anew = bool(source) or any(key.startswith(("data.", "audio.")) for key in changed)
    return Trained(recipe, task, model.to(pick_device(recipe.train.device)).eval(), reads_anew)


def _task_state(checkpoint: Checkpoint, recipe: Any, changed: dict[str, Any]) -> dict[str, Any]:
    """Without the checkpoint's language model, if the overrides ask for another."""
    saved, decode = checkpoint.config["decode"], recipe.decode.plain()
    if decode.get("lm") == TRANSCRIPTS == saved.get("lm"):
        other = decode["lm_order"] != saved["lm_order"]
    else:
        other = "decode.lm" in changed
    return checkpoint.task | {"language_model": None} if other else checkpoint.task


def _config_for_use(checkpoint: Checkpoint, source: str | None) -> dict[str, Any]:
    # A checkpoint is data: only the user's own command may name code to run.
    config = merge(checkpoint.config, {"plugins": [], "train": {"device": "auto"}})
    data = config["data"] | {"corpus": checkpoint.task["corpus"]["sources"]}
    if source:
        data = {key: data[key] for key in _ANY_CORPUS if key in data} | {
            "corpus": [source],
            "max_rejected": 1.0,
        }
    return config | {"data": data}
