"""How fast `prepare` turns KsponSpeech-shaped PCM into a store, beside torchaudio, and how that scales."""

import argparse
import io
import os
import shutil
import statistics
import tempfile
import time
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path

import numpy as np
import torch
from common import conversation_lengths, print_hardware, write_corpus
from torchaudio.compliance.kaldi import fbank

from kospeech.cli import main as kospeech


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
        counts = {small: clips, large: 10 * clips}
        audio = {path: write_corpus(path, conversation_lengths(count)) for path, count in counts.items()}
        if hasattr(os, "sync"):
            os.sync()  # Or the first saves would wait for the corpus itself to reach the disk.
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
