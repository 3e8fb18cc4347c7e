"""The peak memory and the time of `train_lm`, in syllables at order 5, on generated text."""

import argparse
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from common import command, in_scratch, write_corpus

from kospeech.data import Lengths

WORDS, SYLLABLES = 500_000, 2000


def write_text(path: Path, characters: int) -> None:
    """Words are drawn one by one by Zipf's law, so there are more different n-grams than in real text."""
    rng = np.random.default_rng(0)

    def zipf(size: int, count: int) -> np.ndarray:
        return (size ** rng.random(count)).astype(int) - 1

    syllables = "".join(chr(0xAC00 + code) for code in zipf(SYLLABLES, 5 * WORDS))
    words = np.array(
        [syllables[5 * n : 5 * n + size] for n, size in enumerate(rng.integers(1, 6, WORDS))], object
    )
    with path.open("w", encoding="utf-8") as file:
        while characters > 0:
            characters -= file.write(
                "".join(f"{' '.join(line)}\n" for line in words[zipf(WORDS, 120_000)].reshape(-1, 12))
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--characters", type=int, default=100_000_000)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        write_corpus(Path(scratch, "corpus"), Lengths(np.full(500, 200), np.full(500, 40)))
        model = "--config", "las", *in_scratch(scratch), f"run.dir={scratch}/run", "train.max_updates=1"
        subprocess.run(command("train", *model, "batching.max_seconds=4"), check=True, capture_output=True)
        write_text(text := Path(scratch, "text.txt"), args.characters)
        began, learn = (
            time.monotonic(),
            ("--checkpoint", f"{scratch}/run/checkpoint_last.pt", text, "--order=5"),
        )
        subprocess.run(command("train_lm", *learn, "--out", out := Path(scratch, "lm.pt")), check=True)
        seconds, size = time.monotonic() - began, out.stat().st_size
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    print(f"{seconds:.0f} s, at most {peak / 1e6:,.0f} MB, a file of {size / 1e6:,.0f} MB")


if __name__ == "__main__":
    main()
