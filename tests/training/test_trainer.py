import shutil
import signal
from dataclasses import replace

import pytest
import torch

from kospeech.errors import KospeechError
from kospeech.formats.checkpoints import load_checkpoint
from kospeech.tasks import Evaluation, SpeechTask
from kospeech.training.planning.memory import largest_fitting
from tests.support import FOREVER, NO_DROPOUT, assert_identical, copy_sample, read_jsonl


@pytest.fixture
def wrap_loss(monkeypatch):
    """Put `wrapper(loss, batch, number of the call)` around the task's loss."""

    def install(wrapper):
        original, calls = SpeechTask.loss, iter(range(10**9))
        monkeypatch.setattr(
            SpeechTask,
            "loss",
            lambda task, model, batch: wrapper(original(task, model, batch), batch, next(calls)),
        )

    return install


def poisoned(loss):
    return replace(loss, total=loss.total * torch.nan)


def test_the_schedule_is_fitted_to_the_budget_and_refitted_to_a_longer_one(new_run):
    run = new_run("train.log_every=1", "optimizer.lr=0.001")
    assert run.train("train.max_updates=10").updates == 10
    rates = [line["lr"] for line in run.metrics("train")]
    assert rates[-1] < 2e-5 < 9e-4 < max(rates)
    assert run.train("train.max_updates=30").updates == 30
    assert [line["update"] for line in run.metrics("train")] == list(range(1, 31))
    assert run.metrics("train")[10]["lr"] > 5e-4


def test_a_finished_run_is_left_as_it_is(new_run):
    run = new_run()
    run.train()
    weights, metrics = run.weights(), run.metrics()
    assert run.train().updates == 12
    assert_identical(run.weights(), weights)
    assert run.metrics() == metrics


def test_a_budget_in_minutes_carries_its_time_over(new_run):
    run = new_run("train.max_updates=null", "train.eval_every=1000")
    first = run.train("train.max_minutes=0.01")
    assert first.minutes >= 0.01
    assert run.train(f"train.max_minutes={first.minutes * 0.99:.6f}").updates == first.updates
    assert run.train(f"train.max_minutes={first.minutes + 0.005:.6f}").updates > first.updates


def test_an_epoch_uses_every_utterance_once(new_run):
    run = new_run("train.max_epochs=2", "train.accumulate=4")
    run.train()
    assert sum(line["utterances"] for line in run.metrics("train")) == 50


def test_patience_ends_a_run_and_the_last_and_best_checkpoints_are_kept(new_run, monkeypatch):
    scores = iter([50, 20, 30, 10, 40, 45, 44])
    monkeypatch.setattr(SpeechTask, "evaluate", lambda *_: Evaluation({"cer": next(scores)}, []))
    run = new_run(FOREVER, "train.eval_every=1", "train.patience=3", "train.keep_best=2", "model.name=ctc")
    assert run.train("model.encoder.size=8").best_score == 10
    assert {path.stem.split("_")[1] for path in run.folder.glob("*.pt")} == {
        "2",
        "4",
        "6",
        "7",
        "last",
        "best",
    }
    assert_identical(
        load_checkpoint(run.best).weights, load_checkpoint(run.folder / "checkpoint_4.pt").weights
    )


def test_checkpoints_are_copied_where_the_disk_has_no_links(new_run, monkeypatch):
    def refuse(*_):
        raise OSError("not supported")

    monkeypatch.setattr("os.link", refuse)
    run = new_run()
    run.train()
    assert run.last.read_bytes() == (run.folder / "checkpoint_12.pt").read_bytes()


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ("model.encoder.size=12", "model.encoder.size: was 8, is now 12"),
        ("text.unit=syllable", "vocabulary: was .* is now 2040 ids"),
        ("data.max_hours=0.004", "data.corpus: was 25 train"),
    ],
)
def test_resuming_with_other_data_vocabulary_or_model_shows_the_difference(new_run, corpus, change, expected):
    run = new_run("train.max_updates=1", corpus=corpus)
    run.train()
    with pytest.raises(KospeechError, match=expected):
        run.train(change)


