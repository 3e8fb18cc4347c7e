"""The decoding speed and the CER of several models or searches on one split, timed alternately."""

import argparse
import statistics
import tempfile

from common import print_hardware, run_json, spread

from kospeech.cli.arguments import print_table


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "sides", nargs="+", metavar="'CHECKPOINT KEY=VALUE...'", help="the last is the baseline"
    )
    parser.add_argument("--split", default="test")
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    print_hardware()
    results: dict[str, list[dict]] = {side: [] for side in args.sides}
    with tempfile.TemporaryDirectory() as scratch:
        for side in args.sides * args.rounds:
            results[side].append(
                run_json("eval", "--split", args.split, "--out", scratch, "--checkpoint", *side.split())
            )
    speeds = {side: [one["speed"] for one in of_side] for side, of_side in results.items()}
    baseline = statistics.median(speeds[args.sides[-1]])
    rows = [
        (side, f"{results[side][0]['cer']:.2f}", spread(speed), f"{statistics.median(speed) / baseline:.1f}×")
        for side, speed in speeds.items()
    ]
    print_table(("Model", f"CER on {args.split}", "s of audio/s", "To the last"), rows)


if __name__ == "__main__":
    main()
