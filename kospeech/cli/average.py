import argparse
from pathlib import Path

from kospeech.cli.arguments import positive, share
from kospeech.cli.outputs import add_output, output_guard
from kospeech.errors import KospeechError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "inputs", nargs="+", type=Path, metavar="PATH", help="checkpoints, or the folder of a run"
    )
    parser.add_argument(
        "--best", type=positive, metavar="K", help="of a run, the K best; by default, all that it kept"
    )
    parser.add_argument(
        "--pretrained", type=share, metavar="P", help="for a tuned model, the share of its original weights"
    )
    add_output(parser, "--out", required=True, metavar="FILE")


def run(args: argparse.Namespace) -> None:
    from kospeech.training.averaging import average_checkpoints, with_original_weights

    paths = [found for path in args.inputs for found in (_kept(path, args.best) if path.is_dir() else [path])]
    guard = output_guard(args, [])
    guard.protect(paths)
    guard.claim(args.out, "an average")
    mean = average_checkpoints(paths)
    if args.pretrained:
        mean = with_original_weights(mean, args.pretrained)
    mean.save(args.out)
    print(f"Averaged {', '.join(path.name for path in paths)} into {args.out}")


def _kept(path: Path, best: int | None) -> list[Path]:
    from kospeech.formats.checkpoints import load_checkpoint
    from kospeech.training.run.folder import RunFolder
    from kospeech.training.run.state import RunState

    folder = RunFolder(path)
    numbered, training = folder.numbered(), load_checkpoint(folder.last).training
    ranked = RunState(**training["state"]).best_updates() if training else []
    chosen = ranked[:best] if best else list(numbered)
    if len(chosen) < (best or 1) or not numbered.keys() >= set(chosen):
        raise KospeechError(
            f"{path} has not kept so many checkpoints. Train with train.keep_best={best or 5}."
        )
    return [numbered[update] for update in chosen]
