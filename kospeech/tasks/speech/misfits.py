"""Finding, before training, the clips that a model cannot take in full."""

from collections.abc import Iterator

import numpy as np
import torch

from kospeech.console import name_a_few
from kospeech.data.batches.rows import Rows, StoredRows
from kospeech.data.store.ragged import RaggedArray
from kospeech.models import Model

NAMED = 10
_PROBE_FRAMES = 192


def too_fast_for_ctc(model: Model, frame_size: int, rows: StoredRows, labels: RaggedArray) -> Iterator[str]:
    needed = np.concatenate([_steps_needed(*part) for part in labels.in_parts(check=False)])
    steps = np.ceil(rows.source_lengths / _frames_in_a_step(model, frame_size))
    if found := _ids(rows, needed[rows.chosen] > steps):
        yield (
            f"{len(found):,} training clips have more tokens than the model has steps, so CTC learns nothing "
            f"from them: {name_a_few(found, NAMED)}. Check that each text is that of its audio."
        )


def too_long_for_decoder(rows: Rows, most: int) -> Iterator[str]:
    if found := _ids(rows, rows.target_lengths > most):
        yield (
            f"{len(found):,} training clips have more than the {most:,} tokens that the decoder has "
            f"positions for, so their ends are learnt badly: {name_a_few(found, NAMED)}. Cut them up."
        )


def _steps_needed(ids: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """CTC needs a step for each token, and one more between two that are the same."""
    ends, repeats = lengths.cumsum(), np.flatnonzero(ids[1:] == ids[:-1]) + 1
    owners = ends.searchsorted(repeats, "right")
    within_a_row = repeats != (ends - lengths)[owners]
    return lengths + np.bincount(owners[within_a_row], minlength=len(ends))


def _ids(rows: Rows, wanted: np.ndarray) -> list[str]:
    return [rows.id(row) for row in np.flatnonzero(wanted).tolist()]


@torch.no_grad()
def _frames_in_a_step(model: Model, size: int) -> float:
    device, was_training = next(model.parameters()).device, model.training
    encoded = model.eval().encode(
        torch.zeros(1, _PROBE_FRAMES, size, device=device), torch.tensor([_PROBE_FRAMES])
    )
    model.train(was_training)
    return _PROBE_FRAMES / int(encoded.lengths)
