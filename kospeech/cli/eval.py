import argparse
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from kospeech.cli.arguments import add_checkpoint, add_json, add_overrides, print_json
from kospeech.cli.eval_conditions import add_conditions, read_conditions
from kospeech.cli.eval_files import HypothesisFiles, write_sheet
from kospeech.cli.outputs import add_output, output_guard, protect_store, recipe_inputs
from kospeech.config import merge
from kospeech.console import say, warn
from kospeech.errors import KospeechError
from kospeech.files.spreadsheets import claim_spreadsheet
from kospeech.scoring import DEFAULT_RULE, RULES, get_rule

if TYPE_CHECKING:
    from kospeech.tasks.evaluator import Evaluator
    from kospeech.training.restoring import RestoredRun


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
        "--baseline", type=Path, metavar="CHECKPOINT", help="a second model, to compare with at the same beam"
    )
    add_output(parser, "--out", metavar="DIR", help="for the hypotheses; by default beside the checkpoint")
    add_output(parser, "--report", metavar="FILE.html", help="also write a page that explains the errors")
    parser.add_argument("--language", choices=("en", "ko"), help="of the report; by default en")
    add_output(parser, "--sheet", metavar="FILE.xlsx", help="also write the hypotheses as a spreadsheet")
    add_json(parser)
    add_overrides(parser)
    add_conditions(parser)


def run(args: argparse.Namespace) -> None:
    from kospeech.hardware import keep_freed_memory
    from kospeech.inference import SavedModel
    from kospeech.tasks.evaluator import EvaluationOptions
    from kospeech.tasks.stored import stored_task
    from kospeech.training.restoring import restore

    rule, guard = get_rule(args.rule), output_guard(args, args.overrides)
    conditions = read_conditions(args, guard)
    if args.report:
        guard.claim(args.report, "a report")
    elif args.language:
        raise KospeechError("--language is that of a report: add --report FILE.html.")
    if args.sheet:
        claim_spreadsheet(guard, args.sheet)
    saved = SavedModel.open(args.checkpoint, args.overrides)
    run = restore(saved, args.data)
    stored_task(saved.task)
    baseline = _restore_baseline(args, run) if args.baseline else None
    owner = run if run.recipe.data.corpus else baseline  # An export has no corpus, but its checkpoint has.
    if not (owner and owner.recipe.data.corpus):
        raise KospeechError(f"{args.checkpoint} has no corpus of its own. Name one with --data.")
    guard.protect(recipe_inputs(run.recipe) + recipe_inputs(owner.recipe))
    if args.out:
        guard.claim_folder(args.out)
    keep_freed_memory()
    overridden = bool(args.data) or saved.overrides_reading
    store = owner.task.store_to_score(overridden)
    if not args.data and owner.task.corpus["fingerprint"] not in (None, store.fingerprint):
        warn(f"{store.folder} is not the corpus that this model was trained on, or has changed since.")
    evaluator = run.task.evaluator(run.model, store, EvaluationOptions(rule, overridden, conditions))
    given = {"report": args.report, "baseline": args.baseline, "rule": rule != DEFAULT_RULE}
    given |= {"noise": conditions.noise, "rooms": conditions.rooms, "telephone": conditions.telephone}
    if refused := [name for name, value in given.items() if value and name not in evaluator.can]:
        raise KospeechError(f"--{refused[0]} is not for a {saved.task} model. Leave it out.")
    splits = evaluator.splits(args.split)
    files = HypothesisFiles(args, guard, splits, evaluator)
    protect_store(guard, store)
    other = evaluator.for_baseline(baseline.task, baseline.model) if baseline else None
    _evaluate(args, evaluator, other, splits, files)


def _restore_baseline(args: argparse.Namespace, run: "RestoredRun") -> "RestoredRun":
    """It gets the first model's beam. Its other search settings stay its own, as they are tuned for it."""
    from kospeech.decoding.settings import for_search
    from kospeech.inference import SavedModel
    from kospeech.training.restoring import restore

    shared: tuple[str, ...] = "plugins=", "train.device=", "decode.batch_seconds=", "decode.precision="
    if not run.recipe.data.corpus:
        shared += "data.", "audio.", "text."
    overrides = [override for override in args.overrides if override.startswith(shared)]
    saved, beam = SavedModel.open(args.baseline, overrides), {"beam": run.recipe.decode.beam}
    saved.expect(run.recipe.task)
    search = saved.config_for_use["decode"].get("search", "beam")
    if search != run.recipe.decode.search:
        warn(f"The baseline has decode.search={search}, so the two searches are compared too.")
    own_chunk, its_chunk = (
        getattr(run.recipe.decode, "chunk_seconds", None),
        saved.config_for_use["decode"].get("chunk_seconds"),
    )
    if own_chunk != its_chunk:
        warn(f"The baseline has decode.chunk_seconds={its_chunk or 'null'}, so the delays are compared too.")
    return restore(replace(saved, changes=merge(saved.changes, {"decode": for_search(beam, search)})))


def _evaluate(
    args: argparse.Namespace,
    evaluator: "Evaluator",
    baseline: "Evaluator | None",
    splits: list[str],
    files: HypothesisFiles,
) -> None:
    from kospeech.tasks.evaluator import ReportOptions

    results, baselines, figures = [], [], {}
    for split in splits:
        results.append(result := evaluator.score(split))
        figures[split] = dict(result.figures)
        if not args.json:
            print(result.text)
        files.write(result)
        if baseline:
            say(f"Decoding {split} with the baseline, {args.baseline}")
            baselines.append(other := baseline.score(split))
            comparison, text = evaluator.compare(result, other)
            figures[split] |= {"baseline": other.figures, "comparison": comparison}
            if not args.json:
                print(f"\nBaseline {args.baseline}\n{text}")
    if args.json:
        print_json(figures[splits[0]] if len(splits) == 1 else {"splits": figures})
    if args.sheet:
        write_sheet(args.sheet, evaluator.record_fields, results, baselines)
    if args.report:
        options = ReportOptions(args.report, args.checkpoint, args.baseline, args.language or "en")
        evaluator.write_report(options, results, baselines)
        say(f"Report: {args.report}")
