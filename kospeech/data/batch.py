"""A padded batch."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import torch
from torch import Tensor

from kospeech.audio.augmentation import Augmentation


@dataclass(frozen=True)
class Batch:
    """Lengths stay on the CPU, so that reading them never waits for a GPU."""

    ids: list[str]
    source: Tensor
    """[batch, frames, size], padded with zeros; or for text, [batch, tokens]."""
    source_lengths: Tensor
    targets: Tensor
    """[batch, tokens], with no start or end token, padded with the vocabulary's pad id."""
    target_lengths: Tensor
    augmentation: Augmentation | None = None
    skipped: dict[str, str] = field(default_factory=dict)
    """Why each row that was asked for, and is not here, could not be read, by its id."""

    def __len__(self) -> int:
        return len(self.ids)

    def take(self, rows: list[int]) -> Self:
        """Some of the rows, with no more padding than they need."""
        source_lengths, target_lengths = self.source_lengths[rows], self.target_lengths[rows]
        return replace(
            self,
            ids=[self.ids[row] for row in rows],
            source=self.source[rows, : int(source_lengths.max())],
            source_lengths=source_lengths,
            targets=self.targets[rows, : int(target_lengths.max())],
            target_lengths=target_lengths,
            augmentation=self.augmentation and self.augmentation.take(rows),
        )

    def split(self, pieces: int) -> list[Self]:
        """Up to so many batches, none of them empty."""
        if pieces == 1:
            return [self] if len(self) else []
        return [
            self.take(rows.tolist()) for rows in np.array_split(np.arange(len(self)), pieces) if len(rows)
        ]

    def pinned(self) -> Self:
        return replace(self, source=self.source.pin_memory(), targets=self.targets.pin_memory())

    def to(self, device: torch.device) -> Self:
        source, targets = (tensor.to(device, non_blocking=True) for tensor in (self.source, self.targets))
        return replace(self, source=source, targets=targets)


def pad(arrays: Sequence[np.ndarray], value: int, dtype: type) -> tuple[Tensor, Tensor]:
    """Stack arrays that differ in their first dimension, and return them with their lengths.

    It uses NumPy because each loader thread that computed with torch would start a thread pool of its own.
    """
    lengths = np.array([len(array) for array in arrays], np.int64)
    inner_shape = arrays[0].shape[1:] if arrays else ()
    padded: np.ndarray = np.full((len(arrays), lengths.max(initial=0), *inner_shape), value, dtype)
    for row, array in zip(padded, arrays, strict=True):
        row[: len(array)] = array
    return torch.from_numpy(padded), torch.from_numpy(lengths)
