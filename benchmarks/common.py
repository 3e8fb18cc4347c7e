"""What the benchmarks share."""

import json
import os
import platform
import statistics
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

from kospeech.audio.io.reading import AudioSettings, read_audio
from kospeech.corpora import CorpusSettings, read_corpus
from kospeech.data import Lengths, Plan
from kospeech.data.store.speech import Store
from kospeech.errors import UnusableUtterance

ROOT = Path(__file__).resolve().parents[1]
RATE = 16_000


class Clip(NamedTuple):
    samples: np.ndarray
    raw_text: str
    text: str
    speaker: str | None


def read_split(folder: Path, split: str) -> list[Clip]:
    """The clips of one split of a prepared folder."""
    store = Store(folder)
    entries = {row: store.entry(row) for row in store.rows(split).tolist()}
    return [Clip(store.read_audio(row), one.raw_text, one.text, one.speaker) for row, one in entries.items()]


def labelled_clips(folder: Path, every: int = 1) -> dict[str, tuple[np.ndarray, str]]:
    """The samples and the transcript of every so many clips of a raw corpus, by id."""
    clips = {}
    for utterance in sorted(read_corpus([folder], CorpusSettings()).utterances, key=lambda one: one.id):
        try:
            clips[utterance.id] = read_audio(utterance.audio, AudioSettings()), utterance.raw_text
        except UnusableUtterance as problem:
            print(f"Left out {utterance.id}: {problem}")
    return dict(list(clips.items())[::every])


def mixed(audio: np.ndarray, speech_power: float, noise: np.ndarray, snr: float, seed: int) -> np.ndarray:
    noise = np.resize(np.roll(noise, np.random.default_rng(seed).integers(len(noise))), len(audio))
    mix = audio + noise * np.sqrt(speech_power / noise.var() / 10 ** (snr / 10))
    return (mix / max(1, np.abs(mix).max())).astype(np.float32)


def command(name: str, *arguments: object) -> list[str]:
    return [sys.executable, str(ROOT / "bin" / f"{name}.py"), *map(str, arguments)]


def run_json(name: str, *arguments: object) -> dict:
    """Run a kospeech command, and return what it prints with --json."""
    done = subprocess.run(command(name, *arguments, "--json"), capture_output=True, encoding="utf-8")
    if done.returncode:
        sys.exit(done.stderr)
    return json.loads(done.stdout)


def read_metrics(run: Path) -> list[dict]:
    """The whole lines of a run's log, which may be being written."""
    path = run / "metrics.jsonl"
    return [json.loads(line) for line in (path.read_bytes().split(b"\n")[:-1] if path.exists() else ())]


def print_hardware(device: str = "cpu") -> None:
    name = getattr(torch.cpu, "get_capabilities", dict)().get("cpu_name", platform.machine())
    if device != "cpu":
        name = f"{torch.cuda.get_device_name(device)}, {name}"
    print(f"{name}, {os.cpu_count()} cores, {torch.get_num_threads()} threads, torch {torch.__version__}")


def spread(values: list[float], digits: int = 1) -> str:
    """The median, with the least and the most."""
    return f"{statistics.median(values):,.{digits}f} ({min(values):,.{digits}f}-{max(values):,.{digits}f})"


def conversation_lengths(rows: int) -> Lengths:
    """Modelled lengths with KsponSpeech's skew: a mean near 5.6 s, and a tail to 31 s."""
    rng = np.random.default_rng(0)
    labels = rng.lognormal(3.1, 0.95, rows).clip(1, 260).round().astype(int)
    frames = ((14.6 * labels + 67) * rng.lognormal(0, 0.28, rows)).clip(50, 3100).astype(int)
    return Lengths(frames, labels)


def write_corpus(folder: Path, lengths: Lengths) -> float:
    """Noise in KsponSpeech's layout, with these lengths and random syllables. Returns its seconds."""
    rng = np.random.default_rng(0)
    noise = rng.integers(-3000, 3000, 160 * lengths.source.max() + len(lengths.source), "<i2")
    for number, (frames, label) in enumerate(zip(lengths.source, lengths.target, strict=True), 1):
        stem = folder / f"KsponSpeech_01/KsponSpeech_{(number - 1) // 1000 + 1:04}/KsponSpeech_{number:06}"
        stem.parent.mkdir(parents=True, exist_ok=True)
        noise[number : number + 160 * frames - 1].tofile(f"{stem}.pcm")
        syllables = "".join(chr(0xAC00 + code) for code in rng.integers(0, 2000, label))
        Path(f"{stem}.txt").write_text(f"b/ {syllables}.", "cp949")
    return lengths.source.sum() / 100


def write_batches(folder: Path, lengths: Lengths, plan: Plan) -> Plan:
    """A corpus of only the clips of `plan`. Returns the same batches, in the rows of that corpus."""
    chosen = np.concatenate(plan)
    write_corpus(folder, Lengths(lengths.source[chosen], lengths.target[chosen]))
    return np.split(np.arange(len(chosen)), np.cumsum([len(rows) for rows in plan[:-1]]))


def in_scratch(folder: Path | str) -> list[str]:
    """Settings that train on every clip in `folder`/corpus."""
    places = f"data.corpus={folder}/corpus", f"data.cache_dir={folder}/cache"
    return [*places, "data.dev_share=0", "data.test_share=0"]
