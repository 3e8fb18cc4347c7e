"""Stopping and resuming, with real processes and signals."""

import random
import signal
import time

import pytest
import torch
from tensorboard.backend.event_processing.event_file_loader import LegacyEventFileLoader

from kospeech.training.updating import Updater
from tests.support import FOREVER, Run, as_version_1, assert_identical, finish

LONG = "train.max_updates=90", "train.accumulate=2", "train.eval_every=30", "train.checkpoint_every=7"


def tensorboard(folder):
    """Every value in the raw files, which no purge hides."""
    files = sorted(folder.glob("events.*"))
    events = (event for file in files for event in LegacyEventFileLoader(str(file)).Load())
    return sorted((event.step, value.tag) for event in events for value in event.summary.value)


@pytest.fixture(scope="module")
def unbroken(store, tmp_path_factory):
    run = Run(tmp_path_factory.mktemp("unbroken") / "run", store, *LONG)
    run.train()
    return run


def assert_same_run(run, unbroken):
    assert_identical(run.weights(), unbroken.weights())
    assert run.metrics() == unbroken.metrics()
    assert tensorboard(run.folder) == tensorboard(unbroken.folder)
    assert sorted(path.name for path in run.folder.glob("*.pt*")) == sorted(
        path.name for path in unbroken.folder.glob("*.pt*")
    )


def test_tensorboard_has_losses_scores_transcripts_and_pictures(unbroken):
    tags = {tag for _, tag in tensorboard(unbroken.folder)}
    assert tags >= {"train/loss", "train/lr", "dev/cer", "dev/samples/text_summary", "dev/attention"}


def test_kills_at_random_moments_change_nothing(new_run, unbroken):
    run, rng = new_run(*LONG), random.Random(0)
    for update, workers in ((4, 0), (30, 1), (50, 4)):
        process = run.start(f"loader.workers={workers}")
        run.wait_for_update(process, update)
        time.sleep(rng.uniform(0, 0.08))
        process.kill()
        finish(process, -signal.SIGKILL)
    run.train()
    assert_same_run(run, unbroken)


def test_sigterm_and_ctrl_c_save_and_exit(new_run, unbroken):
    run = new_run(*LONG, "train.checkpoint_every=1000")
    for update, number in ((10, signal.SIGTERM), (40, signal.SIGINT)):
        process = run.start()
        run.wait_for_update(process, update)
        process.send_signal(number)
        output = finish(process, 128 + number)
        assert "Run the same command" in output
        assert run.state()["update"] >= run.logged_update() >= update
    run.train("train.checkpoint_every=7")
    assert_same_run(run, unbroken)


def test_a_signal_during_an_evaluation_leaves_it_for_the_resume(new_run, unbroken, monkeypatch):
    run = new_run(*LONG)
    with monkeypatch.context() as patched:
        patched.setattr(
            "kospeech.tasks.SpeechTask.dev_plan", lambda _: signal.raise_signal(signal.SIGTERM) or []
        )
        assert run.train().signal == signal.SIGTERM
    assert (run.state()["update"], run.metrics("dev")) == (30, [])
    run.train()
    assert_same_run(run, unbroken)


def test_a_second_ctrl_c_exits_at_once_and_a_second_trainer_is_refused(new_run, cli):
    run = new_run(
        FOREVER,
        "train.accumulate=1000",
        "train.log_every=1",
        "model.encoder.size=400",
        "train.eval_every=9999",
    )
    process = run.start()
    run.wait_for_update(process, 1)
    assert "Another trainer is running" in cli("train", "--config", "las", *run.overrides, status=2).err
    process.send_signal(signal.SIGINT)
    while "Saving after this update" not in process.stdout.readline():
        assert process.poll() is None
    process.send_signal(signal.SIGINT)
    finish(process, -signal.SIGINT)


@pytest.mark.parametrize(
    "damage", [lambda data: data[:5000], lambda data: data[:30_000] + bytes(999) + data[30_999:]]
)
def test_a_damaged_newest_checkpoint_falls_back_to_the_one_before(new_run, damage, capsys):
    run = new_run("optimizer.name=muon")
    run.train()
    weights, metrics = run.weights(), run.metrics()
    run.last.write_bytes(damage(run.last.read_bytes()))
    run.train()
    assert "Falling back to the checkpoint of update 9" in capsys.readouterr().err
    assert_identical(run.weights(), weights)
    assert run.metrics() == metrics


def test_a_checkpoint_that_names_no_order_finishes_its_shuffled_epoch(new_run, monkeypatch):
    monkeypatch.setattr("kospeech.data.batches.plans.BANDS", 2)  # So that so few batches are balanced too.
    seen, update = [], Updater.update
    monkeypatch.setattr(
        Updater, "update", lambda self, got, *rest: seen.append(got[0].ids) or update(self, got, *rest)
    )

    def trained(*overrides):
        seen.clear()
        run.train(*overrides)
        return list(seen)

    run = new_run("batching.size=1", "train.max_epochs=1", "train.max_updates=null")
    shuffled = trained("batching.order=shuffled", f"run.dir={run.folder}-shuffled")
    assert trained(f"run.dir={run.folder}-balanced")[1:] != shuffled[1:]
    trained("batching.order=shuffled", "train.max_updates=1")
    saved = as_version_1(run.last)
    del saved["training"]["state"]["planned_with"]["batching"]["order"], saved["config"]["batching"]["order"]
    torch.save(saved, run.last)
    assert trained() == shuffled[1:]
