"""Resident memory through each tenth of a run: by default, one of ten times the demo's updates."""

import argparse
import sys
import tempfile
import time
from contextlib import suppress

import numpy as np
import psutil
from common import command, print_hardware

from kospeech.training import load_recipe


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--config", help="another recipe, with its own budget")
    parser.add_argument("overrides", nargs="*", metavar="KEY=VALUE")
    args = parser.parse_intermixed_args()
    print_hardware()
    budget = [] if args.config else [f"train.max_updates={10 * load_recipe('las').train.max_updates}"]
    megabytes = []
    with tempfile.TemporaryDirectory() as scratch:
        settings = f"run.dir={scratch}/run", f"data.cache_dir={scratch}", *budget, *args.overrides
        process = psutil.Popen(command("train", "--config", args.config or "las", *settings))
        while process.poll() is None:
            with suppress(psutil.Error):
                megabytes.append(process.memory_info().rss / 1e6)
            time.sleep(1)
    if process.returncode:
        sys.exit(process.returncode)
    for number, part in enumerate(np.array_split(megabytes, 10), 1):
        print(f"Tenth {number:>2}: median {np.median(part):,.0f} MB, at most {part.max():,.0f} MB")


if __name__ == "__main__":
    main()
