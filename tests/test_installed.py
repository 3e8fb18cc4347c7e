"""The package as users get it: from a wheel, outside the checkout, and with a plug-in of their own."""

import json
import os
import shutil
import subprocess
import sys
import unicodedata
import zipfile

import pytest

from kospeech.cli import COMMANDS
from tests.support import ROOT, TINY, read_jsonl


def python(*arguments, cwd, status=0, **environment):
    done = subprocess.run(
        [sys.executable, *arguments],
        cwd=cwd,
        env=os.environ | environment,
        capture_output=True,
        encoding="utf-8",
    )
    assert done.returncode == status, done.stderr
    return done


def test_a_wheel_carries_the_configs_and_the_sample_and_trains_outside_the_checkout(tmp_path):
    python("-m", "hatchling", "build", "--target", "wheel", "--directory", tmp_path, cwd=ROOT)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path / "site")
        assert "kospeech/tasks/speech/report.html" in wheel.namelist()
    quick = "train.max_updates=1", "data.max_hours=0.01", "decode.max_tokens_per_second=1"
    command = "-m", "kospeech", "train", "--config", "configs/las.yaml", "--json", *quick
    done = python(*command, cwd=tmp_path, PYTHONPATH=str(tmp_path / "site"))
    assert json.loads(done.stdout)["updates"] == 1
    assert f"Preparing {tmp_path / 'site'}" in done.stderr


def test_the_plug_in_example_trains_and_a_checkpoint_never_runs_it_unasked(corpus, tmp_path):
    work = shutil.copytree(ROOT / "docs/examples", tmp_path / "work")
    quick = f"data.corpus={corpus}", "train.max_updates=40", "train.log_every=10"
    python(ROOT / "bin/train.py", "--config", "my_plugin.yaml", *quick, cwd=work)
    losses = [line["loss"] for line in read_jsonl(work / "runs/my_plugin/metrics.jsonl") if "loss" in line]
    assert losses[-1] < 0.7 * losses[0]
    evaluate = ROOT / "bin/eval.py", "--checkpoint", "runs/my_plugin/checkpoint_best.pt", "--json"
    refusal = python(*evaluate, cwd=work, status=2).stderr
    assert "plugins=[" in refusal
    assert "Traceback" not in refusal
    assert json.loads(python(*evaluate, "plugins=my_plugin.py", cwd=work).stdout)["utterances"] == 6


def test_korean_paths_work_in_an_ascii_locale_and_on_a_disk_that_decomposes_them(corpus, tmp_path):
    shutil.copytree(corpus, tmp_path / unicodedata.normalize("NFD", "말뭉치"))
    (tmp_path / "설정.yaml").write_bytes(f"extends: {TINY}\ndata: {{corpus: 말뭉치}}\n".encode("cp949"))
    locale = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    done = python(ROOT / "bin/train.py", "--config", "설정.yaml", "run.dir=실험", cwd=tmp_path, **locale)
    assert "실험/checkpoint_best.pt" in done.stdout
    assert (tmp_path / "실험/checkpoint_best.pt").is_file()


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_has_a_script_and_help(command, cli, capsys):
    assert f'program("{command}")' in (ROOT / f"bin/{command}.py").read_text("utf-8")
    with pytest.raises(SystemExit, match="0"):
        cli(command, "--help")
    assert f"usage: kospeech {command}" in capsys.readouterr().out


def test_onnx_runtime_keeps_no_telemetry(tmp_path, monkeypatch):
    """With its telemetry on, it writes a device id and a queue of events. It spares what looks like CI."""
    for name in set(os.environ) - {"PATH"}:
        monkeypatch.delenv(name)
    python("-c", "from kospeech.audio.speech import _session; _session()", cwd=ROOT, HOME=str(tmp_path))
    assert not list(tmp_path.rglob("*onnxruntime*"))
