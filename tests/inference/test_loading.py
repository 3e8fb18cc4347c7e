import json
import subprocess
import sys

import pytest
import torch

import kospeech
from kospeech import KospeechError
from tests.support import ROOT

CLIP = min((ROOT / "data/sample/dev").rglob("*.opus"))
RELEASED = ROOT / "tests/fixtures/v1/run/checkpoint_last.pt"

PROGRAM = """
import ctypes, json, os, random, sys
import numpy, torch

def state():
    draws = torch.get_rng_state().tolist(), numpy.random.get_state()[1].tolist(), random.getstate()
    return draws, torch.get_num_threads(), {key: os.environ.get(key) for key in CACHES}

CACHES = "LRU_CACHE_CAPACITY", "ONEDNN_PRIMITIVE_CACHE_CAPACITY"
for key in CACHES:
    os.environ.pop(key, None)
before = state()
import kospeech
text = kospeech.load(sys.argv[1]).transcribe(sys.argv[2])
packages = {name.split(".")[1] for name in sys.modules if name.startswith("kospeech.")}
print(json.dumps({"text": text, "packages": sorted(packages), "unchanged": state() == before}))
"""


def test_transcribing_imports_nothing_that_trains_and_changes_nothing_in_the_process(learnt, cli, tmp_path):
    cli("export", "--checkpoint", learnt.best, "--out", "model.pt", "decode.lm=transcripts")
    for checkpoint in (tmp_path / "model.pt", RELEASED):
        found = json.loads(
            subprocess.check_output([sys.executable, "-c", PROGRAM, checkpoint, CLIP], cwd=ROOT)
        )
        unwanted = {"training", "tasks", "optim", "criteria", "corpora", "data", "translation", "whisper"}
        assert found["text"]
        assert unwanted.isdisjoint(found["packages"])
        assert found["unchanged"]


def test_an_override_about_the_corpus_is_still_checked_and_changes_no_text(learnt):
    texts = [kospeech.load(learnt.best, *more).transcribe(CLIP) for more in ([], ["loader.workers=1"])]
    assert texts[0] == texts[1]
    with pytest.raises(KospeechError, match=r"Did you mean 'loader\.workers'"):
        kospeech.load(learnt.best, "loader.wokers=1")


@pytest.mark.parametrize(
    ("criterion", "heads"),
    [
        ({"name": "joint", "ctc_weight": None}, {"ctc", "decoder"}),
        ({"name": "joint", "ctc_weight": 0.0}, {"decoder"}),
        ({"name": "joint", "ctc_weight": 1.0}, {"ctc"}),
        ({"name": "cross_entropy"}, {"decoder"}),
        ({"name": "of_a_plug_in"}, {"ctc", "decoder"}),
    ],
)
def test_a_checkpoint_that_does_not_list_its_trained_heads_has_them_derived(criterion, heads, tmp_path):
    saved = torch.load(RELEASED)
    saved["config"]["criterion"] = criterion
    torch.save(saved, tmp_path / "old.pt")
    assert kospeech.load(tmp_path / "old.pt").backend.heads.keys() == heads


def test_a_head_that_was_not_trained_is_not_used(new_run):
    run = new_run("criterion.name=cross_entropy", "train.max_updates=1")
    run.train()
    assert torch.load(run.last)["card"]["trained_heads"] == ["decoder"]
    assert "align" not in kospeech.load(run.last).backend.can
    for setting in ("decode.ctc_weight=0.5", "decode.search=ctc_greedy"):
        with pytest.raises(KospeechError, match=f"{setting} needs a CTC output"):
            kospeech.load(run.last, setting)


def test_another_search_drops_the_saved_settings_that_it_lacks_and_refuses_new_ones(learnt, store, cli):
    cli("export", "--checkpoint", learnt.best, "--out", "model.pt", "decode.beam=3", "decode.lm=transcripts")
    command = "eval", "--checkpoint=model.pt", f"--data={store}", "--split=train", "decode.search=ctc_greedy"
    result = json.loads(cli(*command, "--json").out)
    assert result["search"] == {"search": "ctc_greedy", "max_tokens_per_second": 30}
    assert result["cer"] < 30
    assert kospeech.load("model.pt", "decode.search=ctc_greedy").backend.card.language_model is None
    assert "decode.beam=3 has no effect" in cli(*command, "decode.beam=3", status=2).err


@pytest.mark.parametrize("key", ["train.devices", "plugins_x", "decoder.beam", "model.name"])
def test_a_key_that_only_begins_like_a_changeable_one_is_refused(key):
    with pytest.raises(KospeechError, match=f"'{key}' cannot be set"):
        kospeech.load(RELEASED, f"{key}=cpu")


def test_a_baseline_with_a_search_that_has_no_beam_keeps_it_with_a_warning(learnt, cli):
    cli("export", "--checkpoint", learnt.best, "--out", "greedy.pt", "decode.search=ctc_greedy")
    printed = cli("eval", "--checkpoint", learnt.best, "--baseline=greedy.pt", "decode.beam=2", "--json")
    assert json.loads(printed.out)["baseline"]["search"]["search"] == "ctc_greedy"
    assert "the two searches are compared" in printed.err


def test_a_precision_that_was_chosen_for_a_gpu_does_not_stop_a_cpu(learnt, tmp_path):
    saved = torch.load(learnt.last)
    saved["card"]["settings"]["decode"]["precision"] = "fp16"
    torch.save(saved, tmp_path / "half.pt")
    assert kospeech.load(tmp_path / "half.pt", device="cpu").backend.precision == "fp32"
    with pytest.raises(KospeechError, match=r"no fast fp16\. Set decode\.precision="):
        kospeech.load(learnt.last, "train.device=cpu", "decode.precision=fp16")
