"""How far an error rate could move by chance, found by resampling utterances.

Utterances with equal counts are interchangeable, so these draw how many there are of each kind. That is
quick for any number of utterances, and the result does not depend on their order.
"""

from collections.abc import Sequence

import numpy as np

SEED = 0
BOOTSTRAP_DRAWS = 2_000
PERMUTATIONS = 9_999


def bootstrap_interval(errors: Sequence[int], lengths: Sequence[int]) -> tuple[float, float]:
    """The 95% percentile interval of total `errors` over total `lengths`, in percent."""
    kinds, counts = np.unique(np.column_stack([errors, lengths]), axis=0, return_counts=True)
    drawn = np.random.default_rng(SEED).multinomial(len(errors), counts / len(errors), BOOTSTRAP_DRAWS)
    total_errors, total_lengths = (drawn @ kinds).T
    low, high = np.percentile(100 * total_errors / total_lengths, [2.5, 97.5])
    return float(low), float(high)


def permutation_p_value(differences: Sequence[int]) -> float:
    """The chance of a total this far from zero, were each difference as likely to have the other sign."""
    sizes, counts = np.unique(np.abs(differences), return_counts=True)
    positive = np.random.default_rng(SEED).binomial(counts, 0.5, (PERMUTATIONS, len(counts)))
    totals = (2 * positive - counts) @ sizes
    as_extreme = int(np.count_nonzero(np.abs(totals) >= abs(sum(differences))))
    return (as_extreme + 1) / (PERMUTATIONS + 1)  # The observed signs count as one permutation.
