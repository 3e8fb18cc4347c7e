"""Arguments and output that several commands share."""

import argparse
import json
import re
from pathlib import Path
from typing import Any

_OVERRIDE = re.compile(r"[A-Za-z_]\w*(\.\w+)*=")


def add_overrides(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("overrides", nargs="*", metavar="KEY=VALUE", help="a setting, such as decode.beam=5")


def add_json(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print one JSON object and nothing else")


def add_checkpoint(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--checkpoint", required=True, type=Path, metavar="FILE")


def split_overrides(words: list[str]) -> tuple[list[str], list[str]]:
    """Tell paths from `key=value` settings. A word that names a file is a path, even with an `=` in it."""
    overrides = [word for word in words if _OVERRIDE.match(word) and not Path(word).exists()]
    return [word for word in words if word not in overrides], overrides


def corpus_override(sources: list[str]) -> str:
    return f"data.corpus={json.dumps(sources, ensure_ascii=False)}"


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"should be a whole number from 1 up, but is '{text}'")
    return int(text)


def print_json(value: dict[str, Any]) -> None:
    print(json.dumps(value, ensure_ascii=False, default=str))
