import argparse
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from kospeech.cli.arguments import add_checkpoint, add_json, add_overrides, print_json
from kospeech.cli.outputs import add_output, output_guard, protect_store, recipe_inputs
from kospeech.config import merge, resolve_path
from kospeech.console import say, warn
from kospeech.errors import KospeechError
from kospeech.files.outputs import OutputGuard
from kospeech.files.spreadsheets import claim_spreadsheet
from kospeech.scoring import DEFAULT_RULE, RULES, get_rule

if TYPE_CHECKING:
    from kospeech.training.restoring import RestoredRun

_FOR_SPEECH = "report", "baseline", "rule", "noise", "rooms", "telephone"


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
    group = parser.add_argument_group("harder conditions", "each is scored alone, after the plain clips")
    group.add_argument("--noise", metavar="DIR", help="recordings of noise, or the word synthetic")
    group.add_argument("--snr", type=_decibels, metavar="DB,DB", help="of the noise; by default 20,10,5,0")
    group.add_argument("--rooms", metavar="DIR", help="impulse responses, or the word synthetic")
    group.add_argument("--telephone", action="store_true", help="the 8 kHz band and mu-law")
    group.add_argument("--seed", type=_seed, default=0, metavar="N", help="decides what each clip gets")


def run(args: argparse.Namespace) -> None:
    from kospeech.inference import SavedModel
    from kospeech.tasks.evaluator import SYNTHETIC, EvaluationOptions, HypothesisFiles
    from kospeech.tasks.speech.evaluation import SpeechEvaluator
    from kospeech.tasks.stored import stored_task
    from kospeech.training.restoring import restore

    rule, guard = get_rule(args.rule), output_guard(args, args.overrides)
    guard.protect(resolve_path(name) for name in (args.noise, args.rooms) if name and name != SYNTHETIC)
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
    guard.protect(recipe_inputs(run.recipe))
    if args.out:
        guard.claim_folder(args.out)
    overridden = bool(args.data) or saved.overrides_reading
    # An export has no corpus, but its checkpoint has.
    store = open_store(args, guard, baseline if baseline and not run.recipe.data.corpus else run, overridden)
    noise, snrs = args.noise or (SYNTHETIC if args.snr else None), args.snr or EvaluationOptions.snrs
    options = EvaluationOptions(rule, overridden, noise, snrs, args.rooms, args.telephone, args.seed)
    evaluator = run.task.evaluator(run.model, store, options)
    given = vars(args) | {"rule": rule != DEFAULT_RULE, "noise": noise}
    if not isinstance(evaluator, SpeechEvaluator) and (refused := [one for one in _FOR_SPEECH if given[one]]):
        raise KospeechError(f"--{refused[0]} is not for a {saved.task} model. Leave it out.")
    beside = args.checkpoint.parent if args.checkpoint.is_file() else Path()
    folder = args.out or beside / f"{args.checkpoint.resolve().stem}-eval"
    files = HypothesisFiles(folder, f"{Path(args.data).resolve().stem}-" if args.data else "")
    files.claim(guard, splits := evaluator.splits(args.split), evaluator, bool(args.out))
    protect_store(guard, store)
    other = baseline and evaluator.for_baseline(baseline.task, baseline.model)
    _evaluate(args, evaluator, other, splits, files)


def open_store(args: argparse.Namespace, guard: OutputGuard, run: "RestoredRun", overridden: bool) -> Any:
    """That of `--data`, or else the run's own."""
    from kospeech.hardware import keep_freed_memory

    if not run.recipe.data.corpus:
        raise KospeechError(f"{args.checkpoint} has no corpus of its own. Name one with --data.")
    guard.protect(recipe_inputs(run.recipe))
    keep_freed_memory()
    store = run.task.store_to_score(overridden)
    if not args.data and run.task.corpus["fingerprint"] not in (None, store.fingerprint):
        warn(f"{store.folder} is not the corpus that this model was trained on, or has changed since.")
    return store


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
    decode = saved.config_for_use["decode"]
    search, chunk = decode.get("search", "beam"), decode.get("chunk_seconds")
    if search != run.recipe.decode.search:
        warn(f"The baseline has decode.search={search}, so the two searches are compared too.")
    if chunk != getattr(run.recipe.decode, "chunk_seconds", None):
        warn(f"The baseline has decode.chunk_seconds={chunk or 'null'}, so the delays are compared too.")
    return restore(replace(saved, changes=merge(saved.changes, {"decode": for_search(beam, search)})))


def _evaluate(args: argparse.Namespace, evaluator: Any, baseline: Any, splits: list[str], files: Any) -> None:
    from kospeech.tasks.evaluator import write_sheet
    from kospeech.tasks.speech.evaluation import compare_results

    results, figures = [], {}
    for split in splits:
        results.append([result := evaluator.score(split)])
        figures[split] = dict(result.figures)
        if not args.json:
            print(result.text)
        files.write(result)
        if baseline:
            say(f"Decoding {split} with the baseline, {args.baseline}")
            results[-1].append(other := baseline.score(split))
            comparison, text = compare_results(result, other)
            figures[split] |= {"baseline": other.figures, "comparison": comparison}
            if not args.json:
                print(f"\nBaseline {args.baseline}\n{text}")
    if args.json:
        print_json(figures[splits[0]] if len(splits) == 1 else {"splits": figures})
    if args.sheet:
        write_sheet(args.sheet, results)
    if args.report:
        from kospeech.tasks.speech.report import write_report

        models = [args.checkpoint, args.baseline] if baseline else [args.checkpoint]
        write_report(args.report, args.language or "en", evaluator, models, results)
        say(f"Report: {args.report}")


def _decibels(text: str) -> list[float]:
    with suppress(ValueError):
        values = sorted(set(map(float, text.split(","))), reverse=True)
        if all(-40 <= value <= 100 for value in values):
            return values
    raise argparse.ArgumentTypeError(f"should be numbers from -40 to 100, such as 10,5,0, but is '{text}'")


def _seed(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"should be a whole number from 0 up, but is '{text}'")
    return int(text)
