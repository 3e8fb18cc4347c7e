import argparse

import kospeech
from kospeech.cli.arguments import (
    add_checkpoint,
    add_json,
    default_checkpoint,
    print_json,
    share,
    split_overrides,
)
from kospeech.cli.outputs import add_output, output_guard
from kospeech.errors import KospeechError

MIN_SCORE = 0.7


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_checkpoint(parser, required=False)
    parser.add_argument(
        "sources", nargs="+", metavar="SOURCE", help="a recording or a folder of them; or a KEY=VALUE setting"
    )
    add_output(parser, "--out", required=True, metavar="FILE.jsonl", help="the manifest, for `prepare`")
    parser.add_argument(
        "--min-score", type=share, default=MIN_SCORE, metavar="S", help=f"of a clip; by default {MIN_SCORE}"
    )
    add_json(parser)


def run(args: argparse.Namespace) -> int:
    from kospeech.alignment.manifest import AlignedManifest
    from kospeech.inference.output.journal import Journal, method_of
    from kospeech.inference.recordings import Recordings

    names, overrides = split_overrides(args.sources)
    paths = (found.path for name in names for found in Recordings().find(name))
    manifest = AlignedManifest(output_guard(args, overrides), args.out, paths)
    if not any(script.is_file() for script in manifest.scripts.values()):
        raise KospeechError(
            f"No recording in {', '.join(names)} has a script. Put a .txt of its stem beside it."
        )
    args.checkpoint = args.checkpoint or default_checkpoint(overrides)
    recognizer = kospeech.load(args.checkpoint, *overrides)
    if "align" not in recognizer.backend.can:
        raise KospeechError(
            f"{args.checkpoint} gives no word times. Use a model with a CTC head, or a pretrained recogniser."
        )
    _ = recognizer.audio.one_channel  # It refuses audio.channel=each.
    journal = Journal(recognizer, method_of(args.checkpoint, recognizer), args.out)
    manifest.align(recognizer, journal, args.min_score)
    if not manifest.failed:
        journal.discard()

    clips, minutes = len(manifest.clips), manifest.minutes
    total, kept = manifest.characters, manifest.kept_characters
    if args.json:
        failed = [{"path": str(path), "error": error} for path, error in manifest.failed.items()]
        print_json({"clips": clips, "minutes": minutes, "characters": total, "kept": kept, "failed": failed})
    else:
        print(
            f"{args.out} has {clips:,} clips of {minutes:,.1f} minutes, with {kept / total:.0%} of the "
            f"scripts' text. {manifest.listing} lists the rest."
        )
    return 2 if manifest.failed else 0
