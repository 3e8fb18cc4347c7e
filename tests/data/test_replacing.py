"""Stores that are prepared again, read meanwhile, damaged or out of date."""

import json
import shutil
import threading
import time
from pathlib import Path

import numpy as np
import pytest

from kospeech.cli import main
from kospeech.data.prepare import extraction
from kospeech.data.prepare import speech as prepare
from kospeech.data.store.speech import Store
from kospeech.files.locking import keeping_read_locks
from kospeech.tasks import SpeechTask
from tests.data.recordings import numbered, recordings
from tests.support import TINY, contents, read_jsonl


@pytest.fixture
def prepared(cli, tmp_path):
    """A store, whose source has since had its first transcript corrected."""
    recordings(tmp_path / "source", numbered(12))
    cli("prepare", "source", "--out", "store")
    (tmp_path / "source/c000.txt").write_text("고친 글", "utf-8")
    return tmp_path / "store"


def first_text(folder):
    return Store.open(folder).entry(0).text


def test_preparing_again_removes_only_what_the_store_wrote(prepared, cli):
    cli("dump_batches", "data.corpus=store", "text.unit=jamo")
    labels, _ = prepared.glob("labels-*")
    mine = [
        "run-202612261630/model.pt",
        "features-0123456789ab/shard-00000.bin",
        "a.partial",
        f"{labels.name}/notes.txt",
    ]
    for name in mine:
        (prepared / name).parent.mkdir(exist_ok=True)
        (prepared / name).write_text("mine")
    cli("prepare", "source", "--out", "store")
    assert [(prepared / name).read_text() for name in mine] == ["mine"] * 4
    assert len(list(prepared.glob("labels-*/index.npz"))) == 1


def test_a_failure_while_preparing_again_leaves_the_old_store(prepared, cli, tmp_path):
    before = contents(prepared)
    for clip in sorted((tmp_path / "source").glob("*.pcm"))[:6]:
        clip.write_bytes(b"")
    cli("prepare", "source", "--out", "store", status=2)
    assert before.items() <= contents(prepared).items()
    assert first_text(prepared) == "문장 0"


def test_a_kill_at_any_step_of_the_swap_leaves_one_whole_store(prepared, cli, monkeypatch, tmp_path):
    original, seen = shutil.copytree(prepared, tmp_path / "original"), []
    for survives in range(100):
        shutil.rmtree(prepared)
        shutil.copytree(original, prepared)
        steps = iter(range(survives))

        def mortal(act, steps=steps):
            def step(*paths):
                if next(steps, None) is None:
                    raise KeyboardInterrupt
                return act(*paths)

            return step

        with monkeypatch.context() as patch:
            patch.setattr(Path, "replace", mortal(Path.replace))
            patch.setattr(Path, "rename", mortal(Path.rename))
            status = main(["prepare", "source", "--out", "store"])
        seen.append(first_text(prepared))
        cli("dump_batches", "data.corpus=store")
        if status == 0:
            break
    assert (seen[0], seen[-1], status) == ("문장 0", "고친 글", 0)
    assert seen == sorted(seen, reverse=True)


def test_only_replacing_waits_for_a_reader(prepared, cli, capsys):
    replacing = threading.Thread(target=main, args=[["prepare", "source", "--out", "store"]])
    with keeping_read_locks():
        store, printed = Store.open(prepared), ""
        replacing.start()
        while "Waiting to replace" not in printed:
            assert replacing.is_alive()
            time.sleep(0.01)
            printed += capsys.readouterr().err
        cli("dump_batches", "data.corpus=store", "text.unit=jamo", "features.mels=16")
        assert store.entry(0).text == "문장 0"
    replacing.join()
    assert first_text(prepared) == "고친 글"


@pytest.mark.parametrize("filler", [0, 0x7F, None], ids=["zeroed", "0x7f", "missing"])
@pytest.mark.parametrize(
    "part",
    ["features-*/shard-*", "labels-*/shard-*", "labels-*/vocabulary.json", "manifest.jsonl", "index.npz"],
)
def test_a_damaged_store_is_named_and_not_trained_on(part, filler, corpus, cli, tmp_path):
    cli("prepare", corpus, "--out", "store", "--config", TINY)
    (path,) = (tmp_path / "store").glob(part)
    path.unlink() if filler is None else path.write_bytes(bytes([filler]) * path.stat().st_size)
    assert str(path) in cli("train", "--config", TINY, "data.corpus=store", "run.dir=run", status=2).err
    assert not list(tmp_path.glob("run/*.pt"))


def test_labels_of_a_store_without_checksums_are_checked_against_the_vocabulary(prepared, cli):
    (labels,) = prepared.glob("labels-*")
    with np.load(labels / "index.npz") as index:
        arrays = {name: index[name] for name in index if name not in ("checksums", "format", "version")}
    np.savez(labels / "index.npz", **arrays)
    cli("dump_batches", "data.corpus=store")
    (shard,) = labels.glob("shard-*")
    shard.write_bytes(b"\x7f" * shard.stat().st_size)
    assert "is damaged" in cli("dump_batches", "data.corpus=store", status=2).err


def test_a_replaced_clip_outside_the_source_of_a_json_manifest_is_read_again(cli, tmp_path):
    clip = recordings(tmp_path / "audio", {"a": "네"}) / "a.pcm"
    recordings(tmp_path / "source", numbered(2))
    (tmp_path / "source/list.json").write_text(json.dumps([{"audio_filepath": str(clip), "text": "네"}]))
    cli("prepare", "source", "--out", "store")
    recordings(tmp_path / "audio", {"a": "네"}, seconds=2)
    cli("prepare", "source", "--out", "store")
    assert {entry.id: entry.duration for entry in Store(tmp_path / "store").entries()}["a"] == 2


