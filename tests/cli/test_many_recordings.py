import io
import json
import shutil
from datetime import date
from pathlib import Path

import numpy as np
import openpyxl
import pytest
import soundfile

import kospeech
from kospeech import KospeechError
from kospeech.inference import SpeechModel
from kospeech.inference.output import folder as transcript_files
from tests.support import clips_in, read_jsonl


@pytest.fixture(scope="module")
def recognizer(learnt):
    return kospeech.load(learnt.best, device="cpu")


@pytest.fixture
def folder(corpus, tmp_path):
    (tmp_path / "in").mkdir()
    for name, path in zip(["=1+1", "b", "c", "d"], sorted((corpus / "train").rglob("*.opus")), strict=False):
        shutil.copy(path, tmp_path / "in" / f"{name}.opus")
    return tmp_path / "in"


def rows_of(path):
    header, *rows = openpyxl.load_workbook(path).active.rows
    assert "f" not in {cell.data_type for row in rows for cell in row}
    return [{name.value: cell.value for name, cell in zip(header, row, strict=True)} for row in rows]


@pytest.mark.parametrize("seconds", [900, 2])
def test_recordings_share_batches_and_keep_their_order_and_their_errors(
    recognizer, folder, monkeypatch, seconds
):
    paths, batches, recognize = sorted(folder.iterdir()), [], SpeechModel.recognize
    alone = [recognizer.transcribe(path) for path in paths]
    monkeypatch.setattr("kospeech.inference.recognizer.FIRST_SECONDS", seconds)
    monkeypatch.setattr(SpeechModel, "recognize", lambda *given: batches.append(1) or recognize(*given))
    first, missing, silence, *rest = recognizer.recognize_many(
        [paths[0], "absent.wav", np.zeros(999), *paths[1:]]
    )
    assert [one.text for one in (first, *rest)] == alone and len(set(alone)) == 4
    assert isinstance(missing, KospeechError) and silence.segments == []
    assert (len(batches) == 1) == (seconds == 900)


def test_an_endless_supply_of_recordings_is_read_only_a_little_ahead(recognizer):
    results = recognizer.recognize_many(iter(lambda: b"", None))
    assert "no bytes" in str(next(results))
    results.close()


def test_bytes_and_open_files_give_the_text_of_the_path(recognizer, folder):
    path = folder / "b.opus"
    (raw := folder / "b.pcm").write_bytes((clips_in(folder)[1] * 32767).astype("<i2").tobytes())
    with path.open("rb") as file, raw.open("rb") as headerless:
        given = path.read_bytes(), io.BytesIO(path.read_bytes()), file, headerless
        assert {recognizer.transcribe(one) for one in given} == {recognizer.transcribe(path)} != {""}
    with path.open(encoding="latin-1") as file, pytest.raises(KospeechError, match="'rb'"):
        recognizer.transcribe(file)
    with pytest.raises(KospeechError, match="unreadable"):
        recognizer.transcribe(path.read_bytes()[:-500])
    with pytest.raises(KospeechError, match="a list"):
        recognizer.recognize_many(str(path))


def test_the_device_is_checked(learnt):
    with pytest.raises(KospeechError, match="no GPU 99"):
        kospeech.load(learnt.best, device="cuda:99")


def test_a_stopped_job_goes_on_and_its_shared_outputs_are_whole(learnt, folder, cli, monkeypatch):
    def stopping(path, text):
        if path.stem == "c":
            raise KeyboardInterrupt
        write(path, text)

    def command(name):
        shared = f"--sheet={name}.xlsx", f"--manifest={name}.jsonl", "--min-confidence=0"
        return "transcribe", "--checkpoint", learnt.best, folder, f"--out={name}", *shared, "--continue"

    cli(*command("whole"))
    with monkeypatch.context() as patch:
        write = transcript_files.write_text
        patch.setattr(transcript_files, "write_text", stopping)
        cli(*command("out"), status=130)
    Path("out/b.txt").write_text("corrected")
    printed = cli(*command("out")).err
    assert "2 of the 4" in printed and printed.count("Wrote") == 2
    assert sorted(path.name for path in Path("out").glob("*.txt")) == ["=1+1.txt", "b.txt", "c.txt", "d.txt"]
    assert Path("out/b.txt").read_text() == "corrected"
    assert [one["text"] for one in read_jsonl("out.jsonl")] == [
        one["text"] for one in read_jsonl("whole.jsonl")
    ]
    assert [row["text"] for row in rows_of("out.xlsx")] == [row["text"] for row in rows_of("whole.xlsx")]
    shutil.copy(folder / "b.opus", folder / "d.opus")
    monkeypatch.setattr(SpeechModel, "decode", lambda *_: pytest.fail("The journal has all this speech."))
    assert "3 of the 4" in cli(*command("out")).err


