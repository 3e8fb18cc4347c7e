"""A run changes nothing that it need not, and ranks only scores that can be compared."""

import json
import shutil

import pytest
import torch

from kospeech.errors import KospeechError
from kospeech.formats.checkpoints import load_checkpoint
from kospeech.tasks import Evaluation, SpeechTask
from kospeech.tasks.task import Gain
from tests.data.recordings import numbered, recordings
from tests.support import as_version_1, assert_identical, contents, read_jsonl


def test_a_finished_run_is_not_changed(new_run, capsys):
    run = new_run("train.eval_every=2")
    first, before = run.train("train.keep_best=5"), contents(run.folder)
    assert run.train("optimizer.lr=0.5", "train.keep_best=1") == first
    assert contents(run.folder) == before
    assert "no effect: " in (printed := capsys.readouterr().err)
    assert "optimizer.lr=0.5 (was 0.001)" in printed


def test_a_resume_keeps_as_many_checkpoints_and_says_its_rate(new_run, capsys):
    run = new_run("train.eval_every=2")
    run.train("train.keep_best=5")
    (run.folder / "checkpoint_1.pt").write_text("mine")
    run.train("train.max_updates=13")
    assert f"learning rate of {run.metrics('train')[-1]['lr']:.3g}," in capsys.readouterr().err
    assert len(list(run.folder.glob("checkpoint_[0-9]*.pt"))) >= 6
    assert (run.folder / "checkpoint_1.pt").read_text() == "mine"


def test_a_resume_with_another_search_scores_the_kept_checkpoints_again(learnt, new_run, cli):
    run = new_run()
    shutil.copytree(learnt.folder, run.folder)
    run.config, run.overrides = run.folder / "resolved_config.yaml", [f"run.dir={run.folder}"]
    before, change = run.state()["scores"], "decode.max_tokens_per_second=1"
    run.train("train.max_updates=301", change)
    after = run.state()["scores"]
    assert list(after) == [100, 200, 300, 301]
    scored = cli(
        "eval",
        "--checkpoint",
        learnt.folder / "checkpoint_200.pt",
        "--split=dev",
        "--json",
        "--out=o",
        change,
    )
    assert after[200] == json.loads(scored.out)["cer"] != before[200]


@pytest.fixture
def without_features(corpus, cli, new_run, tmp_path):
    """A run that reads its audio as it goes, with the folder of that audio."""
    source = shutil.copytree(corpus, tmp_path / "source")
    cli("prepare", source, "--out", "store", "data.store_features=false")
    return new_run("data.store_features=false", corpus=tmp_path / "store"), source


def test_a_run_stops_when_too_many_clips_cannot_be_read(without_features):
    run, source = without_features
    for clip in sorted((source / "train").rglob("*.opus"))[1:]:
        clip.unlink()
    with pytest.raises(
        KospeechError, match=r"clips could not be read, which is more than data\.max_rejected"
    ):
        run.train()


def test_an_unreadable_dev_clip_is_left_out_of_every_score(without_features, capsys, cli):
    run, source = without_features
    run.train("train.max_updates=6")
    (lost := min((source / "dev").rglob("*.opus"))).unlink()
    assert run.train("train.keep_best=2").unreadable == 1
    assert "without 1 clips that could not be read" in capsys.readouterr().err
    cli("eval", "--checkpoint", run.folder / "checkpoint_6.pt", "--split=dev", "--out=scored")
    rest = [one for one in read_jsonl("scored/dev.jsonl") if one["id"] != lost.stem]
    cer = 100 * sum(one["errors"] for one in rest) / sum(one["reference_length"] for one in rest)
    assert list(scores := run.state()["scores"]) == [6, 12]
    assert scores[6] == pytest.approx(cer)


def test_a_failure_in_an_evaluation_loses_no_update(new_run, monkeypatch):
    run = new_run("train.max_updates=2")
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr("kospeech.tasks.SpeechTask.predict", lambda *_: 1 / 0)
        run.train()
    weights = run.weights()
    assert run.train().best_score is not None
    assert_identical(run.weights(), weights)


