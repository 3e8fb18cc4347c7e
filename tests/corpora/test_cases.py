"""Each folder of `cases` has labels in a real set's shape, the clips to make for them, and what they hold."""

import json
import re
import shlex
import shutil
from collections import defaultdict
from pathlib import Path

import numpy as np
import pyarrow.parquet
import pytest
import soundfile

from kospeech.cli import main
from tests.support import read_jsonl

CASES = Path(__file__).with_name("cases")
WHOLE = "data.dev_share=0", "data.test_share=0", "data.max_rejected=1", "data.store_features=false"


def read_json(path):
    return json.loads(path.read_text("utf-8")) if path.exists() else {}


def write_json(path, value):
    Path(path).write_text(json.dumps(value, ensure_ascii=False), "utf-8")


def make_clips(seconds_by_name, folder="corpus"):
    for seed, (name, seconds) in enumerate(seconds_by_name.items()):
        (clip := Path(folder, name)).parent.mkdir(parents=True, exist_ok=True)
        samples = np.random.default_rng(seed).integers(-999, 999, int(seconds * 16000), "<i2")
        clip.write_bytes(samples.tobytes()) if clip.suffix == ".pcm" else soundfile.write(
            clip, samples, 16000
        )


def build(name):
    shutil.copytree(CASES / name, ".", dirs_exist_ok=True)
    make_clips(read_json(Path("audio.json")))


@pytest.fixture
def prepare(cli):
    def run(*settings, fields=("text",), source="corpus"):
        run.said = "".join(cli("prepare", source, "--out=store", *WHOLE, *settings))
        return [tuple(row.get(field) for field in fields) for row in read_jsonl("store/manifest.jsonl")]

    return run


def by_speaker(rows, like):
    groups, fields = defaultdict(list), [name for name in ("text", "start", "end", "split") if name in like]
    for row in rows:
        key = [round(row[name], 1) if name in ("start", "end") else row[name] for name in fields]
        groups[row["speaker"] if "speaker" in like else None].append(key)
    return sorted(map(sorted, groups.values()))


@pytest.mark.parametrize("name", sorted(path.name for path in CASES.iterdir()))
def test_a_case_is_read_as_it_was_meant(name, cli, capsys):
    build(name)
    rules = read_json(Path("case.json"))
    status = main(["prepare", "corpus", "--out=store", *WHOLE, *rules.get("settings", [])])
    said = " ".join("".join(capsys.readouterr()).split())
    assert re.search(rules.get("must_say", ""), said) and not re.search(rules.get("must_not_say", "$^"), said)
    if "or_says" in rules:
        assert status == 2 and re.search(rules["or_says"], said)
    else:
        expected = [row for row in read_json(Path("expected.json")) if row["text"] is not None]
        assert by_speaker(read_jsonl("store/manifest.jsonl"), expected[0]) == by_speaker(
            expected, expected[0]
        )


def test_one_of_two_folders_of_clips_can_be_chosen(prepare):
    build("clovacall")
    rows = prepare("data.audio_folder=clean", fields=["audio"])
    assert len(rows) == 6 and all("/clean/" in audio for (audio,) in rows)


def test_another_text_of_a_known_set_keeps_its_speakers_and_the_entry_is_named(prepare):
    build("emotion-style")
    assert prepare("data.json_keys.text=전사정보.TransLabelText", fields=["speaker"])[0] == ("0000",)
    assert "Catalogue entry: emotion_and_style with" in prepare.said


def test_dialect_speakers_start_again_in_each_recording(prepare):
    make_clips({"a.wav": 1, "b.wav": 1})
    for name in "ab":
        write_json(
            f"corpus/{name}.json", {"utterance": [{"form": "네", "start": 0, "end": 1, "speaker_id": 1}]}
        )
    assert prepare(fields=["speaker"]) == [("a/1",), ("b/1",)]


