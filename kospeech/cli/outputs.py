"""The options that name outputs, and the guard that a command puts on them."""

import argparse
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from kospeech.config import flatten, resolve_path
from kospeech.config.loading import parse_overrides
from kospeech.files.outputs import OutputGuard

_PATH_SETTINGS = (
    "data.corpus",
    "data.label_vocabulary",
    "text.vocabulary",
    "plugins",
    "augment.noise.folders",
    "augment.rooms.folders",
)


def output_path(text: str) -> Path:
    return Path(text).expanduser()


def add_output(parser: argparse.ArgumentParser, flag: str, **options: Any) -> None:
    """Add an option that names an output. The command must claim it from its `output_guard`."""
    if parser.get_default("outputs") is None:
        add_overwrite(parser)
    name = parser.add_argument(flag, type=output_path, **options).dest
    parser.set_defaults(outputs=[*(parser.get_default("outputs") or ()), name])


def add_overwrite(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--overwrite", action="store_true", help="let an output replace a file that kospeech did not write"
    )


def output_guard(args: argparse.Namespace, overrides: list[str]) -> OutputGuard:
    """A guard that protects every other path among the arguments, and the files that settings name."""
    guard = OutputGuard(args.overwrite, _is_run_checkpoint, locks=True)
    given = _leaves([value for name, value in vars(args).items() if name not in args.outputs])
    guard.protect(path.expanduser() for path in given if isinstance(path, Path))
    values = _leaves([value for _, value in flatten(parse_overrides(overrides))])
    named = (os.path.expanduser(value) for value in values if isinstance(value, str))  # noqa: PTH111
    guard.protect(Path(name) for name in named if os.path.isfile(name))  # noqa: PTH113 (They never raise.)
    return guard


def _is_run_checkpoint(path: Path) -> bool:
    from kospeech.training.run.folder import is_run_checkpoint  # Slow, and needless when nothing is written.

    return is_run_checkpoint(path)


def recipe_inputs(recipe: Any) -> list[Path]:
    """The corpus, vocabularies and plug-ins that a recipe names."""
    settings = dict(flatten(recipe.plain()))
    return [resolve_path(name) for name in _leaves([settings.get(key) for key in _PATH_SETTINGS]) if name]


def protect_store(guard: OutputGuard, store: Any) -> None:
    """A store's own folder, its sources, and any clips that those name elsewhere."""
    guard.protect([store.folder, *map(Path, store.sources)])
    if guard.replaces_foreign_files:  # Only then is a look at every clip worth its time.
        guard.protect(store.source_files())


def _leaves(values: list[Any]) -> Iterator[Any]:
    for value in values:
        yield from value if isinstance(value, list) else [value]
