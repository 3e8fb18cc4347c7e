import argparse
import json
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path

import kospeech
from kospeech.audio.reading import AUDIO_SUFFIXES
from kospeech.cli.arguments import add_checkpoint, positive, print_json, split_overrides
from kospeech.console import console, say
from kospeech.errors import KospeechError
from kospeech.files.writing import write_text
from kospeech.inference.transcript import Transcript

SUFFIXES = {"text": ".txt", "json": ".json", "srt": ".srt"}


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


def run(args: argparse.Namespace) -> int:
    names, overrides = split_overrides(args.audio)
    given = [found for name in names for found in _recordings(name)]
    if not given and not args.interactive:
        raise KospeechError("Name some audio files or folders, or use --interactive.")
    if args.format == "srt" and len(given) > 1 and not args.out:
        raise KospeechError("Subtitles for several recordings need a folder: add --out DIR.")
    if args.nbest > 1 and args.format != "json":
        raise KospeechError("Alternatives are written in JSON only: add --json.")
    recognizer = kospeech.load(args.checkpoint, *overrides)
    if args.nbest > recognizer.beam:
        raise KospeechError(f"--nbest {args.nbest} needs a beam as wide: add decode.beam={args.nbest}.")

    files, failed = [], []
    for path, relative in chain(given, _typed() if args.interactive else ()):
        try:
            if path.is_dir():
                raise KospeechError("this folder holds no audio")
            transcript = recognizer.recognize(path, nbest=args.nbest)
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
    for line in _prompted() if sys.stdin.isatty() else sys.stdin:
        name = line.strip().lstrip("\ufeff")
        if name and not Path(name).exists():  # A file dragged onto a terminal arrives quoted or escaped.
            name = name.strip("'\"").replace("\\ ", " ")
        yield from _recordings(name) if name else ()


def _prompted() -> Iterable[str]:
    say("Type the path of a recording. Ctrl-D ends.")
    with suppress(EOFError):
        while True:
            yield console.input("> ", markup=False)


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
