"""Our batching strategies beside Lhotse's and SpeechBrain's: padding, planning time, and variety."""

import argparse
import statistics
import time
from functools import partial
from pathlib import Path

import numpy as np
from common import conversation_lengths, print_hardware, spread
from peers import lhotse_planner, speechbrain_planner

from kospeech.cli.arguments import print_table
from kospeech.data import STRATEGIES, BatchingSettings, Lengths, Plan, plan_epoch
from kospeech.data.batches.length_table import read_lengths
from kospeech.data.batches.plans import padding_share

EPOCHS = 3


def repeated_pairs(plan: Plan, next_plan: Plan) -> float:
    """The share of the pairs of batch-mates in `plan` that share a batch in `next_plan` too."""

    def batch_of_each_row(batches: Plan) -> np.ndarray:
        numbers = np.repeat(np.arange(len(batches)), [len(batch) for batch in batches])
        return numbers[np.argsort(np.concatenate(batches))]

    def pairs(groups: np.ndarray) -> int:
        sizes = np.unique(groups, return_counts=True)[1]
        return int((sizes * (sizes - 1)).sum())

    first, second = batch_of_each_row(plan), batch_of_each_row(next_plan)
    return pairs(first * len(next_plan) + second) / pairs(first)


def compare(lengths: Lengths, max_seconds: float, buckets: list[int]) -> None:
    planners = {
        name: partial(plan_epoch, lengths, BatchingSettings(strategy=name, max_seconds=max_seconds), 1)
        for name in STRATEGIES
    }
    for peer, planner in {"Lhotse": lhotse_planner, "SpeechBrain": speechbrain_planner}.items():
        planners |= {f"{peer}, {count} buckets": planner(lengths, max_seconds, count) for count in buckets}
    plans: dict[str, list[Plan]] = {name: [] for name in planners}
    seconds: dict[str, list[float]] = {name: [] for name in planners}
    for epoch in range(EPOCHS):
        for name, plan in planners.items():
            began = time.perf_counter()
            plans[name].append(plan(epoch))
            seconds[name].append(time.perf_counter() - began)
    rows = [
        (
            name,
            f"{len(epochs[0]):,}",
            *(
                spread([100 * padding_share(plan, side) for plan in epochs])
                for side in vars(lengths).values()
            ),
            f"{100 * repeated_pairs(*epochs[:2]):.1f}",
            spread(seconds[name], 2),
            f"{statistics.median(seconds[name]) / statistics.median(seconds['joint']):.1f}×",
        )
        for name, epochs in plans.items()
    ]
    print(f"\n{len(lengths.source):,} lengths, {max_seconds:g} s a batch, medians of {EPOCHS} epochs")
    header = "Batches", "Audio padding %", "Label padding %", "Repeated pairs %", "Planning s", "To joint"
    print_table(("Sampler", *header), rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lengths", type=Path, metavar="TSV", help="by default, modelled ones")
    parser.add_argument("--rows", type=int, nargs="+", default=[620_000, 20_000])
    parser.add_argument("--max-seconds", type=float, default=200)
    parser.add_argument("--buckets", type=int, nargs="+", default=[30, 200], help="for the peers")
    args = parser.parse_args()
    print_hardware()
    lengths = read_lengths(args.lengths)[1] if args.lengths else conversation_lengths(max(args.rows))
    for rows in args.rows:
        compare(Lengths(lengths.source[:rows], lengths.target[:rows]), args.max_seconds, args.buckets)


if __name__ == "__main__":
    main()
