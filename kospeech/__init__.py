"""Train Korean speech recognisers, fast, on batches with almost no padding."""

from pathlib import Path
from typing import TYPE_CHECKING

from kospeech.errors import KospeechError

if TYPE_CHECKING:
    from kospeech.inference.recognizer import Recognizer

__version__ = "0.1.0"
__all__ = ["KospeechError", "load"]


def load(checkpoint: str | Path, *overrides: str) -> "Recognizer":
    """Open a checkpoint for transcription. Each override is `key=value`, such as `"decode.beam=5"`."""
    from kospeech.inference.loading import load_trained
    from kospeech.inference.recognizer import Recognizer

    return Recognizer(load_trained(checkpoint, overrides))
