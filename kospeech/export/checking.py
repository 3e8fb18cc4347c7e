"""Holding an export against the model that it was made from."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from rapidfuzz.distance import Levenshtein

from kospeech.console import warn
from kospeech.errors import KospeechError
from kospeech.export.format import ExportFormat
from kospeech.inference import SavedModel, SpeechModel, open_backend

EXACT, ROUNDED = 0.1, 0.5
"""The share of the characters that may differ, with the same weights and with rounded ones."""
SURE = 0.5
"""A model that is less confident than this changes its text at any rounding."""


def check_export(export: ExportFormat, model: SpeechModel, clips: Sequence[np.ndarray]) -> str:
    """Decode `clips` with both, at a beam of 1. Returns a sentence on the result, or raises."""
    plugins = ", ".join(model.record.config.get("plugins", []))  # The user's own command named them.
    saved = SavedModel.open(export.out.resolve(), [f"plugins=[{plugins}]", "train.device=cpu"])
    exported = _plainly(SpeechModel.load(saved))
    original = replace(_plainly(model, exported), trained_heads=exported.trained_heads)
    # One at a time, so that no difference comes from a batch's padding.
    ours, theirs = (
        [one.decode_untimed([clip])[0] for clip in clips] for one in map(open_backend, (original, exported))
    )
    pairs = list(zip(ours, theirs, strict=True))
    is_rounded = export.half or export.int8
    judged = [(one.text, other.text) for one, other in pairs if not is_rounded or one.confidence > SURE]
    length = sum(max(map(len, pair)) for pair in judged)
    differing = [f"'{one.text}' became '{other.text}'" for one, other in pairs if one.text != other.text]
    if sum(Levenshtein.distance(*pair) for pair in judged) > (ROUNDED if is_rounded else EXACT) * length + 2:
        remedy = "Export it with whole weights." if is_rounded else "Please report this as a bug."
        raise KospeechError(
            f"Do not use {export.out}. It does not give the checkpoint's text: {differing[0]}. {remedy}"
        )
    if differing:
        warn(f"In the export, {differing[0]}. Measure it with `kospeech eval --baseline`.")
    return f"It gives the checkpoint's text on {len(pairs) - len(differing)} of {len(pairs)} clips."


def _plainly(model: SpeechModel, like: SpeechModel | None = None) -> SpeechModel:
    """With the search of `like`, less all that another runtime may do in a way of its own."""
    plain = {"beam": 1, "length_penalty": 0.0, "lm": None, "hotwords": None}
    decode = (like or model).decode.model_copy(update=plain | {"precision": "fp32" if like else "auto"})
    settings = model.settings.model_copy(update={"decode": decode})
    return replace(model, settings=settings, language_model=None, hotwords=None)
