import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import soundfile

from kospeech.data.batches.subsets import weighted
from kospeech.data.store.speech import Store
from kospeech.files.writing import write_json_lines
from kospeech.inference import Segment, SpeechModel, Word
from kospeech.tasks import SpeechTask
from tests.support import TINY, read_jsonl

SAID = "오늘 회의를 시작합니다", "지난달 매출부터 보겠습니다"


@pytest.fixture
def known(store):
    """Clips that the model has learnt by heart, each with another text."""
    store = Store(store)
    rows = {store.entry(row).text: row for row in store.rows("train")}.values()
    return [(store.entry(row), store.read_audio(row)) for row in rows]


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
    assert clips and {one["text"] for one in clips} <= {texts[0], *texts[2:]}
    assert "line 1: '첫째 마당' is not used" in Path("clips.left-out.log").read_text("utf-8")
    cli("prepare", "clips.jsonl", "--out=store", "--config", TINY)
    assert len(read_jsonl("store/manifest.jsonl")) == len(clips)
    write_json_lines(Path("clips.jsonl"), [clips[0] | {"text": "고친 글"}])
    assert "would be lost" in cli(*command, status=2).err


@pytest.fixture
def dictation(learnt, monkeypatch, cli):
    """Two talks, and a model that hears `SAID` in each. Returns the command, and what it decodes."""
    decoded = []

    def decode(self, clips, nbest=1):
        decoded.extend(clips)
        words = [Word(text, n / 2, n / 2 + 0.3, 1.0) for n, text in enumerate(" ".join(SAID).split())]
        return [Segment(" ".join(SAID), 0, 3, 1.0, words, []) for _ in clips]

    monkeypatch.setattr(SpeechModel, "decode", decode)
    monkeypatch.setattr(SpeechModel, "decode_untimed", decode)
    for seed, name in enumerate("ab"):
        soundfile.write(f"{name}.wav", np.random.default_rng(seed).normal(0, 0.1, 48000), 16000)
        Path(f"{name}.txt").write_text(f"김 과장: {SAID[0]}\n참석자 1 00:02\n{SAID[1]}", "utf-8")
    return ("align", "--checkpoint", learnt.best, ".", "--out=out/clips.jsonl", "decode.vad=false"), decoded


def test_a_name_is_one_speaker_in_all_recordings_and_a_number_is_another_in_each(dictation, cli):
    cli(*dictation[0])
    cli("prepare", "out/clips.jsonl", "--out=store", "--config", TINY)
    speakers = [one["speaker"] for one in read_jsonl("store/manifest.jsonl")]
    assert sorted(speakers) == ["a.wav: 참석자 1", "b.wav: 참석자 1", "김 과장", "김 과장"]


def test_an_align_that_fails_keeps_the_earlier_clips(dictation, cli):
    command, _ = dictation
    cli(*command)
    earlier = Path("out/clips.jsonl").read_bytes()
    Path("b.wav").write_bytes(b"damaged")
    cli(*command, status=2)
    assert Path("out/clips.jsonl").read_bytes() == earlier
    Path("a.txt").write_text("전혀 무관한 문서", "utf-8")
    assert "a.txt, line 1" in cli(*command[:3], "a.wav", *command[4:], status=2).err
    assert Path("out/clips.jsonl").read_bytes() == earlier


@pytest.mark.parametrize(("change", "pieces"), [((), 1), (("decode.beam=3",), 2)])
def test_an_interrupted_align_goes_on_unless_its_settings_have_changed(
    dictation, cli, monkeypatch, change, pieces
):
    (command, decoded), decode = dictation, SpeechModel.decode

    def stopping(*given):
        if decoded:
            raise KeyboardInterrupt
        return decode(*given)

    with monkeypatch.context() as patch:
        patch.setattr(SpeechModel, "decode", stopping)
        assert "b.wav (2 of 2)" in cli(*command, status=130).err
    assert not Path("out/clips.jsonl").exists()
    decoded.clear()
    cli(*command, *change)
    assert len(decoded) == pieces and len(read_jsonl("out/clips.jsonl")) == 4
    assert sorted(path.name for path in Path("out").iterdir()) == ["clips.jsonl", "clips.left-out.log"]


def test_a_script_that_is_an_unedited_draft_gives_drafts(dictation, cli):
    command, _ = dictation
    Path("a.txt").unlink()
    cli("transcribe", *command[1:3], "a.wav", "--out=.", "decode.vad=false")
    cli(*command)
    assert (
        "1 of 3 labels are unedited" in cli("prepare", "out/clips.jsonl", "--out=store", "--config", TINY).out
    )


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
