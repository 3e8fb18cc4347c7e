"""Two Gloo ranks on loopback, under torchrun."""

import signal

import psutil
import pytest
import torch

from tests.support import FOREVER, NO_DROPOUT, assert_identical, finish

TWO = ["--nproc-per-node=2"]
CRAMPED = """
import itertools, os, torch
from kospeech.tasks import SpeechTask

loss, calls = SpeechTask.loss, itertools.count()

def run_out(gradient):
    raise torch.OutOfMemoryError

def cramped(task, model, batch):
    if next(calls) > 7 and len(batch) > 2:
        next(model.parameters()).register_hook(run_out)
    return loss(task, model, batch)

if os.environ["RANK"] == "1":
    SpeechTask.loss = cramped
"""
"""A plug-in under which, after the first updates, one rank runs out of memory late in a backward pass."""


def test_two_ranks_learn_and_score_as_one_process_does(new_run, corpus):
    # Seven batches of these an epoch, so that in its last update one rank has nothing to do.
    settings = (
        *NO_DROPOUT,
        "train.precision=fp32",
        "train.max_epochs=2",
        "train.log_every=1",
        "decode.batch_seconds=2",
    )
    settings += (
        "batching.size=4",
        "batching.max_seconds=60",
        "train.eval_every=null",
        "batching.strategy=audio",
    )
    alone, paired = new_run(*settings, name="alone"), new_run(*settings, name="paired", corpus=corpus)
    alone.train("train.accumulate=2")
    output = finish(paired.start(torchrun=TWO))
    assert output.count("Preparing") == output.count("Finished") == 1
    assert sum(line["utterances"] for line in paired.metrics("train")) == 2 * 25
    assert paired.metrics("dev") == alone.metrics("dev")
    assert len(paired.metrics("train")) == len(alone.metrics("train")) == 8
    torch.testing.assert_close(paired.weights(), alone.weights(), atol=1e-4, rtol=1e-4)


def test_a_rank_that_runs_out_of_memory_restarts_the_job_with_smaller_batches(new_run, tmp_path):
    (plugin := tmp_path / "cramped.py").write_text(CRAMPED)
    settings = *NO_DROPOUT, "train.precision=fp32", "batching={strategy: random, size: 4}"
    alone, paired = (new_run(*settings, "train.eval_every=12", name=name) for name in "ab")
    alone.train("train.accumulate=2")
    output = finish(paired.start(f"plugins={plugin}", torchrun=[*TWO, "--max-restarts=1"]))
    assert output.count("Rank 1 ran out of memory") == output.count("runs in 2 pieces") == 1
    assert "Resuming" in output
    for ours, theirs in zip(paired.metrics("train"), alone.metrics("train"), strict=True):
        assert all(ours[key] == pytest.approx(theirs[key], rel=1e-3) for key in ours.keys() - {"split"})
    torch.testing.assert_close(paired.weights(), alone.weights(), atol=1e-4, rtol=1e-4)


def test_a_restart_after_a_dead_rank_gives_the_weights_of_an_unbroken_run(new_run):
    unbroken, broken = (new_run("train.max_updates=36", "train.eval_every=36", name=name) for name in "ab")
    finish(unbroken.start(torchrun=TWO))
    process = broken.start(torchrun=[*TWO, "--max-restarts=1"])
    broken.wait_for_update(process, 6)
    psutil.Process(process.pid).children()[-1].kill()
    assert "Resuming" in finish(process)
    assert_identical(broken.weights(), unbroken.weights())
    assert broken.metrics() == unbroken.metrics()


def test_a_dead_rank_ends_the_job_with_an_error(new_run):
    run = new_run(FOREVER)
    process = run.start(torchrun=TWO)
    run.wait_for_update(process, 2)
    psutil.Process(process.pid).children()[0].kill()
    finish(process, 1)


def test_sigterm_saves_and_the_run_resumes_under_another_number_of_ranks(new_run):
    run = new_run(
        "batching.strategy=random", "batching.size=2", "train.checkpoint_every=9999", "train.eval_every=9999"
    )
    process = run.start(FOREVER, torchrun=TWO)
    run.wait_for_update(process, 2)
    process.send_signal(signal.SIGTERM)
    process.communicate(timeout=60)
    epochs = run.state()["epoch"] + 2
    run.train(f"train.max_epochs={epochs}")
    assert sum(line["utterances"] for line in run.metrics("train")) == epochs * 25


def test_ranks_exit_when_their_launcher_is_killed(new_run):
    run = new_run(FOREVER)
    process = run.start(torchrun=TWO)
    run.wait_for_update(process, 2)
    ranks = psutil.Process(process.pid).children()
    process.kill()
    try:
        assert "torchrun has gone" in process.communicate(timeout=30)[0]  # It returns when both have exited.
    finally:
        for rank in psutil.wait_procs(ranks, timeout=0)[1]:
            rank.kill()
