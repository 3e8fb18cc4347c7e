"""Dev CER against wall time for each batching strategy, at an equal number of epochs."""

import argparse
import statistics
import tempfile
from pathlib import Path

from common import print_hardware, read_metrics, run_json, spread

from kospeech.cli.arguments import print_table


def summarise(strategy: str, runs: list[list[dict]], goals: list[dict]) -> tuple[str, ...]:
    """`runs` has each seed's log, and `goals` the last evaluation of `random` under that seed."""
    curves = [[line for line in log if "cer" in line] for log in runs]
    windows = [line for log in runs for line in log if "speed" in line]
    reached = [
        next(
            (line["elapsed"] / goal["elapsed"] for line in curve if line["cer"] <= goal["cer"]), float("inf")
        )
        for curve, goal in zip(curves, goals, strict=True)
    ]
    return (
        strategy,
        f"{statistics.median(line['source_padding'] for line in windows):.0%}",
        f"{statistics.median(line['speed'] for line in windows):,.0f}",
        f"{statistics.fmean(line['waiting'] for line in windows):.2%}",
        spread([curve[-1]["elapsed"] for curve in curves], 0),
        spread([curve[-1]["cer"] for curve in curves]),
        spread(reached, 2),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus")
    parser.add_argument("overrides", nargs="*", metavar="KEY=VALUE")
    parser.add_argument("--config", default="las_small")
    parser.add_argument("--epochs", type=int, default=8)
    parser.add_argument(
        "--against", nargs="+", default=["label", "joint"], help="the strategies beside random"
    )
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--device", default="cpu", help="or cuda")
    args = parser.parse_intermixed_args()
    print_hardware(args.device)
    logs: dict[str, list[list[dict]]] = {strategy: [] for strategy in ("random", *args.against)}
    with tempfile.TemporaryDirectory() as scratch:
        for seed in range(1, args.seeds + 1):
            for strategy, runs in logs.items():
                run = Path(scratch, f"{strategy}-{seed}")
                settings = {
                    "data.corpus": args.corpus,
                    "data.cache_dir": scratch,
                    "run.dir": run,
                    "run.seed": seed,
                    "batching.strategy": strategy,
                    "train.device": args.device,
                    "train.max_epochs": args.epochs,
                    "train.eval_every": "null",
                }
                overrides = (f"{key}={value}" for key, value in settings.items())
                run_json("train", "--config", args.config, *overrides, *args.overrides)
                runs.append(read_metrics(run))
                curve = (
                    f"{line['cer']:.1f} at {line['elapsed']:.0f} s" for line in runs[-1] if "cer" in line
                )
                print(f"{strategy}, seed {seed}: {', '.join(curve)}", flush=True)
    goals = [log[-1] for log in logs["random"]]
    header = (
        "Padding",
        "s of audio/s",
        "Waiting",
        "Seconds",
        "Final dev CER",
        "Time to random's CER, as a share",
    )
    print_table(("Strategy", *header), [summarise(name, runs, goals) for name, runs in logs.items()])


if __name__ == "__main__":
    main()
