"""The size of an update belongs to the recipe, and the size of a batch to the hardware."""

import json

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from kospeech.data import STRATEGIES, Lengths
from kospeech.data.batches.plans import padded_sizes
from kospeech.errors import KospeechError
from kospeech.training import load_recipe
from kospeech.training.planning.grouping import EpochPlan
from tests.support import NO_DROPOUT, TINY, assert_identical

seeded = settings(derandomize=True, deadline=None, max_examples=40, database=None)
_LABELS = np.random.default_rng(0).lognormal(3.1, 0.95, 1500).clip(1, 260).astype(int)
LENGTHS = Lengths((15 * _LABELS + 60).clip(max=3100), _LABELS)


def updates(*overrides, ranks=1, cursor=0):
    return list(EpochPlan(load_recipe(None, overrides), LENGTHS, 0, ranks).updates(cursor))


@seeded
@given(st.sampled_from(list(STRATEGIES)), st.integers(20, 900), st.integers(1, 8), st.sampled_from([1, 8]))
def test_the_hardware_changes_how_an_update_is_split_and_not_what_is_in_it(
    strategy, seconds, ranks, multiple
):
    recipe = "train.update_seconds=400", f"batching.strategy={strategy}", f"batching.row_multiple={multiple}"
    whole = updates(*recipe, "batching.max_seconds=1e6")
    split = updates(*recipe, f"batching.max_seconds={seconds}", ranks=ranks)
    for one, other in zip(whole, split, strict=True):
        (rows,) = one.batches
        assert sorted(np.concatenate(other.batches)) == sorted(rows)
        sizes = zip(other.batches, padded_sizes(other.batches, LENGTHS.source), strict=True)
        assert all(len(batch) == 1 or size <= 100 * seconds for batch, size in sizes)
        assert len(set(other.seeds(1, 0))) == len(other.batches)


@pytest.mark.parametrize(("seconds", "ranks", "most"), [(400, 1, 1), (250, 1, 2), (400, 4, 4), (150, 2, 4)])
def test_an_update_has_as_few_batches_as_fit(seconds, ranks, most):
    found = updates("train.update_seconds=400", f"batching.max_seconds={seconds}", ranks=ranks)
    counts = [len(update.batches) for update in found]
    assert max(counts) == np.median(counts) == most


@seeded
@given(st.integers(0, 30), st.integers(1, 4), st.integers(1, 5))
def test_without_it_each_rank_takes_accumulate_batches(cursor, accumulate, ranks):
    everything = updates(f"train.accumulate={accumulate}", ranks=ranks)
    left = updates(f"train.accumulate={accumulate}", ranks=ranks, cursor=cursor)
    assert {len(update.batches) for update in left[:-1]} <= {accumulate * ranks}
    assert [place for update in left for place in update.places] == [
        *range(cursor, everything[-1].places.stop)
    ]


def test_smaller_batches_learn_the_same(new_run):
    common = *NO_DROPOUT, "train.precision=fp32", "train.update_seconds=12"
    large, small = new_run(*common, name="large"), new_run(*common, name="small")
    large.train("batching.max_seconds=auto")
    small.train("batching.max_seconds=3")
    torch.testing.assert_close(small.weights(), large.weights(), atol=1e-4, rtol=1e-4)


def test_a_resume_in_the_middle_of_an_epoch_is_exact(new_run):
    run = new_run("train.update_seconds=9", "batching.max_seconds=4", "train.keep_last=4")
    run.train()
    weights, metrics = run.weights(), run.metrics()
    for path in (run.last, run.best, run.folder / "checkpoint_12.pt"):
        path.unlink()
    run.train()
    assert_identical(run.weights(), weights)
    assert run.metrics() == metrics


@pytest.mark.parametrize("order", [1, -1])
def test_a_resume_that_sizes_updates_the_other_way_still_uses_each_clip_once_an_epoch(new_run, order):
    first, second = ["train.accumulate=2", "train.update_seconds=9"][::order]
    run = new_run("train.log_every=1")
    run.train(first, "train.max_updates=1")
    run.train(second, "train.max_epochs=2", "train.max_updates=null")
    assert sum(line["utterances"] for line in run.metrics("train")) == 2 * 25


def test_the_later_way_of_sizing_an_update_wins(tmp_path):
    train = load_recipe("conformer_ksponspeech", ["train.accumulate=2"]).train
    assert (train.accumulate, train.update_seconds) == (2, None)
    (tmp_path / "old.yaml").write_text("train: {accumulate: 4}")
    train = load_recipe(tmp_path / "old.yaml", ["train.update_seconds=300"]).train
    assert (train.accumulate, train.update_seconds) == (1, 300)
    with pytest.raises(KospeechError, match="both set the size of an update"):
        load_recipe(None, ["train.accumulate=2", "train.update_seconds=300"])
    with pytest.raises(KospeechError, match=r"batching\.max_tokens"):
        load_recipe("spoken_to_written", ["train.update_seconds=300"])


@pytest.mark.parametrize(
    "budget",
    [
        ["train.max_epochs=3", "train.eval_every=null", "train.update_seconds=9", "batching.max_seconds=4"],
        ["train.max_epochs=2", "train.accumulate=2", "train.eval_every=3"],
        ["train.max_updates=11", "train.eval_every=null", "batching.max_seconds=auto"],
    ],
)
def test_a_plan_says_what_the_run_then_does_and_leaves_no_run(new_run, cli, budget):
    run = new_run(*budget, "schedule.warmup=0.5")
    plan = json.loads(cli("train", "--config", TINY, "--plan", "--json", *run.overrides).out)
    assert not run.folder.exists()
    assert run.train().updates == plan["updates"]
    assert len(run.metrics("dev")) == plan["evaluations"]
    assert plan["warmup_updates"] == round(plan["updates"] / 2)
    assert plan["weights"] == sum(weight.numel() for weight in run.weights().values())
    assert plan["checkpoint_bytes"] == 12 * plan["weights"]
    assert plan["rows"] == 25
    assert 25 / 3600 < plan["hours"] < 100 / 3600


def test_a_budget_with_too_few_updates_is_warned_of(new_run, cli):
    def printed(*words):
        return cli("train", "--config", TINY, *new_run().overrides, *words)

    assert "only 12 updates" in printed("--plan").err
    assert "updates" not in printed("--plan", "train.max_updates=5000").err
    assert "depend on the machine" in printed("--plan", "train.max_minutes=3").out
    assert "The budget gives only" in printed("train.max_minutes=0.002").err
