import errno
import json
import os
import shutil
import signal
import subprocess
import sys
import time
from collections import namedtuple

import numpy as np
import pytest

from kospeech.data.prepare import extraction
from kospeech.data.store.speech import Store
from kospeech.tasks import SpeechTask
from tests.corpora.layouts import CLIPS, LAYOUTS, write
from tests.corpora.savings import zipped
from tests.data.recordings import numbered, recordings
from tests.support import ROOT, copy_sample, read_jsonl


def snapshot(folder):
    return {path: path.stat().st_mtime_ns for path in folder.rglob("*") if path.name != ".lock"}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("packed", [False, True], ids=["folder", "slices"])
def test_every_layout_prepares_to_the_same_ids_texts_and_durations(layout, packed, cli, tmp_path):
    source = write(layout, tmp_path / "source")
    cli("prepare", zipped(source, tmp_path / "all.zip", 50_000) if packed else source, "--out", "out")
    texts = [
        "아 오늘 날씨가 좋네요",
        "똠방각하 어서 오세요",
        "3시에 봐요",
        "네",
        "네 알겠습니다",
        "내일 다시 올게요",
    ]
    found = sorted(
        (row["id"], row["text"], row["duration"]) for row in read_jsonl(tmp_path / "out/manifest.jsonl")
    )
    assert found == [(clip.id, text, clip.seconds) for clip, text in zip(CLIPS, texts, strict=True)]


def test_unusable_utterances_are_listed_and_too_many_are_an_error(cli, tmp_path):
    source = recordings(tmp_path / "source", numbered(6) | {"noise": "b/ n/", "empty": "가", "quiet": "나"})
    (source / "empty.pcm").write_bytes(b"")
    (source / "quiet.pcm").write_bytes(bytes(32000))
    assert "3 of 9 utterances are unusable" in cli("prepare", source, "--out", "out", status=2).err
    assert "half prepared" in cli("train", "--config", "las", "data.corpus=out", status=2).err
    cli("prepare", source, "--out", "out", "data.max_rejected=0.5")
    rejected = {row["id"]: row["reason"] for row in read_jsonl(tmp_path / "out/rejected.jsonl")}
    assert rejected == {"noise": "empty transcript", "empty": "empty audio", "quiet": "silent audio"}
    assert len(read_jsonl(tmp_path / "out/manifest.jsonl")) == 6


def test_the_audit_flags_doubtful_clips_and_keeps_them(cli, tmp_path):
    texts = {"train/a": "가나", "train/copy": "다", "train/long": "라" * 200, "train/mark": "가 [나]"}
    source = recordings(
        tmp_path / "source", texts | {"dev/d": "똠", "test/same": "가나", "test/leak": "나다"}, 2
    )
    for copy in ("train/copy", "test/leak"):
        shutil.copy(source / "train/a.pcm", source / f"{copy}.pcm")
    recordings(source, {"train/short": "가"}, seconds=20)
    audit = json.loads(cli("prepare", source, "--out", "out", "--json").out)
    assert {row["id"]: row["flag"] for row in read_jsonl(tmp_path / "out/flagged.jsonl")} == {
        "copy": "duplicate audio",
        "long": "text too long for its audio",
        "short": "text too short for its audio",
        "mark": "leftover marks",
        "same": "text shared between train and test",
        "leak": "audio shared between train and test",
    }
    assert audit["outside_vocabulary"] == {"똠": 1}
    assert {name: split["clips"] for name, split in audit["splits"].items()} == {
        "train": 5,
        "dev": 1,
        "test": 2,
    }


def test_the_audit_names_speakers_who_are_in_train_and_test(cli, corpus):
    assert "Speakers shared with train: dev (" in cli("prepare", corpus, "--out", "out").out


def test_the_cache_is_reused_until_the_source_or_the_settings_change(new_run, tmp_path):
    run = new_run(corpus=recordings(tmp_path / "source", numbered(8)))

    def folder(*overrides):
        return SpeechTask.set_up(run.recipe(*overrides), 1).store.folder

    source_before, first = snapshot(tmp_path / "source"), folder()
    written = snapshot(first)
    assert folder() == first
    assert snapshot(first) == written
    assert folder("text.unit=syllable") == first
    assert written.items() <= snapshot(first).items()
    assert folder("audio.max_seconds=50") != first
    assert snapshot(tmp_path / "source") == source_before
    (tmp_path / "source/c000.txt").write_text("다른 말이다", "utf-8")
    assert folder() != first


