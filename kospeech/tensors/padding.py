"""Sequences of unequal length: padding them into one tensor, and grouping them so that little is padding."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from kospeech.hardware import to_device

Plan = list[np.ndarray]
"""Batches in order, each an array of rows."""


@dataclass(frozen=True)
class Padded:
    """A batch of sequences, with anything at all past each one's length."""

    values: Tensor
    """[batch, time, size]"""
    lengths: Tensor
    """[batch], on the CPU."""

    @cached_property
    def valid(self) -> Tensor:
        """[batch, time], on the device of the values."""
        return valid_steps(self.lengths, self.values.size(1), self.values.device)

    def with_values(self, values: Tensor) -> "Padded":
        """Other `values` for the same steps. The mask is shared, so a GPU is sent the lengths only once."""
        other = Padded(values, self.lengths)
        vars(other)["valid"] = self.valid
        return other


def valid_steps(lengths: Tensor, steps: int, device: torch.device) -> Tensor:
    """[batch] → [batch, steps]: true within each length."""
    return torch.arange(steps, device=device) < to_device(lengths, device)[:, None]


def pad(arrays: Sequence[np.ndarray], value: int, dtype: type) -> tuple[Tensor, Tensor]:
    """Stack arrays that differ in their first dimension, and return them with their lengths.

    It uses NumPy because each loader thread that computed with torch would start a thread pool of its own.
    """
    lengths = np.array([len(array) for array in arrays], np.int64)
    inner_shape = arrays[0].shape[1:] if arrays else ()
    padded: np.ndarray = np.empty((len(arrays), lengths.max(initial=0), *inner_shape), dtype)
    for row, array in zip(padded, arrays, strict=True):
        row[: len(array)], row[len(array) :] = array, value
    return torch.from_numpy(padded), torch.from_numpy(lengths)


def longest_first(lengths: np.ndarray) -> np.ndarray:
    """The order that sorts `lengths` downwards, and keeps equal ones as they were."""
    return np.argsort(-lengths, kind="stable")


def fill_batches(
    order: np.ndarray, lengths: np.ndarray, max_padded: int, max_rows: int | None = None, multiple: int = 1
) -> Plan:
    """Walk along `order`, ending each batch before its rows times its longest length pass `max_padded`.

    A batch of `multiple` rows or more is cut back to a multiple of that, unless it is the last.
    """
    ordered = lengths[order]
    ordered.clip(min=1, out=ordered)
    counts = np.arange(1, min(len(order), max_padded) + 1)
    plan, start = [], 0
    while start < len(order):
        most = min(max_padded // int(ordered[start]), max_rows or len(order))
        window = ordered[start : start + most]
        padded = np.maximum.accumulate(window) * counts[: len(window)]
        rows = max(1, int(padded.searchsorted(max_padded, side="right")))
        end = start + (rows if start + rows == len(order) else rows - rows % multiple or rows)
        plan.append(order[start:end])
        start = end
    return plan
