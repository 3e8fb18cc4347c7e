import argparse
import math
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import kospeech
from kospeech.cli.arguments import add_checkpoint, add_json, print_json, share, split_overrides
from kospeech.cli.outputs import add_output, output_guard
from kospeech.cli.recordings import Recordings
from kospeech.console import progress_bar, say
from kospeech.errors import KospeechError
from kospeech.files.outputs import json_records
from kospeech.files.writing import write_json_lines, write_lines
from kospeech.files.written import is_unchanged_output

if TYPE_CHECKING:
    from kospeech.alignment import Alignment
    from kospeech.cli.resuming import Journal
    from kospeech.inference import Recognizer

MIN_SCORE = 0.7
CLIPS = "a manifest of aligned clips"


class _Outcome(NamedTuple):
    """Of one recording."""

    clips: list[dict[str, Any]]
    left_out: list[str]
    characters: int = 0
    error: str | None = None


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
    from kospeech.cli.resuming import Journal, method_of

    names, overrides = split_overrides(args.sources)
    paths = list(dict.fromkeys(found.path for name in names for found in Recordings().find(name)))
    scripts, listing = list(map(_script_of, paths)), args.out.parent / f"{args.out.stem}.left-out.log"
    guard = output_guard(args, overrides)
    guard.protect([*paths, *scripts])
    guard.claim(args.out, CLIPS)
    guard.claim(listing, "a list of what was left out")
    if args.out.suffix.lower() != ".jsonl":
        raise KospeechError(f"--out {args.out} should end in .jsonl, by which `prepare` knows it.")
    if not any(map(Path.is_file, scripts)):
        raise KospeechError(
            f"No recording in {', '.join(names)} has a script. Put a .txt of its stem beside it."
        )
    recognizer = _load(args.checkpoint, overrides)
    journal = Journal(recognizer.backend, method_of(args.checkpoint, recognizer), args.out)
    recognizer.backend = journal

    outcomes = {}
    for number, path in enumerate(paths, 1):
        say(f"Aligning {path} ({number:,} of {len(paths):,})")
        outcomes[path] = _align(recognizer, journal, path, args.min_score)
    failed = {path: one.error for path, one in outcomes.items() if one.error}
    clips = [clip for one in outcomes.values() for clip in one.clips]
    left_out = [line for one in outcomes.values() for line in one.left_out]
    if not clips:
        raise KospeechError(
            f"No sentence became a clip, so {args.out} is not written. Check that each script belongs to its "
            "recording, or use a better model." + "".join(f"\n  {line[:300]}" for line in left_out[:5])
        )
    earlier = _earlier_clips(args.out, list(failed)) if failed else []
    write_json_lines(args.out, clips + earlier)
    write_lines(listing, left_out)
    if not failed:
        journal.discard()

    figures: dict[str, Any] = {
        "clips": len(clips + earlier),
        "minutes": sum(one["duration"] for one in clips + earlier) / 60,
        "characters": sum(one.characters for one in outcomes.values()),
        "kept": sum(len(one["text"]) for one in clips),
        "failed": [{"path": str(path), "error": error} for path, error in failed.items()],
    }
    if args.json:
        print_json(figures)
    else:
        print(
            f"{args.out} has {figures['clips']:,} clips of {figures['minutes']:,.1f} minutes, with "
            f"{figures['kept'] / figures['characters']:.0%} of the scripts' text. {listing} lists the rest."
        )
    return 2 if failed else 0


def _load(checkpoint: Path, overrides: list[str]) -> "Recognizer":
    recognizer = kospeech.load(checkpoint, *overrides)
    if "align" not in recognizer.backend.can:
        raise KospeechError(f"{checkpoint} gives no word times. Use a model with a CTC head, or a Whisper.")
    _ = recognizer.audio.one_channel
    return recognizer


def _script_of(recording: Path) -> Path:
    candidates = [recording.parent / f"{recording.stem}{suffix}" for suffix in (".txt", ".TXT")]
    return next(filter(Path.is_file, candidates), candidates[0])


def _align(recognizer: "Recognizer", journal: "Journal", recording: Path, min_score: float) -> _Outcome:
    """Only the words and the loudness of the recording are held in memory."""
    from kospeech.alignment import align_words, loudness, read_script
    from kospeech.alignment.manifest import clip_records
    from kospeech.audio.features import FRAMES_PER_SECOND
    from kospeech.audio.io.reading import stream_audio

    try:
        script = read_script(script_path := _script_of(recording))
        levels = loudness(stream_audio(recording, recognizer.audio))
    except KospeechError as error:
        say(f"kospeech align: {recording}: {error}")
        return _Outcome([], [f"{recording}: {error}"], error=str(error))
    with progress_bar("Seconds heard", math.ceil(len(levels) / FRAMES_PER_SECOND)) as journal.on_decoded:
        words = [word for segment in recognizer.recognize(recording).segments for word in segment.words]
    found = align_words(words, levels, script, min_score)
    say(f"Kept {len(found.clips):,} of {len(found.clips) + len(found.unused_text):,} sentences.")
    return _Outcome(
        list(clip_records(recording, script_path, found.clips, recognizer.audio)),
        list(_left_out(recording, script_path, found)),
        sum(len(sentence.text) for sentence in script),
    )


def _earlier_clips(manifest: Path, recordings: list[Path]) -> list[dict[str, Any]]:
    """A recording that cannot be read today does not lose the clips that it gave before."""
    if not is_unchanged_output(manifest, CLIPS):
        return []
    wanted = {str(path.resolve()) for path in recordings}
    if clips := [one for one in json_records(manifest) if one["audio_filepath"] in wanted]:
        say(f"The recordings that failed keep their {len(clips):,} earlier clips.")
    return clips


def _left_out(recording: Path, script: Path, found: "Alignment") -> Iterator[str]:
    for sentence, reason in found.unused_text:
        yield f"{script}, line {sentence.line}: '{sentence.text}' is not used, as {reason}."
    for run in found.unused_speech:
        yield f"{recording}, {run.start:.1f} to {run.end:.1f} s: no clip holds '{run.text}'."
