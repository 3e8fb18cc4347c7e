import argparse
import sys
from collections.abc import Iterator
from pathlib import Path

import kospeech
from kospeech.cli.arguments import (
    add_checkpoint,
    default_checkpoint,
    positive,
    print_json,
    prompted,
    share,
    split_overrides,
)
from kospeech.cli.live import STANDARD_INPUT, check_live_options, transcribe_live
from kospeech.cli.outputs import add_output, output_guard
from kospeech.console import say
from kospeech.errors import KospeechError
from kospeech.files.spreadsheets import claim_spreadsheet
from kospeech.hardware import keep_freed_memory
from kospeech.inference import Recognizer
from kospeech.inference.output.folder import SUFFIXES, TranscriptFolder, as_json, render
from kospeech.inference.output.journal import Journal, content_digest, method_of
from kospeech.inference.output.label_studio import LABEL_STUDIO, TASKS_FILE, Tasks
from kospeech.inference.output.manifest import Manifest
from kospeech.inference.output.subtitles import SUBTITLES
from kospeech.inference.output.transcription import MIN_CONFIDENCE, Transcription
from kospeech.inference.recordings import Found, Recordings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_checkpoint(parser, required=False)
    parser.add_argument(
        "audio", nargs="*", metavar="AUDIO", help="a file or a folder; or a KEY=VALUE setting"
    )
    parser.add_argument(
        "--interactive", action="store_true", help="read paths from standard input, one at a time"
    )
    parser.add_argument(
        "--stream", action="store_true", help="listen live to one AUDIO, where - is PCM on standard input"
    )
    parser.add_argument("--format", choices=[*SUFFIXES, LABEL_STUDIO], default="text")
    parser.add_argument("--json", dest="format", action="store_const", const="json", help="as --format json")
    parser.add_argument(
        "--nbest", type=positive, default=1, metavar="N", help="alternatives for each segment, in JSON"
    )
    add_output(parser, "--out", metavar="DIR", help="write a file for each recording, instead of printing")
    parser.add_argument(
        "--continue", dest="goes_on", action="store_true", help="skip the recordings that --out already has"
    )
    add_output(
        parser, "--sheet", metavar="FILE.xlsx", help="also write a spreadsheet, a row for each segment"
    )
    parser.add_argument(
        "--postprocess", type=Path, metavar="CHECKPOINT", help="a text-to-text model to run on each segment"
    )
    add_output(
        parser, "--manifest", metavar="FILE.jsonl", help="also write model-labelled segments for `prepare`"
    )
    parser.add_argument(
        "--min-confidence", type=share, metavar="P", help=f"for the manifest; by default {MIN_CONFIDENCE}"
    )


def run(args: argparse.Namespace) -> int:
    names, overrides = split_overrides(args.audio)
    _check_options(args)
    if args.stream:
        check_live_options(args, names)
        args.checkpoint = args.checkpoint or default_checkpoint(overrides)
        transcribe_live(_load(args, overrides), names[0], args.format, args.nbest)
        return 0
    if STANDARD_INPUT in names and not Path(STANDARD_INPUT).exists():
        raise KospeechError("Standard input is read live: add --stream.")
    recordings = Recordings()
    given = [found for name in names for found in recordings.find(name)]
    if not given and not args.interactive:
        raise KospeechError("Name some audio files or folders, or use --interactive.")
    if args.format in SUBTITLES and len(given) > 1 and not args.out:
        raise KospeechError("Subtitles for several recordings need a folder: add --out DIR.")
    args.checkpoint = args.checkpoint or default_checkpoint(overrides)
    job, journal = _set_up(args, overrides, given)
    objects, is_one_object = [], args.format == "json" and not args.interactive

    def transcribe(some: list[Found], goes_on: bool) -> None:
        transcripts = job.run(some, args.nbest, args.format != "text", goes_on)
        for (path, _), transcript in zip(some, transcripts, strict=True):
            if transcript and is_one_object:
                objects.append(as_json(path, transcript))
            elif transcript and args.format == "text":
                print(f"{path}\t{transcript.text}", flush=True)
            elif transcript:
                print(render(path, transcript, args.format), end="", flush=True)

    transcribe(given, args.goes_on)
    for found in _typed(recordings) if args.interactive else ():
        transcribe([found], goes_on=False)
    if is_one_object:
        print_json({"files": objects, "failed": job.failed, "skipped": recordings.skipped})
    elif job.heard_seconds or job.skipped_seconds:
        skipped = f"{job.skipped_seconds:,.1f} s in which no speech was found"
        say(f"Heard {job.heard_seconds:,.1f} s, and skipped {skipped}.")
    job.close(recordings.skipped)
    if job.failed or recordings.skipped:
        return 2
    if journal and not args.out:  # A folder may be continued with more recordings, so it keeps its journal.
        journal.discard()
    return 0


