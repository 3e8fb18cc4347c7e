import argparse
from dataclasses import asdict
from typing import Any

from kospeech.cli.arguments import add_json, add_overrides, print_json, print_table
from kospeech.cli.outputs import add_overwrite

_PLAN_ROWS = [
    ("hours", "Hours of training audio", ",.2f"),
    ("rows", "Training rows", ","),
    ("ranks", "Ranks", ","),
    ("batch_seconds", "Most seconds in a batch", ",g"),
    ("update_seconds", "Seconds in an update", ",g"),
    ("batches", "Batches in an epoch", ","),
    ("updates_per_epoch", "Updates in an epoch", ","),
    ("epochs", "Epochs", ",.1f"),
    ("updates", "Updates", ","),
    ("warmup_updates", "Updates of warm-up", ","),
    ("evaluations", "Evaluations", ","),
    ("weights", "Weights", ","),
    ("trained_weights", "Weights that are trained", ","),
    ("lora_rank", "Rank of the LoRA adapters", ","),
    ("learning_rate", "Peak learning rate", "g"),
    ("start_share", "Share of the first weights", "g"),
    ("checkpoint_bytes", "MB in a checkpoint", ",.1f"),
    ("disk_bytes", "MB of disk in run.dir", ",.1f"),
]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--config", required=True, metavar="FILE", help="a YAML file, or a bundled recipe's name"
    )
    instead = parser.add_mutually_exclusive_group()
    instead.add_argument("--plan", action="store_true", help="only say what the run will do and need")
    instead.add_argument(
        "--profile", action="store_true", help="only time a few updates, and say what to change"
    )
    add_overwrite(parser)
    add_json(parser)
    add_overrides(parser)


def run(args: argparse.Namespace) -> int:
    from kospeech.training import load_recipe, train
    from kospeech.training.distributed.ranks import Ranks
    from kospeech.training.run.summary import verdict

    recipe = load_recipe(args.config, args.overrides)
    if args.plan:
        if (ranks := Ranks.from_environment()).leads:
            _plan(recipe, ranks.count, args.json)
        return 0
    if args.profile:
        _profile(recipe, args.json)
        return 0
    result = train(recipe, args.overwrite)
    status = 128 + result.signal if result.signal else 0
    if not Ranks.from_environment().leads:
        return status
    if args.json:
        print_json(asdict(result))
    elif result.signal:
        print(f"Stopped at update {result.updates:,}. Run the same command to carry on.")
    else:
        print(f"Finished {result.updates:,} updates in {result.minutes:.1f} min.")
        metric = result.metric.upper()
        unscored = "no dev score" if result.unreadable else "no dev set"
        score = unscored if result.best_score is None else f"dev {metric} {result.best_score:.2f}"
        if result.start_score is not None:
            score += f", and {result.start_score:.2f} before training"
        print(f"Best: {result.best_checkpoint} ({score})")
        if result.gain:
            print(verdict(result.gain, metric))
    return status


def _plan(recipe: Any, ranks: int, as_json: bool) -> None:
    from kospeech.console import warn
    from kospeech.training.planning.forecast import forecast

    plan = forecast(recipe, ranks)
    for warning in plan["warnings"]:
        warn(warning)
    if as_json:
        print_json(plan)
        return
    plan |= {key: plan[key] / 1e6 for key in ("checkpoint_bytes", "disk_bytes")}
    known = [(title, format(plan[key], form)) for key, title, form in _PLAN_ROWS if plan[key] is not None]
    print_table(("Plan", ""), known)
    if minutes := recipe.train.max_minutes:
        print(
            f"The run ends after {minutes:g} minutes at the latest, so its updates depend on the machine's "
            "speed. --profile measures that."
        )


def _profile(recipe: Any, as_json: bool) -> None:
    from kospeech.tasks import TASKS
    from kospeech.training.planning.profiling import advise, profile

    found = profile(recipe)
    advice = list(advise(found, recipe))
    if as_json:
        print_json(asdict(found) | {"advice": advice})
        return
    unit = TASKS[recipe.task].speed_unit[0]
    print(
        f"{found.updates} updates on the {found.device} in {found.precision}: "
        f"{found.seconds_an_update:.3f} s each, {found.speed:,.0f} {unit} a second"
    )
    for title, shares in {
        "Phase": found.phases,
        "Operation": found.operations,
        "Padding": found.padding,
    }.items():
        print_table((title, "Share"), [(name, f"{share:.1%}") for name, share in shares.items()])
    print("\nWhat to change:", *(advice or ["Nothing stands out."]), sep="\n  ")
