import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from kospeech.cli.arguments import add_checkpoint, add_json, add_overrides, print_json
from kospeech.cli.eval_files import write_hypotheses
from kospeech.console import say, warn
from kospeech.errors import KospeechError
from kospeech.scoring import DEFAULT_RULE, RULES, Rule, get_rule

if TYPE_CHECKING:
    from kospeech.data.store import Store
    from kospeech.inference.evaluation import SplitResult
    from kospeech.inference.loading import Trained


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_checkpoint(parser)
    parser.add_argument(
        "--data", metavar="SOURCE", help="a corpus or prepared folder; by default the run's own"
    )
    parser.add_argument("--split", metavar="NAME", help="by default, every test split")
    parser.add_argument(
        "--rule", default=DEFAULT_RULE.name, metavar="NAME", help=f"one of {', '.join(RULES)}"
    )
    parser.add_argument(
        "--out", type=Path, metavar="DIR", help="for the hypotheses; by default beside the checkpoint"
    )
    parser.add_argument(
        "--report", type=Path, metavar="FILE.html", help="also write a page that explains the errors"
    )
    add_json(parser)
    add_overrides(parser)


def run(args: argparse.Namespace) -> None:
    from kospeech.cli.eval_pairs import evaluate_pairs
    from kospeech.inference.loading import load_trained

    rule = get_rule(args.rule)
    trained = load_trained(args.checkpoint, args.overrides, args.data, task_name=None)
    known = trained.task.corpus["fingerprint"]
    if not trained.recipe.data.corpus:
        raise KospeechError(f"{args.checkpoint} has no corpus of its own. Name one with --data.")
    store = trained.task.open_corpus() if trained.reads_anew else trained.task.store
    if not args.data and known not in (None, store.fingerprint):
        warn(f"{store.folder} is not the corpus that this model was trained on, or has changed since.")
    if trained.recipe.task == "translation":
        evaluate_pairs(trained, store, args)
    else:
        _evaluate_speech(trained, store, rule, args)


def _evaluate_speech(trained: "Trained", store: "Store", rule: Rule, args: argparse.Namespace) -> None:
    from kospeech.inference.evaluation import default_splits, evaluate, warn_of_other_side

    warn_of_other_side(trained, store, rule)
    results = []
    for split in [args.split] if args.split else default_splits(trained, store):
        results.append(result := evaluate(trained, store, split, rule))
        if not args.json:
            _print(result)
        _write(result, args)
    if args.json:
        by_split = {result.split: result.to_json() for result in results}
        print_json(results[0].to_json() if len(results) == 1 else {"splits": by_split})
    if args.report:
        from kospeech.inference.report import write_report

        write_report(args.report, trained, store, results, args.checkpoint)
        say(f"Report: {args.report}")


def _print(result: "SplitResult") -> None:
    from kospeech.tasks.task import a_few

    print(f"\n{result.split}: decoded {result.speed:,.0f} s of audio a second\n")
    for utterance in a_few(result.score.utterances):
        print(f"  REF {utterance.reference}\n  HYP {utterance.hypothesis}\n")
    print(result.score.summary())


def _write(result: "SplitResult", args: argparse.Namespace) -> None:
    """Each hypothesis beside its reference, and the two as files for `kospeech score`."""
    fields = ("id", "reference", "hypothesis", "errors", "reference_length")
    pairs = ({field: getattr(utterance, field) for field in fields} for utterance in result.score.utterances)
    references = {clip: entry.raw_text for clip, entry in result.entries.items()}
    listings = {
        ending: [f"{clip} :: {' '.join(texts[clip].split())}" for clip in references if clip in texts]
        for ending, texts in (("ref", references), ("hyp", result.hypotheses))
    }
    write_hypotheses(args, result.split, pairs, listings)
