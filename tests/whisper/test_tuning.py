"""Tuning with the cached pad, keeping punctuation, and a recipe that fits itself."""

import json
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from kospeech import KospeechError
from kospeech.formats.checkpoints import load_checkpoint
from kospeech.models.heads.decoder import Prediction
from kospeech.models.heads.head import Marks
from kospeech.tasks import SpeechTask, model_input
from kospeech.training import load_recipe
from kospeech.training.planning.fitting import fitted_to_corpus
from kospeech.whisper.punctuation import Punctuation
from kospeech.whisper.tokens import WhisperTokenizer, read_quickly
from tests.data.recordings import recordings
from tests.support import assert_identical


@pytest.fixture
def tiny_run(whisper_run):
    run = whisper_run("model.pretrained=openai/whisper-tiny", "criterion.label_smoothing=0")
    try:
        run.recipe()
    except KospeechError as error:
        pytest.skip(str(error))
    return run


def set_up(run, *overrides):
    task = SpeechTask.set_up(run.recipe("dataset.augment_ratio=0", *overrides), 1)
    task.initialize(model := task.build_model())
    return task, model, task.train_set.fetch(np.arange(1), 0)


def gradients(task, model, batch, precision=None):
    model.zero_grad()
    with torch.autocast("cpu", precision, enabled=bool(precision)):
        task.loss(model, batch).total.backward()
    return torch.cat([one.grad.flatten() for one in model.parameters() if one.requires_grad])


def test_the_cached_pad_gives_nearly_the_gradient_of_the_whole_pad_from_a_tenth_of_its_steps(tiny_run):
    sides = [], ["decode.cached_pad=false"], ["model.pad_to_30s=false"]
    cached, whole, none = (set_up(tiny_run, "criterion.pretrained_marks=false", *side) for side in sides)
    true = gradients(*whole)
    assert (gradients(*cached) - true).norm() < (gradients(*none) - true).norm() / 3
    _, model, batch = cached
    assert model.encode(batch.source.float(), batch.source_lengths).values.size(1) <= 150


def test_the_update_that_encodes_the_pad_in_half_precision_still_has_every_gradient(whisper_run):
    side = set_up(whisper_run())
    assert torch.equal(gradients(*side, torch.bfloat16), gradients(*side, torch.bfloat16))


def test_the_pad_follows_the_weights_and_a_resume_between_its_renewals_is_exact(whisper_run, monkeypatch):
    monkeypatch.setattr("kospeech.training.run.trainer.DERIVED_UPDATES", 2)
    run = whisper_run("train.checkpoint_every=1", "train.keep_last=6", "train.max_updates=4")
    run.train()
    keys = [load_checkpoint(run.folder / f"checkpoint_{n}.pt").training["derived"][0][0] for n in (1, 2, 3)]
    assert torch.equal(keys[0], keys[1]) and not torch.equal(keys[1], keys[2])
    expected = run.weights()
    for name in ("4", "last", "best"):
        (run.folder / f"checkpoint_{name}.pt").unlink()
    run.train()
    assert_identical(run.weights(), expected)


def test_a_run_that_began_with_no_pad_and_trained_embeddings_goes_on_so(whisper_run):
    run = whisper_run("train.max_updates=1")
    run.train("model.pad_to_30s=false", "model.freeze_embeddings=false")
    assert run.train("train.max_updates=2").updates == 2
    model = load_checkpoint(run.last).config["model"]
    assert (model["pad_to_30s"], model["freeze_embeddings"]) == (False, False)


def test_marks_take_their_chances_from_the_target_of_the_cross_entropy():
    logits, targets = torch.randn(2, 3, 6), torch.tensor([[0, 1, 2], [3, 0, 0]])
    predicted, marks = Prediction(logits, targets, torch.tensor([3, 1])), torch.rand(2, 3, 2) / 2
    soft = torch.nn.functional.one_hot(targets, 6) * (1 - marks.sum(2, keepdim=True))
    soft[..., 4:] = marks
    expected = -(soft * logits.log_softmax(-1)).sum(2).flatten()[:4].sum()
    found = predicted.cross_entropy(0) + predicted.change_for(Marks(torch.tensor([4, 5]), marks))
    torch.testing.assert_close(found, expected)


