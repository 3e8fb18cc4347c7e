"""Opening a saved model of any task, with the user's overrides."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Self, TypeVar

import torch
from pydantic import Field

from kospeech.audio.io.settings import AudioSettings
from kospeech.config import PathList, Settings, flatten, import_plugins, merge, validate
from kospeech.config.loading import typed_overrides
from kospeech.config.typed import plain_values
from kospeech.decoding import SEARCHES
from kospeech.decoding.settings import BUILT_IN, TRANSCRIPTS, for_search
from kospeech.errors import KospeechError
from kospeech.formats.checkpoints import Checkpoint, load_checkpoint, peek_checkpoint
from kospeech.formats.exports import CARD, TABLES, load_export
from kospeech.formats.versions import Record
from kospeech.hardware import pick_device
from kospeech.inference.card import ModelCard, ModelSettings
from kospeech.models.model import MODELS, whole_weights
from kospeech.registry import Registry
from kospeech.text.units import UNITS

T = TypeVar("T")

PUBLISHED_FORMATS: Registry[Callable[[Path], Record | None]] = Registry("published format")
"""Each is asked about a name that is no file, and makes a card from the config that it finds there."""
PUBLISHED_FORMATS.lazy("huggingface", "kospeech.whisper")

_OF_THE_MODEL = ("decode.", "audio.", "plugins", "train.device")
_OF_THE_CORPUS = ("score.", "data.", "loader.", "text.notation", "text.pair_order")


class _OfTheCommand(Settings):
    """What only the user's own command may say. A checkpoint is data, and never names code to run."""

    plugins: PathList = Field(default_factory=list)
    audio: AudioSettings = AudioSettings()


