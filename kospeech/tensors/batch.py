"""A padded batch, and the last steps that make it a model's input."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np
import torch
from torch import Tensor

from kospeech.audio.augment.augmentation import Augmentation
from kospeech.audio.augment.conditions import Conditions
from kospeech.audio.features import FrontEnd
from kospeech.audio.features.samples import FULL_SCALE, samples_in
from kospeech.hardware import to_device
from kospeech.tensors.padding import valid_steps

FRAMES_ROUNDED_TO = {"cuda": 32}
"""By device. cuDNN plans again for every new shape, so there a little padding buys far fewer of them.
After subsampling the steps are a multiple of 8, to which fused attention would otherwise pad every mask."""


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
    conditions: Conditions | None = None
    """If there are any, `source` holds samples, in hops. `source_lengths` counts the frames to come."""

    def __len__(self) -> int:
        return len(self.ids)

    def take(self, rows: list[int]) -> Self:
        """Some of the rows, with no more padding than they need."""
        source_lengths, target_lengths = self.source_lengths[rows], self.target_lengths[rows]
        conditions = self.conditions and self.conditions.take(rows)
        return replace(
            self,
            ids=[self.ids[row] for row in rows],
            source=self.source[rows, : int((conditions.lengths if conditions else source_lengths).max())],
            conditions=conditions,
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

    @cached_property
    def valid_targets(self) -> Tensor:
        """[batch, tokens + 1], on the device of the targets. The place of the end token is false."""
        return valid_steps(self.target_lengths, self.targets.size(1) + 1, self.targets.device)

    def moved(self, move: Callable[[Tensor], Tensor]) -> Self:
        """With `move` applied to each tensor that belongs on the device."""
        source, targets = move(self.source), move(self.targets)
        augmentation = self.augmentation and self.augmentation.moved(move)
        return replace(self, source=source, targets=targets, augmentation=augmentation)

    def pin_memory(self) -> Self:
        """torch's `DataLoader` calls this."""
        return self.moved(lambda tensor: tensor.pin_memory())

    def to(self, device: torch.device) -> Self:
        return self.moved(lambda tensor: to_device(tensor, torch.device(device)))


def model_input(batch: Batch, front_end: FrontEnd) -> Batch:
    """Normalise and augment the source, all clips at once, on the device that it is on."""
    source, lengths, augmentation = batch.source.float(), batch.source_lengths, batch.augmentation
    with torch.autocast(source.device.type, enabled=False):
        if conditions := batch.conditions:
            samples = conditions.apply(source / FULL_SCALE)
            source = front_end.extract_batch(samples, samples_in(conditions.lengths))
        if augmentation:
            source, lengths = augmentation.resample(source, lengths), augmentation.lengths
        source = front_end.normalize(source, valid_steps(lengths, source.size(1), source.device))
        if augmentation:
            source = augmentation.mask(source)
    if extra := -source.size(1) % FRAMES_ROUNDED_TO.get(source.device.type, 1):
        source = torch.nn.functional.pad(source, (0, 0, 0, extra))
    return replace(batch, source=source, source_lengths=lengths, augmentation=None, conditions=None)
