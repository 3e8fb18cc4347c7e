"""Tables and lists that could be read in a wrong way without any error."""

import csv
import datetime
import io
import json

import openpyxl
import pytest

from kospeech.audio.io.locator import AudioLocator
from kospeech.corpora import CorpusSettings, Utterance, assign_splits
from kospeech.errors import KospeechError
from kospeech.text.hangul import to_jamo
from tests.corpora.support import create, read, reasons, texts


def records(*rows):
    return "\n".join(map(json.dumps, rows))


def workbook(path, sheets, adjust=lambda book: None):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    adjust(book)
    book.save(path)


@pytest.mark.parametrize("header", ["전사", "문장", "발화 내용"])
@pytest.mark.parametrize("label", ["positive", "긍정", "3"])
def test_a_column_of_classes_is_not_the_transcript(header, label, tmp_path):
    table = {"t.csv": f"녹음 파일,Label,{header}\na.wav,{label},좋은 아침"}
    manifest = {"m.jsonl": records({"녹음 파일": "b.wav", "Label": label, header: "잘 자요"})}
    assert texts(read(create(tmp_path, "a.wav b.wav", table | manifest))) == {
        "a": "좋은 아침",
        "b": "잘 자요",
    }


@pytest.mark.parametrize(
    "document",
    [
        {"t.csv": "file,원문,전사\na.wav,세 시,3시"},
        {"m.jsonl": records({"file": "a.wav", "원문": "세 시", "전사": "3시"})},
    ],
)
def test_two_columns_that_could_be_the_transcript_are_asked_about(document, tmp_path):
    with pytest.raises(KospeechError, match=r"both '원문' and '전사'.*data\.columns\.text=전사"):
        read(create(tmp_path, "a.wav", document))
    assert texts(read(tmp_path, columns={"text": "전사"})) == {"a": "3시"}


def test_an_empty_column_and_a_copy_are_no_rivals(tmp_path):
    assert texts(read(create(tmp_path, "a.wav", {"t.csv": "file,text,전사,문장\na.wav,,네,네"}))) == {
        "a": "네"
    }


@pytest.mark.parametrize(
    ("headers", "cells"),
    [
        ("start_sec,end_sec", "1.5,2"),
        ("Start (ms),End (ms)", '"1,500",2000'),
        ("startTimeSeconds,duration_ms", "1.5,500"),
        ("onset,offset", "1.5,2"),
        ("start_sec,dur", "1.5,0.5"),
        ("시작(초),종료 초", "1.5,2"),
    ],
)
def test_times_are_read_in_their_units(headers, cells, tmp_path):
    corpus = read(create(tmp_path, "a.wav", {"t.csv": f"file,text,{headers}\na.wav,네,{cells}"}))
    assert [(one.audio.start, one.audio.end) for one in corpus.utterances] == [(1.5, 2)]
    assert corpus.notes == []


def test_unused_columns_that_look_like_times_are_named(tmp_path):
    table = "file,text,gender,seg_from,구간 끝,start_frame\na.wav,네,f,1,2,3"
    (note,) = read(create(tmp_path, "a.wav", {"t.csv": table})).notes
    assert "are not used: 'seg_from', '구간 끝', 'start_frame'." in note


def test_every_sheet_with_the_header_is_read_and_the_others_are_named(tmp_path):
    sheets = {
        "1차": [["파일명", "전사"], ["a.wav", "하나"]],
        "검증용": [["제목"], ["전사", "파일명"], ["둘", "b.wav"], ["셋", "gone.wav"]],
        "메모": [["할 일"]],
        "old": [["파일명", "전사"], ["a.wav", "옛 글"]],
    }
    workbook(
        create(tmp_path, "a.wav b.wav") / "t.xlsx",
        sheets,
        lambda book: setattr(book["old"], "sheet_state", "hidden"),
    )
    corpus = read(tmp_path)
    assert [(one.raw_text, one.split) for one in corpus.utterances] == [("하나", None), ("둘", "dev")]
    assert "sheet '검증용', line 4" in corpus.rejections[0].detail
    assert [note.split("'")[1] for note in corpus.notes] == ["메모", "old"]