def test_a_run_resumes_on_a_moved_corpus_with_another_batch_size(new_run, corpus, tmp_path):
    new_run("train.max_updates=2", corpus=corpus).train()
    moved = new_run(
        "train.max_epochs=2", "batching.max_seconds=3", corpus=shutil.copytree(corpus, tmp_path / "moved")
    )
    moved.train()
    assert sum(line["utterances"] for line in moved.metrics("train")) == 50


def test_a_new_run_starts_from_another_s_weights_with_another_vocabulary(new_run):
    old, new = new_run(name="old"), new_run("text.unit=syllable", "optimizer.lr=1e-12", "train.max_updates=1")
    old.train()
    new.train(f"train.init_from={old.last}")
    torch.testing.assert_close(
        *(run.weights()["encoder.layers.0.forwards.weight_ih_l0"] for run in (old, new))
    )
    assert (len(new.weights()["ctc.bias"]), new.state()["update"]) == (2041, 1)
    with pytest.raises(KospeechError, match="do not fit this model"):
        new_run("model.encoder.size=64", name="other").train(f"train.init_from={old.last}")


def test_a_non_finite_loss_skips_the_update_and_names_the_utterances(new_run, wrap_loss, capsys):
    named = []
    wrap_loss(lambda loss, batch, call: named.extend(batch.ids) or poisoned(loss) if call == 8 else loss)
    run = new_run()
    assert run.train().updates == 12
    assert f"not finite, on: {', '.join(named)}" in capsys.readouterr().err
    assert all(weight.isfinite().all() for weight in run.weights().values())


def test_a_streak_of_non_finite_losses_stops_with_the_last_good_checkpoint(new_run, wrap_loss):
    wrap_loss(lambda loss, batch, call: poisoned(loss) if call > 8 else loss)
    run = new_run(FOREVER, "train.eval_every=null")
    with pytest.raises(KospeechError, match="10 updates in a row were not finite"):
        run.train()
    assert run.state()["update"] >= 3
    assert all(weight.isfinite().all() for weight in run.weights().values())


class OutOfMemoryInBackward(torch.autograd.Function):
    forward = staticmethod(lambda context, value: value.clone())

    @staticmethod
    def backward(context, gradient):
        raise torch.OutOfMemoryError


def test_running_out_of_memory_splits_the_batch_and_gives_the_same_update(new_run, wrap_loss):
    plain, cramped = (
        new_run(*NO_DROPOUT, "train.precision=fp32", "train.accumulate=2", name=name) for name in "ab"
    )
    plain.train()
    wrap_loss(
        lambda loss, batch, call: (
            replace(loss, total=OutOfMemoryInBackward.apply(loss.total))
            if call > 4 and len(batch) > 2
            else loss
        )
    )
    cramped.train()
    for ours, theirs in zip(cramped.metrics("train"), plain.metrics("train"), strict=True):
        assert all(
            ours[key] == pytest.approx(theirs[key], rel=1e-3) for key in ("loss", "grad_norm", "utterances")
        )


def limit_memory(wrap_loss, frames):
    def limited(loss, batch, call):
        if batch.source.shape[:2].numel() > frames:
            raise torch.OutOfMemoryError
        return loss

    wrap_loss(limited)


def test_batches_that_do_not_fit_are_found_before_the_first_update(new_run, wrap_loss):
    limit_memory(wrap_loss, 300)
    run = new_run()
    with pytest.raises(KospeechError, match=r"Lower batching\.max_seconds"):
        run.train()
    assert run.logged_update() == 0


def test_trying_the_hardest_batches_leaves_no_trace(new_run, monkeypatch):
    tried, untried = new_run(name="a"), new_run(name="b")
    tried.train()
    monkeypatch.setattr("kospeech.training.planning.memory.fits", lambda *_: True)
    untried.train()
    assert_identical(tried.weights(), untried.weights())


