"""How the time and the peak memory of `prepare` grow with the number of tiny clips, each with its label."""

import argparse
import json
import os
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
from common import command, print_hardware


def write_corpus(folder: Path, clips: int) -> None:
    """As AI Hub's sets are: a JSON label for each clip, in a parallel tree. Each text has 30 characters."""
    rng = np.random.default_rng(0)
    noise = rng.integers(-3000, 3000, 800 + clips, "<i2")
    words = "".join(chr(0xAC00 + n) + " " * (n % 3 == 0) for n in rng.integers(0, 2000, clips + 30).tolist())
    for number in range(clips):
        name = f"speaker{number // 500:04}/clip_{number:08}"
        audio, label = folder / f"원천데이터/{name}.pcm", folder / f"라벨링데이터/{name}.json"
        if not number % 500:
            audio.parent.mkdir(parents=True)
            label.parent.mkdir(parents=True)
        audio.write_bytes(noise[number : number + 800].tobytes())
        record = {
            "발화정보": {"stt": words[number : number + 30] + "."},
            "녹음자정보": {"recorderId": name[:11]},
        }
        label.write_text(json.dumps(record, ensure_ascii=False), "utf-8")


def measure(clips: int) -> tuple[float, int]:
    """Seconds and bytes."""
    with tempfile.TemporaryDirectory() as scratch:
        write_corpus(Path(scratch, "corpus"), clips)
        began = time.monotonic()
        process = subprocess.Popen(
            command("prepare", f"{scratch}/corpus", f"--out={scratch}/store"), stdout=subprocess.DEVNULL
        )
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            raise SystemExit("Preparing failed.")
        return time.monotonic() - began, usage.ru_maxrss * 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--clips", type=int, default=20_000, help="of the smaller corpus; the other has ten times"
    )
    clips = parser.parse_args().clips
    print_hardware()
    (short, least), (long, most) = measure(clips), measure(10 * clips)
    print(f"{short:.1f} s and {long:.1f} s ({long / short:.1f}×)")
    print(f"{least / 1e6:,.0f} MB and {most / 1e6:,.0f} MB")
    print(f"{(most - least) / (9 * clips):,.0f} bytes more for each clip")


if __name__ == "__main__":
    main()