@dataclass(frozen=True)
class SavedModel(Checkpoint):
    """A checkpoint, an export or a published model. Only the first holds its weights here."""

    path: Path = Path()
    changes: Record = field(default_factory=dict)
    """Those that its user wants in its config."""
    runtime: str | None = None
    """The back end that it must run in. Otherwise its card decides."""

    @classmethod
    def open(cls, path: str | Path, overrides: Iterable[str] = ()) -> Self:
        """Overrides are `key=value`."""
        path, changes, runtime = Path(path).expanduser(), typed_overrides(overrides), None
        import_plugins(validate(_OfTheCommand, {"plugins": changes.get("plugins") or []}).plugins)
        folder = path.parent if path.name in ("model.onnx", "model.bin", CARD, TABLES) else path
        if (folder / TABLES).is_file() and not peek_checkpoint(folder / TABLES):
            path, (runtime, stored) = folder, load_export(folder)
        else:
            cards = () if path.is_file() else (PUBLISHED_FORMATS[name](path) for name in PUBLISHED_FORMATS)
            stored = (
                Checkpoint(card, {}) if (card := next(filter(None, cards), None)) else load_checkpoint(path)
            )
        return cls(stored.card, stored.weights, stored.history, path, _allowed(changes, stored), runtime)

    def expect(self, task: str, remedy: str = "") -> None:
        if self.task != task:
            problem = f"{self.path} is a {self.task} model, where a {task} model is needed."
            raise KospeechError(f"{problem} {remedy}".strip())

    def overrides(self, *prefixes: str) -> bool:
        """Whether the user has set any key that begins so."""
        return any(key.startswith(prefixes) for key in self._changed)

    def sets(self, key: str) -> bool:
        return key in self._changed

    @property
    def overrides_reading(self) -> bool:
        """Whether the user has changed how its corpus is read."""
        return self.overrides("data.", "audio.", "text.notation")

    @property
    def needs_corpus(self) -> bool:
        learns = self._decode.get("lm") == TRANSCRIPTS and not self.state_for_use["language_model"]
        return learns or self.overrides(*_OF_THE_CORPUS)

    @property
    def audio(self) -> AudioSettings:
        """How the user's files are read. How the training corpus was read says nothing about that."""
        return validate(_OfTheCommand, {"audio": self.changes.get("audio", {})}).audio

    @property
    def device(self) -> str:
        return str(self._changed.get("train.device", "auto"))

    @cached_property
    def config_for_use(self) -> Record:
        """Less its plug-ins, what its device decided, and another search's settings."""
        config = merge(self.config, {"plugins": [], "train": {"device": "auto"}})
        if config.get("decode", {}).get("precision") in ("bf16", "fp16", "int8"):
            config = merge(config, {"decode": {"precision": "auto"}})
        if (search := self._changed.get("decode.search")) in list(SEARCHES):
            config["decode"] = for_search(config.get("decode", {}), str(search))
        return config

    @cached_property
    def state_for_use(self) -> Record:
        """Without the saved language model or hot words, if the overrides ask for others or for none."""
        saved, decode, state = self.config.get("decode", {}), self._decode, self.state
        if decode.get("lm") == TRANSCRIPTS == saved.get("lm"):
            is_other = decode["lm_order"] != saved["lm_order"]
        else:
            is_other = self.sets("decode.lm") or decode.get("lm") != saved.get("lm")
        if is_other and decode.get("lm") != BUILT_IN:
            state["language_model"] = None
        return state | ({"hotwords": None} if self.sets("decode.hotwords") else {})

    def check(self, check: Callable[[Record], T], config: Record) -> T:
        """What `check` makes of `config` with the user's changes."""
        try:
            return check(merge(config, self.changes))
        except KospeechError as error:
            if not (plugins := self.config["plugins"]) or self.overrides("plugins"):
                raise
            raise KospeechError(
                f"{error}\n{self.path} was trained with plug-ins, which a checkpoint never runs by itself. "
                f"If you trust them, add 'plugins=[{', '.join(plugins)}]'."
            ) from None

    def read_card(self) -> ModelCard:
        """That of a recogniser, with the user's changes."""

        def check(config: Record) -> ModelSettings:
            UNITS[self.card["tokenizer"]["unit"]]  # It may be a plug-in's.
            return validate(
                ModelSettings, {key: config[key] for key in config.keys() & ModelSettings.model_fields}
            )

        state = self.state_for_use
        return ModelCard.read(self.check(check, self.config_for_use), state).with_scorers(state)

    def load_network(self, build: Callable[[], Any]) -> Any:
        """What `build` makes, with the saved weights, on the chosen device, and ready to decode."""
        with torch.random.fork_rng(
            devices=[]
        ):  # Building draws weights, which must not cost the caller a draw.
            network = build()
            if self.weights:
                network.load_state_dict(
                    whole_weights(plain_values(merge(self.config, self.changes)), self.weights)
                )
            else:
                network.initialize()
        return network.to(pick_device(self.device)).eval()

    @cached_property
    def _changed(self) -> Record:
        return dict(flatten(self.changes))

    @property
    def _decode(self) -> Record:
        return plain_values(merge(self.config_for_use, self.changes)).get("decode", {})


def _allowed(changes: Record, stored: Checkpoint) -> Record:
    """The model itself says which of its own settings may change, and what follows from that."""
    allowed, changeable, section = (
        dict(changes),
        _OF_THE_MODEL + _OF_THE_CORPUS,
        stored.config.get("model", {}),
    )
    allowed.pop("model", None)
    for key, value in flatten(changes):
        kind, _, name = key.partition(".")
        model = MODELS[section["name"]] if kind == "model" and section.get("name") in list(MODELS) else None
        if model and (implied := model.overridden(section, name, plain_values(value))) is not None:
            allowed = merge(implied, allowed)
        elif key not in changeable and f"{kind}." not in changeable:
            names = ", ".join(f"{one}*" if one.endswith(".") else one for one in changeable)
            raise KospeechError(f"'{key}' cannot be set for a trained model. These can: {names}.")
    return allowed
