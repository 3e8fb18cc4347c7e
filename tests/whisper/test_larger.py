"""The recipe for large-v3-turbo, on a narrow model of its shape, and Whispers as others publish them."""

import json
import shutil
from unittest.mock import Mock

import pytest
import torch
from huggingface_hub import errors
from safetensors.torch import load_file, save_file

from kospeech import KospeechError
from kospeech.formats.checkpoints import load_checkpoint
from kospeech.whisper import library, pretrained
from tests.support import Run, assert_identical, load_trained
from tests.whisper.conftest import publish
from tests.whisper.support import CLIPS, QUICK


@pytest.fixture(autouse=True)
def forget_files():
    yield
    forget()


def forget():
    """As a new process has."""
    for remembered in (library.settings_folder, library.weight_files, pretrained.weights_hash):
        remembered.cache_clear()


class TurboRun(Run):
    config = "whisper_turbo"


@pytest.fixture(scope="module")
def turbo(tmp_path_factory):
    return publish(tmp_path_factory.mktemp("turbo"), num_mel_bins=128, encoder_layers=4, decoder_layers=1)


@pytest.fixture
def turbo_run(turbo, store, tmp_path):
    base = shutil.copytree(turbo, tmp_path / "base")
    small = "train.max_updates=4", "train.checkpoint_every=2", "train.keep_last=2", "batching.max_seconds=12"
    own = (
        f"model.pretrained={base}",
        "model.lora_rank=2",
        "model.dropout=0.1",
        "decode.beam=1",
        "decode.max_tokens_per_second=0.5",
    )
    return lambda *more, name="run": TurboRun(tmp_path / name, store, *small, *own, *more)


def test_checkpoints_hold_only_adapters_and_resume_exactly_and_exports_stand_alone(turbo_run, cli, tmp_path):
    run = turbo_run()
    run.train()
    expected = run.weights()
    assert all("lora_" in name for name in expected)
    for name in ("4", "last", "best"):
        (run.folder / f"checkpoint_{name}.pt").unlink()
    run.train()
    assert_identical(run.weights(), expected)

    cli("average", run.folder, "--out", "mean.pt")
    assert load_trained("mean.pt").recipe.features.mels == 128
    cli("export", "--checkpoint", run.last, "--out", "whole.pt")
    cli("export", "--checkpoint", run.last, "--out", "folder", "--format", "huggingface")
    tuned = load_trained(run.last).model.network.standard_weights()
    turbo_run(f"train.init_from={run.last}", "train.max_updates=1", "optimizer.lr=1e-12", name="next").train()
    torch.testing.assert_close(
        load_trained("next/checkpoint_last.pt").model.network.standard_weights(), tuned
    )
    with pytest.raises(KospeechError, match="checkpoints would not hold"):
        turbo_run(f"train.init_from={run.last}", "model.lora_rank=3", name="wider").train()
    shutil.rmtree(tmp_path / "base")
    forget()
    for export in ("whole.pt", "folder"):
        assert_identical(load_trained(export).model.network.standard_weights(), tuned)


def test_a_base_that_has_moved_can_be_named_and_one_that_has_changed_is_refused(turbo_run, cli, tmp_path):
    run = turbo_run("train.max_updates=1")
    run.train()
    moved = (tmp_path / "base").rename(tmp_path / "moved")
    forget()
    command = "transcribe", "--checkpoint", run.last, CLIPS[0]
    assert "name their folder in model.pretrained" in cli(*command, status=2).err
    cli(*command, f"model.pretrained={moved}")
    run.train(f"model.pretrained={moved}", "train.max_updates=2")
    weights = load_file(moved / "model.safetensors")
    save_file({name: 2 * weight for name, weight in weights.items()}, moved / "model.safetensors")
    forget()
    assert load_checkpoint(run.last).config["model"]["base_hash"][:12] in cli(*command, status=2).err
    with pytest.raises(KospeechError, match=r"model\.base_hash: was"):
        run.train(f"model.pretrained={moved}", "train.max_updates=3")


def test_gradient_checkpointing_changes_no_weight(turbo_run, new_run):
    conformer = "model.encoder={name: conformer, size: 8, layers: 2}", "train.max_updates=2"
    for make, settings in ((turbo_run, ["train.max_updates=2"]), (new_run, conformer)):
        weights = []
        for flag in ("true", "false"):
            run = make(*settings, f"train.gradient_checkpointing={flag}", name=f"{len(settings)}{flag}")
            run.train()
            weights.append(run.weights())
        assert_identical(*weights)


