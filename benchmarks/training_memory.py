"""Resident memory through a run of ten times the demo's updates."""

import argparse
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil
from common import command, print_hardware, read_metrics

from kospeech.training import load_recipe


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--times", type=int, default=10)
    times, demo = parser.parse_args().times, load_recipe("las.yaml").train.max_updates
    print_hardware()
    peaks = [0] * times
    with tempfile.TemporaryDirectory() as scratch:
        settings = f"run.dir={scratch}/run", f"data.cache_dir={scratch}", f"train.max_updates={times * demo}"
        process = psutil.Popen(command("train", "--config", "las.yaml", *settings), stderr=subprocess.DEVNULL)
        while process.poll() is None:
            update = max((line["update"] for line in read_metrics(Path(scratch, "run"))), default=0)
            part = min(update // demo, times - 1)
            with suppress(psutil.Error):
                peaks[part] = max(peaks[part], process.memory_info().rss)
            time.sleep(1)
    for part, peak in enumerate(peaks):
        print(f"Updates {part * demo:>6,} to {(part + 1) * demo:>6,}: at most {peak / 1e6:,.0f} MB")
    sys.exit(process.returncode)


if __name__ == "__main__":
    main()
