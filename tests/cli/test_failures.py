"""Failures of the machine and of paths, which end in one message and no traceback."""

import errno
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
import torch

from kospeech.training.updating import Updater
from tests.support import ROOT, TINY


def start(*arguments, **streams):
    return subprocess.Popen(
        [sys.executable, "-m", "kospeech", *map(str, arguments)], cwd=ROOT, text=True, **streams
    )


@pytest.mark.parametrize("path", [".", "x" * 300, "~nobody9/x", "loop/x", "file/x"])
def test_a_path_that_cannot_be_written_is_one_message(path, cli, learnt):
    Path("loop").symlink_to("loop")
    Path("file").touch()
    for command in (("export", "--checkpoint", learnt.last, "--out"), ("dump_batches", "--export")):
        assert len(cli(*command, path, status=2).err.splitlines()) == 1


@pytest.mark.parametrize("path", ["x" * 300, "~nobody9/x"])
def test_a_path_that_cannot_be_read_is_one_message(path, cli):
    for command in (
        ("eval", "--checkpoint", path),
        ("prepare", path, "--out", "o"),
        ("train", "--config", path),
    ):
        assert len(cli(*command, status=2).err.splitlines()) == 1


def test_an_unreadable_parent_folder_is_named(cli, monkeypatch):
    stat = Path.stat

    def refuse(path, **options):  # Permissions do not stop root, so the refusal is made here.
        if "closed" in path.parts[:-1]:
            raise PermissionError(errno.EACCES, "Permission denied", str(path))
        return stat(path, **options)

    monkeypatch.setattr(Path, "stat", refuse)
    assert "closed/m.pt: Permission denied" in cli("average", "closed/m.pt", "--out=a.pt", status=2).err


def test_running_out_of_memory_on_a_cpu_names_the_remedy(cli, store, monkeypatch):
    monkeypatch.setattr(Updater, "forward", lambda *_: torch.empty(1 << 60, dtype=torch.uint8))
    assert "batching.max_seconds" in cli("train", "--config", TINY, f"data.corpus={store}", status=2).err


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_a_full_standard_output_is_one_message(tmp_path):
    (listing := tmp_path / "ref.txt").write_text("u1 네\n", "utf-8")
    with Path("/dev/full").open("w") as full:
        process = start("score", listing, listing, stdout=full, stderr=subprocess.PIPE)
    assert process.communicate()[1].endswith("No space left on device.\n")
    assert process.returncode == 2


def test_ctrl_c_during_the_imports_is_one_message():
    process = subprocess.Popen(
        [sys.executable, "-X", "importtime", "-m", "kospeech", "train", "--config", "none"],
        cwd=ROOT,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    next(line for line in process.stderr if " torch." in line)
    process.send_signal(signal.SIGINT)
    rest = [line for line in process.stderr if not line.startswith("import time")]
    assert (process.wait(), rest) == (130, ["kospeech: interrupted\n"])


def test_training_goes_on_when_its_reader_has_gone(new_run):
    run = new_run()
    process = run.start()
    process.stdout.readline()
    process.stdout.close()
    assert process.wait(timeout=180) in (0, 141)
    assert run.state()["update"] == 12


@pytest.mark.parametrize("stream", ["stdout", "stderr"])
def test_a_closed_stream_is_no_failure(stream, cli, corpus, monkeypatch):
    monkeypatch.setattr(sys, stream, None)
    cli("prepare", corpus, "--out", "store")
    assert Path("store/store.json").exists()


@pytest.mark.parametrize(
    ("own", "expected"),
    [({}, "2000"), ({"GOMP_SPINCOUNT": "7"}, "7"), ({"OMP_WAIT_POLICY": "active"}, "None")],
)
def test_a_command_bounds_openmp_s_spinning_before_torch_loads_unless_the_user_has_chosen(own, expected):
    code = (
        "import os, sys, kospeech.cli as cli; "
        "cli.main = lambda _: print(os.environ.get('GOMP_SPINCOUNT'), 'torch' in sys.modules); cli.program()"
    )
    others = {key: value for key, value in os.environ.items() if "OMP_" not in key}
    printed = subprocess.check_output([sys.executable, "-c", code], env=others | own, cwd=ROOT, text=True)
    assert printed.split() == [expected, "False"]