def test_text_that_ctc_cannot_fit_is_named_before_training(new_run, capsys, tmp_path):
    texts = {"fits": "가나" * 13, "long": "가나" * 13 + "가", "repeats": "가" * 14}  # Each clip has 26 steps.
    source = recordings(tmp_path / "source", texts | numbered(2))
    new_run("text.unit=syllable", "data.dev_share=0", "data.test_share=0", corpus=source).train(
        "train.max_updates=1"
    )
    assert "2 training clips have more tokens than the model has steps" in (
        printed := capsys.readouterr().err
    )
    assert "from them: long, repeats." in printed


@pytest.fixture
def tuning(learnt, new_run):
    """A run of the learnt model's recipe that starts from its weights."""
    run = new_run()
    run.config = learnt.folder / "resolved_config.yaml"
    run.overrides = [f"run.dir={run.folder}", f"train.init_from={learnt.last}", "train.max_updates=2"]
    return run


def test_the_first_weights_are_scored_and_tuning_that_harms_is_reported(tuning, learnt, capsys):
    result = tuning.train("optimizer.lr=1")
    assert result.start_score == learnt.state()["scores"][300] == tuning.metrics("start")[0]["cer"]
    assert "Training never beat the model that it started from" in capsys.readouterr().err
    assert tuning.train("train.max_updates=3", "decode.ctc_weight=0.9").start_score == result.start_score
    assert "is not loaded again" in capsys.readouterr().err


def test_the_first_model_is_the_best_until_an_update_beats_it(tuning, learnt, cli, monkeypatch):
    result = tuning.train("optimizer.lr=1")
    assert result.best_score == result.start_score < tuning.state()["scores"][2]
    assert_identical(torch.load(tuning.best)["model"], learnt.weights())
    assert (
        json.loads(cli("eval", "--checkpoint", tuning.best, "--split=dev", "--json").out)["cer"]
        == result.best_score
    )
    monkeypatch.setattr("kospeech.tasks.SpeechTask.evaluate", lambda *_: Evaluation({"cer": -1.0}, []))
    assert tuning.train("train.max_updates=3").best_score == -1
    assert tuning.best.samefile(tuning.last)
    assert not list(tuning.folder.glob("*.kept"))


