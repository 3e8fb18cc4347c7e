"""Rounding weights to int8, so that their products do not overflow on any CPU."""

import numpy as np


def round_rows(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """[outputs, inputs] → the same in int8, and the factor by which each row was multiplied.

    A CPU that lacks VNNI adds the products of two neighbours in 16 bits, with inputs of up to 255. So not
    only each weight must fit in a byte, but also its sum with the next.
    """
    reach = np.maximum(np.abs(rows).max(1), np.abs(rows[:, 1:] + rows[:, :-1]).max(1))
    scales = 127 / reach.clip(min=1e-12)
    return np.rint(rows * scales[:, None]).astype(np.int8), scales
