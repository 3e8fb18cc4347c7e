"""Turn a config file, the files it extends and `key=value` overrides into one tree of values."""

import importlib
import importlib.util
import sys
from collections.abc import Callable, Iterable, Mapping
from functools import reduce
from operator import getitem
from pathlib import Path
from typing import Any, TypeVar

from kospeech.config.bundled import bundled, resolve_path
from kospeech.config.settings import WrongSettings, flatten
from kospeech.config.typed import plain_values, typed_as
from kospeech.config.yaml_file import parse_yaml
from kospeech.console import say
from kospeech.errors import KospeechError
from kospeech.files.text import read_text

T = TypeVar("T")
BUDGETS = ("max_updates", "max_epochs", "max_minutes")


def load_config(path: str | Path | None, overrides: Iterable[str], check: Callable[[dict[str, Any]], T]) -> T:
    """Read a config and `check` it. A setting is left out if a later file or an override makes it void."""
    layers = [*_read_files(path).values(), typed_overrides(overrides)]
    while True:
        try:
            return check(reduce(merge, layers))
        except WrongSettings as error:
            if not any(_leave_out(key, cause, layers, check) for key, cause in error.clashes):
                raise


def config_files(path: str | Path | None) -> list[Path]:
    """The file at `path`, after those that it extends."""
    return list(_read_files(path))


def merge(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """Lay `changes` over `base`.

    A section that names another component starts from that one's defaults, and a new budget replaces the
    old one, so that `train.max_minutes=15` means 15 minutes whatever the recipe said.
    """
    if "name" in changes and changes["name"] != base.get("name", changes["name"]):
        return dict(changes)
    new_budget = any(changes.get(key) is not None for key in BUDGETS)
    merged = {key: value for key, value in base.items() if not (new_budget and key in BUDGETS)}
    for key, change in changes.items():
        if change is None and isinstance(merged.get(key), dict):
            continue  # A section whose lines have all been deleted or commented out.
        earlier = _long_form(merged.get(key)) if isinstance(change, dict) else None
        merged[key] = merge(earlier, change) if earlier else change
    return merged


def parse_overrides(overrides: Iterable[str]) -> dict[str, Any]:
    return plain_values(typed_overrides(overrides))


def typed_overrides(overrides: Iterable[str]) -> dict[str, Any]:
    """As `parse_overrides`, with values that a setting for text can still read as they were typed."""
    entries = []
    for override in overrides:
        key, equals, text = override.partition("=")
        if not equals or not key:
            raise KospeechError(f"'{override}' is not a setting. Write key=value, such as run.seed=2.")
        entries.append((key, _parse_value(text)))
    return nest(entries)


def import_plugins(plugins: Iterable[str]) -> None:
    """Import each Python file or module once, so that it can register its components."""
    for plugin in plugins:
        if not plugin.endswith(".py"):
            try:
                importlib.import_module(plugin)
            except ModuleNotFoundError as error:
                raise KospeechError(f"plugins: cannot import '{plugin}': {error}.") from None
            continue
        path = resolve_path(plugin)
        name = f"kospeech_plugin:{path}"
        spec = importlib.util.spec_from_file_location(name, path)
        if not path.is_file() or spec is None or spec.loader is None:
            raise KospeechError(f"plugins: there is no file {path}.")
        if name not in sys.modules:
            sys.modules[name] = importlib.util.module_from_spec(spec)
            spec.loader.exec_module(sys.modules[name])


def _find(name: str, folder: Path) -> Path:
    path, recipes = folder / Path(name).expanduser(), bundled("configs")
    if path.is_file():
        return path.resolve()
    recipe = recipes / f"{Path(name).stem}.yaml"
    if Path(name).parent in (Path(), Path("configs")) and recipe.is_file():
        return recipe
    names = ", ".join(sorted(recipe.name for recipe in recipes.glob("*.yaml")))
    raise KospeechError(f"There is no config file {path}. The bundled ones are: {names}.")


def _read_files(name: str | Path | None) -> dict[Path, dict[str, Any]]:
    """The values of each file, from the one that is extended first."""
    files: dict[Path, dict[str, Any]] = {}
    path = _find(str(name), Path()) if name else None
    while path:
        if path in files:
            raise KospeechError(f"{path} extends itself, by way of {next(iter(files))}.")
        document = parse_yaml(read_text(path), str(path)) or {}
        if not isinstance(document, dict):
            raise KospeechError(
                f"{path}: a config is made of `key: value` lines, with a space after the colon."
            )
        files = {path: nest(document.items())} | files
        parent = files[path].pop("extends", None)
        path = None if parent is None else _find(str(parent), path.parent)
    return files


def _leave_out(key: str, cause: str, layers: list[dict[str, Any]], check: Callable[[Any], object]) -> bool:
    """Remove `key` if it was right in its own layer, and `cause` comes from a later one."""
    given = {name: (place, value) for place, layer in enumerate(layers) for name, value in flatten(layer)}
    given = {f"{name}.name": found for name, found in given.items()} | given  # Any may be a short form.
    if key not in given or cause not in given or given[cause][0] <= (place := given[key][0]):
        return False
    try:
        check(reduce(merge, layers[: place + 1]))
    except WrongSettings as error:
        if key in dict(error.clashes):
            return False
    *sections, last = key.split(".")
    value = reduce(getitem, sections, layers[place]).pop(last)
    say(f"{key}={value} does not apply with {cause}={given[cause][1]}, so it is left out.")
    return True


def nest(entries: Iterable[tuple[Any, Any]], into: dict[str, Any] | None = None) -> dict[str, Any]:
    """Open dotted keys into sections."""
    nested = {} if into is None else into
    for key, value in entries:
        first, _, rest = str(key).partition(".")
        if rest or isinstance(value, dict):
            value = nest([(rest, value)] if rest else value.items(), _long_form(nested.get(first)))
        elif isinstance(value, str) and isinstance(nested.get(first), dict):
            value = nested[first] | {"name": value}
        nested[first] = value
    return nested


def _long_form(section: Any) -> dict[str, Any]:
    """`optimizer: muon` is short for `optimizer: {name: muon}`."""
    return section if isinstance(section, dict) else {"name": section} if isinstance(section, str) else {}


def _parse_value(text: str) -> Any:
    """Read an override as YAML, but leave text alone: a path may hold `#`, `: ` or `[원천]`."""
    try:
        value = parse_yaml(text, "override")
    except KospeechError:
        return text
    if text.startswith(("[", "{", '"', "'")):
        return typed_as(value, text)
    return text if isinstance(value, str | list | dict) or "#" in text else value
