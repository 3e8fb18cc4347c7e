"""Tries of n-grams in sorted arrays, and the Kneser-Ney language model over a tokenizer's ids.

A trie has sorted keys for each length. An n-gram's number is its place among them, and its key is the number
of its first n - 1 tokens × the count of ids + its last token. A context is [order]: the number of the last 0,
1, 2 and more tokens, or -1 where the trie lacks them.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np
import scipy.sparse
import torch
from torch import Tensor

from kospeech.decoding.scorers import RowScorer

FEW_ROWS = 32


class Level(NamedTuple):
    """The n-grams of one length."""

    keys: np.ndarray
    shares: np.ndarray
    """The discounted probability of each. What is left over goes to the level below."""


class NgramModel(RowScorer):
    """Interpolated modified Kneser-Ney. As a scorer, its state is the context of each hypothesis."""

    def __init__(self, levels: list[Level], size: int) -> None:
        self.levels, self.size = levels, size
        self._tables, self._left_over = [], []
        for contexts, level in zip([1, *(len(level.keys) for level in levels)], levels, strict=False):
            # The extra row, at -1, is that of an unseen context: it leaves everything to the level below.
            starts = level.keys.searchsorted(np.arange(contexts + 2) * size).astype(np.int32)
            table = scipy.sparse.csr_array(
                (level.shares, (level.keys % size).astype(np.int32), starts), (contexts + 1, size)
            )
            self._tables.append(table)
            self._left_over.append(1 - table.sum(axis=1, dtype=np.float64))

    def state(self) -> dict[str, Any]:
        return {"size": self.size, "levels": [list(map(torch.from_numpy, level)) for level in self.levels]}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        return cls([Level(keys.numpy(), shares.numpy()) for keys, shares in state["levels"]], state["size"])

    def start(self, prompt: Tensor) -> np.ndarray:
        return empty_contexts(len(prompt), len(self.levels))

    def step(self, state: np.ndarray, tokens: Tensor) -> tuple[Tensor, np.ndarray]:
        contexts = follow(self.levels, self.size, state, tokens.cpu().numpy())
        probabilities = np.full((len(state), self.size), 1 / self.size)
        for rows, table, left_over in zip(contexts.T, self._tables, self._left_over, strict=True):
            probabilities = _dense_rows(table, rows) + left_over[rows, None] * probabilities
        return torch.from_numpy(np.log(probabilities)).float().to(tokens.device), contexts


def _dense_rows(table: scipy.sparse.csr_array, rows: np.ndarray) -> np.ndarray:
    """A live stream asks for few rows at a time, and then SciPy's checks would be most of the work."""
    if len(rows) > FEW_ROWS:
        return table[rows].toarray()
    dense = np.zeros((len(rows), table.shape[1]), table.dtype)
    for values, row in zip(dense, (rows % table.shape[0]).tolist(), strict=True):
        filled = slice(table.indptr[row], table.indptr[row + 1])
        values[table.indices[filled]] = table.data[filled]
    return dense


def find_keys(keys: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """The place of each of `wanted` among the sorted `keys`, or -1."""
    places = keys.searchsorted(wanted)
    return np.where(places != keys.searchsorted(wanted, side="right"), places, -1)


def empty_contexts(rows: int, order: int) -> np.ndarray:
    return np.tile([0] + [-1] * (order - 1), (rows, 1))


def follow(levels: Sequence[Any], size: int, contexts: np.ndarray, tokens: np.ndarray) -> np.ndarray:
    """The `contexts` [rows, order] once each row has read one of `tokens`."""
    after = np.zeros_like(contexts)
    for length, level in enumerate(levels[:-1], 1):
        after[:, length] = find_keys(level.keys, contexts[:, length - 1] * size + tokens)
    return after


def continuations(keys: np.ndarray, size: int, numbers: np.ndarray) -> tuple[np.ndarray, ...]:
    """For each key that goes on from one of `numbers`: the row of that, its last token, and its place."""
    first, stop = keys.searchsorted(numbers * size), keys.searchsorted((numbers + 1) * size)
    counts = stop - first
    rows = np.arange(len(numbers)).repeat(counts)
    places = np.arange(len(rows)) + (stop - counts.cumsum()).repeat(counts)
    return rows, keys[places] - (numbers * size).repeat(counts), places
