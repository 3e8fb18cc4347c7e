"""The files that `kospeech eval` leaves."""

import argparse
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from kospeech.console import say, warn
from kospeech.errors import KospeechError
from kospeech.files.outputs import OutputGuard, check_writable_folder
from kospeech.files.spreadsheets import write_spreadsheet
from kospeech.files.writing import explain_write_errors, write_json_lines, write_lines

if TYPE_CHECKING:
    from kospeech.tasks.evaluator import Evaluator, SplitResult


class HypothesisFiles:
    """For each split, a JSON Lines file of records, and the evaluator's listings."""

    def __init__(
        self, args: argparse.Namespace, guard: OutputGuard, splits: Iterable[str], evaluator: "Evaluator"
    ) -> None:
        beside = args.checkpoint.parent if args.checkpoint.is_file() else Path()
        self._folder: Path = args.out or beside / f"{args.checkpoint.resolve().stem}-eval"
        self._prefix = f"{Path(args.data).resolve().stem}-" if args.data else ""
        self._evaluator = evaluator
        self._wanted = args.out is not None or _warn_unless_writable(self._folder)
        if not self._wanted:
            return
        guard.claim_folder(self._folder)
        for split in splits:
            guard.claim(self._path(split, "jsonl"), "a file of hypotheses")
            for ending in evaluator.listed_fields:
                guard.claim(self._path(split, ending), "a list of texts")

    def write(self, result: "SplitResult") -> None:
        """A failure loses no score."""
        if not self._wanted:
            return
        split, texts = result.split, result.listings
        try:
            with explain_write_errors(self._folder):
                for ending in texts:  # No listing may lie beside newer records.
                    self._path(split, ending).unlink(missing_ok=True)
            write_json_lines(self._path(split, "jsonl"), result.records)
            for ending, lines in texts.items():
                write_lines(self._path(split, ending), lines)
            say(f"Hypotheses: {self._path(split, 'jsonl')}")
        except KospeechError as error:
            warn(f"{error} Choose a folder for the hypotheses with --out.")

    def _path(self, split: str, ending: str) -> Path:
        return self._folder / f"{self._prefix}{split}.{ending}"


def _warn_unless_writable(folder: Path) -> bool:
    try:
        check_writable_folder(folder)
    except KospeechError as error:
        warn(f"{error} Choose a folder for the hypotheses with --out.")
        return False
    return True


def write_sheet(
    path: Path, fields: Sequence[str], results: Sequence["SplitResult"], baselines: Sequence["SplitResult"]
) -> None:
    """A row for each record of every split, with what any baseline made of it."""
    rows = {
        (one.split, record["id"]): {"split": one.split, **record} for one in results for record in one.records
    }
    for one in baselines:
        for record in one.records:
            rows[one.split, record["id"]] |= {
                "baseline": record["hypothesis"],
                "baseline_errors": record["errors"],
            }
    write_spreadsheet(
        path, ["split", *fields, *(["baseline", "baseline_errors"] if baselines else [])], rows.values()
    )
    say(f"Spreadsheet: {path}")