@pytest.mark.parametrize(
    ("value", "form", "shown"),
    [
        (0.3, "0%", None),
        (12000, '#,##0"원"', None),
        (7.4, "0", None),
        (7, "000", "007"),
        (119, "General", "119"),
        (datetime.datetime(2026, 5, 17), 'm"월"\\ d"일";@', None),
        (datetime.time(15, 30), "h:mm", None),
        (datetime.datetime(2026, 5, 17), "mm-dd-yy", None),  # Each country's Excel shows this in its own way.
        (0.5, "# ?/?", None),
    ],
)
def test_a_cell_that_may_show_something_else_than_it_stores_is_rejected(value, form, shown, tmp_path):
    sheets = {"s": [["file", "text"], ["a.wav", value], ["b.wav", "네"]]}
    workbook(
        create(tmp_path, "a.wav b.wav") / "t.xlsx",
        sheets,
        lambda book: setattr(book["s"]["B2"], "number_format", form),
    )
    corpus = read(tmp_path)
    assert texts(corpus).get("a") == shown
    assert reasons(corpus) == ([] if shown else [("a", "text stored as a date or number")])


def test_a_time_cell_keeps_the_precision_that_its_format_hides(tmp_path):
    rows = [["file", "text", "start", "end"], ["a.wav", "네", datetime.time(0, 1, 2, 500_000), 70]]
    workbook(
        create(tmp_path, "a.wav") / "t.xlsx",
        {"s": rows},
        lambda book: setattr(book["s"]["C2"], "number_format", "mm:ss"),
    )
    assert read(tmp_path).utterances[0].audio.start == 62.5


def test_merged_cells_are_in_each_of_their_rows(tmp_path):
    rows = [["file", "text", "화자"], ["a.wav", "가", "갑"], ["b.wav", "나"], ["c.wav", "다"]]
    workbook(
        create(tmp_path, "a.wav b.wav c.wav") / "t.xlsx",
        {"s": rows},
        lambda book: book["s"].merge_cells("C2:C3"),
    )
    assert [one.speaker for one in read(tmp_path).utterances] == ["갑", "갑", None]


def test_what_programs_write_for_a_blank_is_a_blank(tmp_path):
    documents = {
        "m.jsonl": records(
            {"audio": "a.wav", "text": float("nan")},
            {"audio": "b.wav", "text": "네", "speaker": float("nan")},
        ),
        "t.csv": "file,text\nc.wav,#N/A\nd.wav,nan\ne.wav,#REF!\nf.wav,NULL",
    }
    corpus = read(create(tmp_path, "a.wav b.wav c.wav d.wav e.wav f.wav", documents))
    assert reasons(corpus) == [(name, "missing transcript") for name in "acdef"]
    assert corpus.utterances[0].speaker is None


@pytest.mark.parametrize(
    ("gone", "here"),
    [
        ("spkA", "spkB"),
        ("화자1", "화자12"),
        ("kim", "lee"),
        ("F01", "M01"),
        ("spkA/day1", "spkB/day1"),
        ("C:/old/kim", "lee"),
    ],
)
def test_a_namesake_in_another_folder_is_not_the_clip(gone, here, tmp_path):
    named = gone.rpartition("kim")[0] + here
    table = {"t.csv": f"file,text\n{gone}/001.wav,하나\n{named}/002.wav,둘"}
    corpus = read(create(tmp_path, f"{here}/001.wav {here}/002.wav", table))
    assert texts(corpus) == {"002": "둘"}
    assert reasons(corpus) == [("001", "missing audio"), ("001", "missing transcript")]


def test_a_text_file_does_not_take_another_speakers_clip(tmp_path):
    corpus = read(create(tmp_path, "spkB/1.wav spkB/2.wav", {"spkA/1.txt": "하나", "spkB/2.txt": "둘"}))
    assert texts(corpus) == {"2": "둘"}


