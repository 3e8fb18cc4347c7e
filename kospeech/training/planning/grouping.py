"""Making an epoch's updates, and sharing each update among the ranks.

With `train.update_seconds`, the plan is one of whole updates, which are then split to fit the hardware.
Without it, the plan is one of batches, which are then grouped.
"""

import hashlib
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from kospeech.data import BatchingSettings, Lengths, Plan, plan_epoch
from kospeech.data.batches.plans import STRATEGIES, padded_sizes, paired_order, speaking_rates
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


class _MadeOnDemand(Sequence[UpdateBatches]):
    """An epoch can have millions of updates, and the first should not wait for the rest."""

    def __init__(self, make: Callable[[int], UpdateBatches], starts: range) -> None:
        self._make, self._starts = make, starts

    def __len__(self) -> int:
        return len(self._starts)

    def __getitem__(self, index: Any) -> Any:
        chosen = self._starts[index]
        return list(map(self._make, chosen)) if isinstance(chosen, range) else self._make(chosen)


class Planner:
    """Plans a recipe's updates for so many `ranks`. `batch_seconds` replaces `batching.max_seconds`."""

    def __init__(self, recipe: Recipe, ranks: int = 1, batch_seconds: float | None = None) -> None:
        self.train, self.seed, self.ranks = recipe.train, recipe.run.seed, ranks
        self.batching = recipe.batching.model_copy(
            update={"max_seconds": batch_seconds or recipe.batching.max_seconds}
        )

    def terms(self) -> dict[str, Any]:
        """What a plan depends on. A run saves them, so that it finishes an epoch as it began it."""
        if seconds := self.train.update_seconds:
            return {"batching": self.batching.plain() | {"max_seconds": seconds, "size": None}, "group": None}
        return {"batching": self.batching.plain(), "group": self.ranks * self.train.accumulate}

    def updates(
        self, lengths: Lengths, epoch: int, terms: dict[str, Any] | None = None, cursor: int = 0
    ) -> Sequence[UpdateBatches]:
        """Those of an epoch that was begun under `terms`, and of whose plan `cursor` places are done."""
        terms = terms or self.terms()
        # A checkpoint that names no order is part of the way through a shuffled epoch.
        batching, group = BatchingSettings(**{"order": "shuffled"} | terms["batching"]), terms["group"]
        plan = plan_in_groups(lengths, batching, self.seed, epoch, group or 1)
        cursor = min(cursor, len(plan) - 1)  # Other augmentation on a resume can make the plan shorter.
        size = (self.terms()["group"] or group) if group else 1

        def update_at(start: int) -> UpdateBatches:
            whole = plan[start : start + size]
            batches = whole if group else split_update(whole[0], lengths, self.batching, self.ranks)
            return UpdateBatches(range(start, start + len(whole)), batches)

        return _MadeOnDemand(update_at, range(cursor, len(plan), size))

    def count_updates(self, lengths: Lengths, epoch: int) -> int:
        terms = self.terms()
        places = len(_planned(lengths, BatchingSettings(**terms["batching"]), self.seed, epoch))
        return math.ceil(places / (terms["group"] or 1))

    def batches(self, lengths: Lengths, epoch: int) -> Plan:
        if group := self.terms()["group"]:
            return list(plan_in_groups(lengths, self.batching, self.seed, epoch, group))
        return [batch for update in self.updates(lengths, epoch) for batch in update.batches]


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
    plan = _planned(lengths, settings, seed, epoch)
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


_latest: dict[tuple[Any, ...], Plan] = {}


def _planned(lengths: Lengths, settings: BatchingSettings, seed: int, epoch: int) -> Plan:
    """A run asks for its first plan three times as it starts, and one of millions of clips takes a while."""
    digests = (
        hashlib.sha256(np.ascontiguousarray(side).data).digest() for side in (lengths.source, lengths.target)
    )
    key = (*digests, STRATEGIES[settings.strategy], str(settings.plain()), seed, epoch)
    if key not in _latest:
        _latest.clear()
        _latest[key] = plan_epoch(lengths, settings, seed, epoch)
    return _latest[key]
