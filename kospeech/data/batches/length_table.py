"""A table of utterance lengths, for planning batches without any audio."""

import math
import unicodedata
from pathlib import Path

import numpy as np

from kospeech.audio.features import FRAMES_PER_SECOND
from kospeech.data.batches.plans import Lengths
from kospeech.errors import KospeechError
from kospeech.files.tables import read_table

_COLUMNS = {"id": ["id"], "duration": ["duration", "seconds"], "label_length": ["label_length"]}
_LARGEST = 1e6
_NOT_IDS = {"", "total", "sum", "합계", "총계"}


def read_lengths(path: Path) -> tuple[list[str], Lengths]:
    """The ids and lengths in a table with the columns `id`, `duration` (seconds) and `label_length`."""
    ids, frames, tokens = [], [], []
    for line, cells in read_table(path, _COLUMNS):
        seconds, label = (_number(cells[column]) for column in ("duration", "label_length"))
        if not (0 < seconds < _LARGEST and 0 <= label < _LARGEST and label.is_integer()):
            raise KospeechError(
                f"{path}, line {line}: duration should be a positive number of seconds and label_length a "
                f"whole number, but they are '{cells['duration']}' and '{cells['label_length']}'."
            )
        if cells["id"].casefold() in _NOT_IDS:
            raise KospeechError(
                f"{path}, line {line}: '{cells['id']}' is no utterance's id. Delete this row."
            )
        ids.append(cells["id"])
        frames.append(math.ceil(round(seconds * FRAMES_PER_SECOND, 6)))
        tokens.append(int(label))
    if not ids:
        raise KospeechError(f"{path} has no rows under its header.")
    return ids, Lengths(np.array(frames), np.array(tokens))


def _number(cell: str) -> float:
    """NaN if it is none. A decimal comma is read, unless it could be a thousands separator."""
    cell = unicodedata.normalize("NFKC", cell)
    whole, comma, fraction = cell.partition(",")
    try:
        return float(f"{whole}.{fraction}" if comma and len(fraction) != 3 else cell)
    except ValueError:
        return math.nan
