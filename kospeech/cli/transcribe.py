import argparse
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import kospeech
from kospeech.cli.arguments import add_checkpoint, positive, print_json, prompted, share, split_overrides
from kospeech.cli.live import STANDARD_INPUT, check_live_options, transcribe_live
from kospeech.cli.outputs import add_output, output_guard
from kospeech.cli.recordings import Found, Recordings
from kospeech.cli.resuming import Journal, Method, content_digest, method_of
from kospeech.cli.transcript_files import SUFFIXES, TranscriptFiles, as_json, plain_segment, render
from kospeech.console import progress_bar, say
from kospeech.errors import KospeechError
from kospeech.files.drafts import DRAFT, draft_cell, record_drafts, row_name
from kospeech.files.spreadsheets import claim_spreadsheet, write_spreadsheet
from kospeech.hardware import keep_freed_memory
from kospeech.inference import Recognizer, Transcript
from kospeech.inference.output.manifest import ModelLabels

COLUMNS = "path", "channel", "start", "end", "text", "confidence", "error", DRAFT
MIN_CONFIDENCE = 0.6
_NO_AUDIO = KospeechError("this folder holds no audio")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_checkpoint(parser)
    parser.add_argument(
        "audio", nargs="*", metavar="AUDIO", help="a file or a folder; or a KEY=VALUE setting"
    )
    parser.add_argument(
        "--interactive", action="store_true", help="read paths from standard input, one at a time"
    )
    parser.add_argument(
        "--stream", action="store_true", help="listen live to one AUDIO, where - is PCM on standard input"
    )
    parser.add_argument("--format", choices=SUFFIXES, default="text")
    parser.add_argument(
        "--json", dest="format", action="store_const", const="json", help="short for --format json"
    )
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
        transcribe_live(_load(args, overrides), names[0], args.format, args.nbest)
        return 0
    if STANDARD_INPUT in names and not Path(STANDARD_INPUT).exists():
        raise KospeechError("Standard input is read live: add --stream.")
    recordings = Recordings()
    given = [found for name in names for found in recordings.find(name)]
    if not given and not args.interactive:
        raise KospeechError("Name some audio files or folders, or use --interactive.")
    if args.format in ("srt", "vtt") and len(given) > 1 and not args.out:
        raise KospeechError("Subtitles for several recordings need a folder: add --out DIR.")
    _claim_outputs(args, overrides, given)
    recognizer = _load(args, overrides)
    least = MIN_CONFIDENCE if args.min_confidence is None else args.min_confidence
    shared = [override for override in overrides if override.startswith(("plugins=", "train.device="))]
    translator = args.postprocess and kospeech.load_translator(args.postprocess, *shared)
    labels = args.manifest and ModelLabels(args.manifest, args.checkpoint.as_posix(), least, recognizer.audio)

    method = _method(args, recognizer)
    journal = None
    if shared_output := args.manifest or args.sheet:
        recognizer.backend = journal = Journal(recognizer.backend, method, shared_output)

    results = _Results(args, method, translator, labels)
    finished = results.files.finished(given) if args.goes_on and args.out else {}
    if finished:
        say(f"{len(finished):,} of the {len(given):,} recordings are already in {args.out}.")
    needs_words = args.format != "text" or bool(args.manifest or args.sheet)
    waiting = (found.path for found in given if found not in finished and not found.path.is_dir())
    outcomes = recognizer.recognize_many(waiting, nbest=args.nbest, words=needs_words)
    with progress_bar("Transcribing", len(given)) as advance:
        for found in given:
            if found in finished:
                results.gather(found, finished[found])
            else:
                results.add(found, _NO_AUDIO if found.path.is_dir() else next(outcomes))
            advance(1)
    for found in _typed(recordings) if args.interactive else ():
        results.add(
            found,
            _NO_AUDIO
            if found.path.is_dir()
            else next(recognizer.recognize_many([found.path], nbest=args.nbest)),
        )
    status = results.close(recordings.skipped)
    if journal and not status:
        journal.discard()
    return status


def _method(args: argparse.Namespace, recognizer: Recognizer) -> Method:
    if not (args.out or args.manifest or args.sheet):
        return {}  # Nothing can go on, so the weights need not be read again.
    options = {"--nbest": args.nbest, "--postprocess": args.postprocess and content_digest(args.postprocess)}
    return method_of(args.checkpoint, recognizer) | options


