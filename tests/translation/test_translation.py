import io
import json
import math
import shutil
import subprocess
import sys

import pytest
import torch

import kospeech
from kospeech.formats.checkpoints import load_checkpoint
from tests.support import NO_DROPOUT, ROOT, assert_identical, finish, load_trained, read_jsonl
from tests.translation.support import TINY, TextRun, write_pairs


def test_each_architecture_learns_and_logs_its_perplexity(learnt_text, cli):
    result = json.loads(cli("eval", "--checkpoint", learnt_text.last, "--split", "train", "--json").out)
    assert result["exact_match"] >= 90
    assert result["bleu"] >= 90
    last = learnt_text.metrics("train")[-1]
    assert last["perplexity"] == pytest.approx(math.exp(last["nll_loss"]))
    assert last["nll_loss"] < last["loss"]


def test_bleu_comes_last_and_equals_that_of_sacrebleus_command(learnt_text, pairs, cli, tmp_path):
    write_pairs(tmp_path / "half-known", {"dev": [*pairs["train"][:6], *pairs["dev"]]})
    command = "eval", "--checkpoint", learnt_text.last, "--data=half-known", "--out=out", "--split", "valid"
    lines, result = cli(*command).out.splitlines(), json.loads(cli(*command, "--json").out)
    stem = "out/half-known-dev"
    sacrebleu = [sys.executable, "-m", "sacrebleu", f"{stem}.ref", "-i", f"{stem}.hyp", "-b", "-w", "6"]
    assert 0 < result["bleu"] == pytest.approx(float(subprocess.check_output(sacrebleu)), abs=1e-6)
    assert lines[-1].startswith(f"BLEU {result['bleu']:.2f}")
    first = read_jsonl(f"{stem}.jsonl")[0]
    written = f"{first['score']:.4f}\t{first['hypothesis']}"
    assert lines[:3] == [f"S-0\t{first['source']}", f"T-0\t{first['reference']}", f"H-0\t{written}"]


def test_a_sentence_has_the_same_loss_and_text_alone_and_in_a_batch(learnt_text, pairs):
    translator, sources = kospeech.load_translator(learnt_text.last), [pair.source for pair in pairs["test"]]
    together = translator.translate_all(sources)
    assert [found.text for found in together] == [translator.translate(source) for source in sources]
    trained = load_trained(learnt_text.last)
    batch = trained.task.set_up(trained.recipe, 1).train_set.fetch(list(range(5)), 0)
    alone = sum(trained.task.loss(trained.model.network, batch.take([row])).total for row in range(5))
    torch.testing.assert_close(trained.task.loss(trained.model.network, batch).total, alone)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp949", "utf-16"])
def test_piped_lines_are_answered_line_for_line(encoding, learnt_text, pairs, cli, monkeypatch):
    first, second = (pair.source for pair in pairs["train"][:2])
    monkeypatch.setattr("kospeech.cli.translate.CHUNK_BYTES", 7)
    monkeypatch.setattr(
        "sys.stdin", io.TextIOWrapper(io.BytesIO(f"{first}\r\n\r\n{second}".encode(encoding)))
    )
    translator = kospeech.load_translator(learnt_text.last)
    expected = f"{translator.translate(first)}\n\n{translator.translate(second)}\n"
    assert cli("translate", "--checkpoint", learnt_text.last).out == expected


def test_postprocessing_rewrites_a_transcript_and_each_command_wants_its_own_model(learnt_text, cli):
    speech, clip = (
        ROOT / "tests/fixtures/v1/run/checkpoint_last.pt",
        next((ROOT / "data/sample/dev").rglob("*.opus")),
    )
    heard, translator = kospeech.load(speech).recognize(clip), kospeech.load_translator(learnt_text.last)
    expected = " ".join(translator.translate(segment.text) for segment in heard.segments)
    command = "transcribe", "--checkpoint", speech, clip, "--postprocess"
    assert "" != heard.text != expected
    assert cli(*command, learnt_text.last).out == f"{clip}\t{expected}\n"
    assert "a translation model is needed" in cli(*command, speech, status=2).err
    assert "kospeech translate" in cli("transcribe", "--checkpoint", learnt_text.last, clip, status=2).err


