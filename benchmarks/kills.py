"""Kill one run with SIGKILL at random moments, and compare its end with that of an unbroken run."""

import argparse
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import torch
from common import command, print_hardware, read_metrics

UPDATES_PER_KILL = 6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=20)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    print_hardware()
    rng, updates = random.Random(args.seed), UPDATES_PER_KILL * (args.kills + 3)
    with tempfile.TemporaryDirectory() as scratch:
        unbroken, killed = Path(scratch, "unbroken"), Path(scratch, "killed")
        # The demo's model with its dropout and masks, saving so often that many kills fall within a save.
        settings = (
            f"data.cache_dir={scratch} data.max_hours=0.1 augment.speed=0.1 batching.max_seconds=10 "
            f"loader.workers=3 decode.max_tokens_per_second=3 train.device=cpu train.max_updates={updates} "
            "train.accumulate=2 train.checkpoint_every=2 train.log_every=1 train.eval_every=25"
        ).split()

        def start(folder: Path) -> subprocess.Popen:
            arguments = command("train", "--config", "las.yaml", f"run.dir={folder}", *settings)
            return subprocess.Popen(arguments, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)

        def logged() -> int:
            return max((line["update"] for line in read_metrics(killed)), default=0)

        if start(unbroken).wait():
            sys.exit("The unbroken run failed.")
        for number in range(args.kills):
            process, target = start(killed), max(logged() + 1, UPDATES_PER_KILL * number + rng.randint(1, 6))
            while logged() < target and process.poll() is None:
                time.sleep(0.002)
            time.sleep(rng.uniform(0, 0.15))
            if process.poll() is not None:
                sys.exit(f"The run ended with status {process.returncode} before kill {number + 1}.")
            process.kill()
            process.wait()
            saving = ", within a save" if list(killed.glob("*.partial")) else ""
            print(f"Kill {number + 1}: after update {logged()} of {updates}{saving}", flush=True)
        if start(killed).wait():
            sys.exit("The last resume failed.")

        ours, theirs = (
            torch.load(run / "checkpoint_last.pt", weights_only=True)["model"] for run in (killed, unbroken)
        )
        same_weights = all(torch.equal(ours[name], theirs[name]) for name in theirs)
        logs = [
            [(m["update"], m.get("loss"), m.get("cer")) for m in read_metrics(run)]
            for run in (killed, unbroken)
        ]
    print(f"Weights identical: {same_weights}. Metrics identical: {logs[0] == logs[1]}.")
    sys.exit(0 if same_weights and logs[0] == logs[1] else 1)


if __name__ == "__main__":
    main()
