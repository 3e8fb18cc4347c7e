import json
import re
import shutil
import unicodedata

import numpy as np
import pytest

from kospeech import KospeechError
from kospeech.data import BatchingSettings, Lengths, plan_epoch
from kospeech.training import load_recipe
from kospeech.translation import numbers
from kospeech.translation.settings import PairTextSettings
from kospeech.translation.store import PairStore
from tests.support import ROOT, read_jsonl
from tests.translation.support import write_pairs

TEXT = "task=translation"
SAVINGS = {
    "BOM and CRLF": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "CP949": lambda text: text.encode("cp949"),
    "UTF-16": lambda text: text.encode("utf-16"),
    "decomposed": lambda text: unicodedata.normalize("NFD", text).encode(),
    "no last newline": lambda text: text.rstrip().encode(),
    "blank lines at the end": lambda text: (text + "\n" * (len(text) % 5)).encode(),
    "stray spaces": lambda text: text.replace(" ", " \t\u2028").replace("\n", " \n").encode(),
}


@pytest.mark.parametrize("saving", SAVINGS)
def test_files_as_people_save_them_give_the_same_store(saving, pairs, line_files, cli, tmp_path):
    cli("prepare", line_files, TEXT, "--out", "clean")
    cli(
        "prepare",
        write_pairs(tmp_path / "saved", pairs, ("SRC", "tgt.txt"), SAVINGS[saving]),
        TEXT,
        "--out",
        "store",
    )
    assert PairStore(tmp_path / "store").fingerprint == PairStore(tmp_path / "clean").fingerprint
    assert PairStore(tmp_path / "store").pairs("dev") == pairs["dev"]


def test_files_of_unequal_length_are_refused_with_both_counts(pairs, cli, tmp_path):
    folder = write_pairs(tmp_path / "lines", pairs)
    shutil.copy(folder / "test.tgt", folder / "train.tgt")
    message = cli("prepare", folder, TEXT, "--out", "store", status=2).err
    assert re.search(r"train\.src has 40 lines, but .*train\.tgt has 8", message)
    (folder / "train.tgt").unlink()
    assert "train.src has no partner" in cli("prepare", folder, TEXT, "--out", "store", status=2).err


def test_a_blank_side_or_a_huge_line_costs_that_pair_and_keeps_the_rest_aligned(pairs, cli, tmp_path):
    train = [("", "", ""), ("", "외톨이", ""), ("", "가" * 2000, "나"), *pairs["train"]]
    cli("prepare", write_pairs(tmp_path / "lines", pairs | {"train": train}), TEXT, "--out", "store")
    assert [pair[1:] for pair in PairStore(tmp_path / "store").pairs("train")] == [
        p[1:] for p in pairs["train"]
    ]
    rejected = read_jsonl(tmp_path / "store/rejected.jsonl")
    assert [(one["id"], one["reason"]) for one in rejected] == [
        ("train-2", "empty side"),
        ("train-3", "too long"),
    ]


def test_an_unknown_direction_is_asked_for_and_missing_splits_are_drawn(pairs, cli, tmp_path):
    folder = write_pairs(tmp_path / "lines", {"train": pairs["train"] * 2}, ("ko", "en"))
    assert "data.source=" in cli("prepare", folder, TEXT, "--out", "store", status=2).err
    found = json.loads(cli("prepare", folder, TEXT, "data.source=en", "--out", "store", "--json").out)
    assert found["splits"] == {"train": 72, "dev": 4, "test": 4}
    sources = [
        {pair.source for pair in PairStore(tmp_path / "store").pairs(split)} for split in found["splits"]
    ]
    assert set.union(*sources) == {pair.target for pair in pairs["train"]}
    assert sum(map(len, sources)) == 40


@pytest.mark.parametrize("joint", [False, True])
@pytest.mark.parametrize("unit", ["word", "character", "subword"])
def test_each_dictionary_spells_its_side_of_train(unit, joint, pairs, line_files, cli, tmp_path):
    cli("prepare", line_files, TEXT, "--out", "store")
    sides = PairStore(tmp_path / "store").training_sides(PairTextSettings(unit=unit, joint=joint), 1)
    assert (sides[0].tokenizer.tokens == sides[1].tokenizer.tokens) == joint
    for place, (tokenizer, ids, lengths) in enumerate(sides, 1):
        texts = [tokenizer.decode(row.tolist()) for row in np.split(ids, lengths.cumsum()[:-1])]
        assert texts == [pair[place] for pair in pairs["train"]]


