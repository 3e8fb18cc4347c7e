"""The list of ids that `data.exclude` names."""

from collections.abc import Collection
from pathlib import Path

from kospeech.console import name_a_few
from kospeech.errors import KospeechError
from kospeech.files.text import read_lines


def read_exclusions(path: str) -> set[str]:
    """What follows a tab is a comment, and so is a line with no tab that begins with `# `."""
    if not Path(path).exists():
        raise KospeechError(f"data.exclude: there is no {path}. Name the list, or set data.exclude=null.")
    lines = (line for _, line in read_lines(Path(path)) if "\t" in line or not line.startswith("# "))
    return {line.partition("\t")[0].strip() for line in lines}


def describe_exclusions(listed: Collection[str], found: Collection[str]) -> str:
    unknown = sorted(set(listed) - set(found))
    rest = f" These ids are not in the corpus: {name_a_few(unknown)}." if unknown else ""
    return f"data.exclude leaves out {len(found):,} clips.{rest}"