def test_the_sides_of_a_call_are_interleaved_and_labelled(learnt, recognizer, folder, cli):
    clips = clips_in(folder, 3)
    call = np.zeros((12 * 16000, 2), np.float32)
    for turn, (clip, channel) in enumerate(zip(clips, (1, 0, 1), strict=True)):
        call[turn * 64000 :][: len(clip), channel] = clip
    soundfile.write("call.wav", call, 16000)
    command = "transcribe", "--checkpoint", learnt.best, "call.wav", "audio.channel=each"
    (result,) = json.loads(cli(*command, "--json", "--manifest=m.jsonl", "--min-confidence=0").out)["files"]
    assert [(one["channel"], round(one["start"] / 4)) for one in result["segments"]] == [
        (1, 0),
        (0, 1),
        (1, 2),
    ]
    assert [one["channel"] for one in read_jsonl("m.jsonl")] == [1, 0, 1]
    cli(*command, "--out=out")
    assert [line[:4] for line in Path("out/call.txt").read_text("utf-8").splitlines()] == [
        "[1] ",
        "[0] ",
        "[1] ",
    ]
    assert kospeech.load(learnt.best, "audio.channel=each").transcribe(call) == result["text"]
    assert (
        "transcription only" in cli("eval", "--checkpoint", learnt.best, "audio.channel=each", status=2).err
    )


def test_a_spreadsheet_keeps_text_as_text_lists_failures_and_is_not_replaced_once_edited(
    learnt, folder, cli, monkeypatch
):
    monkeypatch.chdir(folder)
    Path("bad\x01.wav").write_bytes(b"no audio")
    command = "transcribe", "--checkpoint", learnt.best, "=1+1.opus", "bad\x01.wav", "--sheet=out.xlsx"
    for _ in range(2):
        assert "Spreadsheet:" in cli(*command, status=2).err
    good, bad = rows_of("out.xlsx")
    assert (good["path"], bad["path"]) == ("=1+1.opus", "bad\\x01.wav") and good["text"] and bad["error"]
    openpyxl.load_workbook("out.xlsx").save("out.xlsx")
    assert "would be lost" in cli(*command, status=2).err


def test_eval_hands_on_a_spreadsheet_and_a_report_in_korean(learnt, corpus, cli):
    outputs = "--out=out", "--sheet=out.xlsx", "--report=out.html"
    command = "eval", "--checkpoint", learnt.best, "--baseline", learnt.last, *outputs, "--telephone"
    for _ in range(2):
        cli(*command, "--language=ko")
    rows = rows_of("out.xlsx")
    assert len(rows) == 6 and all(
        Path(row["path"]).is_file() and row["speaker"] and row["baseline"] for row in rows
    )
    page = Path("out.html").read_text("utf-8")
    assert all(
        str(one) in page for one in ("기준 모델과 비교", "checkpoint_last.pt", corpus.name, date.today().year)
    )
    assert not any(word in page for word in ("Baseline", "interval", "ignored", "Duration", "telephone"))


def test_a_long_recording_shows_its_progress_and_its_text_before_its_end(recognizer, folder):
    clips = [soundfile.read(path, dtype="float32")[0] for path in sorted(folder.iterdir())]
    recording, told = np.concatenate([np.pad(clip, (0, 16000)) for clip in clips * 50]), []
    long, _ = recognizer.recognize_many([recording, clips[0]], on_progress=lambda *news: told.append(news))
    early = [segment for _, segments in told for segment in segments]
    assert len(told) > 2 and 0 < told[0][0] < 15
    assert sum(seconds for seconds, _ in told) == pytest.approx((len(recording) + len(clips[0])) / 16000)
    assert early and early == long.segments[: len(early)]


def test_label_studios_tasks_come_least_confident_first_and_their_export_is_a_corpus(learnt, folder, cli):
    (folder / "b.opus").rename(folder / "통화 #1 & 100%.opus")
    command = "transcribe", "--checkpoint", learnt.best, "in", "--format", "label-studio"
    printed = cli(*command)
    assert printed.err.rstrip().endswith(f"DOCUMENT_ROOT is {folder.parent}")
    cli(*command, "--out", "out")
    tasks = json.loads(printed.out)
    assert tasks == json.loads(Path("out/tasks.json").read_text("utf-8"))
    scores = [task["predictions"][0]["score"] for task in tasks]
    assert scores == sorted(scores) and len(set(scores)) == 4

    for task in tasks[:3]:  # A labeller corrects three of them.
        task["annotations"] = [{"result": task["predictions"][0]["result"]}]
        task["annotations"][0]["result"][1]["value"]["text"] = ["고친 문장"]
    Path("out/tasks.json").write_text(json.dumps(tasks), "utf-8")
    assert "has changed since" in cli(*command, "--out", "out", status=2).err
    unsplit = "data.dev_share=0", "data.test_share=0"
    cli("prepare", "out/tasks.json", "in", "--out", "store", "data.max_rejected=1", *unsplit)
    assert [clip["text"] for clip in read_jsonl("store/manifest.jsonl")] == ["고친 문장"] * 3
    assert len(read_jsonl("store/rejected.jsonl")) == 1
    assert "all channels" in cli(*command, "audio.channel=each", status=2).err
