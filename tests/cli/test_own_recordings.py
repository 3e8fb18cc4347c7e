import json
import random
import shutil
from pathlib import Path

import numpy as np
import pytest
import soundfile

from kospeech.alignment import Sentence, read_script
from kospeech.alignment.aligning import align_words
from kospeech.data.store import Store
from kospeech.data.subsets import weighted
from kospeech.files.writing import write_json_lines
from kospeech.inference import Word
from kospeech.tasks import SpeechTask
from tests.support import TINY, read_jsonl


@pytest.fixture
def known(store):
    """Clips that the model has learnt by heart, each with another text."""
    store = Store(store)
    rows = {store.entry(row).text: row for row in store.rows("train")}.values()
    return [(store.entry(row), store.read_audio(row)) for row in rows]


def test_a_script_loses_its_times_names_and_asides_but_keeps_its_pairs(tmp_path):
    lines = (
        "[제1장]",
        "",
        "00:12 김 과장: 안녕하세요. (웃음) (3시)/(세 시)에 봐요!",
        "- -5도인 10:30에 <밀양>을 봐요",
        "***",
    )
    (tmp_path / "a.txt").write_text("\r\n".join(lines), "utf-16")
    found = [(one.line, one.text) for one in read_script(tmp_path / "a.txt")]
    assert found == [(3, "안녕하세요."), (3, "(3시)/(세 시)에 봐요!"), (4, "-5도인 10:30에 밀양을 봐요")]


def test_only_sentences_that_were_said_whole_become_clips():
    draw = random.Random(0)

    def sentence():
        return ["".join(chr(0xAC00 + draw.randrange(11172)) for _ in range(3)) for _ in range(6)]

    said = [sentence() for _ in range(200)]
    said[50:200:10] = [said[0]] * 15  # A refrain.
    words = [
        Word(text, 4 * n + k / 2, 4 * n + k / 2 + 0.45, 1)
        for n, one in enumerate(said)
        for k, text in enumerate(one)
    ]
    script = [Sentence(n, one) for n, one in enumerate(said) if not 20 <= n < 45]
    script[3], script[5] = Sentence(3, sentence()), Sentence(5, said[5][:2] + said[5][3:])
    found = align_words(words, np.zeros(80_000), script, 0.7)
    assert [one.line for one, _ in found.unused_text] == [3, 5]
    assert all(
        -1 < one.start - 4 * one.sentence.line <= 0 < one.end - 4 * one.sentence.line - 2.9 < 1
        for one in found.clips
    )
    assert [one.start for one in found.unused_speech] == [12, 20, 80]


def test_align_writes_clips_that_prepare_reads_and_lists_the_rest(learnt, known, cli):
    Path("in").mkdir()
    soundfile.write("in/talk.wav", np.concatenate([np.pad(clip, (0, 16000)) for _, clip in known[:6]]), 16000)
    shutil.copy("in/talk.wav", "in/alone.wav")
    texts = [entry.text for entry, _ in known[:6]]
    Path("in/talk.txt").write_text("\n".join(["첫째 마당", f"화자: {texts[0]}", *texts[2:]]), "cp949")
    command = "align", "--checkpoint", learnt.best, "in", "--out=clips.jsonl"
    for _ in range(2):
        assert "alone.txt" in cli(*command, status=2).err
    clips = read_jsonl("clips.jsonl")
    assert len(clips) >= 4 and {one["text"] for one in clips} <= {texts[0], *texts[2:]}
    assert "line 1: '첫째 마당' is not used" in Path("clips.left-out.log").read_text("utf-8")
    cli("prepare", "clips.jsonl", "--out=store", "--config", TINY)
    assert len(read_jsonl("store/manifest.jsonl")) == len(clips)
    write_json_lines(Path("clips.jsonl"), [clips[0] | {"text": "고친 글"}])
    assert "would be lost" in cli(*command, status=2).err


def test_swapped_labels_are_found_and_their_list_excludes_them(learnt, known, cli, new_run):
    records = [{"audio_filepath": entry.audio.file, "text": entry.text} for entry, _ in known]
    records[1]["text"], records[7]["text"] = records[7]["text"], f"{records[1]['text']}<b>"
    write_json_lines(Path("all.jsonl"), records)
    wrong, whole = {known[1][0].id, known[7][0].id}, ("data.dev_share=0", "data.test_share=0")
    command = "check_labels", "--checkpoint", learnt.best, "--data=all.jsonl", "--out=wrong.txt", "--json"
    for _ in range(2):
        ranking = json.loads(cli(*command, "--min-misfit=0.3").out)
    assert {one["id"] for one in ranking["clips"][: ranking["listed"]]} == wrong
    page = Path("wrong.html").read_text("utf-8")
    assert page.count("<audio") == len(known) and "&lt;b&gt;" in page and "fits better" in page

    cli("prepare", "all.jsonl", "--out=fewer", "--config", TINY, "data.exclude=wrong.txt", *whole)
    assert {entry.id for entry, _ in known} - {
        one["id"] for one in read_jsonl("fewer/manifest.jsonl")
    } == wrong
    cli("prepare", "all.jsonl", "--out=every", "--config", TINY, *whole)
    task = SpeechTask.set_up(new_run("data.exclude=wrong.txt", corpus="every").recipe(), 0)
    assert len(task.train_set) == len(known) - 2
    with Path("wrong.txt").open("a") as file:
        file.write("mine\n")
    assert "would be lost" in cli(*command, status=2).err


def test_sources_have_weights_and_scores_of_their_own(learnt, corpus, cli, new_run):
    for name, split in (("big", "train"), ("small.v2", "test")):
        shutil.copytree(corpus / split, name)
    said = cli(
        "prepare", "big", "small.v2", "--out=store", "--config", TINY, "data.dev_share=0", "data.test_share=0"
    )
    assert "big (25), small_v2 (6)" in said.out
    store = Store(Path("store"))
    counts = np.bincount(weighted(store, store.rows("train"), {"big": 0.4}))
    assert counts.tolist()[:25] == [1] * 25 and sorted(counts[25:]) == [2, 2, 2, 3, 3, 3]
    assert (
        len(SpeechTask.set_up(new_run("data.weights.small_v2=3", corpus="store").recipe(), 0).train_set) == 43
    )
    assert (
        "Did you mean 'big'"
        in cli("train", "--config", TINY, "data.corpus=store", "data.weights.bog=2", status=2).err
    )
    command = "eval", "--checkpoint", learnt.best, "--data=store", "--json", "--out=out", "--rule=fair"
    cli(*command)
    big, small = json.loads(cli(*command).out)["sources"]
    assert (big["name"], big["utterances"], small["utterances"]) == ("big", 25, 6) and big["cer"] < small[
        "cer"
    ]
