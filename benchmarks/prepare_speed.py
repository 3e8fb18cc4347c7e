"""How fast `prepare` turns KsponSpeech-shaped PCM into a store, beside torchaudio, and how that scales."""

import argparse
import io
import shutil
import statistics
import tempfile
import time
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path

import numpy as np
import torch
from common import print_hardware
from torchaudio.compliance.kaldi import fbank

from kospeech.cli import main as kospeech


def write_corpus(folder: Path, clips: int) -> float:
    """Noise with lengths like KsponSpeech's, each clip beside a CP949 transcript. Returns its seconds."""
    rng = np.random.default_rng(0)
    noise = rng.integers(-3000, 3000, 16_000 * 200, "<i2")
    lengths = (rng.lognormal(1.4, 0.8, clips).clip(0.5, 31) * 16_000).astype(int)
    for number, length in enumerate(lengths, 1):
        stem = folder / f"KsponSpeech_01/KsponSpeech_{(number - 1) // 1000 + 1:04}/KsponSpeech_{number:06}"
        stem.parent.mkdir(parents=True, exist_ok=True)
        noise[number : number + length].tofile(f"{stem}.pcm")
        Path(f"{stem}.txt").write_text("b/ 어/ (3시)/(세 시)에 " + "보자 그럼 " * (length // 20_000), "cp949")
    return lengths.sum() / 16_000


def time_prepare(source: Path, out: Path) -> float:
    """The whole command, with its labels and its audit, but without Python's start."""
    began = time.monotonic()
    with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()) as messages:
        status = kospeech(["prepare", str(source), "--out", str(out)])
    seconds = time.monotonic() - began
    if status:
        raise SystemExit(messages.getvalue())
    shutil.rmtree(out)
    return seconds


def time_torchaudio(source: Path) -> float:
    began = time.monotonic()
    for path in source.rglob("*.pcm"):
        fbank(torch.from_numpy(np.fromfile(path, "<i2")).float()[None], num_mel_bins=80)
    return time.monotonic() - began


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--clips", type=int, default=1000, help="of the small corpus; the large has ten times"
    )
    clips = parser.parse_args().clips
    print_hardware()
    with tempfile.TemporaryDirectory() as scratch:
        small, large, out = (Path(scratch, name) for name in ("small", "large", "out"))
        audio = {small: write_corpus(small, clips), large: write_corpus(large, 10 * clips)}
        rounds = [
            (time_torchaudio(small), time_prepare(small, out), time_prepare(large, out)) for _ in range(3)
        ]
    theirs, ours, ours_large = map(statistics.median, zip(*rounds, strict=True))
    print(f"torchaudio's Kaldi fbank, {clips:,} clips: {audio[small] / theirs:,.0f} s of audio a second")
    print(f"prepare, {clips:,} clips: {audio[small] / ours:,.0f} s of audio a second ({theirs / ours:.1f}×)")
    print(f"prepare, {10 * clips:,} clips: {audio[large] / ours_large:,.0f} s of audio a second")
    print(f"Ten times the clips took {ours_large / ours:.1f} times as long (medians of three)")


if __name__ == "__main__":
    main()
