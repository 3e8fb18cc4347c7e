"""Whisper's encoder under our own heads."""

import json
import shutil

import pytest
import torch

import kospeech
from kospeech import KospeechError
from kospeech.tasks import SpeechTask, model_input
from kospeech.tensors import Padded
from kospeech.training import load_recipe
from kospeech.whisper.pad import filled_to
from kospeech.whisper.pretrained import published_weights
from tests.support import assert_identical, load_trained, read_jsonl
from tests.whisper.support import CLIPS, batch_of, samples_of

PLAIN = "augment.speed=0", "augment.warp=0"


@pytest.fixture
def listener_run(new_run, published):
    encoder = f"model.encoder={{name: whisper, pretrained: {published}, new_layers: 1, new_size: 8}}"
    return lambda *more, **options: new_run(
        encoder, "features.mels=80", "train.max_updates=4", *more, **options
    )


def moved_by(run, published):
    """How far each of Whisper's weights is from where it began."""
    first, prefix = published_weights(str(published)), "encoder.whisper."
    return {
        name.removeprefix(f"{prefix}network."): float(
            (weight - first[name.replace(prefix, "encoder.")]).abs().max()
        )
        for name, weight in run.weights().items()
        if name.startswith(prefix)
    }


def test_the_recipe_trains_and_its_checkpoint_stands_alone_and_gives_word_times(
    published, store, cli, tmp_path
):
    folder = shutil.copytree(published, tmp_path / "whisper")
    small = f"model.encoder.pretrained={folder}", "model.encoder.frozen_layers=1", "train.max_updates=2"
    quick = "decode.beam=1", "decode.max_tokens_per_second=3", "decode.length_penalty=50"
    cli("train", "--config=pretrained_listener", f"data.corpus={store}", "run.dir=run", *small, *quick)
    assert read_jsonl(tmp_path / "run/metrics.jsonl")[-1]["cer"] > 0
    shutil.rmtree(folder)
    assert json.loads(cli("eval", "--checkpoint", "run/checkpoint_best.pt", "--json").out)["utterances"] == 6
    assert kospeech.load(tmp_path / "run/checkpoint_best.pt").recognize(CLIPS[0]).segments[0].words


@pytest.mark.parametrize("setting", ["new_layers=0", "cached_pad=true"])
def test_a_clip_is_encoded_alike_alone_and_in_a_batch(listener_run, setting):
    run = listener_run(f"model.encoder.{setting}", "train.max_updates=1")
    run.train()
    trained = load_trained(run.last)
    batch = batch_of(trained, [samples_of(clip)[: 7000 + 4160 * n] for n, clip in enumerate(CLIPS)])
    together = trained.model.encode(batch)
    assert together.lengths.tolist() == [23, 36, 49]
    for row, length in enumerate(together.lengths):
        alone = trained.model.encode(batch.take([row])).values[0]
        torch.testing.assert_close(together.values[row, :length], alone, atol=1e-4, rtol=0)


@pytest.mark.parametrize("optimizer", ["adamw", "muon"])
def test_pretrained_weights_have_their_own_rate_and_the_lower_layers_stay(listener_run, published, optimizer):
    rates = (f"optimizer={{name: {optimizer}, lr: 0.1, pretrained_lr: 1e-4}}",)
    run = listener_run(*rates, "model.encoder.frozen_layers=1", "train.max_updates=1", "train.log_every=1")
    run.train()
    moved = moved_by(run, published)
    assert {name[:8] for name, distance in moved.items() if distance} == {"layers.1", "layer_no"}
    assert max(moved.values()) == pytest.approx(
        run.metrics("train")[0]["lr"] / 1000, rel=0.01
    )  # Adam's first step is its rate.


