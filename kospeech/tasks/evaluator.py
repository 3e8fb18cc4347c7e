"""The evaluator interface: all that `kospeech eval` knows of a task."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Self

from kospeech.scoring import Rule

SYNTHETIC = "synthetic"
"""In place of a folder of noises or of rooms."""


@dataclass(frozen=True)
class ConditionOptions:
    """What else each split is scored under, besides as it is."""

    noise: str | None = None
    snrs: Sequence[float] = (20, 10, 5, 0)
    rooms: str | None = None
    telephone: bool = False
    seed: int = 0


@dataclass(frozen=True)
class EvaluationOptions:
    rule: Rule
    corpus_overridden: bool
    """Whether the user has changed which corpus is read, or how."""
    conditions: ConditionOptions = ConditionOptions()


@dataclass(frozen=True)
class SplitResult:
    split: str
    figures: dict[str, Any]
    """As JSON."""
    text: str
    """The same for a reader."""
    records: list[dict[str, Any]]
    """One for each row, with the evaluator's `record_fields`."""
    listings: dict[str, list[str]]
    """The lines of each file that other tools can score, by its ending."""


@dataclass(frozen=True)
class ReportOptions:
    path: Path
    checkpoint: Path
    baseline: Path | None = None
    language: str = "en"


class Evaluator(ABC):
    """Scores one trained model on the splits of one store."""

    can: ClassVar[frozenset[str]] = frozenset()
    """Which of the options `rule`, `baseline`, `report`, `noise`, `rooms` and `telephone` it takes."""
    record_fields: ClassVar[tuple[str, ...]]
    listed_fields: ClassVar[dict[str, str]]
    """The field of the records that each listing holds, by the ending of its file."""

    @abstractmethod
    def splits(self, asked: str | None) -> list[str]:
        """Those to score, when the user has `asked` for one or for none."""

    @abstractmethod
    def score(self, split: str) -> SplitResult: ...

    def for_baseline(self, task: Any, model: Any) -> Self:
        """An evaluator that scores another model in the same way, if this one `can`."""
        raise NotImplementedError

    def compare(self, result: Any, baseline: Any) -> tuple[dict[str, Any], str]:
        """The test between two results on one split, as JSON and for a reader."""
        raise NotImplementedError

    def write_report(self, options: ReportOptions, results: Sequence[Any], baselines: Sequence[Any]) -> None:
        """`baselines` is empty, or has a result for each of `results`."""
        raise NotImplementedError


def describe_search(settings: dict[str, Any]) -> str:
    return ", ".join(f"{key} {'none' if value is None else value}" for key, value in settings.items())