def test_a_smaller_model_is_not_replaced_by_the_one_that_any_attempt_started_from(tuning, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr("kospeech.training.run.trainer.Trainer.run", lambda _: 1 / 0)
        tuning.train("decode.beam=7")
    assert load_checkpoint(tuning.best).config["decode"]["beam"] == 7
    tuning.train("model.encoder.layers=1", "optimizer.lr=1")
    assert tuning.best.samefile(tuning.last)


def test_other_first_weights_cannot_be_loaded_into_a_run(tuning, learnt):
    tuning.train("train.init_from=null")
    with pytest.raises(KospeechError, match="would not be loaded"):
        tuning.train("train.max_updates=3")


def test_layers_that_are_added_or_lost_are_named_and_other_heads_are_refused(tuning, capsys, tmp_path):
    with pytest.raises(KospeechError, match=r"trained with model\.decoder\.heads=2"):
        tuning.train("model.decoder.heads=4")
    tuning.train("model.encoder.layers=3")
    assert "These start afresh: encoder.layers.2" in capsys.readouterr().err
    tuning.train("model.encoder.layers=1", f"run.dir={tmp_path / 'fewer'}")
    assert "no place for them: encoder.layers.1" in capsys.readouterr().err


def test_models_that_were_trained_apart_are_not_averaged(new_run, cli):
    runs = [new_run(f"run.seed={seed}", name=f"run{seed}") for seed in (1, 2)]
    for run in runs:
        run.train("train.max_updates=1")
    assert "trained apart" in cli("average", runs[0].last, runs[1].last, "--out", "mean.pt", status=2).err


def test_another_file_under_the_name_of_the_best_is_not_lost(new_run):
    run = new_run("train.max_updates=1")
    run.train()
    run.best.unlink()
    run.best.write_text("mine")
    run.train()
    assert run.best.read_text() == "mine"
    run.train("train.max_updates=2")
    assert run.best.with_suffix(".kept").read_text() == "mine"


def test_weights_from_before_a_conformer_had_a_choice_of_norm_keep_theirs(new_run, capsys):
    conformer, newer = "model.encoder={name: conformer, size: 8, layers: 1}", "model.encoder.norm=utterance"
    old = new_run(conformer, name="old")
    old.train("train.max_updates=2")
    saved = as_version_1(old.last)
    del saved["config"]["model"]["encoder"]["norm"], saved["training"]["identity"]["model.encoder.norm"]
    torch.save(saved, old.last)
    tuned = new_run(conformer, newer, f"train.init_from={old.last}", name="tuned")
    for run, updates in ((tuned, 1), (old, 3), (old, 4), (tuned, 2)):
        assert run.train(newer, f"train.max_updates={updates}").updates == updates
        assert load_checkpoint(run.last).config["model"]["encoder"]["norm"] == "layer"
        assert "so this run keeps that" in " ".join(capsys.readouterr().err.split())


@pytest.mark.parametrize(("mended", "verdict"), [(1, "minutes, from more speakers"), (5, "more than chance")])
def test_a_run_that_beats_its_start_ends_with_the_paired_interval(tuning, cli, monkeypatch, mended, verdict):
    """The first model writes nothing, and the later ones write so many of the five dev clips rightly."""

    def predict(task, model, batch):
        right = {one.id: one.raw_text for one in sorted(entries, key=lambda one: one.id)[:mended]}
        return {name: right.get(name, "") if task.corpus_is_open else "" for name in batch.ids}

    entries = SpeechTask.set_up(tuning.recipe(), 1)._dev_entries
    monkeypatch.setattr(SpeechTask, "corpus_is_open", property(lambda task: "_data" in vars(task)), False)
    monkeypatch.setattr(SpeechTask, "predict", predict)
    result = tuning.train()
    low, high = result.gain.interval
    assert (
        low < result.gain.difference == pytest.approx(result.best_score - 100)
        and result.gain.difference < high
    )
    assert (result.gain.minutes_needed > result.gain.dev_minutes) == (high > 0)
    printed = cli("train", "--config", tuning.config, *tuning.overrides).out  # From the checkpoint alone.
    assert verdict in printed and f"{low:+.2f} to {high:+.2f}" in printed


def test_a_share_of_the_first_weights_is_in_each_checkpoint_and_changes_no_update(tuning, learnt, tmp_path):
    settings = "train.max_updates=4", "train.checkpoint_every=2", "train.keep_last=2"
    tuning.train(*settings, f"run.dir={tmp_path / 'plain'}")
    trained = load_checkpoint(tmp_path / "plain/checkpoint_last.pt").weights
    tuning.train(*settings, "train.start_share=0.25")
    mixed, name = tuning.weights(), "decoder.embedding.weight"
    assert torch.equal(mixed[name], trained[name].lerp(learnt.weights()[name], 0.25))
    for file in ("4", "last"):
        (tuning.folder / f"checkpoint_{file}.pt").unlink()
    tuning.train(*settings, "train.start_share=0.25")
    assert_identical(tuning.weights(), mixed)


def test_the_last_checkpoint_has_no_such_share_if_dev_is_clearly_better_without(
    tuning, tmp_path, monkeypatch
):
    tuning.train(f"run.dir={tmp_path / 'plain'}")
    monkeypatch.setattr(SpeechTask, "gain", lambda *_: Gain(-2, (-3, -1), 1, 1))
    tuning.train("train.start_share=0.5")
    assert_identical(tuning.weights(), load_checkpoint(tmp_path / "plain/checkpoint_last.pt").weights)
