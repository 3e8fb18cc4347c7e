import csv
import io
import json
import os
import re
import shutil
from pathlib import Path

import numpy as np
import openpyxl
import pytest
import soundfile
import soxr

import kospeech
from kospeech.audio.io.reading import to_mono_16k
from kospeech.corpora import CorpusSettings, read_corpus
from kospeech.data.store.speech import Store
from kospeech.inference import Segment, SpeechModel
from kospeech.scoring import score
from kospeech.scoring.analysis import confusions
from tests.support import read_jsonl


@pytest.fixture
def transcribe(cli, learnt):
    return lambda *more, **options: cli("transcribe", "--checkpoint", learnt.last, *more, **options)


@pytest.fixture(scope="module")
def recognizer(learnt):
    return kospeech.load(learnt.last)


@pytest.fixture(scope="module")
def clips(corpus):
    return sorted((corpus / "train").rglob("*.opus"))


def test_transcribing_a_folder_gives_what_evaluation_gives(transcribe, cli, learnt, corpus, tmp_path):
    cli("eval", "--checkpoint", learnt.last, "--out", "out")
    lines = [line.split("\t") for line in transcribe(corpus / "test").out.splitlines()]
    expected = {pair["id"]: pair["hypothesis"] for pair in read_jsonl(tmp_path / "out/test.jsonl")}
    assert {path.split("/")[-1].removesuffix(".opus"): text for path, text in lines} == expected


def test_a_bad_file_sets_the_exit_status_and_silence_gives_empty_text(transcribe, clips, tmp_path):
    (tmp_path / "bad.wav").write_bytes(b"not audio")
    soundfile.write("quiet.wav", np.zeros(16000), 16000)
    printed = transcribe("bad.wav", "gone.wav", "quiet.wav", clips[0], status=2)
    assert re.fullmatch(f"quiet.wav\t\n{re.escape(str(clips[0]))}\t.+\n", printed.out)
    assert "bad.wav" in printed.err
    assert "gone.wav" in printed.err


def test_paths_can_be_typed_one_at_a_time(transcribe, recognizer, clips, monkeypatch):
    shutil.copy(clips[0], "내 녹음.opus")
    monkeypatch.setattr("sys.stdin", io.StringIO("'내 녹음.opus'\n\n내 녹음.opus\r\n"))
    assert transcribe("--interactive").out == f"내 녹음.opus\t{recognizer.transcribe(clips[0])}\n" * 2


def test_python_takes_paths_and_arrays_at_any_rate(recognizer, clips):
    samples, rate = soundfile.read(clips[0], dtype="float32")
    stereo = np.stack([soxr.resample(samples, rate, 44100, "VHQ")] * 2)
    expected = recognizer.transcribe(str(clips[0]))
    assert expected
    assert (
        recognizer.transcribe(samples)
        == recognizer.transcribe((samples * 32767).astype(np.int16))
        == expected
    )
    assert recognizer.transcribe(stereo, 44100) == expected
    assert recognizer.transcribe(np.zeros(0)) == ""
    with pytest.raises(kospeech.KospeechError, match="finite samples"):
        recognizer.transcribe(np.full(9, np.nan))


def test_a_long_recording_is_cut_at_pauses_and_its_words_are_timed(transcribe, recognizer, clips):
    recording = np.zeros((25, 4 * 16000), np.float32)
    for slot, clip in zip(recording, clips, strict=True):
        samples = soundfile.read(clip, dtype="float32")[0]
        slot[16000 : 16000 + len(samples)] = samples
    soundfile.write("long.flac", recording.flatten(), 16000)
    (result,) = json.loads(transcribe("long.flac", "--json", "--nbest", "2", "decode.beam=4").out)["files"]
    assert len(result["segments"]) == 25
    for number, segment in enumerate(result["segments"]):
        times = [time for word in segment["words"] for time in (word["start"], word["end"])]
        assert 4 * number + 0.7 < segment["start"] <= times[0] < times[-1] <= segment["end"] < 4 * number + 4
        assert times == sorted(times)
        assert " ".join(word["text"] for word in segment["words"]) == segment["text"]
        assert segment["alternatives"][0]["text"] == segment["text"]
        assert 0 < segment["confidence"] <= 1
    assert max(len(segment["alternatives"]) for segment in result["segments"]) == 2