@pytest.mark.parametrize("stale", ["/content/drive/spkB", "D:\\corpus_v1\\spkB", "wavs", "C:\\녹음", "."])
def test_stale_paths_still_resolve(stale, tmp_path):
    table = {"t.csv": f"file,text\n{stale}/001.wav,하나\nspkB/002.wav,둘"}
    assert texts(read(create(tmp_path, "spkB/001.wav spkB/002.wav", table))) == {"001": "하나", "002": "둘"}


@pytest.mark.parametrize("form", ["{}", "1.{} 데이터", "{}_음성", "학습용데이터/{}"])
def test_korean_names_of_splits_are_known_in_folders_and_cells(form, tmp_path):
    names = {"학습용": "train", "검증용": "dev", "평가용": "test"}
    for name, split in names.items():
        create(tmp_path / "folders" / form.format(name), f"{split}1.wav", {f"{split}1.txt": split})
    table = "file,text,split\n" + "\n".join(f"{split}1.wav,{split},{name}" for name, split in names.items())
    create(tmp_path / "cells", "train1.wav dev1.wav test1.wav", {"t.csv": table})
    for source in ("folders", "cells"):
        assert {one.raw_text: one.split for one in read(tmp_path / source).utterances} == {
            s: s for s in names.values()
        }


def test_a_download_named_for_its_purpose_keeps_its_own_splits(tmp_path):
    files = {"평가용_데이터/KsponSpeech_E03001.txt": "가", "학습용/test/a.txt": "나"}
    corpus = read(create(tmp_path, " ".join(name.replace(".txt", ".pcm") for name in files), files))
    assert {one.raw_text: one.split for one in corpus.utterances} == {"가": "eval_other", "나": "test"}


@pytest.mark.parametrize(("text", "encoding"), [("1호", "cp949"), ("30 °", "utf-8"), ("똠", "euc-kr")])
def test_a_stated_encoding_settles_a_file_that_is_valid_in_two(text, encoding, tmp_path):
    saved = {"a.txt": text.encode(encoding.replace("euc-kr", "cp949")), "b.txt": "네".encode("utf-8-sig")}
    assert texts(read(create(tmp_path, "a.wav b.wav", saved), encoding=encoding)) == {"a": text, "b": "네"}


def test_splits_are_drawn_from_the_known_speakers():
    speakers = [f"s{n % 9}" for n in range(54)] + [None] * 6
    clips = [
        Utterance(str(n), AudioLocator(str(n)), "네", speaker=speaker) for n, speaker in enumerate(speakers)
    ]
    for seed in range(5):
        drawn = assign_splits(clips, CorpusSettings(split_seed=seed))
        train, dev, test = (
            {one.speaker for one in drawn if one.split == s} for s in ("train", "dev", "test")
        )
        assert None in train
        assert len(dev) == len(test) == 1
        assert len(train | dev | test) == len(train) + 2


@pytest.mark.parametrize(
    "name", ["AI_학습용_데이터.csv", "학습용데이터/t.csv", "검증용 목록.csv", "학습데이터.xlsx"]
)
def test_a_word_of_purpose_never_outranks_a_folder_of_a_split(name, tmp_path):
    rows = [["file", "text"], ["train/a.wav", "가"], ["test/b.wav", "나"]]
    create(tmp_path, "train/a.wav test/b.wav", {name: "\n".join(map(",".join, rows))})
    if name.endswith(".xlsx"):
        workbook(tmp_path / name, {"검증": rows})
    assert [one.split for one in read(tmp_path).utterances] == ["test", "train"]


@pytest.mark.parametrize(
    ("table", "text"),
    [
        ("file,발화,label\na.wav,1,사과", "사과"),
        ("file,전사,정답\na.wav,사과,O", "사과"),
        ("file,text,sentence\na.wav,사과,NaN", "사과"),
        ("file,label,내용\na.wav,사과,과일 이름", None),
        ("file,전사결과,Label\na.wav,좋은 아침,긍정", None),
    ],
)
def test_a_vague_header_is_judged_by_its_cells(table, text, tmp_path):
    create(tmp_path, "a.wav", {"t.csv": table})
    if text:
        assert texts(read(tmp_path)) == {"a": text}
    else:
        with pytest.raises(KospeechError, match="could be the transcript"):
            read(tmp_path)


