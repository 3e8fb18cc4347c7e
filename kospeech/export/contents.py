"""What goes into an export. People hand it to others, so it says nothing of the corpus or the run."""

from dataclasses import replace
from pathlib import Path

from kospeech.config import merge
from kospeech.console import say
from kospeech.decoding.settings import BUILT_IN, TRANSCRIPTS
from kospeech.formats.versions import Record
from kospeech.inference import ModelCard, SavedModel
from kospeech.models import MODELS

_NAMING_FILES = {"lm", "hotwords", "pretrained", "vocabulary"}


def without_unnamed_language_model(saved: SavedModel) -> SavedModel:
    """Its n-grams spell out the text that it learnt, so it goes in only if the command names it."""
    own = saved.config_for_use.get("decode", {}).get("lm")
    if own is None or saved.sets("decode.lm"):
        return saved
    name = TRANSCRIPTS if own == TRANSCRIPTS else BUILT_IN
    say(
        "The language model is left out, because anyone with the export could read its sentences. The export "
        f"will make more errors without it. To include it, add decode.lm={name}."
    )
    # The length penalty is there to offset the language model.
    return replace(saved, changes=merge({"decode": {"lm": None, "length_penalty": 0.0}}, saved.changes))


def card_for_others(card: ModelCard | Record) -> Record:
    """It names no file, because what those held is in the export."""
    stored = card.plain() if isinstance(card, ModelCard) else card
    settings = stored["settings"] | {"plugins": [Path(name).name for name in stored["settings"]["plugins"]]}
    if isinstance(card, ModelCard):
        settings["model"] = MODELS[card.model.name].standing_alone(settings["model"])
    return stored | {"settings": _without_file_names(settings)}


def _without_file_names(section: Record) -> Record:
    inner = {key: _without_file_names(value) for key, value in section.items() if isinstance(value, dict)}
    return section | inner | {key: BUILT_IN for key in _NAMING_FILES if isinstance(section.get(key), str)}