@pytest.mark.parametrize(
    ("label", "left"), [("a b", "-----"), ("3.5", "--x--"), ("a, b", "xxxxxx"), ("a?", "xxxx")]
)
def test_only_a_label_with_no_punctuation_of_its_own_gets_marks(published, label, left):
    tokenizer = WhisperTokenizer.published(str(published), read_quickly)
    targets = torch.tensor([[*tokenizer.encode(label), tokenizer.end]])
    predicted = Prediction(torch.zeros(*targets.shape, len(tokenizer)), targets, torch.tensor([len(left)]))
    ids, chances = Punctuation(tokenizer, torch.device("cpu")).marks(predicted)
    assert sorted(tokenizer.decode(ids.tolist())) == sorted(".,?!")
    assert "".join("-" if one.any() else "x" for one in chances[0]) == left


def test_a_model_that_learns_labels_with_no_marks_still_expects_one_at_their_end(tiny_run):
    def kept_share(*overrides):
        task, model, batch = set_up(tiny_run, "model.freeze_encoder=true", *overrides)
        optimizer, heard = torch.optim.Adam(model.parameters(), 1e-4), model_input(batch, task.front_end)
        punctuation = Punctuation(task.tokenizer, batch.source.device)

        def chance():
            encoded = model.encode(heard.source, heard.source_lengths)
            predicted = model.decoder.predict_targets(encoded, heard, task.tokenizer)
            return punctuation.marks(predicted).chances[0, -1].sum().item()

        before = chance()
        for _ in range(12):
            gradients(task, model, batch)
            optimizer.step()
        return chance() / before

    assert kept_share() > 0.6 > 0.1 > kept_share("criterion.pretrained_marks=false")


@pytest.fixture
def recipe_of(published):
    return lambda *overrides: load_recipe("whisper", [f"model.pretrained={published}", *overrides])


def test_more_speech_gets_fewer_epochs_and_more_and_larger_updates(recipe_of):
    def fitted(hours, *overrides):
        return fitted_to_corpus(recipe_of(*overrides), SimpleNamespace(training_hours=lambda: hours)).train

    plans = {hours: fitted(hours) for hours in (1 / 6, 2, 8, 1000)}
    epochs = [plan.max_updates * plan.update_seconds / hours / 3600 for hours, plan in plans.items()]
    assert epochs == sorted(epochs, reverse=True) and epochs[-1] >= 1
    assert [plan.update_seconds for plan in plans.values()] == [20, 40, 80, 890]
    assert all(plan.max_updates / plan.eval_every > plan.patience for plan in plans.values())
    assert [plan.start_share for plan in plans.values()] == [0.86, 0.5, 0.5, 0.5]
    assert (fitted(1, "train.start_share=0").start_share, fitted(1e-4).start_share) == (0, 0.9)
    own = fitted(50, "train.max_minutes=5", "train.eval_every=7", "train.accumulate=2")
    assert (own.max_updates, own.max_epochs, own.eval_every, own.update_seconds) == (None, None, 7, None)


@pytest.mark.parametrize(("memory", "rank"), [(2**30, None), (2**20, 32)])
def test_the_plan_shows_the_budget_and_a_method_that_fits_the_memory(
    published, store, cli, monkeypatch, memory, rank
):
    monkeypatch.setattr("kospeech.whisper.tuning.memory_of", lambda _: memory)
    command = "train", "--config=whisper", f"model.pretrained={published}", f"data.corpus={store}", "--plan"
    plan = json.loads(cli(*command, "--json").out)
    assert (plan["lora_rank"], plan["update_seconds"]) == (rank, 20) and plan["updates"]
    assert (plan["learning_rate"] > 1e-4) == bool(rank) == ("LoRA" in cli(*command).out)


@pytest.mark.parametrize(("last", "is_said"), [("삼십 분", True), ("30분", False)])
def test_a_run_says_when_its_labels_spell_numbers_out(whisper_run, tmp_path, monkeypatch, last, is_said):
    monkeypatch.setattr("kospeech.tasks.speech.task._ENOUGH_FOR_A_DIGIT", 2)
    source = recordings(tmp_path / "source", {"train/a": "네", "train/b": last})
    recipe = whisper_run("data.test_share=0", "data.dev_share=0", corpus=source).recipe()
    assert ("spell numbers out" in SpeechTask.set_up(recipe, 1).describe()) == is_said
