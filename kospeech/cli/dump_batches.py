import argparse
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from kospeech.audio.features import FRAMES_PER_SECOND
from kospeech.cli.arguments import add_json, add_overrides, positive, print_json, print_table
from kospeech.cli.outputs import add_output, output_guard, protect_store, recipe_inputs
from kospeech.config.loading import config_files
from kospeech.console import say
from kospeech.data import STRATEGIES, Lengths, Loader, Plan, plan_epoch
from kospeech.data.batches.length_table import read_lengths
from kospeech.data.batches.plans import padding_share
from kospeech.errors import KospeechError
from kospeech.files.writing import atomic_write, write_json_lines
from kospeech.tasks import TASKS, SpeechTask
from kospeech.training.planning.grouping import EpochPlan
from kospeech.training.planning.memory import LARGEST_SECONDS
from kospeech.training.recipe import Recipe, load_recipe

ROWS_SHOWN = 8
COLUMNS_SHOWN = 22
BATCHES_DRAWN = 8


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--config", metavar="FILE", help="by default las.yaml, unless --lengths is given")
    parser.add_argument(
        "--lengths", type=Path, metavar="TSV", help="id, duration and label_length, in place of a corpus"
    )
    parser.add_argument("--epoch", type=int, default=0, metavar="N", help="from 0")
    parser.add_argument(
        "--batches", type=positive, default=3, metavar="N", help="how many of each kind to print"
    )
    add_output(parser, "--export", metavar="FILE", help="write the plan, a JSON list of ids a line")
    add_output(parser, "--plot", metavar="FILE.png", help="save a picture of the padding")
    add_json(parser)
    add_overrides(parser)


def run(args: argparse.Namespace) -> None:
    if args.epoch < 0:
        raise KospeechError(f"--epoch should be 0 or more, but is {args.epoch}.")
    config = args.config or (None if args.lengths else "las.yaml")
    recipe = load_recipe(config, args.overrides)
    if not issubclass(TASKS[recipe.task], SpeechTask):
        raise KospeechError(
            f"This command is for speech. For {recipe.task}, `train --profile` shows the padding."
        )
    guard = output_guard(args, args.overrides)
    guard.protect([*config_files(config), *recipe_inputs(recipe)])
    if args.export:
        guard.claim(args.export, "a batch plan")
    if args.plot:
        guard.claim(args.plot, "a picture of padding")
    id_of: Callable[[int], str]
    if args.lengths:
        dataset, (ids, lengths) = None, read_lengths(args.lengths)
        id_of = ids.__getitem__
    else:
        task = SpeechTask.set_up(recipe, recipe.run.seed)
        protect_store(guard, task.store)
        dataset = task.train_set
        id_of, lengths = dataset.id, dataset.lengths(args.epoch)
    plans = {name: _plan(recipe, name, lengths, args.epoch) for name in STRATEGIES}
    figures = {name: _figures(plan, lengths) for name, plan in plans.items()}
    chosen = recipe.batching.strategy
    contrasted = {name: plans[name] for name in ("random", "joint" if chosen == "random" else chosen)}

    targets = {}
    if dataset is not None:
        for name, plan in contrasted.items():
            batches = Loader(dataset, recipe.loader).load(plan[: args.batches], args.epoch)
            targets[name] = [batch.targets.tolist() for batch in batches if batch]
            for number, matrix in enumerate(() if args.json else targets[name], 1):
                _print_matrix(f"{name}, batch {number}", matrix, dataset.pad_token)
    if args.json:
        print_json({"strategy": chosen, **figures[chosen], "strategies": figures, "targets": targets})
    else:
        rows = [
            (name, f"{row['batches']:,}", f"{row['audio_padding']:.1f}%", f"{row['label_padding']:.1f}%")
            for name, row in figures.items()
        ]
        print_table(("Strategy", "Batches", "Audio padding", "Label padding"), rows)
    if args.export:
        write_json_lines(args.export, ([id_of(row) for row in batch] for batch in plans[chosen]))
    if args.plot:
        _plot(args.plot, contrasted, lengths)


def _plan(recipe: Recipe, strategy: str, lengths: Lengths, epoch: int) -> Plan:
    batching, update = recipe.batching.model_copy(update={"strategy": strategy}), recipe.train.update_seconds
    if not update:
        return plan_epoch(lengths, batching, recipe.run.seed, epoch)
    roomy = max(update, LARGEST_SECONDS) if batching.max_seconds == "auto" else None
    return EpochPlan(recipe.model_copy(update={"batching": batching}), lengths, epoch, 1, roomy).batches()


def _figures(plan: Plan, lengths: Lengths) -> dict[str, Any]:
    return {
        "utterances": len(lengths.source),
        "batches": len(plan),
        "audio_padding": 100 * padding_share(plan, lengths.source),
        "label_padding": 100 * padding_share(plan, lengths.target),
    }


def _print_matrix(title: str, matrix: list[list[int]], pad: int) -> None:
    """A large one loses its middle columns and last rows, which keeps the padding in sight."""
    targets = np.array(matrix)
    print(f"\n{title}: {len(matrix)} × {len(matrix[0])} targets, of which {(targets == pad).sum()} are {pad}")
    for row in matrix[:ROWS_SHOWN]:
        cells = [f"{token:>4}" for token in row]
        if len(cells) > COLUMNS_SHOWN:
            cells[COLUMNS_SHOWN // 2 : 1 - COLUMNS_SHOWN // 2] = ["   …"]
        print(*cells)
    if len(matrix) > ROWS_SHOWN:
        print(f"   … and {len(matrix) - ROWS_SHOWN} more rows")


def _plot(path: Path, plans: dict[str, Plan], lengths: Lengths) -> None:
    from kospeech.pictures import padding_picture

    kinds = {"audio (seconds)": lengths.source / FRAMES_PER_SECOND, "labels (tokens)": lengths.target}
    panels = {
        name: {
            kind: ([of_rows[batch] for batch in plan[:BATCHES_DRAWN]], padding_share(plan, of_rows))
            for kind, of_rows in kinds.items()
        }
        for name, plan in plans.items()
    }
    with atomic_write(path) as file:
        file.write(padding_picture(panels))
    say(f"Picture: {path}")
