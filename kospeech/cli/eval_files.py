"""The files that `kospeech eval` leaves."""

import argparse
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from kospeech.console import say, warn
from kospeech.errors import KospeechError
from kospeech.files.writing import write_json_lines, write_text


def write_hypotheses(
    args: argparse.Namespace, split: str, records: Iterable[Any], texts: Mapping[str, Iterable[str]]
) -> None:
    """Write `records` as JSON Lines, and the lines of `texts` by file ending. A failure loses no score."""
    beside = args.checkpoint.parent if args.checkpoint.is_file() else Path()
    folder = args.out or beside / f"{args.checkpoint.stem}-eval"
    name = f"{Path(args.data).resolve().stem}-{split}" if args.data else split
    try:
        write_json_lines(folder / f"{name}.jsonl", records)
        for ending, lines in texts.items():
            write_text(folder / f"{name}.{ending}", "".join(f"{line}\n" for line in lines))
        say(f"Hypotheses: {folder / name}.jsonl")
    except KospeechError as error:
        warn(f"{error} Choose a folder for the hypotheses with --out.")