@pytest.fixture
def hub(monkeypatch, tmp_path):
    """Stands in for the hub's client: it copies the files that are asked for into a cache."""
    monkeypatch.chdir(tmp_path)

    def listing(name):
        if not (tmp_path / "cache" / name / "listed").exists():
            raise errors.CachedRepoTreeNotFoundError

    def download(name, allow_patterns, local_files_only=False):
        source, cache = tmp_path / "hub" / name, tmp_path / "cache" / name
        if not (cache if local_files_only else source).exists():
            raise OSError
        files = [file for pattern in allow_patterns for file in source.glob(pattern)]
        if not local_files_only:
            cache.mkdir(parents=True, exist_ok=True)
            (cache / "listed").touch()
            for file in files:
                shutil.copy(file, cache)
        elif (cache / "listed").exists() and not all((cache / file.name).exists() for file in files):
            raise OSError
        return str(cache)

    monkeypatch.setattr("huggingface_hub.get_cached_repo_tree", listing)
    monkeypatch.setattr("huggingface_hub.snapshot_download", download)
    return tmp_path / "hub"


@pytest.mark.parametrize("form", ["both", "bin", "shards"])
def test_anyones_whisper_opens_by_name_and_only_one_form_of_its_weights_is_fetched(hub, published, form, cli):
    folder = shutil.copytree(published, hub / "someone/whisper-ko")
    weights = load_file(published / "model.safetensors")
    torch.save(weights, folder / "pytorch_model.bin")
    if form != "both":
        (folder / "model.safetensors").unlink()
    if form == "shards":
        places = {name: f"model-0000{1 + n % 2}-of-00002.safetensors" for n, name in enumerate(weights)}
        for shard in set(places.values()):
            save_file({name: weights[name] for name in weights if places[name] == shard}, folder / shard)
        (folder / "model.safetensors.index.json").write_text(
            json.dumps({"metadata": {}, "weight_map": places})
        )
    cli("transcribe", "--checkpoint", "someone/whisper-ko", CLIPS[0], QUICK)
    assert_identical(
        *(load_trained(one).model.network.state_dict() for one in ("someone/whisper-ko", published))
    )
    assert (hub.parent / "cache/someone/whisper-ko/pytorch_model.bin").exists() == (form == "bin")


@pytest.mark.parametrize("listed", [True, False])
def test_an_interrupted_download_is_finished(hub, published, listed):
    name = f"someone/interrupted-{listed}"
    shutil.copytree(published, hub / name)
    cache = shutil.copytree(published, hub.parent / "cache" / name, ignore=shutil.ignore_patterns("gener*"))
    if listed:
        (cache / "listed").touch()
    assert load_trained(name).task.tokenizer.generation["suppress_tokens"] == [2]


@pytest.mark.parametrize("wrapped", [False, True])
@pytest.mark.parametrize(
    ("kind", "remedy"),
    [
        (errors.GatedRepoError, "Accept its terms"),
        (errors.RepositoryNotFoundError, "If the model is private"),
    ],
)
def test_a_gated_or_private_model_is_not_blamed_on_the_network(hub, monkeypatch, kind, remedy, wrapped):
    def refuse(*_, **__):
        error = kind("refused", response=Mock(headers={}))
        raise (OSError() if wrapped else error) from (error if wrapped else None)

    monkeypatch.setattr("huggingface_hub.snapshot_download", refuse)
    with pytest.raises(KospeechError, match=f"{remedy}.*hf auth login"):
        load_trained("someone/closed")


def test_a_model_with_no_tokenizer_gets_that_of_its_original(hub, published, monkeypatch, capsys):
    shutil.copytree(published, hub / "someone/bare", ignore=shutil.ignore_patterns("tokenizer*"))
    size = json.loads((published / "config.json").read_text())["vocab_size"]
    monkeypatch.setattr("kospeech.whisper.tokens._BY_SIZE", {size: str(published)})
    assert load_trained("someone/bare").task.tokenizer.encode("가") == load_trained(
        published
    ).task.tokenizer.encode("가")
    assert "has no tokenizer" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"config.json": '{"model_type": "wav2vec2"}', "model.safetensors": ""}, "is not a Whisper model"),
        ({"adapter_config.json": "{}"}, "holds only PEFT adapters"),
    ],
)
def test_another_kind_of_model_is_refused_before_its_weights_are_fetched(hub, files, message):
    (folder := hub / "someone/other").mkdir(parents=True)
    for name, text in files.items():
        (folder / name).write_text(text)
    with pytest.raises(KospeechError, match=message):
        load_trained("someone/other")
    assert not list(hub.parent.glob("cache/*/*/*.safetensors"))


@pytest.mark.parametrize("name", ["run/checkpoint_best.pt", "runs/las"])
def test_a_mistyped_path_is_not_looked_for_on_the_hub(hub, name):
    (hub.parent / "runs").mkdir()
    with pytest.raises(KospeechError, match="There is no checkpoint file"):
        load_trained(name)
