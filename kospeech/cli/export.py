import argparse
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from kospeech.cli.arguments import add_checkpoint, add_overrides
from kospeech.cli.outputs import add_output, output_guard, recipe_inputs
from kospeech.errors import KospeechError

CHECKED_CLIPS, CHECKED_SECONDS = 16, 10


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_checkpoint(parser)
    add_output(parser, "--out", required=True, metavar="PATH")
    parser.add_argument(
        "--format",
        default="kospeech",
        metavar="NAME",
        help="kospeech (the default), onnx, ctranslate2 or huggingface",
    )
    weights = parser.add_mutually_exclusive_group()
    weights.add_argument("--half", action="store_true", help="store the weights in fp16, at half the size")
    weights.add_argument("--int8", action="store_true", help="quantise them, for onnx and ctranslate2")
    add_overrides(parser)


def run(args: argparse.Namespace) -> None:
    from kospeech.export import EXPORT_FORMATS
    from kospeech.export.checking import check_export
    from kospeech.export.contents import without_unnamed_language_model
    from kospeech.inference import SavedModel
    from kospeech.training.restoring import restore

    guard, saved = output_guard(args, args.overrides), SavedModel.open(args.checkpoint, args.overrides)
    if saved.runtime:
        raise KospeechError(
            f"{args.checkpoint} is already an export for {saved.runtime}. Give its checkpoint."
        )
    kind = EXPORT_FORMATS[args.format]
    if refused := [name for name in ("half", "int8") if getattr(args, name) and name not in kind.takes]:
        raise KospeechError(f"--{refused[0]} is not for the format {args.format}. Leave it out.")
    export = kind(args.out, args.half, args.int8)
    export.claim(guard)
    run = restore(replace(without_unnamed_language_model(saved), runtime="torch"))
    guard.protect(recipe_inputs(run.recipe))
    export.write(run.model)
    is_checked = export.opens_again and saved.task == "speech"
    checked = f". {check_export(export, run.model, _some_clips(run.task.corpus))}" if is_checked else ""
    files = [args.out] if args.out.is_file() else [path for path in args.out.glob("*") if path.is_file()]
    print(f"Wrote {args.out} ({sum(file.stat().st_size for file in files) / 1e6:.1f} MB){checked}")


def _some_clips(corpus: dict[str, Any]) -> list[Any]:
    """Short ones from the run's corpus, or from the sample if that has gone."""
    from kospeech.audio.io.locator import AudioLocator
    from kospeech.audio.io.reading import SAMPLE_RATE, AudioSettings, read_audio
    from kospeech.config import resolve_path
    from kospeech.data.store.speech import Store
    from kospeech.tasks.task import sample_evenly

    with suppress(KospeechError):
        if corpus["store"] and Store.is_at(folder := Path(corpus["store"])):
            store = Store.open(folder)
            rows = store.rows("dev" if "dev" in store.splits else "train")[:1000].tolist()
            return [
                store.read_audio(row)[: CHECKED_SECONDS * SAMPLE_RATE]
                for row in sample_evenly(rows, CHECKED_CLIPS)
            ]
    files = sample_evenly(sorted(resolve_path("bundled:sample/dev").rglob("*.opus")), CHECKED_CLIPS)
    return [read_audio(AudioLocator(str(file.absolute())), AudioSettings()) for file in files]
