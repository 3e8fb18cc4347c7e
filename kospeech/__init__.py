"""Train Korean speech recognisers, fast, on batches with almost no padding."""

from pathlib import Path
from typing import TYPE_CHECKING

from kospeech.errors import KospeechError

if TYPE_CHECKING:
    from kospeech.inference.recognizer import Recognizer
    from kospeech.inference.translator import Translator

__version__ = "0.1.0"
__all__ = ["KospeechError", "load", "load_translator"]


def load(checkpoint: str | Path, *overrides: str) -> "Recognizer":
    """Open a checkpoint for transcription. Each override is `key=value`, such as `"decode.beam=5"`."""
    from kospeech.inference.loading import load_trained
    from kospeech.inference.recognizer import Recognizer

    return Recognizer(load_trained(checkpoint, overrides))


def load_translator(checkpoint: str | Path, *overrides: str) -> "Translator":
    """As `load`, for a checkpoint of the task `translation`."""
    from kospeech.inference.loading import load_trained
    from kospeech.inference.translator import Translator

    return Translator(load_trained(checkpoint, overrides, task_name="translation"))
