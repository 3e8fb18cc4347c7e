"""The `kospeech` command. Each subcommand is a module with `add_arguments` and `run`, imported on demand."""

import argparse
import importlib
import io
import os
import signal
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

from kospeech import __version__
from kospeech.cli.failures import interrupt, report

COMMANDS = {
    "prepare": "Read a corpus, audit it, and store its labels and features.",
    "train": "Train a model, or resume its training.",
    "eval": "Score a checkpoint on a corpus.",
    "transcribe": "Turn recordings into text, JSON or subtitles.",
    "serve": "Serve a model over OpenAI's transcription API.",
    "align": "Cut long recordings into training clips, by their rough scripts.",
    "check_labels": "Rank a corpus's clips by how little their text fits their sound.",
    "translate": "Run a text-to-text model on typed or piped lines.",
    "dump_batches": "Show the padded batches that each strategy makes.",
    "score": "Score any recogniser's output against references.",
    "train_lm": "Learn a language model for a checkpoint's vocabulary.",
    "average": "Average the weights of checkpoints.",
    "export": "Write a model for inference only.",
    "recipes": "List the bundled recipes.",
    "settings": "List the settings, with their types, defaults and meanings.",
}


def program(*command: str) -> NoReturn:
    """Run as a program of its own, with the process's arguments after `command`."""
    if not "한".encode(sys.getfilesystemencoding(), "ignore"):
        # In this locale Python could not name a Korean file, and only a new interpreter can change that.
        os.execv(sys.executable, [sys.executable, "-X", "utf8", *sys.orig_argv[1:]])
    if "OMP_WAIT_POLICY" not in os.environ:
        # OpenMP's threads spin for long as they wait for one another, which beside another busy process
        # takes the core from the very thread that they wait for. It reads this once, as torch is imported.
        os.environ.setdefault("GOMP_SPINCOUNT", "2000")
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, interrupt)
    sys.exit(main([*command, *sys.argv[1:]]))


def main(arguments: Sequence[str]) -> int:
    """Run a command and return its exit status: 2 for a user's mistake, 130 when interrupted."""
    for name in ("stdout", "stderr"):
        if (stream := getattr(sys, name)) is None:  # It was closed, as by `>&-`.
            setattr(sys, name, Path(os.devnull).open("w", encoding="utf-8"))  # noqa: SIM115
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        try:
            return _run(arguments)
        finally:
            sys.stdout.flush()  # A full disk may show only now.
    except (Exception, KeyboardInterrupt) as error:
        return report(error, " ".join(["kospeech", *arguments[:1]]))


def parser_for(name: str) -> argparse.ArgumentParser:
    command = importlib.import_module(f"kospeech.cli.{name}")
    parser = argparse.ArgumentParser(prog=f"kospeech {name}", description=COMMANDS[name])
    command.add_arguments(parser)
    parser.set_defaults(run=command.run)
    return parser


def _run(arguments: Sequence[str]) -> int:
    from kospeech.files.locking import keeping_read_locks

    name = _command_parser().parse_args(arguments[:1]).command
    args = parser_for(name).parse_intermixed_args(arguments[1:])
    with keeping_read_locks():
        return args.run(args) or 0


def _command_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="kospeech", description="Train Korean speech recognisers.")
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, summary in COMMANDS.items():
        commands.add_parser(name, help=summary)
    return parser
