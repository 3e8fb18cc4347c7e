"""Corpora that are partial, damaged or unusual. No audio is opened, so the clips here are empty files."""

import json
import shutil

import pytest

from kospeech.corpora import READERS, TranscriptRecord, source_signature
from kospeech.errors import KospeechError
from tests.corpora.layouts import write
from tests.corpora.support import create, read, reasons, texts


@pytest.fixture
def root(tmp_path):
    return tmp_path / "corpus"


def label(text):
    return json.dumps({"발화정보": {"stt": text}})


def test_a_clip_without_text_and_a_text_without_a_clip_are_both_listed(root):
    corpus = read(create(root, "dev/a.wav dev/b.wav dev/d.wav", {"dev/x.trans.txt": "a 네\nc 예\nd"}))
    assert texts(corpus) == {"a": "네"}
    assert reasons(corpus) == [
        ("b", "missing transcript"),
        ("c", "missing audio"),
        ("d", "missing transcript"),
    ]
    assert {rejection.split for rejection in corpus.rejections} == {"dev"}
    assert "x.trans.txt, line 2" in corpus.rejections[0].detail


def test_parts_of_ksponspeech_that_are_not_held_are_a_note_but_gaps_in_eval_are_rejected(root):
    lists = {"train": ["000001", "000002"], "dev": ["620001"], "eval_clean": ["E00001", "E00002"]}
    documents = {
        f"{split}.trn": "\n".join(f"x/KsponSpeech_{number}.pcm :: 네" for number in numbers)
        for split, numbers in lists.items()
    }
    corpus = read(create(root, "KsponSpeech_000001.pcm KsponSpeech_E00001.pcm", documents))
    assert len(corpus.utterances) == 2
    assert [(each.id, each.split) for each in corpus.rejections] == [("KsponSpeech_E00002", "eval_clean")]
    assert "KsponSpeech train: 1 of 2 listed clips are here." in corpus.notes


def test_a_repeated_id_costs_that_utterance_only(root):
    corpus = read(create(root, "a.wav b.wav c.wav", {"x.trans.txt": "a 네\na 네\nb 예\nb 아니요\nc 응"}))
    assert texts(corpus) == {"a": "네", "c": "응"}
    assert reasons(corpus) == [("a", "duplicate id"), ("b", "duplicate id")]


def test_a_clip_that_is_listed_for_both_train_and_test_stays_out_of_train(root):
    corpus = read(create(root, "a.wav", dict.fromkeys(["1_train.csv", "2_test.csv"], "path,text\na.wav,네")))
    assert [each.split for each in corpus.utterances] == ["test"]
    assert reasons(corpus) == [("a", "duplicate id")]


@pytest.mark.parametrize(
    ("documents", "expected"),
    [
        ({"a.json": label("네"), "b.json": label("예")[:-3]}, "broken JSON"),
        ({"a.json": label("네"), "b.json": "[" * 50_000}, "broken JSON"),
        ({"a.json": label("네"), "b.json": '{"words": "예"}'}, "unknown JSON keys"),
        ({"a.json": label("네"), "b.json": label(None)}, "missing transcript"),
        (
            {"m.json": '{"audio_filepath": "b.wav", "te\n{"audio_filepath": "a.wav", "text": "네"}'},
            "broken JSON",
        ),
        ({"a.txt": "네", "b.txt": b"\xff\xff\xff"}, "unreadable transcript"),
        ({"list.csv": "path,text\na.wav,네\nb.wav,예, 예"}, "malformed line"),
        ({"list.csv": "path;text;start\na.wav;네;0,5\nb.wav;예;1,500"}, "bad time"),
        ({"list.csv": "path,start,end,text\na.wav,０．５,1.5E+00,네\nb.wav,,2,예"}, "bad time"),
        ({"list.trn": "a.wav :: 네\nb.wav 예"}, "malformed line"),
        ({"wav.scp": "a a.wav\nb touch ran |", "text": "a 네\nb 예"}, "shell command"),
        ({"wav.scp": "a a.wav\nb b.wav\nb c.wav", "text": "a 네\nb 예"}, "duplicate id"),
    ],
)
def test_a_bad_record_costs_one_utterance_and_is_listed_once(root, documents, expected, monkeypatch):
    monkeypatch.chdir(create(root, "a.wav b.wav", documents))
    corpus = read(root)
    assert texts(corpus) == {"a": "네"}
    assert reasons(corpus) == [("b", expected)]
    assert not (root / "ran").exists()


def test_stems_that_every_folder_reuses_pair_up_across_parallel_trees(root):
    labels = {f"라벨링데이터/TL_{name}/001.json": label(name) for name in "abc"}
    corpus = read(create(root, "원천데이터/TS_a/001.wav 원천데이터/TS_b/001.wav", labels))
    assert texts(corpus) == {"TS_a-001": "a", "TS_b-001": "b"}
    assert [rejection.file for rejection in corpus.rejections] == [str(root / "라벨링데이터/TL_c/001.json")]


@pytest.mark.parametrize("prefix", ["", "/content/drive/", "C:\\data\\"])
def test_a_missing_clip_is_not_replaced_by_its_namesake(root, prefix):
    rows = f"path,text\n{prefix}x/1.wav,엑스\n{prefix}y/1.wav,와이"
    corpus = read(create(root, "y/1.wav", {"list.csv": rows}))
    assert texts(corpus) == {"1": "와이"}
    assert reasons(corpus) == [("1", "missing audio")]


def test_a_path_that_fits_two_clips_is_not_guessed(root):
    corpus = read(create(root, "x/1.wav y/1.wav y/2.wav", {"list.csv": "path,text\n1.wav,네\n2.wav,예"}))
    assert reasons(corpus) == [("1", "ambiguous path")]


