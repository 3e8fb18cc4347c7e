"""An n-gram language model over a tokenizer's ids, with interpolated modified Kneser-Ney smoothing."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import scipy.sparse
import torch
from torch import Tensor

from kospeech.decoding.counting import Level, find_keys

FEW_ROWS = 32


class NgramModel:
    """Also a scorer, whose state is [hypotheses, order]: the number of each length of context, or -1."""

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
        return {
            "size": self.size,
            "levels": [[torch.from_numpy(part) for part in level] for level in self.levels],
        }

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        return cls([Level(keys.numpy(), shares.numpy()) for keys, shares in state["levels"]], state["size"])

    def start(self, prompt: Tensor) -> np.ndarray:
        contexts = np.full((len(prompt), len(self.levels)), -1)
        contexts[:, 0] = 0
        return contexts

    def step(self, state: np.ndarray, tokens: Tensor) -> tuple[Tensor, np.ndarray]:
        contexts = follow([level.keys for level in self.levels], self.size, state, tokens.cpu().numpy())
        probabilities = np.full((len(state), self.size), 1 / self.size)
        for rows, table, left_over in zip(contexts.T, self._tables, self._left_over, strict=True):
            probabilities = _dense_rows(table, rows) + left_over[rows, None] * probabilities
        return torch.from_numpy(np.log(probabilities)).float().to(tokens.device), contexts

    def select(self, state: np.ndarray, parents: Tensor) -> np.ndarray:
        return state[parents.cpu().numpy()]

    def narrow(self, state: np.ndarray, utterances: Tensor) -> np.ndarray:
        return state


def _dense_rows(table: scipy.sparse.csr_array, rows: np.ndarray) -> np.ndarray:
    """A live stream asks for few rows at a time, and then SciPy's checks would be most of the work."""
    if len(rows) > FEW_ROWS:
        return table[rows].toarray()
    dense = np.zeros((len(rows), table.shape[1]), table.dtype)
    for values, row in zip(dense, (rows % table.shape[0]).tolist(), strict=True):
        filled = slice(table.indptr[row], table.indptr[row + 1])
        values[table.indices[filled]] = table.data[filled]
    return dense


def follow(keys: Sequence[np.ndarray], size: int, contexts: np.ndarray, tokens: np.ndarray) -> np.ndarray:
    """The `contexts` [rows, order] once each row has read one of `tokens`, by the `keys` of each level."""
    after = np.zeros_like(contexts)
    for length, of_level in enumerate(keys[:-1], 1):
        after[:, length] = find_keys(of_level, contexts[:, length - 1] * size + tokens)
    return after