def test_the_encoder_thaws_after_its_frozen_updates_and_a_resume_across_that_is_exact(
    listener_run, published
):
    run = listener_run("train.frozen_updates=3", "train.max_updates=6", "train.keep_last=5")
    run.train()
    assert moved_by(run, published)["conv1.weight"]
    expected = run.weights()
    for name in ("6", "last", "best"):
        (run.folder / f"checkpoint_{name}.pt").unlink()
    shutil.copy(run.folder / "checkpoint_3.pt", run.last)
    assert not any(moved_by(run, published).values())
    run.last.unlink()
    run.train()
    assert_identical(run.weights(), expected)


@torch.no_grad()
def test_the_cached_pad_brings_its_steps_nearer_to_those_that_whisper_makes(listener_run):
    plain = "model.encoder.new_layers=0", "model.encoder.cached_pad=true", "dataset.augment_ratio=0"
    task = SpeechTask.set_up(listener_run(*plain).recipe(), 1)
    task.initialize(model := task.build_model().eval())
    batch = model_input(task.train_set.fetch([0], 0), task.front_end)
    features, whisper = Padded(batch.source, batch.source_lengths), model.encoder.whisper
    cached, bare = model.encoder(features).values, whisper(features).values
    true = whisper(filled_to(features, 3000)).values[:, : cached.size(1)]
    assert (cached - true).norm() < (bare - true).norm() / 2


def test_only_the_lower_layers_can_be_kept(listener_run):
    names = SpeechTask.set_up(listener_run("model.encoder.layers=1").recipe(), 1).build_model().state_dict()
    assert [any(f"whisper.network.layers.{n}" in name for name in names) for n in (0, 1)] == [True, False]
    assert not any(name.startswith("subsampler") for name in names)


def test_stored_frozen_output_gives_the_same_loss_and_is_made_once(listener_run, capsys):
    run = listener_run(*PLAIN, "model.encoder.frozen_layers=1", "dataset.augment_ratio=0")
    live, stored = (
        SpeechTask.set_up(run.recipe(f"data.store_frozen={flag}"), 1) for flag in ("false", "true")
    )
    model = live.build_model().eval()
    live.initialize(model)
    losses = [task.loss(model, task.train_set.fetch([0, 5, 9], 0)).total for task in (live, stored)]
    torch.testing.assert_close(*losses, rtol=1e-3, atol=0)
    capsys.readouterr()
    run.train("data.store_frozen=true")
    assert "Storing" not in capsys.readouterr().err


def test_stored_output_is_refused_for_layers_that_were_tuned_earlier(listener_run):
    first = listener_run("train.max_updates=2")
    first.train()
    frozen = "model.encoder.frozen_layers=1", "data.store_frozen=true", f"train.init_from={first.last}"
    with pytest.raises(KospeechError, match=r"Set data\.store_frozen=false"):
        listener_run(*PLAIN, *frozen, name="second").train()


@pytest.mark.parametrize(
    "later",
    [
        "augment.noise=somewhere",
        "augment.telephone=0.2",
        "augment.rooms.chance=1",
        "model.encoder.frozen_layers=0",
    ],
)
def test_the_recipe_stops_storing_when_an_override_rules_that_out(published, later):
    small = f"model.encoder.pretrained={published}", "model.encoder.frozen_layers=1"
    assert load_recipe("pretrained_listener", small).data.store_frozen
    assert not load_recipe("pretrained_listener", [*small, later]).data.store_frozen


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("model.encoder.layers=3", "layers=3, but .* has 2"),
        ("model.encoder.frozen_layers=3", "only 2 layers"),
        ("features.name=log_mel", "clashes with"),
        ("data.store_frozen=true", "needs a pretrained encoder"),
    ],
)
def test_a_setting_that_does_not_fit_is_named(listener_run, setting, message):
    with pytest.raises(KospeechError, match=message):
        listener_run(setting).recipe()


def test_the_encoder_can_be_chosen_by_its_name_alone(published):
    recipe = load_recipe(None, ["model.encoder=whisper", f"model.encoder.pretrained={published}"])
    assert (recipe.features.name, recipe.window.most) == ("whisper_levelled", 3000)
