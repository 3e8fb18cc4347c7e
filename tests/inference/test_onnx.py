import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
import sherpa_onnx
import torch

import kospeech
from kospeech import KospeechError
from kospeech.cli import main
from kospeech.text.hangul import from_jamo
from tests.support import ROOT, clips_in, contents

GREEDY = "decode.search=ctc_greedy"


@pytest.fixture(scope="module")
def exported(learnt, tmp_path_factory):
    out = tmp_path_factory.mktemp("onnx") / "모델"
    assert main(["export", f"--checkpoint={learnt.best}", "--format=onnx", f"--out={out}"]) == 0
    return out


def texts(model, clips, *overrides):
    return [segment.text for segment in kospeech.load(model, *overrides).backend.decode(clips)]


@pytest.mark.parametrize(
    "search",
    [[GREEDY], ["decode.ctc_weight=1", "decode.beam=3", "decode.lm=lm.pt"]],
    ids=["greedy", "beam"],
)
def test_an_export_gives_the_text_and_the_word_times_of_its_checkpoint(learnt, exported, corpus, search, cli):
    clips = clips_in(corpus / "train", 8)
    cli("train_lm", "--checkpoint", learnt.best, "--out=lm.pt")
    ours, theirs = (kospeech.load(model, *search).backend.decode(clips) for model in (learnt.best, exported))
    assert len({one.text for one in ours}) == 8
    timed = [[(word.text, word.start) for one in side for word in one.words] for side in (ours, theirs)]
    assert timed[0] == timed[1] != []


def test_sherpa_onnx_gives_our_text(exported, corpus):
    clips, found = clips_in(corpus / "train", 8), []
    sherpa = sherpa_onnx.OfflineRecognizer.from_omnilingual_asr_ctc(
        str(exported / "model.onnx"), str(exported / "tokens.txt")
    )
    for clip in clips:
        (stream := sherpa.create_stream()).accept_waveform(16000, clip)
        sherpa.decode_stream(stream)
        found.append(" ".join(from_jamo(stream.result.text).split()))
    # It takes away a clip's loudness, to which a model that learnt by heart is sensitive.
    assert found == texts(exported, [(clip - clip.mean()) / clip.std() for clip in clips], GREEDY)
    assert sum(map(str.__eq__, found, texts(exported, clips, GREEDY))) >= 5


def test_the_example_runs_the_graph_without_torch(exported, corpus):
    clip = sorted((corpus / "train").rglob("*.opus"))[0]
    script = "import runpy, sys; sys.modules['torch'] = None; runpy.run_path(sys.argv.pop(1))"
    command = [sys.executable, "-c", script, ROOT / "docs/examples/run_onnx.py", exported, clip]
    printed = subprocess.run(command, capture_output=True, encoding="utf-8", check=True).stdout
    assert printed.strip() == kospeech.load(exported, GREEDY).transcribe(clip) != ""


def test_the_export_names_no_file_of_this_machine(exported, corpus, learnt):
    held = b"".join(contents(exported).values())
    assert [path for path in (ROOT, corpus, learnt.folder) if str(path).encode() in held] == []


def test_eval_scores_an_int8_export_beside_its_checkpoint(learnt, cli):
    printed = cli("export", "--checkpoint", learnt.best, "--format=onnx", "--int8", "--out=small", GREEDY).out
    assert "agrees with the checkpoint" in printed
    arguments = "--split=train", "--baseline", learnt.best, "--report=report.html", "--json"
    figures = json.loads(cli("eval", "--checkpoint=small", *arguments).out)
    greedy = json.loads(
        cli("eval", "--checkpoint", learnt.best, "--split=train", "--out=x", "--json", GREEDY).out
    )
    assert figures["cer"] == pytest.approx(greedy["cer"], abs=3)
    assert figures["baseline"]["trained_on"] == figures["utterances"]


@pytest.mark.parametrize(
    "model",
    [
        (
            "model.subsampler={name: vgg, channels: 2}",
            "model.encoder={name: listener, size: 8, layers: 2, pyramid: 1, cell: gru}",
        ),
        (
            "model.subsampler={name: conv2d, channels: 2}",
            "model.encoder={name: conformer, size: 16, layers: 1, window: 3, norm: utterance}",
        ),
    ],
    ids=["gru", "conformer"],
)
def test_a_graph_gives_the_checkpoints_scores_at_any_length(new_run, cli, model):
    (run := new_run(*model, "train.max_updates=1")).train()
    cli("export", "--checkpoint", run.last, "--format=onnx", "--out=out")
    ours, theirs = (kospeech.load(path, GREEDY).backend for path in (run.last, "out"))
    for length in (1, 159, 700, 16_000, 16_161, 16_480, 99_999):
        clip = np.random.default_rng(length).normal(0, 0.1, length).astype(np.float32)
        clip[length // 2 + 1 :] = 0
        with torch.no_grad():
            wanted = ours.heads["ctc"](ours.recognize([clip])[0].steps).log_softmax(-1).numpy()
        np.testing.assert_allclose(theirs.scores(clip), wanted, atol=0.03)


def test_an_export_that_gives_other_text_is_not_called_a_success(learnt, cli, monkeypatch):
    monkeypatch.setattr("kospeech.export.ctc_graph._at_usual_level", lambda samples: samples.flip(1))
    printed = cli("export", "--checkpoint", learnt.best, "--format=onnx", "--out=out", status=2)
    assert "Do not use out" in printed.err and "Wrote" not in printed.out


def test_an_export_replaces_no_file_that_was_edited_and_is_not_exported_again(
    learnt, exported, cli, tmp_path
):
    folder = shutil.copytree(exported, tmp_path / "out")
    (folder / "tokens.txt").write_text("mine 0")
    before, command = contents(folder), ("export", "--checkpoint", learnt.best, "--format=onnx")
    assert "tokens.txt already exists" in cli(*command, "--out=out", status=2).err
    assert "--half is not for" in cli(*command, "--out=new", "--half", status=2).err
    assert "already an export" in cli("export", "--checkpoint=out", "--out=new.pt", status=2).err
    assert contents(folder) == before


def test_a_damaged_graph_is_named(exported, tmp_path):
    folder = shutil.copytree(exported, tmp_path / "out")
    (folder / "model.onnx").write_bytes(b"\x08" * 99)
    with pytest.raises(KospeechError, match=r"Cannot load .*model\.onnx"):
        kospeech.load(folder)


def test_the_card_is_json_that_describes_the_graph_and_that_counts_when_it_is_edited(exported, tmp_path):
    path = shutil.copytree(exported, tmp_path / "out") / "kospeech.json"
    card = json.loads(path.read_text("utf-8"))
    assert (card["settings"]["model"], card["trained_heads"]) == ({"name": "onnx", "live": False}, ["ctc"])
    card["settings"]["decode"]["beam"] = 7
    path.write_text(json.dumps(card), "utf-8-sig")
    assert kospeech.load(path.parent).beam == 7
    for text, problem in (
        ("{", "is not JSON"),
        ("[]", "is not the card"),
        (json.dumps(card)[:-1] + ', "notation": 1}', "notation"),
    ):
        path.write_text(text)
        with pytest.raises(KospeechError, match=problem):
            kospeech.load(path.parent)


def test_a_graph_cannot_be_trained(new_run):
    with pytest.raises(KospeechError, match="cannot be trained"):
        new_run("model.name=onnx").train()