def test_files_that_are_written_never_replace_one(transcribe, recognizer, clips, tmp_path):
    shutil.copy(clips[0], "a.opus")
    (tmp_path / "a.txt").write_text("mine")
    transcribe("a.opus", "--out", ".")
    assert (tmp_path / "a.txt").read_text() == "mine"
    assert (tmp_path / "a-2.txt").read_text("utf-8") == recognizer.transcribe(clips[0]) + "\n"


def test_confusions_are_counted_at_each_place_in_a_syllable():
    found = confusions(score({"a": "밥 가게"}, {"a": "팝 간개"}).utterances)
    assert found["Syllables"] == {("밥", "팝"): 1, ("가", "간"): 1, ("게", "개"): 1}
    assert [list(found[place]) for place in ("Initials", "Medials", "Finals")] == [
        [("ㅂ", "ㅍ")],
        [("ㅔ", "ㅐ")],
        [("", "ㄴ")],
    ]


def test_a_manifest_of_confident_segments_is_marked_model_labelled_and_prepares(
    learnt, corpus, cli, tmp_path
):
    command = "transcribe", "--checkpoint", learnt.best, corpus, "--manifest"
    cli(*command, "all.jsonl", "--min-confidence", "0")
    every = read_jsonl(tmp_path / "all.jsonl")
    least = sorted(record["confidence"] for record in every)[8] - 1e-4
    cli(*command, "sure.jsonl", "--min-confidence", least)
    sure = read_jsonl(tmp_path / "sure.jsonl")
    assert sure == [record for record in every if record["confidence"] >= least] != every
    assert "are model-labelled" in cli("prepare", "sure.jsonl", "--out", "store").out
    prepared = read_jsonl(tmp_path / "store/manifest.jsonl")
    assert sorted(entry["text"] for entry in prepared) == sorted(record["text"] for record in sure)


def test_seconds_heard_and_skipped_are_reported_and_skipping_a_loud_recording_is_a_warning(transcribe, clips):
    soundfile.write("noise.wav", np.random.default_rng(0).normal(0, 0.1, 48000), 16000)
    printed = transcribe("noise.wav", clips[0], "--json")
    seconds = [(file["heard_seconds"], file["skipped_seconds"]) for file in json.loads(printed.out)["files"]]
    assert seconds == [(0, 3), (soundfile.info(clips[0]).duration, 0)]
    assert printed.err.count("noise.wav is loud, but no speech was found in 3.0 of its 3.0 seconds") == 1
    assert "Heard 3.0 s, and skipped 0.0 s" in transcribe("noise.wav", "decode.vad=false").err


def test_samples_that_would_become_junk_are_refused(recognizer, clips):
    samples = soundfile.read(clips[0], dtype="int16")[0]
    for wrong, remedy in [
        (bytearray(samples.tobytes()), "frombuffer"),
        (samples.tobytes(), "frombuffer"),
        (samples.astype(np.int32), "as int16"),
        (samples.tolist(), "as int16"),
        (samples.astype(np.float32), "from -1 to 1"),
        ((samples, 16000), "sample_rate=rate"),
    ]:
        with pytest.raises(kospeech.KospeechError, match=remedy):
            recognizer.transcribe(wrong)
    assert recognizer.transcribe(samples.astype(np.int32) << 16) == recognizer.transcribe(samples)


def test_a_headerless_file_is_read_at_the_rate_that_is_given(recognizer, clips, tmp_path):
    samples = soxr.resample(*soundfile.read(clips[0], dtype="int16"), 8000)
    samples.tofile(tmp_path / "call.pcm")
    assert recognizer.recognize(tmp_path / "call.pcm", 8000) == recognizer.recognize(samples, 8000)


def test_a_manifest_leads_back_to_the_same_samples(transcribe, cli, clips, tmp_path):
    samples = soxr.resample(*soundfile.read(clips[0], dtype="int16"), 8000)
    np.stack([samples[::-1], samples], axis=1).tofile("call.pcm")
    reading = "audio.channel=1", "audio.pcm_rate=8000", "audio.pcm_channels=2"
    transcribe("call.pcm", *reading, "--manifest=m.jsonl", "--min-confidence=0")
    cli("prepare", "m.jsonl", "--out", "store")
    read = Store(tmp_path / "store").read_audio(0)
    assert read[:9000] == pytest.approx(to_mono_16k(samples, 8000)[:9000], abs=1e-4)


