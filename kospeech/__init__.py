"""Train Korean speech recognisers, fast, on batches with almost no padding."""

import os
import random
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from kospeech.errors import KospeechError

if TYPE_CHECKING:
    import torch

    from kospeech.inference import Recognizer
    from kospeech.translation import Translator

__version__ = "0.1.0"
__all__ = ["KospeechError", "load", "load_translator"]

# ONNX Runtime reports its use to its makers, unless this is set before it is imported.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")


@contextmanager
def _keeping_random_state() -> Iterator[None]:
    """Some libraries draw from Python's generator as they are imported, which the caller may have seeded."""
    state = random.getstate()
    try:
        yield
    finally:
        random.setstate(state)


@_keeping_random_state()
def load(checkpoint: str | Path, *overrides: str, device: "str | torch.device | None" = None) -> "Recognizer":
    """Open a checkpoint or an export for transcription.

    Each override is `key=value`, such as `"decode.beam=5"`. `device` is `cpu`, `cuda` or `cuda:N`. By default
    it is a GPU, if there is one that works.
    """
    from kospeech.inference import Recognizer, SavedModel, open_backend

    saved = SavedModel.open(checkpoint, [*overrides, *([] if device is None else [f"train.device={device}"])])
    saved.expect("speech", "A text-to-text model runs with `kospeech translate`.")
    if saved.needs_corpus:
        from kospeech.training.restoring import restore

        return Recognizer(restore(saved).model, saved.audio)
    return Recognizer(open_backend(saved.read_card(), saved), saved.audio)


@_keeping_random_state()
def load_translator(checkpoint: str | Path, *overrides: str) -> "Translator":
    """As `load`, for a checkpoint of the task `translation`."""
    from kospeech.inference import SavedModel
    from kospeech.training.restoring import restore
    from kospeech.translation import TranslationTask

    saved = SavedModel.open(checkpoint, overrides)
    saved.expect("translation", "A recogniser runs with `kospeech transcribe`.")
    run = restore(saved)
    assert isinstance(run.task, TranslationTask)
    return run.task.translator(run.model.network)
