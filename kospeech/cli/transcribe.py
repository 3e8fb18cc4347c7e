import argparse
import json
import sys
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from pathlib import Path

import kospeech
from kospeech.audio.reading import AUDIO_SUFFIXES
from kospeech.cli.arguments import add_checkpoint, positive, print_json, prompted, split_overrides
from kospeech.console import say
from kospeech.errors import KospeechError
from kospeech.files.writing import write_text
from kospeech.inference.labelling import ModelLabels
from kospeech.inference.transcript import Transcript

SUFFIXES = {"text": ".txt", "json": ".json", "srt": ".srt"}
MIN_CONFIDENCE = 0.6


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_checkpoint(parser)
    parser.add_argument(
        "audio", nargs="*", metavar="AUDIO", help="a file or a folder; or a KEY=VALUE setting"
    )
    parser.add_argument(
        "--interactive", action="store_true", help="read paths from standard input, one at a time"
    )
    parser.add_argument("--format", choices=SUFFIXES, default="text")
    parser.add_argument(
        "--json", dest="format", action="store_const", const="json", help="short for --format json"
    )
    parser.add_argument(
        "--nbest", type=positive, default=1, metavar="N", help="alternatives for each segment, in JSON"
    )
    parser.add_argument(
        "--out", type=Path, metavar="DIR", help="write a file for each recording, instead of printing"
    )
    parser.add_argument(
        "--postprocess", type=Path, metavar="CHECKPOINT", help="a text-to-text model to run on each segment"
    )
    parser.add_argument(
        "--manifest", type=Path, metavar="FILE.jsonl", help="also write model-labelled segments for `prepare`"
    )
    parser.add_argument(
        "--min-confidence", type=float, metavar="P", help=f"for the manifest; by default {MIN_CONFIDENCE}"
    )


def run(args: argparse.Namespace) -> int:
    names, overrides = split_overrides(args.audio)
    given = [found for name in names for found in _recordings(name)]
    if not given and not args.interactive:
        raise KospeechError("Name some audio files or folders, or use --interactive.")
    if args.format == "srt" and len(given) > 1 and not args.out:
        raise KospeechError("Subtitles for several recordings need a folder: add --out DIR.")
    if args.nbest > 1 and args.format != "json":
        raise KospeechError("Alternatives are written in JSON only: add --json.")
    labels = _model_labels(args)
    recognizer = kospeech.load(args.checkpoint, *overrides)
    if args.nbest > recognizer.beam:
        raise KospeechError(f"--nbest {args.nbest} needs a beam as wide: add decode.beam={args.nbest}.")
    shared = [override for override in overrides if override.startswith(("plugins=", "train.device="))]
    translator = args.postprocess and kospeech.load_translator(args.postprocess, *shared)

    def recognize(path: Path) -> Transcript:
        if path.is_dir():
            raise KospeechError("this folder holds no audio")
        transcript = recognizer.recognize(path, nbest=args.nbest)
        if labels:
            labels.add(path, transcript)
        return translator.postprocess(transcript) if translator else transcript

    status = _transcribe(args, recognize, chain(given, _typed() if args.interactive else ()))
    if labels:
        say(labels.summary())
    return status


def _model_labels(args: argparse.Namespace) -> ModelLabels | None:
    least = MIN_CONFIDENCE if args.min_confidence is None else args.min_confidence
    if not 0 <= least <= 1:
        raise KospeechError(f"--min-confidence should be from 0 to 1, but is {least:g}.")
    if args.min_confidence is not None and not args.manifest:
        raise KospeechError("--min-confidence filters a manifest: add --manifest FILE.jsonl.")
    return args.manifest and ModelLabels(args.manifest, args.checkpoint.as_posix(), least)


def _transcribe(
    args: argparse.Namespace, recognize: Callable[[Path], Transcript], recordings: Iterable[tuple[Path, Path]]
) -> int:
    files, failed = [], []
    for path, relative in recordings:
        try:
            transcript = recognize(path)
            if args.out:
                target = _target(args.out / relative, SUFFIXES[args.format])
                write_text(target, _render(path, transcript, args.format, alone=True))
                say(f"Wrote {target}")
            elif args.format == "json" and not args.interactive:
                files.append({"path": str(path), **transcript.to_json()})
            else:
                print(_render(path, transcript, args.format, alone=False), end="", flush=True)
        except KospeechError as error:
            failed.append({"path": str(path), "error": str(error)})
            say(f"kospeech transcribe: {path}: {error}")
    if args.format == "json" and not args.interactive:
        print_json({"files": files, "failed": failed})
    return 2 if failed else 0


def _recordings(name: str) -> list[tuple[Path, Path]]:
    """Each file that `name` stands for, with its path from there. A folder with none stands for itself."""
    path = Path(name).expanduser()
    inside = (
        file.relative_to(path) for file in sorted(path.rglob("*")) if file.suffix.lower() in AUDIO_SUFFIXES
    )
    shown = [file for file in inside if not any(part.startswith((".", "__MACOSX")) for part in file.parts)]
    return [(path / file, file) for file in shown] or [(path, Path(path.name))]


def _typed() -> Iterator[tuple[Path, Path]]:
    for line in prompted("Type the path of a recording. Ctrl-D ends.") if sys.stdin.isatty() else sys.stdin:
        name = line.strip().lstrip("\ufeff")
        if name and not Path(name).exists():  # A file dragged onto a terminal arrives quoted or escaped.
            name = name.strip("'\"").replace("\\ ", " ")
        yield from _recordings(name) if name else ()


def _target(recording: Path, suffix: str) -> Path:
    """Recordings of the same name each get a file, and no text that was there before is replaced."""
    target, number = recording.with_suffix(suffix), 1
    while target.exists():
        number += 1
        target = recording.with_name(f"{recording.stem}-{number}{suffix}")
    return target


def _render(path: Path, transcript: Transcript, form: str, alone: bool) -> str:
    if form == "srt":
        return transcript.to_srt()
    if form == "json":
        return json.dumps({"path": str(path), **transcript.to_json()}, ensure_ascii=False) + "\n"
    return f"{transcript.text}\n" if alone else f"{path}\t{transcript.text}\n"
