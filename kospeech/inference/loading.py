"""Opening a saved model of any task, with the user's overrides."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self, TypeVar, cast

import torch
from pydantic import Field
from torch import nn

from kospeech.audio.settings import AudioSettings
from kospeech.checkpoint import Checkpoint, glance, load_checkpoint
from kospeech.config import PathList, Settings, flatten, import_plugins, merge, validate
from kospeech.config.loading import typed_overrides
from kospeech.config.typed import plain_values
from kospeech.decoding import SEARCHES
from kospeech.decoding.settings import BUILT_IN, TRANSCRIPTS, for_search
from kospeech.errors import KospeechError
from kospeech.hardware import pick_device
from kospeech.inference.backends.runtimes import RECORD, RUNTIMES, load_record
from kospeech.models.model import weights_of
from kospeech.registry import Registry

T = TypeVar("T")
Network = TypeVar("Network", bound=nn.Module)

PUBLISHED_FORMATS: Registry[Callable[[Path], Checkpoint | None]] = Registry("published format")
"""Each is asked about a name that is no file. Its checkpoint has no weights, as the network loads those."""
PUBLISHED_FORMATS.lazy("huggingface", "kospeech.whisper")

_OF_THE_MODEL = ("decode.", "audio.", "plugins", "train.device")
_OF_THE_CORPUS = ("score.", "data.", "loader.", "text.notation", "text.pair_order")


class _Plugins(Settings):
    plugins: PathList = Field(default_factory=list)


class _Reading(Settings):
    audio: AudioSettings


@dataclass(frozen=True)
class TrainedModel:
    """What training produces, for any task."""

    network: Any
    record: Checkpoint
    """Its config and the state of its task, with no weights."""

    def checkpoint(self) -> Checkpoint:
        return replace(self.record, model=self.network.state_dict())


@dataclass(frozen=True)
class SavedModel:
    """A checkpoint that has been read, and the `changes` that its user wants in its config."""

    path: Path
    checkpoint: Checkpoint
    changes: dict[str, Any]
    runtime: str | None = None
    """For an export that does not run in torch."""

    @classmethod
    def open(cls, path: str | Path, overrides: Iterable[str] = ()) -> Self:
        """`path` is a checkpoint, an export or a published model. Overrides are `key=value`."""
        path, changes = Path(path).expanduser(), typed_overrides(overrides)
        changeable: tuple[str, ...] = _OF_THE_MODEL + _OF_THE_CORPUS
        if "model" in changes and dict(flatten(glance(path).get("config", {}))).get("model.base_hash"):
            changeable += ("model.pretrained",)  # The base may have moved, and its hash is checked.
        if fixed := [
            key for key, _ in flatten(changes) if not {key, key[: key.find(".") + 1]} & {*changeable}
        ]:
            allowed = ", ".join(f"{key}*" if key.endswith(".") else key for key in changeable)
            raise KospeechError(f"'{fixed[0]}' cannot be set for a trained model. These can: {allowed}.")
        # A checkpoint is data: only the user's own command may name code to run.
        import_plugins(validate(_Plugins, {"plugins": changes.get("plugins") or []}).plugins)
        folder = path.parent if path.name in ("model.onnx", "model.bin", RECORD) else path
        if (folder / RECORD).is_file() and not glance(folder / RECORD):  # A checkpoint may have that name.
            runtime, record = load_record(folder)
            return cls(folder, record, changes, runtime)
        published = () if path.is_file() else (PUBLISHED_FORMATS[name](path) for name in PUBLISHED_FORMATS)
        return cls(path, next(filter(None, published), None) or load_checkpoint(path), changes)

    @property
    def task(self) -> str:
        return self.checkpoint.config["task"]

    def expect(self, task: str, remedy: str = "") -> None:
        if self.task != task:
            problem = f"{self.path} is a {self.task} model, where a {task} model is needed."
            raise KospeechError(f"{problem} {remedy}".strip())

    @property
    def changed_keys(self) -> list[str]:
        return [key for key, _ in flatten(self.changes)]

    def overrides(self, *prefixes: str) -> bool:
        """Whether the user has set any key that begins so."""
        return any(key.startswith(prefixes) for key in self.changed_keys)

    @property
    def overrides_reading(self) -> bool:
        """Whether the user has changed how its corpus is read."""
        return self.overrides("data.", "audio.", "text.notation")

    @property
    def audio(self) -> AudioSettings:
        """How the user's files are read. How the training corpus was read says nothing about that."""
        return validate(_Reading, {"audio": self.changes.get("audio", {})}).audio

    @property
    def needs_task(self) -> bool:
        """Whether it needs its task, which knows the corpus and what a plug-in's criterion trains."""
        learns = self._decode.get("lm") == TRANSCRIPTS and not self.task_state.get("language_model")
        asks_criterion = self.overrides("plugins") and "trained_heads" not in self.task_state
        return learns or asks_criterion or self.overrides(*_OF_THE_CORPUS)

    @cached_property
    def config(self) -> dict[str, Any]:
        """The saved config, less its plug-ins, what its device decided, and another search's settings."""
        config = merge(self.checkpoint.config, {"plugins": [], "train": {"device": "auto"}})
        if config.get("decode", {}).get("precision") in ("bf16", "fp16"):
            config = merge(config, {"decode": {"precision": "auto"}})
        if (search := dict(flatten(self.changes)).get("decode.search")) in list(SEARCHES):
            config["decode"] = for_search(config.get("decode", {}), str(search))
        return config

    @cached_property
    def task_state(self) -> dict[str, Any]:
        """Without the saved language model or hot words, if the overrides ask for others or for none."""
        saved, decode = self.checkpoint.config.get("decode", {}), self._decode
        if decode.get("lm") == TRANSCRIPTS == saved.get("lm"):
            other = decode["lm_order"] != saved["lm_order"]
        else:
            other = "decode.lm" in self.changed_keys or decode.get("lm") != saved.get("lm")
        dropped = {
            "language_model": other and decode.get("lm") != BUILT_IN,
            "hotwords": "decode.hotwords" in self.changed_keys,
        }
        return self.checkpoint.task | {key: None for key, is_dropped in dropped.items() if is_dropped}

    def check(self, check: Callable[[dict[str, Any]], T], config: dict[str, Any]) -> T:
        """What `check` makes of `config` with the user's changes."""
        try:
            return check(merge(config, self.changes))
        except KospeechError as error:
            if not (plugins := self.checkpoint.config["plugins"]) or self.overrides("plugins"):
                raise
            raise KospeechError(
                f"{error}\n{self.path} was trained with plug-ins, which a checkpoint never runs by itself. "
                f"If you trust them, add 'plugins=[{', '.join(plugins)}]'."
            ) from None

    def load_network(self, build: Callable[[], Network]) -> Network:
        """What `build` makes, with the saved weights, on the chosen device, and ready to decode."""
        device = str(dict(flatten(self.changes)).get("train.device", "auto"))
        if self.runtime:
            return cast(Network, RUNTIMES[self.runtime](self.path, device))
        # Building draws weights, which must not cost the caller a draw.
        with torch.random.fork_rng(devices=[]):
            network: Any = build()
            if self.checkpoint.model:
                config = plain_values(merge(self.checkpoint.config, self.changes))
                network.load_state_dict(weights_of(replace(self.checkpoint, config=config)))
            else:
                network.initialize()
        return network.to(pick_device(device)).eval()

    @property
    def _decode(self) -> dict[str, Any]:
        return plain_values(merge(self.config, self.changes)).get("decode", {})