def test_several_processes_write_the_ids_that_one_does(line_files, cli, tmp_path, monkeypatch):
    monkeypatch.setattr("kospeech.translation.store.LINES_PER_JOB", 7)
    for workers in (1, 2):
        cli("prepare", line_files, TEXT, "text.unit=subword", f"data.workers={workers}", "--out", workers)
    one, two = (dict(np.load(next(tmp_path.glob(f"{workers}/ids-*/train.npz")))) for workers in (1, 2))
    np.testing.assert_equal(one, two)


def test_a_speech_corpus_gives_pronunciation_to_spelling_pairs(cli, tmp_path):
    cli("prepare", ROOT / "data/sample", TEXT, "--out", "store")
    store = PairStore(tmp_path / "store")
    assert store.sizes == {"train": 720, "dev": 48, "test": 72}
    assert any("세 시에" in source and "3시에" in target for _, source, target in store.pairs("train"))


def test_a_half_written_store_and_a_folder_of_other_files_are_refused(line_files, cli, tmp_path):
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine/train.jsonl").write_text("mine")
    assert "not part of a store" in cli("prepare", line_files, TEXT, "--out", "mine", status=2).err
    (header := tmp_path / "store/pairs.json").parent.mkdir()
    claim = {"format": "kospeech-pairs", "version": 1, "sources": [str(line_files)], "key": None}
    header.write_text(json.dumps(claim))
    assert "half prepared" in cli("train", "--config", "spoken_to_written", "data.corpus=store", status=2).err
    cli("prepare", line_files, TEXT, "--out", "store")
    assert PairStore(tmp_path / "store").key


def test_held_out_sentences_have_only_numbers_that_train_lacks():
    splits = numbers.generate_number_pairs().splits
    found = {split: [set(re.findall(r"\d+", pair.target)) for pair in splits[split]] for split in splits}
    trained = set().union(*found["train"])
    assert all(some and trained.isdisjoint(some) for some in found["dev"] + found["test"])


def test_numbers_are_read_as_in_korean():
    assert [numbers.read_sino(n) for n in (1, 30, 115, 10_000, 110_001, 35_000)] == [
        "일", "삼십", "백십오", "만", "십일만 일", "삼만 오천",
    ]  # fmt: skip
    assert [numbers.read_native(n) for n in (3, 20, 21, 99)] == ["세", "스무", "스물한", "아흔아홉"]


@pytest.mark.parametrize("strategy", ["audio", "joint"])
def test_neither_side_of_a_batch_passes_the_cap_on_tokens(strategy):
    lengths = Lengths(*np.random.default_rng(0).integers(1, 60, (2, 2000)))
    plan = plan_epoch(lengths, BatchingSettings(strategy=strategy, max_tokens=300), 1, 0)
    assert sorted(np.concatenate(plan)) == list(range(2000))
    assert max(len(rows) * max(*lengths.source[rows], *lengths.target[rows] + 1) for rows in plan) <= 300


@pytest.mark.parametrize(
    ("config", "setting"),
    [
        ("spoken_to_written", "batching.max_seconds=auto"),
        ("spoken_to_written", "model.name=ctc"),
        ("las", "batching.max_tokens=100"),
        ("las", "model.name=text_to_text"),
    ],
)
def test_a_setting_of_the_other_task_is_refused(config, setting):
    with pytest.raises(KospeechError, match=setting.split("=")[0]):
        load_recipe(config, [setting])


def test_test_splits_of_other_names_leave_train_whole(pairs, cli, tmp_path):
    folder = write_pairs(
        tmp_path / "lines", {"train": pairs["train"], "dev": pairs["dev"], "eval_clean": pairs["test"]}
    )
    found = json.loads(cli("prepare", folder, TEXT, "--out", "store", "--json").out)
    assert found["splits"] == {"train": 40, "dev": 6, "eval_clean": 8}


def test_a_store_is_not_taken_for_the_other_direction_nor_a_file_for_its_folder(line_files, cli):
    cli("prepare", line_files, TEXT, "--out", "store")
    reverse = "data.corpus=store", "data.source=tgt", "data.target=src"
    assert "data.source=src, not tgt" in cli("train", "--config", "spoken_to_written", *reverse, status=2).err
    assert (
        "name the one folder"
        in cli("prepare", line_files / "train.src", TEXT, "--out", "other", status=2).err
    )
