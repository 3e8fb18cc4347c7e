"""Turn a config file, the files it extends and `key=value` overrides into one tree of values."""

import importlib
import importlib.util
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from kospeech.config.bundled import bundled, resolve_path
from kospeech.config.yaml_file import parse_yaml
from kospeech.errors import KospeechError
from kospeech.files.text import read_text

BUDGETS = ("max_updates", "max_epochs", "max_minutes")


def read_config(path: str | Path | None, overrides: Iterable[str] = ()) -> dict[str, Any]:
    """The values of the file at `path`, if any, with `overrides` applied. Nothing is validated yet."""
    values = _read_file(_find(str(path), Path()), ()) if path else {}
    return merge(values, parse_overrides(overrides))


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
        both_sections = isinstance(change, dict) and isinstance(merged.get(key), dict)
        merged[key] = merge(merged[key], change) if both_sections else change
    return merged


def parse_overrides(overrides: Iterable[str]) -> dict[str, Any]:
    entries = []
    for override in overrides:
        key, equals, text = override.partition("=")
        if not equals or not key:
            raise KospeechError(f"'{override}' is not a setting. Write key=value, such as run.seed=2.")
        entries.append((key, _parse_value(text)))
    return _nest(entries)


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


def _read_file(path: Path, children: tuple[Path, ...]) -> dict[str, Any]:
    if path in children:
        raise KospeechError(f"{path} extends itself, by way of {children[-1]}.")
    document = parse_yaml(read_text(path), str(path)) or {}
    if not isinstance(document, dict):
        raise KospeechError(f"{path}: a config is made of `key: value` lines, with a space after the colon.")
    values = _nest(document.items())
    parent = values.pop("extends", None)
    if parent is None:
        return values
    return merge(_read_file(_find(str(parent), path.parent), (*children, path)), values)


def _nest(entries: Iterable[tuple[Any, Any]], into: dict[str, Any] | None = None) -> dict[str, Any]:
    """Open dotted keys into sections."""
    nested = {} if into is None else into
    for key, value in entries:
        first, _, rest = str(key).partition(".")
        if rest or isinstance(value, dict):
            section = nested[first] if isinstance(nested.get(first), dict) else {}
            value = _nest([(rest, value)] if rest else value.items(), section)
        nested[first] = value
    return nested


def _parse_value(text: str) -> Any:
    """Read an override as YAML, but leave text alone: a path may hold `#`, `: ` or `[원천]`."""
    try:
        value = parse_yaml(text, "override")
    except KospeechError:
        return text
    if text.startswith(("[", "{", '"', "'")):
        return value
    return text if isinstance(value, str | list | dict) or "#" in text else value