TURNS = [{"말": "(세 시)/(3시)에 봐", "from": 500, "to": 1500, "화자": 7}]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.json", json.dumps({"제목": "긴 제목 이 여기 에 있다", "turns": TURNS})),
        ("list.jsonl", json.dumps({"소리": "a.wav", **TURNS[0]})),
        ("list.csv", "소리,말,from,to,화자\na.wav,(세 시)/(3시)에 봐,500,1500,7"),
    ],
)
def test_the_settings_that_are_proposed_for_an_unknown_shape_read_it(cli, prepare, name, text):
    make_clips({"a.wav": 2})
    Path("corpus", name).write_text(text, "utf-8")
    said = cli("prepare", "corpus", "--out=store", status=2).err
    assert "'(세 시)/(3시)에 봐'" in said
    settings = shlex.split(re.search("may read it: (.*)", said)[1])
    assert prepare(*settings, fields=("text", "start", "end", "speaker")) == [("3시에 봐", 0.5, 1.5, "7")]


def test_a_users_entry_has_its_own_pair_order_and_notation_beside_other_sets(cli, prepare):
    make_clips({"a.wav": 2, "b.wav": 2, "c.wav": 2})
    write_json("corpus/a.json", {"turns": TURNS})
    write_json("corpus/b.json", {"발화정보": {"stt": "(4시)/(네 시)에 봐"}})
    write_json("corpus/c.json", {"book": "가(나) #다# 라)"})
    entry = (
        "mine:\n  text: turns[].말\n  pair_order: pronunciation_first\nbooks: {text: book, notation: plain}\n"
    )
    Path("sets.yaml").write_text(entry, "cp949")
    assert prepare("data.catalogue=sets.yaml") == [("3시에 봐",), ("4시에 봐",), ("가(나) #다# 라)",)]
    Path("sets.yaml").write_text(entry.replace("pronunciation_first", "spelling_first"), "utf-8")
    assert prepare("data.catalogue=sets.yaml")[0] == ("세 시에 봐",)
    Path("sets.yaml").write_text("mine: {txet: a}", "utf-8")
    assert "entry 'mine'" in cli("prepare", "corpus", "--out=x", "data.catalogue=sets.yaml", status=2).err


def test_json_that_is_keyed_by_clip_may_be_nested_and_loses_no_key(prepare):
    make_clips({"a.wav": 1, "b.wav": 1})
    write_json(
        "corpus/all.json", {"v": 1, "x": {"train": {"a.wav": "하나", "gone": "둘"}, "test": {"b": "셋"}}}
    )
    assert prepare(fields=("text", "split")) == [("하나", "train"), ("셋", "test")]
    assert [one["id"] for one in read_jsonl("store/rejected.jsonl")] == ["gone"]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        (
            "talk.ko.vtt",
            "WEBVTT\n\nNOTE 메모\n\n처음\n00:00.500 --> 00:01.000 line:0\n"
            "<v 민수>첫 <i>줄</i>\n&amp; 둘\n\n끝\n00:02.000 --> 00:03.000\n[음악]\n",
        ),
        (
            "talk.srt",
            "1\n00:00:00,500 --> 00:00:01,000\n{\\an8}- 첫 <font color=red>줄</font>\n& 둘 (웃음)\n",
        ),
        (
            "talk.smi",
            "<SAMI><SYNC Start=500><P Class=ENCC>One<P Class=KRCC>첫 줄<br>&amp; 둘"
            "<SYNC Start=1000><P Class=KRCC>&nbsp;",
        ),
    ],
)
def test_subtitles_give_only_what_was_said(prepare, name, text):
    make_clips({"talk.wav": 3})
    Path("corpus", name).write_text(text, "cp949")
    Path("corpus/talk.en.srt").write_text("1\n00:00:00,500 --> 00:00:01,000\nOne\n")
    assert prepare(fields=("text", "start", "end")) == [("첫 줄 & 둘", 0.5, 1)]


def test_subtitles_are_read_beside_a_video(prepare):
    build("srt")
    Path("corpus/talk.wav").rename("corpus/talk.mp4")
    assert len(prepare()) == 3