def _claim_outputs(args: argparse.Namespace, overrides: list[str], given: list[Found]) -> None:
    """The files in `--out` need no claim, because each takes a name that is free."""
    guard = output_guard(args, overrides)
    guard.protect(found.path for found in given)
    if args.sheet:
        claim_spreadsheet(guard, args.sheet)
    if args.manifest:
        guard.claim(args.manifest, "a manifest")
        if args.manifest.suffix.lower() != ".jsonl":
            raise KospeechError(
                f"--manifest {args.manifest} should end in .jsonl, by which `prepare` knows it."
            )
    if args.out:
        guard.lock_folder(args.out, wait=True)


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


class _Results:
    """Sends the outcome of each recording wherever the options ask."""

    def __init__(
        self, args: argparse.Namespace, method: Method, translator: Any, labels: ModelLabels | None
    ) -> None:
        self._args, self._translator, self._labels = args, translator, labels
        self.files = TranscriptFiles(
            args.out or Path(), args.format, method, bool(args.manifest or args.sheet)
        )
        self._is_one_object = args.format == "json" and not args.interactive
        self._objects: list[dict[str, Any]] = []
        self._failed: list[dict[str, Any]] = []
        self._rows: list[dict[str, Any]] = []
        self._heard = self._passed = 0.0
        self._has_results = False

    def add(self, found: Found, outcome: Transcript | KospeechError) -> None:
        try:
            if isinstance(outcome, KospeechError):
                raise outcome
            self._write(found, outcome, self.gather(found, outcome))
        except KospeechError as error:
            self._failed.append({"path": str(found.path), "error": str(error)})
            self._rows.append(self._failed[-1])
            say(f"kospeech transcribe: {found.path}: {error}")

    def gather(self, found: Found, heard: Transcript) -> Transcript:
        """Add it to the outputs that all recordings share. Returns it after any postprocessing."""
        self._has_results = True
        if self._labels:
            self._labels.add(found.path, heard)
        transcript = self._translator.postprocess(heard) if self._translator else heard
        if self._args.sheet:
            rows = [plain_segment(one) | {DRAFT: draft_cell(one.text)} for one in transcript.segments]
            self._rows += [{"path": str(found.path), **row} for row in rows or [{}]]
        return transcript

    def close(self, skipped: list[dict[str, str]]) -> int:
        """Returns the exit status."""
        if self._is_one_object:
            print_json({"files": self._objects, "failed": self._failed, "skipped": skipped})
        elif self._heard or self._passed:
            say(
                f"Heard {self._heard:,.1f} s, and skipped {self._passed:,.1f} s in which no speech was found."
            )
        if self._args.sheet:
            self._write_sheet(self._args.sheet, skipped)
        if self._labels and (self._has_results or not self._failed):
            say(self._labels.write())
        return 2 if self._failed or skipped else 0

    def _write_sheet(self, path: Path, skipped: list[dict[str, str]]) -> None:
        if self._failed and not self._has_results and path.exists():
            say(f"No recording could be read, so {path} is left as it was.")
            return
        # The hidden record is for a sheet whose last column has been deleted.
        record_drafts(
            path.parent, ((row_name(row["path"]), row["text"]) for row in self._rows if DRAFT in row)
        )
        unread = [{"path": one["path"], "error": one["reason"]} for one in skipped]
        write_spreadsheet(path, COLUMNS, self._rows + unread)
        say(f"Spreadsheet: {path}")

    def _write(self, found: Found, heard: Transcript, transcript: Transcript) -> None:
        self._heard += heard.heard_seconds
        self._passed += heard.skipped_seconds
        if self._args.out:
            say(f"Wrote {self.files.write(found, heard, transcript)}")
        elif self._is_one_object:
            self._objects.append(as_json(found.path, transcript))
        else:
            print(render(found.path, transcript, self._args.format, alone=False), end="", flush=True)


def _typed(recordings: Recordings) -> Iterator[Found]:
    for line in prompted("Type the path of a recording. Ctrl-D ends.") if sys.stdin.isatty() else sys.stdin:
        name = line.strip().lstrip("\ufeff")
        if name and not Path(name).exists():  # A file dragged onto a terminal arrives quoted or escaped.
            name = name.strip("'\"").replace("\\ ", " ")
        yield from recordings.find(name) if name else ()
