"""The recipes and the sample corpus that come with the package."""

import os
import unicodedata
from pathlib import Path

_PACKAGE = Path(__file__).resolve().parents[1]
_PREFIX = "bundled:"


def bundled(name: str) -> Path:
    """Where `configs` or `data/sample` lies: inside an installed wheel, or else in the checkout."""
    installed = _PACKAGE / "_bundled"
    return (installed if installed.is_dir() else _PACKAGE.parent) / name


def resolve_path(text: str) -> Path:
    """Make a path from a config absolute. `bundled:sample` names the sample corpus, wherever it lies."""
    if text.startswith(_PREFIX):
        return bundled("data") / text.removeprefix(_PREFIX)
    # A config is read with its Hangul composed, but folders that came from a Mac have theirs decomposed.
    path, decomposed = (Path(form).expanduser() for form in (text, unicodedata.normalize("NFD", text)))
    return (decomposed if not os.path.lexists(path) and os.path.lexists(decomposed) else path).resolve()
