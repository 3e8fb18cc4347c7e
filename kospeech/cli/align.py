import argparse
import time
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import kospeech
from kospeech.cli.arguments import add_checkpoint, add_json, print_json, share, split_overrides
from kospeech.cli.outputs import add_output, output_guard
from kospeech.cli.recordings import Recordings
from kospeech.console import progress_bar, say
from kospeech.corpora.drafts import draft_digest
from kospeech.errors import KospeechError
from kospeech.files.outputs import OutputKind, json_records, signed_text, write_signed
from kospeech.files.writing import write_json_lines

if TYPE_CHECKING:
    from kospeech.alignment import Alignment
    from kospeech.audio.settings import AudioSettings

MIN_SCORE = 0.7
SAVE_SECONDS = 300
CLIPS = OutputKind(
    "a manifest of aligned clips",
    lambda path: all(one["digest"] == _digest(one) for one in json_records(path)),
)
LEFT_OUT = signed_text("a list of what was left out")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_checkpoint(parser)
    parser.add_argument(
        "sources", nargs="+", metavar="SOURCE", help="a recording or a folder of them; or a KEY=VALUE setting"
    )
    add_output(parser, "--out", required=True, metavar="FILE.jsonl", help="the manifest, for `prepare`")
    parser.add_argument(
        "--min-score", type=share, default=MIN_SCORE, metavar="S", help=f"of a clip; by default {MIN_SCORE}"
    )
    add_json(parser)


def run(args: argparse.Namespace) -> int:
    from kospeech.alignment import align, read_script

    names, overrides = split_overrides(args.sources)
    paths = list(dict.fromkeys(found.path for name in names for found in Recordings().find(name)))
    scripts, listing = (
        {path: _script_of(path) for path in paths},
        args.out.parent / f"{args.out.stem}.left-out.log",
    )
    guard = output_guard(args, overrides)
    guard.protect([*paths, *scripts.values()])
    guard.claim(args.out, CLIPS)
    guard.claim(listing, LEFT_OUT)
    if args.out.suffix.lower() != ".jsonl":
        raise KospeechError(f"--out {args.out} should end in .jsonl, by which `prepare` knows it.")
    if not any(map(Path.is_file, scripts.values())):
        raise KospeechError(
            f"No recording in {', '.join(names)} has a script. Put a .txt of its stem beside it."
        )
    recognizer = kospeech.load(args.checkpoint, *overrides)
    if "align" not in recognizer.backend.can:
        raise KospeechError(
            f"{args.checkpoint} gives no word times. Use a model with a CTC head, or a Whisper."
        )
    _ = recognizer.audio.one_channel

    records: list[dict[str, Any]] = []
    lines, failed, characters = [], [], 0
    due = time.monotonic() + SAVE_SECONDS
    with progress_bar("Aligning", len(paths)) as advance:
        for path in paths:
            try:
                script = read_script(scripts[path])
                found = align(recognizer, path, script, args.min_score)
            except KospeechError as error:
                failed.append({"path": str(path), "error": str(error)})
                lines.append(f"{path}: {error}")
                say(f"kospeech align: {lines[-1]}")
            else:
                characters += sum(len(sentence.text) for sentence in script)
                records += _records(path, found, recognizer.audio)
                lines += _left_out(path, scripts[path], found)
            if records and time.monotonic() > due:  # A stop then costs little of a long job.
                write_json_lines(args.out, records)
                due = time.monotonic() + SAVE_SECONDS
            advance(1)
    write_json_lines(args.out, records)
    write_signed(listing, lines)
    minutes, kept = sum(one["duration"] for one in records) / 60, sum(len(one["text"]) for one in records)
    if args.json:
        print_json(
            {
                "clips": len(records),
                "minutes": minutes,
                "characters": characters,
                "kept": kept,
                "failed": failed,
            }
        )
    else:
        print(
            f"{args.out} has {len(records):,} clips of {minutes:,.1f} minutes, with "
            f"{kept / max(characters, 1):.0%} of the scripts' text. {listing} lists the rest."
        )
    return 2 if failed else 0


def _script_of(recording: Path) -> Path:
    candidates = [recording.parent / f"{recording.stem}{suffix}" for suffix in (".txt", ".TXT")]
    return next(filter(Path.is_file, candidates), candidates[0])


def _records(recording: Path, found: "Alignment", audio: "AudioSettings") -> Iterator[dict[str, Any]]:
    from kospeech.corpora.model_labels import how_it_was_read

    for sentence, start, end, score in found.clips:
        place = {
            "audio_filepath": str(recording.resolve()),
            "offset": start,
            "duration": round(end - start, 2),
        }
        record = place | how_it_was_read(recording, audio) | {"text": sentence.text, "score": score}
        yield record | {"line": sentence.line, "digest": _digest(record)}


def _digest(record: dict[str, Any]) -> str:
    """By this a later run knows that nobody has corrected the clip."""
    return draft_digest(f"{record['offset']} {record['duration']} {record['text']}")


def _left_out(recording: Path, script: Path, found: "Alignment") -> Iterator[str]:
    for sentence, reason in found.unused_text:
        yield f"{script}, line {sentence.line}: '{sentence.text}' is not used, as {reason}."
    for run in found.unused_speech:
        yield f"{recording}, {run.start:.1f} to {run.end:.1f} s: no clip holds '{run.text}'."
