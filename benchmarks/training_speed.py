"""Seconds of real audio trained a second, one optimisation at a time, and beside SpeechBrain.

Each side plans an epoch of 620,000 lengths, and trains on a few batches that are typical of its plan. Only
their clips are written to the disk. The clock covers loading, both passes and the optimizer.
"""

import argparse
import statistics
import tempfile
import time
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import torch
from common import conversation_lengths, in_scratch, print_hardware, spread, write_batches
from peers import SpeechBrainLas, speechbrain_planner

from kospeech.cli.arguments import print_table
from kospeech.console import console
from kospeech.data import Lengths, Loader, Plan, plan_epoch
from kospeech.data.batches.length_table import read_lengths
from kospeech.data.batches.plans import padded_sizes, padding_share
from kospeech.hardware import pick_device, pick_precision, tune_process, wait_for
from kospeech.tasks import SpeechTask
from kospeech.training import load_recipe
from kospeech.training.distributed.ranks import Ranks
from kospeech.training.updating import Updater

FP32, UNSTORED = "train.precision=fp32", "data.store_features=false"
BASELINE, OURS = "baseline", "+ stored features"
PLAIN_MALLOC = "  without keeping freed memory"
COMPILED = "conformer_ksponspeech, compiled"
SIDES = {
    BASELINE: ("las_kospeech", FP32, UNSTORED, "batching.strategy=random", "batching.size=16"),
    "+ joint batches": ("las_kospeech", FP32, UNSTORED),
    "+ mixed precision": ("las_kospeech", UNSTORED),
    OURS: ("las_kospeech",),
    PLAIN_MALLOC: ("las_kospeech",),
    "SpeechBrain, fp32": ("las_kospeech", FP32),
    "SpeechBrain": ("las_kospeech",),
    "las_ksponspeech, fp32": ("las_ksponspeech", FP32),
    "las_ksponspeech": ("las_ksponspeech",),
    "conformer_ksponspeech, fp32": ("conformer_ksponspeech", FP32),
    "conformer_ksponspeech": ("conformer_ksponspeech",),
    COMPILED: ("conformer_ksponspeech", "train.compile=true"),
}
USUAL = [name for name in SIDES if name != COMPILED]  # That one needs a C++ compiler.
# With one batch read ahead and no more, all the loading happens while the clock runs.
COMMON = "loader.prefetch=1", "loader.workers=1", "augment.speed=0"
SIZE = (
    "batching.max_seconds=200",
    "batching.row_multiple=1",
)  # The same for every side. Each batch is an update.


def typical_rounds(plan: Plan, lengths: Lengths, rounds: int, batches: int) -> list[Plan]:
    """Runs of batches whose audio, padding and longest lengths are nearest to the means of the plan."""
    rows = np.array([len(batch) for batch in plan])
    source, target = (padded_sizes(plan, side) for side in (lengths.source, lengths.target))
    real = [lengths.source[batch].sum() for batch in plan]
    traits = np.stack([real, source, target, source / rows, target / rows], 1)
    runs = traits[: len(plan) - len(plan) % batches].reshape(-1, batches, traits.shape[1]).mean(1)
    nearest = np.abs(runs / traits.mean(0) - 1).max(1).argsort()[:rounds]
    return [plan[run * batches : (run + 1) * batches] for run in nearest]


@dataclass
class Side:
    """Trains on its batches in order. The first, of two clips, warms it up."""

    recipe: object
    rounds: list[Plan]
    device: torch.device
    speeds: list[float] = field(default_factory=list)
    waits: list[float] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.task = SpeechTask.set_up(self.recipe, 1)
        self.lengths = self.task.train_set.lengths(0)
        self.precision = pick_precision(self.recipe.train.precision, self.device)
        self.plan = [rows for batches in self.rounds for rows in batches]
        self.set_up()
        self.update(self.plan[0])

    def set_up(self) -> None:
        self.model = self.task.build_model().to(self.device)
        self.updater = Updater(self.task, self.model, self.recipe, self.device, self.precision, Ranks())
        self.loaded = Loader(self.task.train_set, self.recipe.loader, self.device).load(self.plan)

    def update(self, rows: np.ndarray) -> float:
        """Returns how long it waited for the batch."""
        began = time.perf_counter()
        batch = next(self.loaded)
        waited = time.perf_counter() - began
        self.updater.update([batch], [0], rate=1e-4)
        return waited

    def measure(self) -> None:
        batches = self.rounds[1 + len(self.speeds)]
        began = time.perf_counter()
        waited = sum(self.update(rows) for rows in batches)
        wait_for(self.device)
        seconds = time.perf_counter() - began
        self.speeds.append(self.lengths.source[np.concatenate(batches)].sum() / 100 / seconds)
        self.waits.append(waited / seconds)


