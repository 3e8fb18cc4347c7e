"""Arguments and output that several commands share."""

import argparse
import json
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from kospeech.config import flatten, parse_overrides
from kospeech.console import console, format_table, say

_OVERRIDE = re.compile(r"[A-Za-z_]\w*(\.\w+)*=")


def add_overrides(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("overrides", nargs="*", metavar="KEY=VALUE", help="a setting, such as decode.beam=5")


def add_json(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print one JSON object and nothing else")


def add_checkpoint(parser: argparse.ArgumentParser, required: bool = True) -> None:
    parser.add_argument(
        "--checkpoint",
        required=required,
        type=Path,
        metavar="FILE",
        help="or an export, or a pretrained model on the hub, or its folder"
        + ("" if required else "; by default, a pretrained model that suits the device"),
    )


def default_checkpoint(overrides: list[str]) -> Path:
    from kospeech.hardware import pick_device
    from kospeech.whisper.published import DEFAULT_MODELS

    device = pick_device(str(dict(flatten(parse_overrides(overrides))).get("train.device", "auto")))
    say(f"Using {(name := DEFAULT_MODELS[device.type])}. --checkpoint chooses another model.")
    return Path(name)


def split_overrides(words: list[str]) -> tuple[list[str], list[str]]:
    """Tell paths from `key=value` settings. A word that names a file is a path, even with an `=` in it."""
    overrides = [word for word in words if _OVERRIDE.match(word) and not os.path.lexists(word)]
    return [word for word in words if word not in overrides], overrides


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"should be a whole number from 1 up, but is '{text}'")
    return int(text)


def share(text: str) -> float:
    with suppress(ValueError):
        if 0 <= float(text) <= 1:
            return float(text)
    raise argparse.ArgumentTypeError(f"should be a number from 0 to 1, but is '{text}'")


def prompted(invitation: str) -> Iterator[str]:
    """The lines that the user types, until Ctrl-D."""
    console.print(invitation)
    with suppress(EOFError):
        while True:
            yield console.input("> ", markup=False)


def print_json(value: dict[str, Any]) -> None:
    print(json.dumps(value, ensure_ascii=False, default=str))


def print_table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    print(f"\n{format_table(header, rows)}")
