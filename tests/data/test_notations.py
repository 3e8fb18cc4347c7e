"""Each source is read in the notation that it is written in, for training and for scoring."""

import json
import shutil
from pathlib import Path

import pytest

from kospeech.cli.train_lm import _sentences
from kospeech.data.prepare.arrays import transcripts
from kospeech.data.store.speech import Store
from kospeech.tasks import SpeechTask
from kospeech.text.notation import NotationSettings, is_in_notation
from tests.data.recordings import numbered, recordings
from tests.support import read_jsonl

PROSE = {"a": "은행(서울)(본점)", "b": "A+", "c": "플랜 B/ 플랜 C", "d": "1) 첫째", "e": "디즈니+ 예/ 아니오"}
MARKED = {"m": "b/ (3시)/(세 시)에 봐*", "n": "(진짜) 좋아"}
WHOLE = "data.dev_share=0", "data.test_share=0", "data.max_rejected=1"


def texts_of(store, **asked):
    store = Store(Path(store))
    return dict(
        zip(map(store.id, range(len(store))), transcripts(store, NotationSettings(**asked)), strict=True)
    )


def test_each_source_keeps_its_own_notation_and_pair_order(cli):
    recordings(Path("books"), PROSE), recordings(Path("talks"), MARKED)
    recordings(Path("meetings"), {"x": "(네 시)/(4시)에", "y": "(티비)/(TV)"})
    said = cli("prepare", "books", "talks", "meetings", "--out=store", *WHOLE).out
    assert "of books: ordinary writing" in said and "of talks: AI Hub's marks" in said
    assert "of meetings: by their digits" in said and "Leftover marks: none" in said
    spelt = PROSE | {"m": "3시에 봐", "n": "진짜 좋아", "x": "4시에", "y": "TV"}
    assert texts_of("store") == texts_of("store", keep_punctuation=True) == spelt
    assert texts_of("store", pair_order="pronunciation_first") == spelt
    spoken = texts_of("store", notation="pronunciation")
    assert (spoken["m"], spoken["y"]) == ("세 시에 봐", "티비")


def test_a_notation_that_is_set_wins(cli):
    recordings(Path("books"), PROSE), recordings(Path("talks"), MARKED)
    assert "Notation of" not in cli("prepare", "books", "--out=a", *WHOLE, "text.notation=spelling").out
    cli("prepare", "books", "--out=b", *WHOLE)
    assert texts_of("a")["a"] == texts_of("b", notation="spelling")["a"] == "은행서울"
    cli("prepare", "talks", "--out=c", *WHOLE, "text.notation=plain")
    assert texts_of("c") == MARKED


def test_a_few_numbers_do_not_turn_the_pairs_of_a_dialect_round(cli):
    recordings(Path("dialect"), {"a": "(묵었나)/(먹었니) " * 10, "b": "(시 개)/(3개)"})
    cli("prepare", "dialect", "--out=store", *WHOLE)
    assert texts_of("store")["a"].startswith("묵었나")


def test_a_folder_keeps_the_pair_order_that_it_was_prepared_with(cli):
    recordings(Path("dialect"), {"a": "(묵었나)/(먹었니)"})
    cli("prepare", "dialect", "--out=store", *WHOLE, "text.pair_order=pronunciation_first")
    assert texts_of("store") == {"a": "먹었니"}


@pytest.mark.parametrize("settings", [(), ("text.pair_order=pronunciation_first",)])
def test_sets_463_and_464_get_their_pair_order_from_the_catalogue(settings, cli):
    (recordings(Path("source"), {"a": ""}) / "a.txt").unlink()
    said = {"form": "(티비)/(TV) 봐", "start": "0.1", "end": "0.9", "hangeulToNumber": None}
    Path("source/a.json").write_text(json.dumps({"utterance": [said]}))
    cli("prepare", "source", "--out=store", *WHOLE, *settings)
    assert list(texts_of("store").values()) == ["TV 봐"]


@pytest.mark.parametrize(
    "marked",
    [
        "가서.b/ 잤어",
        "그+그거",
        "&name1& 씨",
        "@이름1 님",
        "@웃음 네",
        "#이름# 씨",
        "(()) 샀다",
        "{laughing} 네",
        "(2개/(두 개)",
    ],
)
def test_any_sure_mark_shows_the_notation(marked):
    assert is_in_notation([marked, *numbered(500).values()])