def test_a_speaker_pattern_that_fits_no_path_is_refused(cli):
    build("srt")
    assert (
        "corpus/talk.wav" in cli("prepare", "corpus", "--out=x", "data.speaker_pattern=sp\\d", status=2).err
    )


@pytest.mark.parametrize("name", ["durations.json", "recordings.jsonl.gz", "3.json"])
def test_a_file_that_only_looks_like_labels_gives_no_clip_its_text(prepare, name):
    make_clips({"1.wav": 1, "2.wav": 1})
    Path("corpus/1.txt").write_text("안녕하세요", "utf-8")
    other = {"utterance": [{"id": "2", "form": "네", "start": 0, "end": 1}]}
    write_json(f"corpus/{name}", other if name == "3.json" else {"1.wav": 1.0, "2.wav": 1.0})
    assert prepare() == [("안녕하세요",)]


def test_subtitles_lose_no_words_and_a_recording_has_only_one_file_of_them(prepare):
    make_clips({"a.wav": 9, "b.wav": 9})
    Path("corpus/a.srt").write_text("1\n00:00:01,000 --> 00:00:02,000\n<1박 2일> 번호는\n1234\n", "utf-8")
    for name in "ab":
        sami = "<SYNC Start=1000><P Class=KRCC>안녕 <![웃음]><SYNC Start=3000><P>&nbsp;"
        Path(f"corpus/{name}.smi").write_text(sami, "utf-8")
    assert prepare(fields=("text", "end")) == [("1박 2일 번호는 1234", 2), ("안녕", 3)]


def test_parquet_keeps_its_categories_and_its_clips_after_one_that_is_missing(prepare):
    make_clips({"a.wav": 1}, "elsewhere")
    audio = [{"bytes": None, "path": "x"}, {"bytes": Path("elsewhere/a.wav").read_bytes(), "path": "utt.001"}]
    columns = {"audio": audio, "text": ["가", "나"], "speaker": pyarrow.array(["s", "t"]).dictionary_encode()}
    Path("corpus").mkdir()
    pyarrow.parquet.write_table(pyarrow.table(columns), "corpus/all.parquet")
    assert prepare(fields=("id", "text", "speaker")) == [("utt.001", "나", "t")]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("transcripts.txt", '전사 목록\n"a.wav"\t"네, 맞아"\t"5 3"\n'),
        ("transcripts.csv", 'a.wav,"네, 맞아",5 3\nb.wav,네, 맞아,5 3\n'),
        ("list.csv", "a.wav;네, 맞아\n"),
        ("data.list", '[{"key": "u", "wav": "a.wav", "txt": "네, 맞아"}]'),
    ],
)
def test_a_list_that_another_program_has_saved_is_read(prepare, name, text):
    make_clips({"a.wav": 1, "b.wav": 1})
    Path("corpus", name).write_text(text, "utf-8")
    Path("corpus/speakers.csv").write_text("a.wav,민수\nb.wav,영희\n", "utf-8")
    assert prepare() == [("네 맞아",)]


def test_a_list_without_a_header_may_name_any_kind_of_audio(prepare):
    make_clips({"a.aiff": 1})
    Path("corpus/list.tsv").write_text("a.aiff\t네\n", "utf-8")
    assert prepare() == [("네",)]


def test_a_speaker_is_the_same_with_a_decimal_point(prepare):
    make_clips({"a.wav": 2})
    turns = [{"form": "네", "start": at, "end": at + 1, "speaker_id": who} for at, who in enumerate([7, 7.0])]
    write_json("corpus/a.JSON", {"utterance": turns})
    assert prepare(fields=["speaker"]) == [("a/7",), ("a/7",)]


def test_an_excluded_id_may_hold_any_sign(prepare):
    make_clips({"녹음.wav": 1, "녹음 #1.wav": 1})
    write_json("corpus/all.json", {"녹음": "하나", "녹음 #1": "둘"})
    Path("wrong.txt").write_text("# mine\n녹음 #1\t# misfit 0.7", "utf-8")
    assert prepare("data.exclude=wrong.txt") == [("하나",)]
