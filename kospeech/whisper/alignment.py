"""Placing Whisper's tokens in time, by the cross-attention of the heads that follow the speech."""

from itertools import product
from typing import Any

import numpy as np
from scipy.ndimage import median_filter

SMOOTHING_STEPS = 7


def alignment_heads(generation: dict[str, Any], layers: int, heads: int) -> list[list[int]]:
    """Each as its layer and its place there. They are those that the model names, or else the upper half.

    A distilled model often names those of its teacher, which had more layers.
    """
    named = [pair for pair in generation.get("alignment_heads") or () if pair[0] < layers and pair[1] < heads]
    return named or list(map(list, product(range(layers // 2, layers), range(heads))))


def token_edges(weights: np.ndarray) -> list[int]:
    """[heads, tokens, steps] → the step at which each token begins, and then the number of steps.

    The tokens keep their order and get a step or more each, so there must be enough steps.
    """
    shares = weights / weights.sum(2, keepdims=True).clip(min=1e-12)
    standard = (shares - shares.mean(1, keepdims=True)) / shares.std(1, keepdims=True).clip(min=1e-12)
    fits = median_filter(standard, (1, 1, SMOOTHING_STEPS)).mean(0)
    totals = np.pad(fits.cumsum(1), ((0, 0), (1, 0)))
    # `best[n]` is the best score of the tokens so far, if they take up the first `n` steps.
    best, openings = np.append(0, np.full(fits.shape[1], -np.inf)), []
    for total in totals:
        openings.append(best - total)
        best = total + np.append(-np.inf, np.maximum.accumulate(openings[-1])[:-1])
    edges = [fits.shape[1]]
    for opening in reversed(openings):
        edges.append(int(opening[: edges[-1]].argmax()))
    return edges[::-1]
