"""Reading and checking configs."""

from kospeech.config.bundled import bundled, resolve_path
from kospeech.config.loading import import_plugins, merge, parse_overrides
from kospeech.config.settings import Choice, PathList, PathText, Settings, Share, flatten, validate

__all__ = [
    "Choice",
    "PathList",
    "PathText",
    "Settings",
    "Share",
    "bundled",
    "flatten",
    "import_plugins",
    "merge",
    "parse_overrides",
    "resolve_path",
    "validate",
]
