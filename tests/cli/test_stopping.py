"""Commands that are stopped, run out of space, or meet another that writes the same output."""

import errno
import shutil
import subprocess
import sys
import threading
from pathlib import Path

import pytest
import torch

from kospeech.export.folder import claim_files, staged
from kospeech.files.locking import output_lock
from kospeech.files.outputs import OutputGuard
from kospeech.inference import SpeechModel
from tests.support import ROOT, read_jsonl


@pytest.fixture
def transcribe(cli, learnt, corpus, tmp_path):
    (tmp_path / "in").mkdir()
    for name, path in zip("abc", sorted((corpus / "train").rglob("*.opus")), strict=False):
        shutil.copy(path, tmp_path / "in" / f"{name}.opus")
    shutil.copy(learnt.best, tmp_path / "model.pt")
    return lambda *more, **options: cli("transcribe", "--checkpoint=model.pt", "in", *more, **options)


def test_a_stopped_transcribe_keeps_the_earlier_manifest_and_goes_on(transcribe, monkeypatch):
    options = "--manifest=m.jsonl", "--min-confidence=0", "decode.batch_seconds=0.1"
    transcribe(*options)
    whole, decode, decoded = read_jsonl("m.jsonl"), SpeechModel.decode, []

    def stopping(self, clips, nbest):
        decoded.extend(clips)
        if len(decoded) == 3:
            raise KeyboardInterrupt
        return decode(self, clips, nbest)

    monkeypatch.setattr("kospeech.inference.recognizer.PARTS_AT_ONCE", 2)
    monkeypatch.setattr(SpeechModel, "decode", stopping)
    transcribe(*options, status=130)
    assert read_jsonl("m.jsonl") == whole
    with Path(".m.jsonl.kospeech.journal").open("a") as journal:
        journal.write('{"method": "a line that a full disk cut sh')
    transcribe(*options)
    assert read_jsonl("m.jsonl") == whole and len(decoded) == 4
    assert not list(Path().glob(".*"))


def test_a_transcribe_that_reads_nothing_replaces_nothing(transcribe):
    options = "--manifest=m.jsonl", "--min-confidence=0", "--sheet=s.xlsx"
    transcribe(*options)
    earlier = Path("m.jsonl").read_bytes(), Path("s.xlsx").read_bytes()
    shutil.rmtree("in")
    transcribe(*options, status=2)
    assert (Path("m.jsonl").read_bytes(), Path("s.xlsx").read_bytes()) == earlier


def test_continue_refuses_other_settings_and_other_weights_under_the_same_name(transcribe):
    options = "--out=out", "--continue"
    transcribe(*options)
    Path("out/a.txt").unlink()
    assert "another decode.beam" in transcribe(*options, "decode.beam=3", status=2).err
    assert "another audio.track" in transcribe(*options, "audio.track=1", status=2).err
    assert "2 of the 3" in transcribe(*options, "decode.batch_seconds=50").err
    saved = torch.load("model.pt")
    next(iter(saved["model"].values())).add_(1)
    torch.save(saved, "model.pt")
    assert "another --checkpoint" in transcribe(*options, status=2).err


def test_a_second_transcribe_into_one_folder_waits_for_the_first(transcribe, monkeypatch):
    is_held, may_end = threading.Event(), threading.Event()

    def first():
        with output_lock(Path("out/folder"), pytest.fail):
            is_held.set()
            may_end.wait()
            Path("out/a.txt").write_text("the first")

    (thread := threading.Thread(target=first)).start()
    is_held.wait()
    monkeypatch.setattr("kospeech.files.outputs.say", lambda _: may_end.set())
    try:
        transcribe("--out=out")
    finally:
        may_end.set()
        thread.join()
    assert Path("out/a.txt").read_text() == "the first" and Path("out/a-2.txt").exists()


@pytest.mark.parametrize("stop_at", ["writing", "moving"])
def test_an_export_that_was_killed_can_be_written_again(stop_at, tmp_path, monkeypatch):
    out, names, replace = tmp_path / "out", ("a", "b"), Path.replace

    def export(text):
        claim_files(OutputGuard(), out, names)
        with staged(out) as folder:
            for name in names:
                (folder / name).write_text(text)
            if text == "writing":
                raise KeyboardInterrupt

    def move_only_one(file, target):
        replace(file, target)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(shutil, "rmtree", lambda *_, **__: None)  # A killed process tidies nothing.
        patch.setattr(Path, "replace", move_only_one)
        export(stop_at)
    export("new")
    assert {path.name: path.read_text() for path in out.iterdir()} == {"a": "new", "b": "new"}


@pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on the size of files")
def test_a_spreadsheet_on_a_full_disk_is_one_message(tmp_path):
    code = f"""
import pathlib, resource
from kospeech.errors import KospeechError
from kospeech.files.spreadsheets import write_spreadsheet
resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))
try:
    write_spreadsheet(pathlib.Path({str(tmp_path / "s.xlsx")!r}), ["text"], [{{"text": "a"}}] * 500)
except KospeechError as error:
    print(error)
"""
    ended = subprocess.run([sys.executable, "-B", "-c", code], cwd=ROOT, capture_output=True, text=True)
    assert ended.stdout.startswith("The disk is full") and not ended.stderr
    assert not list(tmp_path.iterdir())


def test_a_full_disk_in_a_library_s_own_words_is_one_message(cli, monkeypatch):
    def fail(_):
        raise RuntimeError(f"I/O error: No space left on device (os error {errno.ENOSPC})")

    monkeypatch.setattr("kospeech.cli.recipes.run", fail)
    assert "The disk is full" in cli("recipes", status=2).err
