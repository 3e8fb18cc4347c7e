"""What the tests of several packages share."""

import json
import os
import shutil
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from kospeech.audio.io.reading import AudioSettings, stream_audio
from kospeech.formats.checkpoints import load_checkpoint
from kospeech.inference import SavedModel
from kospeech.training import load_recipe, train
from kospeech.training.restoring import restore

ROOT = Path(__file__).parents[1]
TINY = ROOT / "tests" / "tiny.yaml"
NO_DROPOUT = ("model.encoder.dropout=0", "model.decoder.dropout=0")
HARD = "augment.noise.chance=0.6", "augment.rooms.chance=0.6", "augment.telephone=0.4"
FOREVER = "train.max_updates=1000000"


def copy_sample(target, counts):
    """The shortest clips of each of the sample's splits, so many as `counts` says."""
    for split, count in counts.items():
        clips = sorted((ROOT / "data/sample" / split).rglob("*.opus"), key=lambda p: (p.stat().st_size, p))
        for clip in clips[:count]:
            folder = target / split / clip.parent.name
            folder.mkdir(parents=True, exist_ok=True)
            shutil.copy(clip, folder)
            lines = next(clip.parent.glob("*.trans.txt")).read_text("utf-8").splitlines(keepends=True)
            with (folder / "all.trans.txt").open("a", encoding="utf-8") as file:
                file.writelines(line for line in lines if line.startswith(f"{clip.stem} "))
    return target


def load_trained(path, overrides=()):
    return restore(replace(SavedModel.open(path, overrides), runtime="torch"))


def as_version_1(path):
    """A recogniser's checkpoint as that version held it, for a test to take later keys out of."""
    checkpoint = load_checkpoint(path)
    task = checkpoint.state
    task["corpus"] |= {key: task.pop(key) for key in ("longest_seconds", "notation")}
    values = {"model": checkpoint.weights, "config": checkpoint.config, "training": checkpoint.training}
    return {"format": "kospeech-checkpoint", "version": 1, "task": task, **values}


def clips_in(folder, count=None):
    paths = sorted(folder.rglob("*.opus"))[:count]
    return [np.concatenate(list(stream_audio(path, AudioSettings()))) for path in paths]


def read_jsonl(path):
    return [json.loads(line) for line in Path(path).read_text("utf-8").splitlines()]


class Run:
    """A run of the tiny recipe, in this process or in others."""

    config = TINY

    def __init__(self, folder, corpus, *overrides):
        self.folder = folder
        self.last, self.best = folder / "checkpoint_last.pt", folder / "checkpoint_best.pt"
        self.overrides = [
            f"run.dir={folder}",
            f"data.corpus={corpus}",
            f"data.cache_dir={folder}-cache",
            *overrides,
        ]

    def recipe(self, *overrides):
        return load_recipe(self.config, [*self.overrides, *overrides])

    def train(self, *overrides):
        return train(self.recipe(*overrides))

    def start(self, *overrides, torchrun=None):
        launcher = (
            ["-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1", *torchrun]
            if torchrun
            else []
        )
        command = [
            sys.executable,
            *launcher,
            ROOT / "bin/train.py",
            "--config",
            self.config,
            *self.overrides,
            *overrides,
        ]
        environment = os.environ | {"OMP_NUM_THREADS": "1"}
        return subprocess.Popen(
            command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, encoding="utf-8"
        )

    def wait_for_update(self, process, update):
        deadline = time.monotonic() + 120
        while self.logged_update() < update:
            assert process.poll() is None, process.stdout.read()
            assert time.monotonic() < deadline
            time.sleep(0.005)

    def logged_update(self):
        try:
            return read_jsonl(self.folder / "metrics.jsonl")[-1]["update"]
        except (OSError, ValueError, IndexError):
            return 0

    def weights(self):
        return load_checkpoint(self.last).weights

    def state(self):
        return load_checkpoint(self.last).training["state"]

    def metrics(self, split=None):
        """Without the figures that depend on the clock."""
        lines = [line for line in read_jsonl(self.folder / "metrics.jsonl") if split in (None, line["split"])]
        return [{k: v for k, v in line.items() if k not in ("speed", "waiting", "elapsed")} for line in lines]


def torchrun(*words, cwd):
    launcher = "-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1", "--nproc-per-node=2"
    command = [sys.executable, *launcher, *words]
    return subprocess.Popen(
        command, cwd=cwd, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, encoding="utf-8"
    )


def finish(process, status=0):
    output = process.communicate(timeout=180)[0]
    assert process.returncode == status, output
    return output


def assert_identical(weights, others):
    assert weights.keys() == others.keys()
    assert [name for name in weights if not torch.equal(weights[name], others[name])] == []


def contents(folder):
    """The bytes of every file under `folder`, by its path from there."""
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def noise(seconds, level=0.1, seed=0):
    return np.random.default_rng(seed).normal(0, level, int(16000 * seconds)).astype(np.float32)