def test_auto_finds_a_size_that_fits_once_and_saves_it(new_run, wrap_loss, monkeypatch, tmp_path):
    limit_memory(wrap_loss, 1500)
    run = new_run(
        "batching.max_seconds=auto",
        corpus=copy_sample(tmp_path / "more", {"train": 300, "dev": 1, "test": 1}),
    )
    run.train("train.max_updates=1")
    assert 12 <= run.state()["fitted_seconds"] <= 15
    monkeypatch.delattr("kospeech.training.planning.memory.largest_fitting")
    assert run.train("train.max_updates=2").updates == 2


@pytest.mark.parametrize("room", [10, 333, 4000])
def test_the_search_for_a_size_ends_a_little_under_what_fits(room):
    assert 0.78 * room <= largest_fitting(lambda seconds: seconds <= room, 1e6) <= 0.9 * room


def test_a_clip_that_goes_bad_mid_run_is_skipped_and_listed_once(new_run, corpus, wrap_loss, tmp_path):
    source = shutil.copytree(corpus, tmp_path / "source")
    clip = next((source / "train").rglob("*.opus"))
    wrap_loss(lambda loss, batch, call: (call == 0 and clip.write_bytes(b"rot") and None) or loss)
    run = new_run("data.store_features=false", "train.max_epochs=3", corpus=source)
    run.train()
    assert [line["id"] for line in read_jsonl(run.folder / "skipped.jsonl")] == [clip.stem]
    assert sum(line["utterances"] for line in run.metrics("train")) == 3 * 24


def test_a_full_disk_during_a_save_leaves_the_earlier_checkpoint_whole(new_run):
    resource = pytest.importorskip("resource")
    run = new_run()
    run.train("train.max_updates=3")
    before, limits = run.weights(), resource.getrlimit(resource.RLIMIT_FSIZE)
    handler = signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (run.last.stat().st_size // 2, limits[1]))
    try:
        with pytest.raises(KospeechError, match=r"The disk is full: cannot write .*checkpoint_6\.pt"):
            run.train("train.eval_every=12")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)
    assert_identical(run.weights(), before)
    assert run.train().updates == 12


def test_a_run_whose_checkpoints_are_all_damaged_is_not_started_over(new_run):
    run = new_run()
    run.train()
    for path in run.folder.glob("*.pt"):
        path.write_bytes(b"")
    with pytest.raises(KospeechError, match="no earlier checkpoint"):
        run.train()
    assert run.logged_update() == 12


def test_a_log_without_a_checkpoint_is_kept_unless_its_run_never_saved(new_run, wrap_loss):
    run = new_run("train.log_every=1", "train.checkpoint_every=99", "train.eval_every=99")
    wrap_loss(lambda loss, batch, call: 1 / 0 if call == 9 else loss)
    with pytest.raises(ZeroDivisionError):
        run.train()
    assert run.logged_update() > 0
    run.train()
    assert [line["update"] for line in run.metrics("train")] == list(range(1, 13))
    for path in run.folder.glob("*.pt"):
        path.unlink()
    with pytest.raises(KospeechError, match="is there, but no checkpoint"):
        run.train()


def test_max_hours_takes_a_subset_of_a_prepared_folder_and_reading_settings_are_warned_of(new_run, capsys):
    run = new_run("data.max_hours=0.003", "audio.channel=1", "train.max_epochs=1")
    run.train()
    assert 8 <= sum(line["utterances"] for line in run.metrics("train")) <= 10
    assert "audio.channel=1 has no effect" in capsys.readouterr().err


def test_a_wrong_language_model_is_found_before_training(new_run):
    run = new_run("decode.lm=gone.pt")
    with pytest.raises(KospeechError, match="no language model file"):
        run.train()
    assert run.logged_update() == 0


def test_the_loss_scaler_s_skips_are_no_failures_but_cannot_go_on_for_ever(new_run, monkeypatch):
    scaler = torch.amp.GradScaler
    monkeypatch.setattr("torch.amp.GradScaler", lambda device, **_: scaler(device, init_scale=2.0**126))
    assert new_run("train.max_failures=1").train().updates == 12
    monkeypatch.setattr("torch.nn.utils.get_total_norm", lambda _: torch.tensor(torch.inf))
    with pytest.raises(KospeechError, match="not finite"):
        new_run(name="broken").train()
