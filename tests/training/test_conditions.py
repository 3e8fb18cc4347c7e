"""Training and scoring in noise, in rooms and over a telephone."""

import json
import shutil

import numpy as np
import pytest
import torch

from kospeech.audio.augment.augmentation import AugmentSettings
from kospeech.data import BaseDataset
from kospeech.tasks import SpeechTask, model_input
from tests.support import HARD, assert_identical


def test_a_resume_is_exact_and_no_audio_is_decoded_again(new_run, corpus, tmp_path):
    source = shutil.copytree(corpus, tmp_path / "source")
    run, plain = (
        new_run(*HARD, "train.max_updates=6", corpus=source),
        new_run("train.max_updates=6", name="plain"),
    )
    run.train()
    plain.train()
    expected = run.weights()
    assert not torch.equal(expected["ctc.weight"], plain.weights()["ctc.weight"])
    for name in ("6", "last", "best"):
        (run.folder / f"checkpoint_{name}.pt").unlink()
    shutil.rmtree(source)
    run.train(f"data.corpus={next(tmp_path.glob('run-cache/source-*'))}", "loader.workers=0")
    assert_identical(run.weights(), expected)


def test_the_plan_holds_and_a_row_does_not_depend_on_its_batch_or_on_the_store(new_run):
    run, rows = new_run(), np.arange(8)
    plain, hard = (SpeechTask.set_up(run.recipe(*more), 1) for more in ((), HARD[:2]))
    assert np.array_equal(plain.train_set.lengths(2).source, hard.train_set.lengths(2).source)
    batch = hard.train_set.fetch(rows, 2)
    whole = model_input(batch, hard.front_end)
    assert whole.source_lengths.tolist() == hard.train_set.lengths(2).source[rows].tolist()
    unstored = SpeechTask.set_up(run.recipe(*HARD[:2], "data.store_features=false"), 1).train_set
    for row in (0, 3):
        for alone in (batch.take([row]), unstored.fetch(rows[row, None], 2)):
            source = model_input(alone, hard.front_end).source[0]
            torch.testing.assert_close(source, whole.source[row, : len(source)], atol=0.02, rtol=0)


def test_a_clip_that_gets_nothing_has_the_features_that_are_stored_for_it(new_run):
    tasks = [SpeechTask.set_up(new_run().recipe(*more), 1) for more in ((), ["augment.telephone=1e-9"])]
    stored, computed = (
        model_input(task.train_set.fetch(np.arange(4), 0), task.front_end).source for task in tasks
    )
    assert (stored - computed).abs().mean() < 0.01


def test_a_dataset_of_files_takes_the_same_settings(corpus):
    paths = sorted(corpus.rglob("*.opus"))[:2]
    labels = {path.stem: "1 2" for path in paths}
    dataset = BaseDataset(paths, paths, labels, augment=AugmentSettings(telephone=1.0, band_masks=0))
    source = model_input(dataset.collate([dataset[0], dataset[1]]), dataset.rows.front_end.later).source
    assert source.shape == (2, dataset.lengths(0).source.max(), 80)


def test_eval_scores_each_condition_the_same_every_time_and_reports_them(learnt, cli, tmp_path):
    command = "eval", "--checkpoint", learnt.last, "--split=train", "--out=out", "--json"
    hard = "--snr=60,-5", "--rooms=synthetic", "--telephone"
    result = json.loads(cli(*command, *hard, "--report=page.html").out)
    quiet, loud, rooms, telephone = result["conditions"]
    assert (quiet["snr"], loud["snr"], rooms["condition"], telephone["condition"]) == (
        60,
        -5,
        "rooms",
        "telephone",
    )
    assert max(result["cer"], quiet["cer"]) < loud["cer"]
    page = (tmp_path / "page.html").read_text("utf-8")
    assert "noise at -5 dB" in page
    assert "signal-to-noise ratio" in page
    again = json.loads(cli(*command, "--snr=-5", "--baseline", learnt.last).out)
    assert again["conditions"] == again["baseline"]["conditions"] == [loud]
    assert again["comparison"]["conditions"][0]["ties"] == 25


@pytest.mark.parametrize(
    ("option", "message"), [("--noise=nowhere", "--noise: there is no"), ("--rooms=.", "no audio")]
)
def test_eval_names_a_folder_that_cannot_serve(learnt, cli, option, message):
    assert message in cli("eval", "--checkpoint", learnt.last, option, status=2).err
