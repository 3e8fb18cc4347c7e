"""JSON from strangers: parsed within limits, and read by key paths."""

import json
import math
import re
import unicodedata
from collections.abc import Iterator
from itertools import chain
from typing import Any

from kospeech.errors import KospeechError

MAX_JSON_BYTES = 256 << 20
MAX_JSON_DEPTH = 100

_SURROGATE = re.compile("[\ud800-\udfff]")


def parse_json(text: str, name: str, first_line: int = 1) -> Any:
    """Parse `text`, which starts at `first_line` of the file called `name`."""
    try:
        value = json.loads(text, strict=False)  # Labels have raw tabs and line breaks inside strings.
        too_deep = text.count("[") + text.count("{") > MAX_JSON_DEPTH and _is_too_deep(value)
    except RecursionError:
        too_deep = True
    except ValueError as error:
        line = first_line + getattr(error, "lineno", 1) - 1
        cause = getattr(error, "msg", "a number is too long")
        raise KospeechError(f"{name}, line {line}: this is not valid JSON ({cause}). Mend it.") from error
    if too_deep:
        raise KospeechError(f"{name}, line {first_line}: JSON may nest {MAX_JSON_DEPTH} deep. Flatten it.")
    return value


def values_at(value: Any, path: str) -> Iterator[Any]:
    """Yield what lies at a dotted key `path`, in which `[]` stands for each item of a list."""
    key, _, rest = path.replace("[]", ".[]").lstrip(".").partition(".")
    if not key:
        yield value
    elif key == "[]":
        for item in value if isinstance(value, list) else [value]:
            yield from values_at(item, rest)
    elif isinstance(value, dict):
        spelled = key if key in value else next((each for each in value if _fold(each) == _fold(key)), None)
        if spelled is not None:
            yield from values_at(value[spelled], rest)


def as_text(value: Any) -> str:
    """A string or a number as composed text. Anything else, and NaN, is empty."""
    if type(value) not in (str, int, float) or (isinstance(value, float) and math.isnan(value)):
        return ""
    if isinstance(value, float) and value.is_integer():  # pandas writes the speaker 7 as 7.0.
        value = int(value)
    return unicodedata.normalize("NFC", _SURROGATE.sub("\ufffd", str(value))).strip()


def _fold(key: str) -> str:
    return unicodedata.normalize("NFC", key).strip().casefold()


def _is_too_deep(value: Any) -> bool:
    level = [value]
    for _ in range(MAX_JSON_DEPTH):
        groups = (
            one.values() if isinstance(one, dict) else one for one in level if type(one) in (dict, list)
        )
        level = list(chain.from_iterable(groups))
    return any(type(one) in (dict, list) for one in level)
