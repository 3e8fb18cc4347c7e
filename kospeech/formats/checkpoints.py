"""A checkpoint: a card, weights and, apart from them, the history of their run."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

from torch import Tensor

from kospeech.formats.cards import NO_CORPUS, card_of, history_of
from kospeech.formats.migrations import checkpoint_1_to_2
from kospeech.formats.torch_files import load_record, peek_record, save_record
from kospeech.formats.versions import Format, Record

CHECKPOINT = Format("checkpoint", (checkpoint_1_to_2,))


@dataclass(frozen=True)
class Checkpoint:
    card: Record
    """The `settings` that using the model needs, and what its task learnt from the data, such as tokens."""
    weights: dict[str, Tensor]
    history: Record | None = None
    """The rest of the run's config, its corpus, and what a resume needs. An export has none."""

    @classmethod
    def of_run(
        cls, weights: dict[str, Tensor], config: Record, state: Record, training: Record | None = None
    ) -> Self:
        return cls(card_of(config, state), weights, history_of(config, state, training))

    @property
    def task(self) -> str:
        return self.card["settings"]["task"]

    @property
    def config(self) -> Record:
        return self.card["settings"] | (self.history["config"] if self.history else {})

    @property
    def state(self) -> Record:
        """What restores its task."""
        learnt = {key: value for key, value in self.card.items() if key != "settings"}
        return learnt | (self.history["state"] if self.history else {"corpus": NO_CORPUS, "trained_on": None})

    @property
    def training(self) -> Record | None:
        """What a resume needs."""
        return self.history["training"] if self.history else None

    @property
    def is_start(self) -> bool:
        """Whether it is the model that its run started from."""
        return bool(self.history and self.history.get("is_start"))

    def with_history(self, **changes: object) -> "Checkpoint":
        return Checkpoint(self.card, self.weights, self.history and self.history | changes)

    def save(self, path: Path) -> None:
        save_record(path, CHECKPOINT, {"card": self.card, "model": self.weights, "history": self.history})


def load_checkpoint(path: Path) -> Checkpoint:
    return _checkpoint(load_record(path, CHECKPOINT))


def peek_checkpoint(path: Path) -> Checkpoint | None:
    """Without reading or checking its weights. None for a file of any other kind."""
    return _checkpoint(record) if (record := peek_record(path, CHECKPOINT)) else None


def _checkpoint(record: Record) -> Checkpoint:
    return Checkpoint(record["card"], record["model"], record["history"])
