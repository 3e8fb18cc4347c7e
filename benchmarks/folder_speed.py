"""The speed of `transcribe` on a folder of a split's clips, against `eval`. Loading is left out."""

import argparse
import statistics
import tempfile
import time
from contextlib import redirect_stdout
from io import StringIO
from unittest.mock import patch

import soundfile
from common import print_hardware, run_json, spread

import kospeech
from kospeech.cli import main as run
from kospeech.inference import SavedModel
from kospeech.training.restoring import restore


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkpoint")
    parser.add_argument("overrides", nargs="*", metavar="KEY=VALUE")
    parser.add_argument("--split", default="test")
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_intermixed_args()
    print_hardware()
    store, recognizer = (
        restore(SavedModel.open(args.checkpoint)).task.store,
        kospeech.load(args.checkpoint, *args.overrides),
    )
    speeds: dict[str, list[float]] = {"eval": [], "transcribe": []}
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryDirectory() as out:
        for row in store.rows(args.split).tolist():
            soundfile.write(f"{folder}/{row}.wav", store.read_audio(row), 16000)
        for _ in range(args.rounds):
            scored = run_json(
                "eval", "--checkpoint", args.checkpoint, "--split", args.split, "--out", out, *args.overrides
            )
            speeds["eval"].append(scored["speed"])
            began = time.perf_counter()
            with patch("kospeech.load", return_value=recognizer), redirect_stdout(StringIO()):
                run(["transcribe", "--checkpoint", args.checkpoint, folder])
            speeds["transcribe"].append(store.hours(args.split) * 3600 / (time.perf_counter() - began))
    share = statistics.median(speeds["transcribe"]) / statistics.median(speeds["eval"])
    print(
        *(f"{name} {spread(speed)} s of audio/s" for name, speed in speeds.items()), f"{share:.0%}", sep="; "
    )


if __name__ == "__main__":
    main()
