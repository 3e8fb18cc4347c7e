"""Label Studio's exports, in the shapes that its converter writes."""

import csv
import json

import pytest

from kospeech.corpora import CorpusSettings, read_corpus
from kospeech.errors import KospeechError


@pytest.fixture
def read(tmp_path):
    def run(records, clips=("a.wav",), name="export.json", **settings):
        for clip in clips:
            (tmp_path / clip).parent.mkdir(exist_ok=True)
            (tmp_path / clip).touch()
        with (tmp_path / name).open("w", encoding="utf-8", newline="") as file:
            json.dump(records, file) if name.endswith(".json") else write_table(records, file, name)
        corpus = read_corpus([tmp_path], CorpusSettings(**settings))
        run.rejected = [(one.id, one.reason) for one in corpus.rejections]
        run.speakers = [one.speaker for one in corpus.utterances]
        return [(one.raw_text, one.audio.start, one.audio.end) for one in corpus.utterances]

    return run


def write_table(records, file, name):
    header, separator = sorted({key for one in records for key in one}), "," if name.endswith("csv") else "\t"
    writer = csv.DictWriter(file, header, quoting=csv.QUOTE_NONNUMERIC, delimiter=separator)
    writer.writeheader()
    for record in records:
        cells = {
            key: json.dumps(cell, ensure_ascii=False) for key, cell in record.items() if type(cell) is list
        }
        writer.writerow(record | cells)


def result(name, region="", **value):
    return {
        "id": region,
        "from_name": name,
        "type": "textarea" if "text" in value else "labels",
        "value": value,
    }


def said(text, **more):
    return {"result": [result("transcription", text=[text])], **more}


def task(audio, *annotations, **more):
    return {"data": {"audio": audio}, "annotations": annotations, **more}


def row(number, audio, **fields):
    return {"id": number, "audio": audio, "annotator": 1, "annotation_id": number} | fields


def region(start, label):
    return {"start": start, "end": start + 1, "channel": 0, "labels": [label]}


def test_only_a_submitted_annotation_is_truth(read):
    tasks = [
        task("a.wav", said("새 글", updated_at="2026-02"), said("옛 글", updated_at="2026-01")),
        task("b.wav", said("정답", ground_truth=True, id=1), said("다른 글", id=2)),
        task("c.wav", predictions=[said("예측")], drafts=[said("초안")]),
        task("d.wav", said("건너뜀", was_cancelled=True)),
    ]
    assert read(tasks, [f"{stem}.wav" for stem in "abcd"]) == [("새 글", None, None), ("정답", None, None)]
    assert read.rejected == [("c", "missing transcript"), ("d", "missing transcript")]


def test_regions_have_their_text_and_speaker_and_noise_is_left_out(read):
    results = [
        result("transcription", "x", start=0, end=1, text=["가", "나"]),
        result("comment", "x", start=0, end=1, text=["잘 안 들림"]),
        result("label", "x", **region(0, "Speaker one")),
        result("label", "y", **region(2, "Noise")),
        result("transcription", "y", start=2, end=3, text=["기침"]),
        result("label", "z", **region(4, "Speech")),
    ]
    assert read([task("a.wav", {"result": results})], name="a.json") == [("가 나", 0, 1)]
    assert (read.speakers, read.rejected) == (["a.wav/Speaker one"], [("a", "missing transcript")])


@pytest.mark.parametrize("name", ["export.json", "export.csv", "export.tsv"])
def test_a_flat_export_pairs_its_texts_with_its_regions(read, name):
    speech, lines = [region(3, "Speech"), region(0, "Speech")], {"start": 0, "end": 1, "text": ["나", "다"]}
    rows = [
        row(1, "a.wav", labels=[region(5, "Noise"), *speech], transcription=["가", lines]),
        row(2, "b.wav", labels=speech[:1], transcription="라"),
        row(3, "c.wav", labels=speech, transcription="어느 것"),
        row(4, "d.wav", transcription="마", text="모델이 쓴 글", updated_at="2026-02"),
        row(4, "d.wav", transcription="옛 글", updated_at="2026-01"),
        row(5, "e.wav", annotation_id=None, annotator=None, transcription="모델이 쓴 글"),
    ]
    found = read(rows, [f"{stem}.wav" for stem in "abcde"], name)
    assert found == [("나 다", 0, 1), ("가", 3, 4), ("라", 3, 4), ("마", None, None)]
    assert read.rejected == [("c", "bad time"), ("e", "missing transcript")]


@pytest.mark.parametrize(
    ("address", "clip"),
    [
        ("/data/upload/7/0a1b2c3d-a.wav", "0a1b2c3d-a.wav"),
        ("http://localhost:8080/data/upload/7/0a1b2c3d-%EB%85%B9%EC%9D%8C_1.wav", "calls/녹음 (1).wav"),
        ("/data/local-files/?d=calls/%EB%85%B9%EC%9D%8C%201%2B1.wav", "calls/녹음 1+1.wav"),
        ("s3://bucket/calls/a.wav", "calls/a.wav"),
    ],
)
def test_a_clip_is_found_by_its_address(read, address, clip):
    assert read([task(address, said("가"))], [clip]) == [("가", None, None)]


def test_two_fields_of_text_need_a_choice(read):
    tasks = [task("a.wav", {"result": [result("말", text=["가"]), result("메모", text=["나"])]})]
    with pytest.raises(KospeechError, match=r"has text in 말 and 메모.*data\.columns\.text"):
        read(tasks)
    assert read(tasks, columns={"text": "메모"}) == [("나", None, None)]