def test_features_on_the_fly_equal_stored_ones(new_run, corpus, tmp_path):
    live = SpeechTask.set_up(new_run("data.store_features=false", corpus=corpus).recipe(), 1)
    stored = SpeechTask.set_up(new_run().recipe(), 1)
    assert list(live.store.folder.glob("features-*")) == []
    assert live.train_set.fetch(np.arange(25), 0).source.equal(
        stored.train_set.fetch(np.arange(25), 0).source
    )


def test_max_hours_takes_a_subset_of_train_alone(cli, tmp_path):
    source = recordings(tmp_path / "source", numbered(60))
    cli("prepare", source, "--out", "all")
    cli("prepare", source, "--out", "some", f"data.max_hours={10.5 / 3600:.6f}")
    whole, part = (read_jsonl(tmp_path / name / "manifest.jsonl") for name in ("all", "some"))
    assert sum(row["split"] == "train" for row in part) == 10
    assert [row for row in part if row["split"] != "train"] == [
        row for row in whole if row["split"] != "train"
    ]


def test_a_killed_prepare_carries_on_to_the_same_store(cli, tmp_path):
    source = copy_sample(tmp_path / "source", {"train": 400, "dev": 2, "test": 2})
    command = [sys.executable, ROOT / "bin/prepare.py", source, "--out", "killed", "data.workers=1"]
    process = subprocess.Popen(command, stderr=subprocess.DEVNULL)
    while not list(tmp_path.glob("killed/features-*/shard-*.json")):
        assert process.poll() is None
        time.sleep(0.005)
    process.send_signal(signal.SIGKILL)
    process.wait()
    assert "half prepared" in cli("train", "--config", "las", "data.corpus=killed", status=2).err
    assert "Carrying on after" in cli("prepare", source, "--out", "killed").err
    cli("prepare", source, "--out", "whole")

    def contents(name):
        return {
            p.relative_to(tmp_path / name): p.read_bytes()
            for p in (tmp_path / name).rglob("*")
            if p.is_file()
        }

    assert contents("killed") == contents("whole")


def test_too_little_space_is_found_before_the_work(cli, corpus, monkeypatch):
    monkeypatch.setattr(extraction.shutil, "disk_usage", lambda _: namedtuple("Usage", "free")(100_000))
    assert "data.store_features=false" in cli("prepare", corpus, "--out", "out", status=2).err


def test_a_disk_that_fills_up_is_named_and_the_work_can_be_finished(cli, corpus, monkeypatch, tmp_path):
    def full(descriptor):
        if list(tmp_path.glob("out/features-*/*.partial")):
            raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patched:
        patched.setattr(os, "fsync", full)
        assert "The disk is full" in cli("prepare", corpus, "--out", "out", status=2).err
    cli("prepare", corpus, "--out", "out")
    assert len(Store(tmp_path / "out")) == 36


def test_neither_the_source_nor_a_user_s_files_are_written_over(cli, corpus, tmp_path):
    assert "inside the source" in cli("prepare", corpus, "--out", corpus / "out", status=2).err
    (tmp_path / "manifest.jsonl").write_text("mine")
    assert "as part of a prepared store" in cli("prepare", corpus, "--out", tmp_path, status=2).err
    assert (tmp_path / "manifest.jsonl").read_text() == "mine"
    cli("prepare", corpus, "--out", "out")
    other = recordings(tmp_path / "other", numbered(3))
    assert "holds the store of" in cli("prepare", other, "--out", "out", status=2).err


@pytest.mark.parametrize(
    ("pattern", "damage", "expected"),
    [
        ("store.json", lambda data: data.replace(b'"version": 2', b'"version": 99'), "Upgrade kospeech"),
        ("store.json", lambda data: b"{}", "not written by kospeech"),
        ("manifest.jsonl", lambda data: data[:-9], "was edited"),
        ("index.npz", lambda data: data[:99], "damaged"),
        ("features-*/shard-00000.bin", lambda data: data[:99], "cut short"),
    ],
)
def test_a_newer_foreign_or_damaged_store_is_refused(pattern, damage, expected, store, cli, tmp_path):
    for file in shutil.copytree(store, tmp_path / "copy").glob(pattern):
        file.write_bytes(damage(file.read_bytes()))
    assert expected in cli("train", "--config", ROOT / "tests/tiny.yaml", "data.corpus=copy", status=2).err
