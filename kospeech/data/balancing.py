"""The order of grouped batches.

Clips alike in both lengths are alike in tokens a frame, so each batch pulls the model towards one speaking
rate, which can stall CTC. When fast and slow batches take turns, the pulls partly cancel in the momentum.
When they share an update, they cancel at once.
"""

import numpy as np

BANDS = 16
"""Of speaking rate. Within a band, batches keep their shuffled order."""


def balanced_order(rates: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """An order of shuffled batches in which any few in a row have about the mean of their `rates`."""
    order = np.arange(len(rates))
    if len(rates) > BANDS:  # Fewer are over too soon to pull far, and would hardly be shuffled.
        # Steps of the golden ratio round a circle leave it evenly covered, wherever they start and stop.
        wanted = (rng.random() + order * (5**0.5 - 1) / 2) % 1
        order[_by_band(wanted)] = _by_band(rates)
    return order


def paired_order(rates: np.ndarray) -> np.ndarray:
    """An order of shuffled batches that pairs the slowest with the fastest, and so on. An odd one is last."""
    rising, half = np.argsort(rates, kind="stable"), len(rates) // 2
    pairs = np.stack([rising[:half], rising[::-1][:half]], 1)
    return np.append(pairs[np.argsort(pairs[:, 0])], rising[half : len(rates) - half])


def _by_band(values: np.ndarray) -> np.ndarray:
    """The order that sorts `values` into bands of equal count, and leaves each band as it was."""
    ranks = np.argsort(np.argsort(values, kind="stable"))
    return np.argsort(ranks * BANDS // len(values), kind="stable")