@pytest.mark.parametrize(("metric", "best", "updates"), [("bleu", 2, 4), ("cer", 1, 3)])
def test_the_metric_chooses_the_best_checkpoint_and_drives_patience(
    metric, best, updates, line_files, tmp_path, monkeypatch, capsys
):
    scores = iter([5.0, 9.0, 7.0, 6.0, 8.0])
    monkeypatch.setattr("kospeech.translation.task.score_sentences", lambda *_: {metric: next(scores)})
    run = TextRun(tmp_path / "run", line_files, *TINY)
    result = run.train(f"score.metric={metric}", "train.eval_every=1", "train.patience=2")
    assert (result.updates, result.best_score) == (updates, [5, 9][best - 1])
    assert load_checkpoint(run.best).training["state"]["update"] == best
    assert "  HYP" in capsys.readouterr().err


def test_a_resume_is_exact(line_files, tmp_path):
    run = TextRun(tmp_path / "run", line_files, *TINY, "train.accumulate=2")
    run.train()
    weights, metrics = run.weights(), run.metrics()
    for name in ("8", "last", "best"):
        (run.folder / f"checkpoint_{name}.pt").unlink()
    run.train()
    assert_identical(run.weights(), weights)
    assert run.metrics() == metrics


def test_two_ranks_learn_and_score_as_one_process_does(line_files, tmp_path):
    settings = *TINY, *NO_DROPOUT, "optimizer={name: adamw, eps: 1e-3}", "decode.batch_tokens=60"
    one, two = (TextRun(tmp_path / name, line_files, *settings) for name in ("one", "two"))
    one.train("train.accumulate=2")
    finish(two.start(torchrun=["--nproc-per-node=2"]))
    torch.testing.assert_close(two.weights(), one.weights(), atol=1e-5, rtol=0)
    assert two.metrics("dev") == one.metrics("dev")


def test_without_sacrebleu_the_message_names_the_extra(learnt_text, cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "sacrebleu", None)
    assert (
        "kospeech[bleu]" in cli("train", "--config", "spoken_to_written", "score.metric=bleu", status=2).err
    )
    printed = cli("eval", "--checkpoint", learnt_text.last, "--json")
    assert "kospeech[bleu]" in printed.err
    assert json.loads(printed.out)["bleu"] is None


@pytest.mark.parametrize("release", ["v1", "a948b38"])
def test_a_store_and_a_checkpoint_of_format_version_1_open_and_resume(release, cli, tmp_path):
    shutil.copytree(ROOT / "tests/fixtures" / release / "translation", tmp_path, dirs_exist_ok=True)
    command = "eval", "--checkpoint", "run/checkpoint_last.pt", "--data", "store", "--out", "out"
    cli(*command)
    found, expected = (read_jsonl(tmp_path / name) for name in ("out/store-test.jsonl", "expected.jsonl"))
    assert found == [record | {"score": pytest.approx(record["score"], abs=1e-3)} for record in expected]
    assert TextRun(tmp_path / "run", tmp_path / "store", *TINY).train("train.max_updates=9").updates == 9


def test_another_corpus_with_no_test_split_is_scored_whole(learnt_text, pairs, cli, tmp_path):
    folder = write_pairs(tmp_path / "other", {"train": pairs["train"]})
    result = json.loads(cli("eval", "--checkpoint", learnt_text.last, "--data", folder, "--json").out)
    assert (result["split"], result["sentences"]) == ("all", 40)


def test_a_line_too_long_for_the_model_is_translated_in_pieces(learnt_text, pairs):
    source = pairs["train"][0].source
    translator = kospeech.load_translator(learnt_text.last, f"data.max_characters={len(source) + 1}")
    assert translator.translate(f"{source} {source}") == " ".join([translator.translate(source)] * 2)
