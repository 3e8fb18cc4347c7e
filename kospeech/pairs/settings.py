"""The `data` and `text` sections of a config for pairs of sentences."""

from typing import Annotated

from pydantic import Field

from kospeech.data.settings import SourceSettings
from kospeech.text.units import UNITS, TextSettings


class PairSettings(SourceSettings):
    source: str | None = None
    target: str | None = None
    """The endings of the files, such as `ko` and `en`. They are found if they are `src` and `tgt`."""
    max_characters: int = Field(1024, ge=1)
    """Longer training pairs are rejected, and `translate` cuts longer lines at spaces."""


class PairTextSettings(TextSettings):
    unit: Annotated[str, UNITS.key()] = "character"
    joint: bool = False
    """Learn one dictionary from both sides."""