def test_transcript_folders_that_disagree_need_a_choice(root):
    create(root, "wav/a.wav", {"script/a.txt": "대본", "transcript/a.txt": "전사"})
    with pytest.raises(KospeechError, match=r"data\.transcript_folder to script or transcript"):
        read(root)
    assert texts(read(root, transcript_folder="script")) == {"a": "대본"}


def test_unusual_columns_are_named_in_the_settings(root):
    create(root, "a.wav", {"list.csv": "녹음,말,side\na.wav,네,A\na.wav,예,B"})
    with pytest.raises(KospeechError, match=r"data\.columns\.text=말.*data\.columns\.audio=녹음"):
        read(root)
    corpus = read(root, columns={"audio": "녹음", "text": "말", "channel": "side"})
    assert texts(corpus) == {"a-ch0": "네", "a-ch1": "예"}


def test_unknown_json_is_read_by_key_paths(root):
    turns = [{"say": "네", "at": "0:01.5", "to": 2}, {"say": "예", "at": 2, "to": 3}]
    create(root, "a.wav", {"a.json": json.dumps({"who": "민수", "turns": turns})})
    with pytest.raises(KospeechError, match=r"data\.json_keys\.text"):
        read(root)
    keys = {"text": "turns[].say", "start": "turns[].at", "end": "turns[].to", "speaker": "who"}
    found = [(each.id, each.audio.end, each.speaker) for each in read(root, json_keys=keys).utterances]
    assert found == [("a-00001500", 2.0, "민수"), ("a-00002000", 3.0, "민수")]


def test_json_without_text_does_not_hide_the_text_file_beside_it(root):
    corpus = read(create(root, "a.wav", {"a.json": '{"rate": 16000}', "a.txt": "네"}))
    assert (texts(corpus), corpus.rejections) == ({"a": "네"}, [])


def test_label_files_without_their_vocabulary_ask_for_it(root, tmp_path):
    create(root, "KaiSpeech_000001.pcm", {"KaiSpeech_label_000001.txt": "1 0 1"})
    with pytest.raises(KospeechError, match=r"data\.label_vocabulary"):
        read(root)
    create(tmp_path, documents={"labels.csv": "id,char\n0, \n1,네"})
    assert texts(read(root, label_vocabulary=str(tmp_path / "labels.csv"))) == {"KaiSpeech_000001": "네 네"}


def test_label_files_that_no_data_list_names_are_read_too(root):
    (write("kospeech_labels", root) / "dev_list.csv").unlink()
    corpus = read(root)
    assert (len(corpus.utterances), corpus.rejections, corpus.layouts) == (6, [], ["kospeech_labels"])


def test_a_table_that_was_passed_over_is_named_when_clips_lack_text(root):
    lists = {"train.csv": "path,text\na.wav,네", "test.csv": "path,words\nb.wav,예"}
    assert "test.csv is in no known shape" in read(create(root, "a.wav b.wav", lists)).notes[0]


def test_the_layout_setting_chooses_between_two_descriptions_of_the_same_clips(root):
    create(root, "a.wav", {"a.txt": "옆", "list.csv": "path,text\na.wav,표"})
    assert texts(read(root)) == {"a": "표"}
    assert "data.layout=text_beside_audio" in read(root).notes[0]
    assert texts(read(root, layout="text_beside_audio")) == {"a": "옆"}
    with pytest.raises(KospeechError, match="Did you mean 'table'"):
        read(root, layout="tables")


def test_sources_of_different_layouts_combine_with_unique_ids(tmp_path):
    first = create(tmp_path / "first", "1.wav", {"1.txt": "하나"})
    second = create(tmp_path / "second", "1.wav", {"x.trans.txt": "1 둘"})
    corpus = read(first, second, create(tmp_path / "third", documents={"notes.md": ""}))
    assert texts(corpus) == {"first-1": "하나", "second-1": "둘"}
    assert corpus.layouts == ["librispeech", "text_beside_audio"]
    assert corpus.notes == [f"No utterance came from {tmp_path / 'third'}."]


def test_a_moved_corpus_keeps_its_order_ids_and_recordings(root, tmp_path):
    def described(source):
        return [(each.id, each.recording) for each in read(source).utterances]

    before = described(write("broadcast", root))
    assert described(root.rename(tmp_path / "elsewhere")) == before


def test_a_source_that_is_absent_or_holds_no_corpus_is_refused(root):
    with pytest.raises(KospeechError, match="There is no"):
        read(root)
    with pytest.raises(KospeechError, match=r"Found no clip with a transcript .*1 audio files"):
        read(create(root, "a.wav"))


def test_a_user_can_add_a_reader(root, monkeypatch):
    monkeypatch.setattr(READERS, "_entries", dict(READERS._entries))

    @READERS.register("lab")
    def read_lab(source, settings):
        return (TranscriptRecord(document, text=document) for document in source.documents(".lab"))

    assert texts(read(create(root, "a.wav", {"a.lab": "네"}))) == {"a": "네"}


@pytest.mark.parametrize("source", [".", "lists", "lists/list.csv"])
def test_the_signature_follows_the_audio_and_ignores_a_cached_store(root, source):
    create(root, "wav/a.wav", {"lists/list.csv": "path,text\n../wav/a.wav,네"})
    before = source_signature([root / source])
    create(root, "lists/cache/store.json lists/cache/manifest.jsonl")
    assert source_signature([root / source]) == before
    shutil.copy(root / "lists/list.csv", root / "wav/a.wav")
    assert source_signature([root / source]) != before
