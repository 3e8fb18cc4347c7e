"""The `data` and `text` sections of a config for pairs of sentences."""

from typing import Annotated

from pydantic import AfterValidator, Field

from kospeech.data.settings import SourceSettings
from kospeech.text.units import UNITS, TextSettings

Ending = Annotated[str, AfterValidator(lambda ending: ending.lower().lstrip("."))]


class PairSettings(SourceSettings):
    source: Ending | None = None
    target: Ending | None = None
    """The endings of the files, such as `ko` and `en`. They are found if they are `src` and `tgt`."""
    max_characters: int = Field(1024, ge=1)
    """Longer training pairs are rejected, and `translate` cuts longer lines at spaces."""


class PairTextSettings(TextSettings):
    unit: Annotated[str, UNITS.key()] = "character"
    joint: bool = False
    """Learn one dictionary from both sides."""
