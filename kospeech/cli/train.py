import argparse
from dataclasses import asdict

from kospeech.cli.arguments import add_json, add_overrides, print_json


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--config", required=True, metavar="FILE", help="a YAML file, or a bundled recipe's name"
    )
    add_json(parser)
    add_overrides(parser)


def run(args: argparse.Namespace) -> int:
    from kospeech.tasks import TASKS
    from kospeech.training import load_recipe, train
    from kospeech.training.ranks import Ranks

    recipe = load_recipe(args.config, args.overrides)
    result = train(recipe)
    status = 128 + result.signal if result.signal else 0
    if not Ranks.from_environment().leads:
        return status
    if args.json:
        print_json(asdict(result))
    elif result.signal:
        print(f"Stopped at update {result.updates:,}. Run the same command to carry on.")
    else:
        print(f"Finished {result.updates:,} updates in {result.minutes:.1f} min.")
        metric = TASKS[recipe.task].metric.upper()
        score = "no dev set" if result.best_score is None else f"dev {metric} {result.best_score:.2f}"
        print(f"Best: {result.best_checkpoint} ({score})")
    return status
