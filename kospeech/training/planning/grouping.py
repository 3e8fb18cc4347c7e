"""Making an epoch's updates, and sharing each update among the ranks.

With `train.update_seconds`, the plan is one of whole updates, which are then split to fit the hardware.
Without it, the plan is one of batches, which are then grouped.
"""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from kospeech.data import BatchingSettings, Lengths, Plan, plan_epoch
from kospeech.data.batches.plans import padded_sizes, paired_order, speaking_rates
from kospeech.tensors import fill_batches, longest_first
from kospeech.training.recipe import Recipe

UNEVEN_COST = 0.2
"""Batches whose costs spread by more than this share of their mean would keep ranks waiting."""


class UpdateBatches(NamedTuple):
    """The batches of one update, for all ranks together. Of `n` ranks, each takes every `n`th batch."""

    places: range
    """The part of the epoch's plan that it covers."""
    batches: Plan

    def seeds(self, seed: int, epoch: int) -> list[int]:
        """One for the dropout of each batch."""
        sequences = (np.random.SeedSequence([seed, epoch], spawn_key=[place]) for place in self.places)
        each = len(self.batches) // len(self.places)
        return [word for sequence in sequences for word in sequence.generate_state(each).tolist()]


class EpochPlan:
    """The updates of one epoch for so many `ranks`. `batch_seconds` replaces `batching.max_seconds`.

    An epoch that has begun is planned under the `terms` that it began with, so that its places stay the same.
    """

    def __init__(
        self,
        recipe: Recipe,
        lengths: Lengths,
        epoch: int,
        ranks: int = 1,
        batch_seconds: float | None = None,
        terms: dict[str, Any] | None = None,
    ) -> None:
        self.lengths, self.ranks, train = lengths, ranks, recipe.train
        seconds = batch_seconds or recipe.batching.max_seconds
        self.limits = recipe.batching.model_copy(update={"max_seconds": seconds})
        group = None if train.update_seconds else ranks * train.accumulate
        whole = {} if group else {"max_seconds": train.update_seconds, "size": None}
        self.terms: dict[str, Any] = terms or {"batching": self.limits.plain() | whole, "group": group}
        batching = BatchingSettings(**self.terms["batching"])
        self.places = plan_in_groups(lengths, batching, recipe.run.seed, epoch, self.terms["group"] or 1)
        self._step = (group or self.terms["group"]) if self.terms["group"] else 1

    def __len__(self) -> int:
        return math.ceil(len(self.places) / self._step)

    def updates(self, cursor: int = 0) -> Iterator[UpdateBatches]:
        """Those after `cursor` places. They are made as they are needed, since there can be millions."""
        cursor = min(cursor, len(self.places) - 1)  # Other augmentation on a resume can shorten the plan.
        for start in range(cursor, len(self.places), self._step):
            batches = self.places[start : start + self._step]
            places = range(start, start + len(batches))
            if not self.terms["group"]:
                batches = split_update(batches[0], self.lengths, self.limits, self.ranks)
            yield UpdateBatches(places, batches)

    def batches(self) -> Plan:
        return [batch for update in self.updates() for batch in update.batches]


def split_update(rows: np.ndarray, lengths: Lengths, limits: BatchingSettings, ranks: int) -> Plan:
    """As few batches as fit the `limits` and give each rank as many, all of about the same cost."""
    frames, most = lengths.source, limits.max_padded
    if ranks == 1 and len(rows) * frames[rows].max() <= most and len(rows) <= (limits.size or len(rows)):
        return [rows]
    order = rows[longest_first(frames[rows])]
    count = ranks * math.ceil(len(fill_batches(order, frames, most, limits.size)) / ranks)
    for multiple in (limits.row_multiple, 1):  # Round rows are not worth an idle rank, or another batch.
        budget = min(math.ceil(frames[rows].sum() / count), most)
        while (
            len(plan := fill_batches(order, frames, budget, limits.size, multiple)) > count and budget < most
        ):
            budget = min(math.ceil(1.05 * budget), most)
        if len(plan) == count:
            break
    return plan


def plan_in_groups(lengths: Lengths, settings: BatchingSettings, seed: int, epoch: int, group: int) -> Plan:
    """The epoch's plan, in an order that gives each update of `group` batches ones of like cost.

    It depends on the group's size alone, so two ranks make the updates of one that accumulates two batches.
    The batches of a balanced `joint` plan come in pairs of a slow and a fast one.
    """
    plan = plan_epoch(lengths, settings, seed, epoch)
    if group > 1 and (settings.strategy, settings.order) == ("joint", "balanced"):
        plan = [plan[place] for place in paired_order(speaking_rates(plan, lengths))]
    if group == 1:
        return plan
    costs = padded_sizes(plan, lengths.source)
    if costs.std() <= UNEVEN_COST * costs.mean():
        return plan
    dearest_first = np.argsort(-costs, kind="stable")
    whole = len(plan) - len(plan) % group
    groups = dearest_first[:whole].reshape(-1, group)
    groups = groups[np.argsort(groups.min(1))]  # The plan's own order is random, so this shuffles them.
    return [plan[place] for place in (*groups.flatten(), *dearest_first[whole:])]