def test_a_stray_pair_does_not_make_much_ordinary_writing_notation():
    assert not is_in_notation(["(남)/(여)", *PROSE.values(), *numbered(500).values()])
    assert not is_in_notation([*PROSE.values(), "R&B와 Q&A", "#맛집 #여행", "kim@mail.com", "b/c", "1+1"])


def test_ordinary_writing_is_scored_as_it_is_written(cli, new_run, tmp_path):
    texts = {f"{split}/{split}{n}": PROSE[n] for split in ("train", "dev", "test") for n in PROSE}
    run = new_run("train.max_updates=1", corpus=recordings(tmp_path / "books", texts))
    run.train()
    result = json.loads(cli("eval", "--checkpoint", run.last, "--json", "--out=out").out)
    assert [row["reference"] for row in read_jsonl("out/test.jsonl")] == list(PROSE.values())
    again = json.loads(cli("score", "out/test.ref", "out/test.hyp", "--json").out)
    assert again["cer"] == result["cer"]


def test_each_source_is_scored_in_its_own_notation(cli, new_run):
    for name, texts in ("books", PROSE), ("talks", MARKED):
        recordings(Path(name), {f"{split}/{split}{n}": texts[n] for split in ("train", "dev") for n in texts})
    run = new_run("train.max_updates=1", "data.test_share=0", corpus="[books, talks]")
    right = {f"dev{n}": text for n, text in (PROSE | {"m": "3시에 봐", "n": "진짜 좋아"}).items()}
    task = SpeechTask.set_up(run.recipe(), 0)
    assert task.evaluate(right).metrics["cer"] == 0 < task.evaluate(right | {"devb": "A"}).metrics["cer"]
    run.train()
    for _ in range(2):  # The second must know the files of the first for its own.
        cli("eval", "--checkpoint", run.last, "--split=dev", "--out=out")
    assert {row["id"]: row["reference"] for row in read_jsonl("out/dev.jsonl")} == right


def test_the_notation_of_a_run_is_not_that_of_another_corpus(cli, new_run):
    run = new_run("train.max_updates=1", "text.notation=spelling")
    run.train()
    cli("eval", "--checkpoint", run.last, "--data", recordings(Path("books"), PROSE), "--out=out")
    assert [row["reference"] for row in read_jsonl(*Path("out").glob("*.jsonl"))] == list(PROSE.values())


def test_a_pair_with_no_slash_is_notation_and_one_stray_sign_is_not():
    assert is_in_notation(["오늘 (3시)(세 시)에 만나요", "네"]) and is_in_notation(["(세 시)(3시)에"])
    for filler in (30, 300):
        assert not is_in_notation([*["네"] * filler, "은행(서울)(본점)", "성적은 A+", "부모/(보호자) 서명"])


def test_the_pair_order_of_a_run_is_not_that_of_another_corpus(cli, new_run):
    (run := new_run("train.max_updates=1", "text.pair_order=pronunciation_first")).train()
    recordings(Path("talks"), {"a": "(5시)/(다섯 시)"})
    cli("eval", "--checkpoint", run.last, "--data=talks", "--split=all", "--out=out")
    assert [row["reference"] for row in read_jsonl("out/talks-all.jsonl")] == ["5시"]


def test_a_run_resumes_under_its_notation_when_its_cache_has_gone(cli, new_run):
    recordings(Path("books"), PROSE)
    run = new_run(*WHOLE, corpus=Path("books"))
    run.train("train.max_updates=1", "text.notation=spelling")
    shutil.rmtree(f"{run.folder}-cache")
    assert run.train("train.max_updates=2").updates == 2


@pytest.mark.parametrize(
    ("lines", "read"),
    [(["b/ (3시)/(세 시)에", "이제/ 학교* 가"], ["3시에", "이제 학교 가"]), (["성적은 A+"], ["성적은 A+"])],
)
def test_a_text_for_a_language_model_is_decided_as_a_whole(lines, read, tmp_path):
    (tmp_path / "text.txt").write_text("\n".join(lines), "utf-8")
    assert list(_sentences(tmp_path / "text.txt", NotationSettings())) == read
