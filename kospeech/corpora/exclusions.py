"""The list of ids that `data.exclude` names."""

import re
from collections.abc import Collection
from pathlib import Path

from kospeech.console import name_a_few
from kospeech.files.text import read_lines

_COMMENT = re.compile(r"(?:^|\s)#.*|\t.*")


def read_exclusions(path: str) -> set[str]:
    """What follows a tab, or a space and a `#`, is a comment."""
    return {_COMMENT.sub("", line).strip() for _, line in read_lines(Path(path))} - {""}


def describe_exclusions(listed: Collection[str], found: Collection[str]) -> str:
    unknown = sorted(set(listed) - set(found))
    rest = f" These ids are not in the corpus: {name_a_few(unknown)}." if unknown else ""
    return f"data.exclude leaves out {len(found):,} clips.{rest}"
