"""The optional libraries."""

from importlib.util import find_spec

from kospeech.errors import KospeechError


def require_extra(extra: str, *packages: str) -> None:
    if missing := [package for package in packages if find_spec(package) is None]:
        raise KospeechError(
            f"This needs {' and '.join(missing)}. Install the extra kospeech[{extra}]: in a checkout, run "
            f"`pip install -e '.[{extra}]'`."
        )