def test_a_record_that_lacks_its_text_does_not_take_its_class(tmp_path):
    manifest = records(
        {"audio": "a.wav", "text": "좋은 아침", "label": "긍정"}, {"audio": "b.wav", "label": "부정"}
    )
    assert reasons(read(create(tmp_path, "a.wav b.wav", {"m.jsonl": manifest}))) == [
        ("b", "missing transcript")
    ]


@pytest.mark.parametrize(("old", "new"), [("녹취", "녹음"), ("data_v1", "data_v2"), ("spk1", "spk_01")])
def test_a_renamed_or_parallel_folder_is_no_sibling(old, new, tmp_path):
    documents = {"t.csv": f"file,text\n/drive/{old}/a.wav,가", f"{old}/b.txt": "나"}
    assert texts(read(create(tmp_path, f"{new}/a.wav {new}/b.wav", documents))) == {"a": "가", "b": "나"}


def test_a_start_with_no_end_is_pointed_out(tmp_path):
    assert (
        "no column gives an end"
        in read(create(tmp_path, "a.wav", {"t.csv": "file,text,start,len\na.wav,네,1,2"})).notes[0]
    )


def test_two_segments_do_not_share_a_merged_text(tmp_path):
    rows = [["file", "text", "start", "end"], ["a.wav", "가 나", 0, 1], ["a.wav", None, 1, 2]]
    workbook(create(tmp_path, "a.wav") / "t.xlsx", {"s": rows}, lambda book: book["s"].merge_cells("B2:B3"))
    assert reasons(read(tmp_path)) == [("a", "missing transcript")]


def test_classes_do_not_stand_in_for_transcripts_that_are_still_blank(tmp_path):
    with pytest.raises(KospeechError, match="missing transcript"):
        read(create(tmp_path, "a.wav", {"t.csv": "file,전사,label\na.wav,,긍정"}))


KSS_ROWS = [
    [f"{name}.wav", text, "읽은 글", to_jamo("읽은 글"), "2.0", "A line."]
    for name, text in zip("ab", ['네, "좋아요"', "잘 자요"], strict=True)
]
FLEURS_ROWS = [[number, *row[:4], "32000", "FEMALE"] for number, row in zip(["", "7"], KSS_ROWS, strict=True)]


@pytest.mark.parametrize(
    ("rows", "name", "layout"), [(KSS_ROWS, "t.txt", "kss"), (FLEURS_ROWS, "t.tsv", "fleurs")]
)
@pytest.mark.parametrize("separator", "|\t,;")
@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
def test_a_headerless_table_survives_a_spreadsheet(rows, name, layout, separator, quoting, tmp_path):
    saved = io.StringIO()
    titled = [["제목", "v1.4", ""], [], *([*row, "메모", ""] for row in rows)]
    csv.writer(saved, delimiter=separator, quoting=quoting, lineterminator="\r").writerows(titled)
    corpus = read(create(tmp_path, "a.wav b.wav", {name: saved.getvalue()}))
    assert texts(corpus) == {"a": '네, "좋아요"', "b": "잘 자요"}
    assert (corpus.layouts, corpus.rejections) == ([layout], [])


def test_a_stray_quote_in_a_published_table_is_text(tmp_path):
    table = '1\ta.wav\t네\t네\t네 |\t9\tMALE\n3\tb.wav\t"다 갔다\t다 갔다"\t다 |\t100\tMALE\n4\tc.wav\n'
    corpus = read(create(tmp_path, "a.wav b.wav", {"t.tsv": table}))
    assert texts(corpus) == {"a": "네", "b": '"다 갔다'}
    assert [rejection.reason for rejection in corpus.rejections] == ["malformed line"]


@pytest.mark.parametrize("separator", ",|")
def test_another_table_with_no_header_is_not_taken_for_kss(separator, tmp_path):
    with pytest.raises(KospeechError):
        read(
            create(
                tmp_path,
                "a.wav",
                {"t.csv": separator.join(["a.wav", "화자", "안녕하세요", "여", "25", "ok"])},
            )
        )
