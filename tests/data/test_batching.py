from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kospeech.data import STRATEGIES, BatchingSettings, Lengths, plan_epoch
from kospeech.data.batches.plans import padded_sizes, padding_share, speaking_rates
from kospeech.training.planning.grouping import plan_in_groups

seeded = settings(derandomize=True, deadline=None, max_examples=60, database=None)
any_lengths = st.lists(st.tuples(st.integers(1, 3100), st.integers(0, 260)), min_size=1, max_size=150).map(
    lambda pairs: Lengths(*np.array(pairs).T)
)


def conversation(rows):
    rng = np.random.default_rng(0)
    labels = rng.lognormal(3.1, 0.9, rows).clip(1, 260).round().astype(int)
    return Lengths(((15 * labels + 70) * rng.lognormal(0, 0.28, rows)).clip(50, 3100).astype(int), labels)


def as_lists(plan):
    return [batch.tolist() for batch in plan]


@pytest.mark.parametrize("strategy", list(STRATEGIES))
@seeded
@given(any_lengths, st.integers(1, 300), st.none() | st.integers(1, 40), st.integers(0, 5))
def test_a_plan_holds_every_row_once_within_its_limits_and_is_repeatable(
    strategy, lengths, seconds, size, epoch
):
    batching = BatchingSettings(strategy=strategy, max_seconds=seconds, size=size)
    plan = plan_epoch(lengths, batching, 1, epoch)
    rows = np.array([len(batch) for batch in plan])
    assert sorted(np.concatenate(plan)) == list(range(len(lengths.source)))
    assert as_lists(plan) == as_lists(plan_epoch(lengths, batching, 1, epoch))
    assert 1 <= rows.min() <= rows.max() <= (size or np.inf)
    if strategy in ("audio", "joint"):
        assert ((padded_sizes(plan, lengths.source) <= 100 * seconds) | (rows == 1)).all()
    else:
        assert (rows[:-1] == batching.rows_for(lengths)).all()


def test_each_strategy_removes_the_padding_that_it_is_for():
    lengths = conversation(50_000)
    plans = {name: plan_epoch(lengths, BatchingSettings(strategy=name), 1, 0) for name in STRATEGIES}
    tight = {
        name: (padding_share(plan, lengths.source) < 0.05, padding_share(plan, lengths.target) < 0.05)
        for name, plan in plans.items()
    }
    assert tight == {
        "random": (False, False),
        "label": (False, True),
        "audio": (True, False),
        "joint": (True, True),
    }


def test_joint_regroups_every_epoch():
    lengths = conversation(20_000)
    first, second = (
        {frozenset(rows) for rows in plan_epoch(lengths, BatchingSettings(), 1, e)} for e in (0, 1)
    )
    assert len(first & second) < 0.01 * len(first)


def rate_swing(plan, lengths):
    """How far the speaking rate of twenty batches in a row strays."""
    return np.convolve(speaking_rates(plan, lengths), np.ones(20), "valid").std()


@pytest.mark.parametrize("strategy", ["label", "audio", "joint"])
def test_a_balanced_plan_has_the_same_batches_at_a_steadier_speaking_rate(strategy):
    lengths = conversation(50_000)
    balanced, shuffled = (
        plan_epoch(lengths, BatchingSettings(strategy=strategy, order=order), 1, 0)
        for order in ("balanced", "shuffled")
    )
    assert sorted(as_lists(balanced)) == sorted(as_lists(shuffled))
    assert rate_swing(balanced, lengths) < 0.6 * rate_swing(shuffled, lengths)


@pytest.mark.parametrize("group", [2, 8])
def test_an_update_of_several_joint_batches_is_nearly_at_the_corpus_s_rate(group):
    lengths = conversation(20_000)

    def swing(order):
        rates = speaking_rates(plan_in_groups(lengths, BatchingSettings(order=order), 1, 0, group), lengths)
        return rates[: len(rates) // group * group].reshape(-1, group).mean(1).std()

    assert swing("balanced") < 0.4 * swing("shuffled")


@seeded
@given(any_lengths, st.integers(1, 300), st.integers(2, 5))
def test_pairing_keeps_every_batch(lengths, seconds, group):
    batching = BatchingSettings(max_seconds=seconds)
    paired, plain = plan_in_groups(lengths, batching, 1, 0, group), plan_epoch(lengths, batching, 1, 0)
    assert sorted(as_lists(paired)) == sorted(as_lists(plain))


def test_batches_that_never_change_get_new_neighbours_every_epoch():
    lengths = conversation(20_000)
    plans = (plan_epoch(lengths, BatchingSettings(strategy="label"), 1, epoch) for epoch in (0, 1))
    first, second = (set(pairwise(rows[0] for rows in plan)) for plan in plans)
    assert len(first & second) < 0.05 * len(first)


@pytest.mark.parametrize("strategy", ["audio", "joint"])
def test_rows_come_in_multiples_wherever_there_is_room(strategy):
    lengths = conversation(20_000)
    plan = plan_epoch(lengths, BatchingSettings(strategy=strategy, max_seconds=400, row_multiple=8), 1, 0)
    assert sum(len(rows) % 8 > 0 for rows in plan) <= 1
    assert sorted(np.concatenate(plan)) == list(range(20_000))
    assert padded_sizes(plan, lengths.source).max() <= 40_000


@pytest.mark.parametrize("strategy", list(STRATEGIES))
def test_ranks_get_batches_of_like_cost_at_each_step(strategy):
    lengths = conversation(20_000)
    plan = plan_in_groups(lengths, BatchingSettings(strategy=strategy), 1, 0, group=4)
    costs = padded_sizes(plan, lengths.source)[: len(plan) // 4 * 4].reshape(-1, 4)
    assert sorted(np.concatenate(plan)) == list(range(20_000))
    assert costs.mean() > 0.95 * costs.max(1).mean()
