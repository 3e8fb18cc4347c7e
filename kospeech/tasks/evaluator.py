"""The evaluator interface, by which `kospeech eval` scores any task, and the files of its results."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

from kospeech.console import say, warn
from kospeech.errors import KospeechError
from kospeech.files.outputs import OutputGuard, check_writable_folder
from kospeech.files.spreadsheets import write_spreadsheet
from kospeech.files.writing import explain_write_errors, write_json_lines, write_lines
from kospeech.scoring import Rule

SYNTHETIC = "synthetic"
"""In place of a folder of noises or of rooms."""


@dataclass(frozen=True)
class EvaluationOptions:
    rule: Rule
    corpus_overridden: bool
    """Whether the user has changed which corpus is read, or how."""
    noise: str | None = None
    """This and the rest say what else each split is scored under, besides as it is."""
    snrs: Sequence[float] = (20, 10, 5, 0)
    rooms: str | None = None
    telephone: bool = False
    seed: int = 0


@dataclass(frozen=True)
class SplitResult:
    split: str
    figures: dict[str, Any]
    """As JSON."""
    text: str
    """The same for a reader."""
    records: list[dict[str, Any]]
    """One for each row, with its `id` and its `hypothesis`."""
    listings: dict[str, list[str]]
    """The lines of each file that other tools can score, by its ending."""


class Evaluator(ABC):
    """Scores one trained model on the splits of one store."""

    listed_fields: ClassVar[dict[str, str]]
    """The field of the records that each listing holds, by the ending of its file."""

    @abstractmethod
    def splits(self, asked: str | None) -> list[str]:
        """Those to score, when the user has `asked` for one or for none."""

    @abstractmethod
    def score(self, split: str) -> SplitResult: ...


class HypothesisFiles:
    """For each split, a JSON Lines file of records, and the evaluator's listings. A failure only warns."""

    def __init__(self, folder: Path, prefix: str) -> None:
        self._folder, self._prefix, self._is_claimed = folder, prefix, False

    def claim(
        self, guard: OutputGuard, splits: Sequence[str], evaluator: Evaluator, was_asked_for: bool
    ) -> None:
        """Only a folder that the user has asked for can stand in the way of a score."""
        try:
            check_writable_folder(self._folder)
        except KospeechError as error:
            _warn_of(error)
            return
        try:
            guard.claim_folder(self._folder)
            for split in splits:
                guard.claim(self._path(split, "jsonl"), "a file of hypotheses")
                for ending in evaluator.listed_fields:
                    guard.claim(self._path(split, ending), "a list of texts")
        except KospeechError as error:
            if was_asked_for:
                raise
            _warn_of(error)
        else:
            self._is_claimed = True

    def write(self, result: SplitResult) -> None:
        if not self._is_claimed:
            return
        try:
            with explain_write_errors(self._folder):
                for ending in result.listings:  # No listing may lie beside newer records.
                    self._path(result.split, ending).unlink(missing_ok=True)
            write_json_lines(records := self._path(result.split, "jsonl"), result.records)
            for ending, lines in result.listings.items():
                write_lines(self._path(result.split, ending), lines)
            say(f"Hypotheses: {records}")
        except KospeechError as error:
            _warn_of(error)

    def _path(self, split: str, ending: str) -> Path:
        return self._folder / f"{self._prefix}{split}.{ending}"


def _warn_of(error: KospeechError) -> None:
    warn(f"{error} Choose a folder for the hypotheses with --out.")


def write_sheet(path: Path, results: Sequence[Sequence[SplitResult]]) -> None:
    """A row for each record. `results` has, for each split, that of the model and that of any baseline."""
    rows: list[dict[str, Any]] = []
    for own, *baselines in results:
        theirs = {
            one["id"]: {"baseline": one["hypothesis"], "baseline_errors": one["errors"]}
            for baseline in baselines
            for one in baseline.records
        }
        rows += [{"split": own.split, **one, **theirs.get(one["id"], {})} for one in own.records]
    write_spreadsheet(path, list(rows[0]) if rows else [], rows)
    say(f"Spreadsheet: {path}")


def describe_search(settings: dict[str, Any]) -> str:
    return ", ".join(f"{key} {'none' if value is None else value}" for key, value in settings.items())
