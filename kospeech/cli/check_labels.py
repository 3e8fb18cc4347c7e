import argparse

from kospeech.cli.arguments import add_checkpoint, add_json, add_overrides, positive, print_json, share
from kospeech.cli.eval import open_store
from kospeech.cli.outputs import add_output, output_guard, protect_store
from kospeech.console import warn
from kospeech.files.writing import write_lines


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_checkpoint(parser)
    parser.add_argument(
        "--data", metavar="SOURCE", help="a corpus or prepared folder; by default the run's own"
    )
    parser.add_argument("--split", default="all", metavar="NAME", help="by default, all of them")
    add_output(parser, "--out", required=True, metavar="FILE", help="the list of ids, for data.exclude")
    add_output(parser, "--report", metavar="FILE.html", help="the page; by default beside the list")
    parser.add_argument(
        "--min-misfit", type=share, default=0.45, metavar="M", help="for the list (default: %(default)s)"
    )
    parser.add_argument(
        "--top", type=positive, default=100, metavar="N", help="clips on the page (default: %(default)s)"
    )
    add_json(parser)
    add_overrides(parser)


def run(args: argparse.Namespace) -> None:
    from kospeech.inference import SavedModel
    from kospeech.scoring import DEFAULT_RULE
    from kospeech.tasks.evaluator import EvaluationOptions
    from kospeech.tasks.speech.label_check import rank_labels, write_suspects
    from kospeech.training.restoring import restore

    guard, page = output_guard(args, args.overrides), args.report or args.out.parent / f"{args.out.stem}.html"
    guard.claim(args.out, "a list of clips to exclude")
    guard.claim(page, "a page of doubtful labels")
    saved = SavedModel.open(args.checkpoint, args.overrides)
    saved.expect("speech")
    run = restore(saved, args.data)
    overridden = bool(args.data) or saved.overrides_reading
    protect_store(guard, store := open_store(args, guard, run, overridden))
    evaluator = run.task.evaluator(run.model, store, EvaluationOptions(DEFAULT_RULE, overridden))
    rows = evaluator.rows(args.split)
    if trained_on := int(run.task.was_trained_on(store, rows).sum()):
        warn(
            f"The model was trained on {trained_on:,} of these clips, and may have learnt their wrong labels."
        )
    texts, _ = evaluator.decode(args.split, rows)
    ranking = rank_labels(store, {row: texts.get(store.id(row), "") for row in rows.tolist()})
    listed = [one for one in ranking if one.misfit >= args.min_misfit]
    write_lines(args.out, (f"{store.id(one.row)}\t# misfit {one.misfit:.2f}" for one in listed))
    write_suspects(page, store, ranking[: args.top], len(ranking), args.min_misfit)
    if args.json:
        clips = [{"id": store.id(one.row), "misfit": one.misfit, "heard": one.heard} for one in ranking]
        print_json({"listed": len(listed), "clips": clips})
    else:
        print(
            f"{len(listed):,} of {len(ranking):,} clips have a misfit of {args.min_misfit:g} or more. "
            f"Listen to them in {page}, and then train with data.exclude={args.out}."
        )
