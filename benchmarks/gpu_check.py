"""Check on a GPU what the tests cannot check without one. It needs the `dev` extra.

The GPU tests cover agreement with the CPU, mixed precision, resuming and recovery from a lack of memory.
Then the demo is trained and scored.
"""

import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import torch
from common import ROOT, read_metrics, run_json

TARGETS = {
    "joint decoding": ("decode.ctc_weight=0.5", 5.0),
    "the speller alone": ("decode.ctc_weight=0", 15.0),
}


def main() -> None:
    if not torch.cuda.is_available():
        print("torch sees no GPU, so nothing was checked.", file=sys.stderr)
        sys.exit(2)
    began = time.monotonic()
    print(
        f"{torch.cuda.device_count()} × {torch.cuda.get_device_name()}, torch {torch.__version__}", flush=True
    )
    passed = (
        subprocess.run([sys.executable, "-m", "pytest", "-q", "tests/test_gpu.py"], cwd=ROOT).returncode == 0
    )
    with tempfile.TemporaryDirectory() as scratch:
        run = Path(scratch, "run")
        settings = f"run.dir={run}", f"data.cache_dir={scratch}", "train.device=cuda"
        checkpoint = run_json("train", "--config", "las.yaml", *settings)["best_checkpoint"]
        speed = statistics.median(line["speed"] for line in read_metrics(run) if "speed" in line)
        print(f"The demo trained at {speed:,.0f} s of audio a second")
        for name, (setting, target) in TARGETS.items():
            cer = run_json("eval", "--checkpoint", checkpoint, setting)["cer"]
            print(f"Test CER with {name}: {cer:.2f}% (at most {target:g}% passes)")
            passed &= cer <= target
    print(f"{'Passed' if passed else 'FAILED'} in {(time.monotonic() - began) / 60:.1f} minutes")
    sys.exit(0 if passed else 1)


if __name__ == "__main__":
    main()
