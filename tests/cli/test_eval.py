import json
import shutil

import jiwer
import pytest
import torch

from kospeech.inference import SpeechModel
from tests.corpora.layouts import write
from tests.support import copy_sample, read_jsonl


@pytest.fixture
def evaluate(cli, learnt):
    return lambda *more, **options: cli("eval", "--checkpoint", learnt.last, "--out", "out", *more, **options)


@pytest.mark.parametrize("decoding", ["decode.ctc_weight=0", "decode.ctc_weight=1", "decode.beam=4"])
def test_a_model_learns_its_training_split(evaluate, decoding):
    assert json.loads(evaluate("--split", "train", "--json", decoding).out)["cer"] < 10


def test_the_score_agrees_with_jiwer_and_with_the_score_command(evaluate, cli, tmp_path):
    result = json.loads(evaluate("--json").out)
    pairs = read_jsonl(tmp_path / "out/test.jsonl")
    references, hypotheses = (
        [pair[side].replace(" ", "") for pair in pairs] for side in ("reference", "hypothesis")
    )
    assert result["cer"] == pytest.approx(100 * jiwer.cer(references, hypotheses))
    assert (result["utterances"], result["rejected"], result["rule"]) == (6, 0, "speechbrain")
    assert json.loads(cli("score", "out/test.ref", "out/test.hyp", "--json").out)["cer"] == result["cer"]


def test_references_keep_unknown_characters_and_a_rejected_clip_makes_the_score_partial(evaluate, tmp_path):
    source = write("ksponspeech", tmp_path / "source")
    next(source.rglob("*000001.pcm")).write_bytes(b"")
    printed = evaluate("--data", source, "--split", "train").out
    assert "똠방각하" in printed
    assert "the score is partial" in printed
    assert "partial" not in evaluate("--data", source).out


def test_recordings_with_no_splits_are_scored_whole(evaluate, tmp_path):
    source = (copy_sample(tmp_path, {"train": 12}) / "train").rename(tmp_path / "mine")
    assert json.loads(evaluate("--data", source, "--json").out)["utterances"] == 12


def test_scoring_one_side_of_the_pairs_against_the_other_is_warned_of(evaluate, tmp_path):
    assert "writes the spelling side" in evaluate("--rule", "kospeech").err
    assert (
        "only the pronunciation side"
        in evaluate("--data", write("kospeech_transcripts", tmp_path / "old")).err
    )


@pytest.mark.parametrize(
    ("mistake", "expected"),
    [
        ("--split=tset", "Did you mean 'test'"),
        ("--rule=x", "speechbrain"),
        ("model.encoder.size=4", "cannot be set"),
    ],
)
def test_a_mistake_gets_one_message(evaluate, mistake, expected):
    assert expected in evaluate(mistake, status=2).err


def test_a_deleted_cache_is_prepared_again(new_run, corpus, cli):
    run = new_run(corpus=corpus)
    run.train()
    before = json.loads(cli("eval", "--checkpoint", run.best, "--json").out)["cer"]
    shutil.rmtree(f"{run.folder}-cache")
    assert json.loads(cli("eval", "--checkpoint", run.best, "--json").out)["cer"] == before


def test_a_language_model_from_a_text_file_steers_the_search(evaluate, cli, learnt, tmp_path):
    def heard(*overrides):
        evaluate("decode.beam=8", *overrides)
        return [pair["hypothesis"] for pair in read_jsonl(tmp_path / "out/test.jsonl")]

    (tmp_path / "text.txt").write_bytes("물을 샀다\r\n".encode("cp949") * 100)
    cli("train_lm", "--checkpoint", learnt.last, "text.txt", "--order", "8", "--out", "lm.pt")
    steered = heard("decode.lm=lm.pt", "decode.lm_weight=50")
    assert ["물을 샀다"] * 6 == steered != heard() == heard("decode.lm=lm.pt", "decode.lm_weight=0")


def test_an_export_is_smaller_and_carries_its_language_model(evaluate, cli, learnt, store, tmp_path):
    cli("train_lm", "--checkpoint", learnt.last, "--out", "lm.pt")
    expected = json.loads(evaluate("--json", "decode.lm=transcripts", "decode.beam=3").out)["errors"]
    cli("export", "--checkpoint", learnt.last, "--out", "small.pt", "decode.lm=lm.pt", "decode.beam=3")
    (tmp_path / "lm.pt").unlink()
    assert (
        json.loads(cli("eval", "--checkpoint", "small.pt", "--data", store, "--json").out)["errors"]
        == expected
    )
    assert (tmp_path / "small.pt").stat().st_size < 0.6 * learnt.last.stat().st_size
    assert "would be lost" in cli("export", "--checkpoint", "small.pt", "--out", "small.pt", status=2).err


def test_the_report_stands_alone_and_keeps_transcripts_as_text(evaluate, tmp_path):
    source = copy_sample(tmp_path / "source", {"test": 2})
    for listing in source.rglob("*.trans.txt"):
        listing.write_text(listing.read_text("utf-8").replace("\n", " <script>$\\x{{7}}$\n"), "utf-8")
    evaluate("--data", source, "--report", "report.html")
    page = (tmp_path / "report.html").read_text("utf-8")
    assert "&lt;script&gt;" in page
    assert "<script" not in page
    assert page.count('src="') == page.count('src="data:') == 4
    assert all(part in page for part in ("95% interval", "Duration", "Speaker", "Finals", 'class="delete"'))


def test_naming_the_run_s_own_corpus_scores_the_test_split_that_was_drawn_from_it(new_run, cli, tmp_path):
    source = (copy_sample(tmp_path, {"train": 40}) / "train").rename(tmp_path / "mine")
    run = new_run("data.split_seed=3", "data.max_hours=0.004", corpus=source)
    run.train("train.max_updates=1")
    own, named = (
        cli("eval", "--checkpoint", run.best, "--json", *more).out for more in ((), ("--data", source))
    )
    assert json.loads(named) | {"speed": 0} == json.loads(own) | {"speed": 0}


def test_a_language_model_is_never_learnt_from_the_corpus_being_scored(new_run, corpus, cli, tmp_path):
    run = new_run("train.max_updates=1", corpus=corpus)
    run.train()
    shutil.rmtree(f"{run.folder}-cache")
    other = "--data", write("ksponspeech", tmp_path / "other"), "decode.lm=transcripts"
    assert "no longer in" in cli("eval", "--checkpoint", run.best, *other, status=2).err


def test_decoding_halves_a_batch_that_does_not_fit_in_memory(evaluate, monkeypatch):
    def cramped(model, encoded, frames, hints):
        if len(frames) > 2:
            raise torch.OutOfMemoryError
        return search(model, encoded, frames, hints)

    roomy, search = json.loads(evaluate("--json").out), SpeechModel.search
    monkeypatch.setattr(SpeechModel, "search", cramped)
    assert json.loads(evaluate("--json").out) | {"speed": 0} == roomy | {"speed": 0}


def test_hypotheses_that_it_has_no_record_of_are_kept_and_do_not_stop_a_score(learnt, cli, tmp_path):
    shutil.copy(learnt.best, "model.pt")
    (earlier := tmp_path / "model-eval/test.jsonl").parent.mkdir()
    earlier.write_text("{}")
    printed = cli("eval", "--checkpoint=model.pt", "--json")
    assert json.loads(printed.out)["utterances"] == 6 and "--overwrite" in printed.err
    assert earlier.read_text() == "{}"
