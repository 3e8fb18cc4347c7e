"""Transcribe an hour made of the sample's test clips, and report the time, the memory and the CER."""

import argparse
import itertools
import resource
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import soundfile
import soxr
from common import ROOT, run_json

from kospeech.scoring import score

RATE = 44_100


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkpoint", help="such as runs/las/checkpoint_best.pt, from `make demo`")
    parser.add_argument("--minutes", type=float, default=60)
    args = parser.parse_args()
    clips = [
        (soxr.resample(*soundfile.read(listing.with_name(f"{name}.opus"), dtype="float32"), RATE), text)
        for listing in sorted((ROOT / "data/sample/test").rglob("*.trans.txt"))
        for name, text in (line.split(maxsplit=1) for line in listing.read_text("utf-8").splitlines())
    ]
    rng, said = np.random.default_rng(0), []
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "long.wav")
        with soundfile.SoundFile(path, "w", RATE, channels=2) as recording:
            for samples, text in itertools.cycle(clips):
                if recording.frames >= args.minutes * 60 * RATE:
                    break
                pause = np.zeros(int(rng.uniform(0.4, 1.5) * RATE), np.float32)
                recording.write(np.concatenate([samples, pause])[:, None].repeat(2, 1))
                said.append(text)
        began = time.monotonic()
        heard = run_json("transcribe", "--checkpoint", args.checkpoint, path)["files"][0]["text"]
        seconds = time.monotonic() - began
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    cer = score({"all": " ".join(said)}, {"all": heard}).cer
    print(f"44.1 kHz stereo: {seconds:.0f} s, at most {peak / 1e6:,.0f} MB, CER {cer:.2f}%")


if __name__ == "__main__":
    main()
