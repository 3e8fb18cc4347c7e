import json
import pickle
import shutil
from pathlib import Path

import pytest
import soundfile
import torch

import kospeech
from kospeech.errors import KospeechError
from kospeech.formats.checkpoints import load_checkpoint
from kospeech.training.averaging import average_checkpoints
from tests.support import ROOT, Run

FIXTURES = [ROOT / "tests/fixtures" / name for name in ("v1", "a948b38")]


@pytest.mark.parametrize("fixture", FIXTURES, ids=lambda path: path.name)
def test_a_checkpoint_and_a_store_of_every_released_format_still_work(fixture, cli, tmp_path):
    copy = shutil.copytree(fixture, tmp_path / "copy")
    expected = json.loads((copy / "expected.json").read_text("utf-8"))
    checkpoint = copy / "run/checkpoint_last.pt"
    found = kospeech.load(checkpoint).recognize(ROOT / expected["audio"]).segments[0].alternatives[0]
    assert (found.text, found.score) == (expected["text"], pytest.approx(expected["score"], abs=0.05))
    result = json.loads(cli("eval", "--checkpoint", checkpoint, "--data", copy / "store", "--json").out)
    assert result["cer"] == pytest.approx(expected["cer"])
    resumed = Run(copy / "run", copy / "store")
    resumed.train("train.max_updates=14")
    assert [line["update"] for line in resumed.metrics("train")] == [14]
    assert (
        "Computing features" not in cli("train", "--config", ROOT / "tests/tiny.yaml", *resumed.overrides).err
    )


@pytest.mark.parametrize("arguments", ["model.pt", "model.pt decode.lm=lm.pt", "onnx", "ctranslate2"])
def test_a_released_export_and_language_model_give_the_same_text(arguments, monkeypatch):
    monkeypatch.chdir(ROOT / "tests/fixtures/exports-v1")
    expected = json.loads(Path("expected.json").read_text("utf-8"))
    clip, heard = soundfile.read(ROOT / expected["audio"], dtype="float32")[0], expected["heard"][arguments]
    found = kospeech.load(*arguments.split()).backend.decode_untimed([clip])[0].alternatives[0]
    assert (found.text, found.score) == (heard["text"], pytest.approx(heard["score"], abs=0.05))


def test_a_released_export_loses_its_corpus_when_it_is_exported_again(cli):
    released = ROOT / "tests/fixtures/exports-v1/model.pt"
    cli("export", "--checkpoint", released, "--out=again.pt")
    source = torch.load(released)["task"]["corpus"]["sources"][0].encode()
    assert source in released.read_bytes() and source not in Path("again.pt").read_bytes()
    assert torch.load("again.pt")["card"]["language_model"] is None


def test_a_checkpoint_opens_with_plain_torch_and_no_code(learnt):
    saved = torch.load(learnt.best, weights_only=True)
    assert (saved["format"], saved["version"]) == ("kospeech-checkpoint", 2)
    assert "ctc.weight" in saved["model"]


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return open, (str(self.path), "w")


@pytest.mark.parametrize(
    ("write", "expected"),
    [
        (
            lambda path: torch.save({"model": Trap(path.with_name("ran"))}, path),
            "pickled objects, which were not run",
        ),
        (
            lambda path: path.write_bytes(pickle.dumps(Trap(path.with_name("ran")))),
            "not a kospeech checkpoint",
        ),
        (lambda path: torch.save({"weight": torch.ones(1)}, path), "not a kospeech checkpoint"),
        (
            lambda path: (
                shutil.make_archive(path.with_suffix(""), "zip", ROOT / "configs")
                and path.with_suffix(".zip").rename(path)
            ),
            "not a kospeech",
        ),
        (lambda path: torch.save({"format": "kospeech-checkpoint", "version": 3}, path), "Upgrade kospeech"),
        (lambda path: None, "There is no checkpoint"),
    ],
)
def test_a_foreign_newer_or_pickled_file_is_refused_and_never_run(write, expected, tmp_path):
    write(tmp_path / "file.pt")
    with pytest.raises(KospeechError, match=expected):
        load_checkpoint(tmp_path / "file.pt")
    assert not (tmp_path / "ran").exists()


def test_averaging_takes_the_mean_of_one_run_s_weights(learnt, cli, tmp_path):
    cli("average", learnt.folder, "--best", "3", "--out", "mean.pt")
    biases = [
        load_checkpoint(learnt.folder / f"checkpoint_{n}.pt").weights["ctc.bias"] for n in (100, 200, 300)
    ]
    torch.testing.assert_close(load_checkpoint(tmp_path / "mean.pt").weights["ctc.bias"], sum(biases) / 3)
    assert "train.keep_best=4" in cli("average", learnt.folder, "--best", "4", "--out", "x.pt", status=2).err
    with pytest.raises(KospeechError, match="another model"):
        average_checkpoints([learnt.last, FIXTURES[0] / "run/checkpoint_last.pt"])
