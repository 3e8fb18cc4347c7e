"""Dealing an epoch's plan out to updates and ranks."""

from typing import NamedTuple

import numpy as np

from kospeech.data import BatchingSettings, Lengths, Plan, plan_epoch
from kospeech.data.batching import padded_sizes

UNEVEN_COST = 0.2
"""Batches whose costs spread more than this, relative to the mean, would keep ranks waiting for each other."""


class Turn(NamedTuple):
    """One update."""

    places: range
    """Where in the plan its batches are, for all ranks together."""
    own: range
    """Those that this rank runs, which at the end of an epoch may be none."""


def plan_for_ranks(lengths: Lengths, settings: BatchingSettings, seed: int, epoch: int, ranks: int) -> Plan:
    """The epoch's plan, in an order that gives ranks batches of like cost at each step."""
    plan = plan_epoch(lengths, settings, seed, epoch)
    costs = padded_sizes(plan, lengths.source)
    if ranks == 1 or costs.std() <= UNEVEN_COST * costs.mean():
        return plan
    dearest_first = np.argsort(-costs, kind="stable")
    whole = len(plan) - len(plan) % ranks
    steps = dearest_first[:whole].reshape(-1, ranks)
    steps = steps[np.argsort(steps.min(1))]  # The plan's own order is random, so this shuffles the steps.
    return [plan[place] for place in (*steps.flatten(), *dearest_first[whole:])]


def deal(batches: int, cursor: int, accumulate: int, rank: int, ranks: int) -> list[Turn]:
    """The updates that are left of a plan of `batches`, of which `cursor` are done."""
    size = accumulate * ranks
    groups = (range(start, min(start + size, batches)) for start in range(cursor, batches, size))
    return [Turn(places, places[rank::ranks]) for places in groups]