def test_a_folder_has_its_links_followed_and_what_is_skipped_named(transcribe, clips, tmp_path):
    for name in ("folder", "elsewhere"):
        (tmp_path / name).mkdir()
    shutil.copy(clips[0], "elsewhere/a.opus")
    (tmp_path / "folder/linked").symlink_to("../elsewhere")
    (tmp_path / "folder/loop").symlink_to(".")
    (tmp_path / "folder/talks.zip").touch()
    assert "unpack it first" in transcribe("folder", status=2).err
    os.mkfifo("folder/pipe.wav")
    result = json.loads(transcribe("folder", "--json", status=2).out)
    assert [file["path"] for file in result["files"]] == ["folder/linked/a.opus"]
    assert [file["path"] for file in result["skipped"]] == ["folder/talks.zip"]
    assert ["not an ordinary file" in file["error"] for file in result["failed"]] == [True]


def test_unedited_drafts_are_counted_and_are_no_references(transcribe, cli, learnt, clips, tmp_path):
    (folder := tmp_path / "test").mkdir()
    for clip in clips[:4]:
        shutil.copy(clip, folder)
    transcribe(folder, "--out", folder)
    corrected, saved_again, *_ = sorted(folder.glob("*.txt"))
    corrected.write_text("사람이 고친 글", "utf-8")
    saved_again.write_text(saved_again.read_text("utf-8").replace("\n", "\r\n"), "utf-16")
    printed = cli("prepare", folder, "--out", "store")
    assert "3 of 4 labels are unedited drafts" in printed.out
    for messages in (printed.err, cli("eval", "--checkpoint", learnt.last, "--data", folder, "--out=o").err):
        assert "3 of the 4 references in test are unedited drafts" in messages


@pytest.fixture
def drafted(clips, monkeypatch, cli):
    """Three recordings in `in`, in which the model hears the same text."""
    heard = Segment("(네) R&B 좋아요", 0, 0.5, 1.0, [], [])
    for method in ("decode", "decode_untimed"):
        monkeypatch.setattr(SpeechModel, method, lambda _, pieces, nbest=1: [heard] * len(pieces))
    Path("in").mkdir()
    for name, clip in zip("abc", clips, strict=False):
        shutil.copy(clip, f"in/{name}.opus")


def drafts_in(source):
    return [one.is_draft for one in read_corpus([Path(source).resolve()], CorpusSettings()).utterances]


def test_the_rows_of_a_sheet_are_drafts_until_they_are_corrected_or_checked(transcribe, drafted):
    transcribe("in", "--sheet=s.xlsx")
    assert drafts_in("s.xlsx") == [True] * 3
    book = openpyxl.load_workbook("s.xlsx")
    book.active["E2"], book.active["H3"] = "사람이 고친 글", None
    book.save("s.xlsx")
    assert drafts_in("s.xlsx") == [False, False, True]
    with Path("in/moved.csv").open("w", encoding="cp949", newline="") as file:
        csv.writer(file).writerows(book.active.values)
    assert drafts_in("in/moved.csv") == [False, False, True]
    book.active.delete_cols(6, 3)
    book.save("s.xlsx")
    assert drafts_in("s.xlsx") == [False, True, True]


@pytest.mark.parametrize("form", ["text", "srt", "vtt"])
@pytest.mark.parametrize("channel", ["null", "each"])
def test_the_files_of_every_format_that_is_a_corpus_are_drafts(transcribe, drafted, form, channel):
    transcribe("in", "--out=in", f"--format={form}", f"audio.channel={channel}")
    assert drafts_in("in") == [True] * 3


def test_json_lines_are_drafts(transcribe, drafted):
    transcribe("in", "--out=out", "--json")
    Path("all.jsonl").write_bytes(b"".join(path.read_bytes() for path in Path("out").glob("*.json")))
    assert drafts_in("all.jsonl") == [True] * 3


def test_eval_counts_every_draft_that_it_scores(transcribe, drafted, cli, learnt):
    transcribe("in/a.opus", "--sheet=s.xlsx")
    printed = cli("eval", "--checkpoint", learnt.last, "--data=s.xlsx", "--split=all", "--out=o", "--json")
    assert json.loads(printed.out)["drafts"] == 1 and "unedited drafts" in printed.err


def test_a_manifest_leads_back_to_the_same_track(transcribe, drafted, cli):
    transcribe("in", "audio.track=1", "--manifest=m.jsonl")
    cli("prepare", "m.jsonl", "--out=store")
    assert Store(Path("store")).entry(0).audio.track == 1
