"""What `eval` says so that its score is not set against an unlike one."""

import json
import shutil
from pathlib import Path

import pytest
import torch

from tests.support import as_version_1


def test_text_json_and_report_give_the_search_settings(cli, learnt):
    command = "eval", "--checkpoint", learnt.last, "decode.beam=3", "decode.length_penalty=0.5", "--out=out"
    described = "beam 3, length_penalty 0.5, max_repeats none, ctc_weight 0.5, lm none"
    assert described in cli(*command, "--report=r.html").out
    assert described in Path("r.html").read_text("utf-8")
    search = json.loads(cli(*command, "--json").out)["search"]
    assert (search["beam"], search["ctc_weight"]) == (3, 0.5)


def test_a_baseline_gets_the_same_clips_and_beam_and_the_paired_test(cli, learnt, corpus):
    cli(
        "export",
        "--checkpoint",
        learnt.folder / "checkpoint_100.pt",
        "--out=early.pt",
        "decode.beam=9",
        "decode.ctc_weight=0",
        "decode.max_tokens_per_second=3",
    )
    settings = "--split=train", "decode.beam=2"
    command = "eval", "--checkpoint", learnt.last, "--baseline=early.pt", *settings, "--out=late"
    both = json.loads(cli(*command, "--json").out)
    cli("eval", "--checkpoint=early.pt", "--data", corpus, *settings, "--out=early", "data.cache_dir=cache")
    (early,) = Path("early").glob("*.hyp")
    scored = json.loads(cli("score", "late/train.ref", "late/train.hyp", "--against", early, "--json").out)
    assert both["comparison"] == scored["comparison"]
    assert both["cer"] == scored["cer"] < both["baseline"]["cer"] == scored["against"]["cer"]
    assert [both["baseline"]["search"][key] for key in ("beam", "ctc_weight")] == [2, 0]
    assert "Verdict     the model is better" in cli(*command).out


@pytest.mark.parametrize("recorded", [True, False], ids=["by its record", "by its store"])
def test_clips_that_the_model_trained_on_are_counted(recorded, cli, learnt, corpus, tmp_path):
    saved = as_version_1(learnt.last)
    if not recorded:
        del saved["task"]["trained_on"]
    torch.save(saved, tmp_path / "model.pt")
    source = shutil.copytree(corpus / "test", tmp_path / "mixed/test")
    shutil.copytree(corpus / "train", source / "more")
    printed = cli("eval", "--checkpoint=model.pt", "--data=mixed", "--json")
    assert json.loads(printed.out)["trained_on"] == 25
    assert "trained on 25 of the 31 clips in test" in printed.err
    assert "trained on" not in cli("eval", "--checkpoint=model.pt").err