def test_a_prepared_folder_says_when_it_is_stale_or_ignores_a_setting(cli, tmp_path):
    recordings(tmp_path / "source", numbered(12))
    cli("prepare", "source", "--out", "store", "audio.trim_silence=true")
    assert "Warning" not in cli("dump_batches", "data.corpus=store").err
    assert (
        "trim_silence=False has no effect"
        in cli("dump_batches", "data.corpus=store", "audio.trim_silence=false").err
    )
    (tmp_path / "source/c000.txt").write_text("고친 글", "utf-8")
    assert "has changed since" in cli("dump_batches", "data.corpus=store").err


def test_a_slow_check_of_the_source_does_not_hold_up_a_run_and_still_warns(
    prepared, cli, capsys, monkeypatch
):
    started, signature = threading.Event(), prepare.source_signature
    monkeypatch.setattr("kospeech.tasks.speech.task.SOURCE_CHECK_SECONDS", 0)
    monkeypatch.setattr(prepare, "source_signature", lambda *given: started.wait(60) and signature(*given))
    assert "has changed" not in cli("dump_batches", "data.corpus=store").err
    (check,) = (thread for thread in threading.enumerate() if thread.name == "source check")
    started.set()
    check.join()
    assert "has changed since" in capsys.readouterr().err


def test_features_from_readers_that_heard_files_otherwise_are_not_reused(cli, monkeypatch, tmp_path):
    recordings(tmp_path / "source", numbered(3))
    with monkeypatch.context() as earlier:
        earlier.setattr(prepare, "READER_REVISION", 3)
        cli("prepare", "source", "--out", "store")
    assert "Taking the clips" not in cli("prepare", "source", "--out", "store").err


def test_exclusions_leave_every_split_of_a_prepared_folder(cli, new_run, tmp_path):
    texts = {f"{split}/{split}{n}": f"문장 {n}" for split in ("train", "dev", "test") for n in range(3)}
    cli("prepare", recordings(tmp_path / "source", texts), "--out", "store")
    Path("wrong.txt").write_text("train0\ndev1\ntest2\n")
    run = new_run("data.exclude=wrong.txt", "train.max_updates=1", corpus=tmp_path / "store")
    task = SpeechTask.set_up(run.recipe(), 0)
    assert [task.dev_set.rows.id(row) for row in range(len(task.dev_set))] == ["dev0", "dev2"]
    run.train()
    for given, count in ((), 2), (("--data=store",), 2), (("data.exclude=null",), 3), (("--split=all",), 6):
        assert json.loads(cli("eval", "--checkpoint", run.last, "--json", *given).out)["utterances"] == count
    Path("wrong.txt").write_text("test0\ntest1\ntest2\n")
    assert "every clip of test" in cli("eval", "--checkpoint", run.last, status=2).err


def test_eval_scores_a_transcript_that_was_corrected_after_training(corpus, new_run, cli, tmp_path):
    run = new_run("train.max_updates=1", corpus=shutil.copytree(corpus, tmp_path / "source"))
    run.train()
    listing = next((tmp_path / "source/test").rglob("*.trans.txt"))
    listing.write_text(listing.read_text("utf-8").replace("\n", " 고침\n", 1), "utf-8")
    assert "has changed since" in cli("eval", "--checkpoint", run.last, "--out", "out").err
    assert sum(pair["reference"].endswith("고침") for pair in read_jsonl(tmp_path / "out/test.jsonl")) == 1
    shutil.rmtree(tmp_path / "source")
    assert "CER" in cli("eval", "--checkpoint", run.last).out


def test_newer_readers_leave_a_resumed_run_its_store_and_reuse_features_for_a_new_one(
    corpus, new_run, monkeypatch, tmp_path
):
    cache = f"data.cache_dir={tmp_path / 'cache'}"
    old = new_run(cache, corpus=corpus)
    old.train("train.max_updates=1")
    monkeypatch.setattr(prepare, "READER_REVISION", prepare.READER_REVISION + 1)
    monkeypatch.setattr(extraction, "read_audio", lambda *_: pytest.fail("A clip was decoded again."))
    old.train("train.max_updates=2")
    assert len(list((tmp_path / "cache").iterdir())) == 1
    new_run(cache, corpus=corpus, name="new").train("train.max_updates=1")
    first, second = (contents(next(store.glob("features-*"))) for store in (tmp_path / "cache").iterdir())
    assert first == second


def test_a_run_resumes_after_newer_readers_have_changed_its_prepared_folder(
    cli, new_run, monkeypatch, tmp_path
):
    recordings(tmp_path / "source", numbered(24) | {"blank": "nan"})
    with monkeypatch.context() as earlier:
        earlier.setattr(prepare, "READER_REVISION", 1)
        earlier.setattr("kospeech.corpora.pairing.is_blank", lambda text: not text)
        cli("prepare", "source", "--out", "store")
    run = new_run(corpus=tmp_path / "store")
    run.train("train.max_updates=1")
    cli("prepare", "source", "--out", "store")
    assert len(Store(tmp_path / "store")) == 24
    assert run.train("train.max_updates=2").updates == 2


def test_eval_keeps_a_drawn_test_split_when_the_source_has_grown(cli, new_run, tmp_path):
    run = new_run("train.max_updates=1", corpus=recordings(tmp_path / "source", numbered(20)))
    run.train()
    recordings(tmp_path / "source", numbered(60))
    printed = cli("eval", "--checkpoint", run.last, "--json")
    assert [json.loads(printed.out)[key] for key in ("split", "utterances", "trained_on")] == ["test", 1, 0]
    assert "scored as it was" in printed.err
