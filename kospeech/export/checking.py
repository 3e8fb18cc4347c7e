"""Holding an export against the model that it was made from."""

import math
from collections.abc import Iterable
from dataclasses import replace

import numpy as np
from rapidfuzz.distance import Levenshtein

from kospeech.console import warn
from kospeech.errors import KospeechError
from kospeech.export.format import ExportFormat
from kospeech.inference import SavedModel, SpeechModel, open_backend

LEAD = 4
"""The check ends once the clips of one outcome outnumber the others by so many."""
EXACT, ROUNDED = 0.1, 0.25
"""The share of a text's characters that may differ, with the same weights and with rounded ones."""
SURE = 0.5
"""A model that is less confident than this changes its text at any rounding, but hardly its confidence."""
CONFIDENCE_CHANGE = 0.25


def check_export(export: ExportFormat, model: SpeechModel, clips: Iterable[np.ndarray]) -> str:
    """Decode `clips` with both, at a beam of 1. Returns a sentence on the result, or raises."""
    plugins = ", ".join(model.card.other_settings["plugins"])  # The user's own command named them.
    saved = SavedModel.open(export.out.resolve(), [f"plugins=[{plugins}]", "train.device=cpu"])
    card = saved.read_card().with_bare_search(precision="auto")
    alike = model.card.changed(decode=card.decode, trained_heads=card.trained_heads)
    backends = (
        SpeechModel(alike.with_bare_search(precision="fp32"), model.network),
        open_backend(card, replace(saved, runtime=saved.runtime or "torch")),
    )
    is_rounded = export.half or export.int8
    agreeing, unsure, changes, faults = 0, 0, [], []
    for clip in clips:  # One at a time, so that no difference comes from a batch's padding.
        ours, theirs = (backend.decode_once([clip], 1, timed=False)[0] for backend in backends)
        change = f"'{ours.text}' became '{theirs.text}'"
        by_confidence = is_rounded and ours.confidence <= SURE and ours.text != theirs.text
        if by_confidence and math.isclose(ours.confidence, theirs.confidence, rel_tol=CONFIDENCE_CHANGE):
            agreeing, unsure = agreeing + 1, unsure + 1
        elif Levenshtein.normalized_distance(ours.text, theirs.text) <= (ROUNDED if is_rounded else EXACT):
            agreeing += 1
            changes += [change] if ours.text != theirs.text else []
        else:
            faults.append(change)
        if abs(agreeing - len(faults)) >= LEAD:
            break
    tally = f"agrees with the checkpoint on {agreeing} of {agreeing + len(faults)} clips"
    if agreeing <= len(faults):
        remedy = "Export it with whole weights." if is_rounded else "Please report this as a bug."
        raise KospeechError(
            f"Do not use {export.out}. It {tally}: {next(iter(faults), 'none was found')}. {remedy}"
        )
    if differing := faults + changes:
        warn(f"In the export, {differing[0]}. Measure it with `kospeech eval --baseline`.")
    note = f" On {unsure} of them the model is unsure, so its confidence was compared, and not its text."
    return f"It {tally}.{note if unsure else ''}"
