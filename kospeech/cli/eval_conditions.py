"""The options with which `eval` also scores in noise, in rooms and over a telephone."""

import argparse
from contextlib import suppress
from typing import TYPE_CHECKING

from kospeech.config import resolve_path
from kospeech.files.outputs import OutputGuard

if TYPE_CHECKING:
    from kospeech.tasks.evaluator import ConditionOptions


def add_conditions(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group(
        "harder conditions", "each is scored alone, after the clips as they are"
    )
    group.add_argument("--noise", metavar="DIR", help="recordings of noise, or the word synthetic")
    group.add_argument("--snr", type=_decibels, metavar="DB,DB", help="of the noise; by default 20,10,5,0")
    group.add_argument("--rooms", metavar="DIR", help="impulse responses, or the word synthetic")
    group.add_argument("--telephone", action="store_true", help="the 8 kHz band and mu-law")
    group.add_argument("--seed", type=_seed, default=0, metavar="N", help="decides what each clip gets")


def read_conditions(args: argparse.Namespace, guard: OutputGuard) -> "ConditionOptions":
    from kospeech.tasks.evaluator import SYNTHETIC, ConditionOptions

    guard.protect(resolve_path(name) for name in (args.noise, args.rooms) if name and name != SYNTHETIC)
    noise = args.noise or (SYNTHETIC if args.snr else None)
    return ConditionOptions(noise, args.snr or ConditionOptions.snrs, args.rooms, args.telephone, args.seed)


def _decibels(text: str) -> list[float]:
    with suppress(ValueError):
        values = sorted(set(map(float, text.split(","))), reverse=True)
        if all(-40 <= value <= 100 for value in values):
            return values
    raise argparse.ArgumentTypeError(f"should be numbers from -40 to 100, such as 10,5,0, but is '{text}'")


def _seed(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"should be a whole number from 0 up, but is '{text}'")
    return int(text)