def _set_up(
    args: argparse.Namespace, overrides: list[str], given: list[Found]
) -> tuple[Transcription, Journal | None]:
    guard = output_guard(args, overrides)
    guard.protect(found.path for found in given)
    if args.sheet:
        claim_spreadsheet(guard, args.sheet)
    manifest = args.manifest and Manifest(guard, args.manifest, "a manifest")
    if args.out:  # Its files need no claim, because each takes a name that is free.
        guard.lock_folder(args.out, wait=True)
    if args.out and args.format == LABEL_STUDIO:
        guard.claim(args.out / TASKS_FILE, "Label Studio's tasks")
    job = Transcription(
        _load(args, overrides), args.checkpoint.as_posix(), sheet=args.sheet, manifest=manifest
    )
    if args.format == LABEL_STUDIO:
        if job.recognizer.audio.channel == "each":
            raise KospeechError("Label Studio plays all channels together. Leave out audio.channel=each.")
        job.tasks = Tasks(args.checkpoint.name, args.out and args.out / TASKS_FILE)
    if args.min_confidence is not None:
        job.min_confidence = args.min_confidence
    if args.postprocess:
        shared = [one for one in overrides if one.startswith(("plugins=", "train.device="))]
        job.postprocess = kospeech.load_translator(args.postprocess, *shared).postprocess
    if not (args.out or args.manifest or args.sheet):
        return job, None  # Nothing can go on, so the weights need not be read again.
    options = {"--nbest": args.nbest, "--postprocess": args.postprocess and content_digest(args.postprocess)}
    method, whole = method_of(args.checkpoint, job.recognizer) | options, args.manifest or args.sheet
    if job.tasks:
        whole = whole or args.out
    elif args.out:
        job.folder = TranscriptFolder(args.out, args.format, method)
    return job, whole and Journal(job.recognizer, method, args.out / "segments" if args.out else whole)


def _check_options(args: argparse.Namespace) -> None:
    if args.nbest > 1 and args.format != "json":
        raise KospeechError("Alternatives are written in JSON only: add --json.")
    if args.goes_on and not (args.out or args.manifest or args.sheet):
        raise KospeechError("--continue goes on with a folder of results: add --out DIR.")
    if args.min_confidence is not None and not args.manifest:
        raise KospeechError("--min-confidence filters a manifest: add --manifest FILE.jsonl.")


def _load(args: argparse.Namespace, overrides: list[str]) -> Recognizer:
    keep_freed_memory()
    recognizer = kospeech.load(args.checkpoint, *overrides)
    if args.nbest > recognizer.beam:
        raise KospeechError(f"--nbest {args.nbest} needs a beam as wide: add decode.beam={args.nbest}.")
    return recognizer


def _typed(recordings: Recordings) -> Iterator[Found]:
    for line in prompted("Type the path of a recording. Ctrl-D ends.") if sys.stdin.isatty() else sys.stdin:
        name = line.strip().lstrip("\ufeff")
        if name and not Path(name).exists():  # A file dragged onto a terminal arrives quoted or escaped.
            name = name.strip("'\"").replace("\\ ", " ")
        yield from recordings.find(name) if name else ()