class SpeechBrainSide(Side):
    def set_up(self) -> None:
        self.model = SpeechBrainLas().to(self.device)

    def update(self, rows: np.ndarray) -> float:
        stored = self.task.train_set.rows
        paths, labels = [stored.audio_path(row) for row in rows], [stored.labels(row) for row in rows]
        self.model.update(paths, labels, self.precision)
        return 0.0


def build_side(name: str, lengths: Lengths, folder: Path, args: argparse.Namespace) -> Side:
    config, *settings = SIDES[name]
    recipe = load_recipe(config, [*settings, *COMMON, *in_scratch(folder), *SIZE, *args.overrides])
    theirs = "SpeechBrain" in name
    if theirs:
        plan = speechbrain_planner(lengths, recipe.batching.max_seconds, 200)(0)
    else:
        plan = plan_epoch(lengths, recipe.batching, 1, 0)
    *timed, warm_up = typical_rounds(plan, lengths, args.rounds + 1, args.batches)
    rounds = [[warm_up[0][:2]], *timed]
    written = iter(
        write_batches(folder / "corpus", lengths, [rows for batches in rounds for rows in batches])
    )
    renumbered = [[next(written) for _ in batches] for batches in rounds]
    kind = SpeechBrainSide if theirs else Side
    return kind(recipe, renumbered, pick_device(args.device))


def report(sides: dict[str, Side]) -> None:
    medians = {name: statistics.median(side.speeds) for name, side in sides.items()}
    rows = []
    for name in filter(sides.__contains__, SIDES):
        side, ours = sides[name], "SpeechBrain" not in name
        rows.append(
            (
                name,
                f"{sum(weight.numel() for weight in side.model.parameters()) / 1e6:.0f}M",
                side.precision,
                f"{padding_share(side.plan[1:], side.lengths.source):.1%}",
                spread(side.speeds),
                f"{medians[name] / medians[BASELINE]:.1f}×" if BASELINE in sides else "",
                f"{statistics.median(side.waits):.2%}" if ours else "",
            )
        )
    print_table(("", "Weights", "In", "Padding", "s of audio/s", "To baseline", "Waiting"), rows)
    for ours, theirs in ((OURS, "SpeechBrain"), ("+ joint batches", "SpeechBrain, fp32")):
        if sides.keys() >= {ours, theirs}:
            print(f"In {sides[ours].precision}, ours is {medians[ours] / medians[theirs]:.1f}× SpeechBrain's")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cpu", help="or cuda")
    parser.add_argument("--lengths", type=Path, metavar="TSV", help="by default, modelled ones")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--batches", type=int, help="in a round; by default 2 on a CPU, and 50 on a GPU")
    parser.add_argument("--only", nargs="+", choices=SIDES, default=USUAL, metavar="ROW")
    parser.add_argument("overrides", nargs="*", metavar="KEY=VALUE", help="such as batching.max_seconds=400")
    args = parser.parse_args()
    args.batches = args.batches or (2 if args.device == "cpu" else 50)
    print_hardware(args.device)
    console.quiet = True
    lengths = read_lengths(args.lengths)[1] if args.lengths else conversation_lengths(620_000)
    if pick_precision("auto", pick_device(args.device)) == "fp32":  # Then these rows repeat others.
        args.only = [name for name in args.only if "fp32" not in name and "mixed" not in name]
    sides: dict[str, Side] = {}
    with tempfile.TemporaryDirectory() as scratch:
        # Keeping freed memory cannot be undone, so the side without it goes first.
        for names in ({PLAIN_MALLOC}, SIDES.keys() - {PLAIN_MALLOC}):
            names = [name for name in args.only if name in names]
            for name in names:
                sides[name] = build_side(name, lengths, Path(scratch, str(len(sides))), args)
            for name in names * args.rounds:
                sides[name].measure()
                print(f"{name.strip()}: {sides[name].speeds[-1]:.1f}", flush=True)
            tune_process(pick_device(args.device))
    report(sides)


if __name__ == "__main__":
    main()
