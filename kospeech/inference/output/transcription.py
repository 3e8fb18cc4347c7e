"""Transcribing many recordings into a folder of files, a spreadsheet, a manifest or labelling tasks."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from kospeech.console import say
from kospeech.errors import KospeechError
from kospeech.files.drafts import DRAFT, draft_cell, draft_fields, record_drafts, row_name
from kospeech.files.spreadsheets import write_spreadsheet
from kospeech.inference.output.folder import TranscriptFolder
from kospeech.inference.output.label_studio import Tasks
from kospeech.inference.output.manifest import Manifest
from kospeech.inference.output.progress import showing_progress
from kospeech.inference.recognizer import Recognizer
from kospeech.inference.recordings import Found
from kospeech.inference.transcript import Transcript

MIN_CONFIDENCE = 0.6
_OF_A_SEGMENT = "channel", "start", "end", "text", "confidence"
_LOOP = re.compile(r"(.{4,}?)\1\1")
"""A model is very sure of a phrase that it is stuck on, so confidence does not catch these."""


@dataclass
class Transcription:
    """The `manifest` gets the segments that reach `min_confidence`, as labels by the `model` of that name."""

    recognizer: Recognizer
    model: str
    folder: TranscriptFolder | None = None
    sheet: Path | None = None
    manifest: Manifest | None = None
    tasks: Tasks | None = None
    min_confidence: float = MIN_CONFIDENCE
    postprocess: Callable[[Transcript], Transcript] | None = None
    """For all but the manifest, whose text must be what was said."""
    failed: list[dict[str, str]] = field(default_factory=list)
    heard_seconds: float = 0.0
    skipped_seconds: float = 0.0
    _rows: list[dict[str, Any]] = field(default_factory=list)
    _segments: int = 0
    _has_results: bool = False

    def run(
        self, recordings: list[Found], nbest: int, words: bool, goes_on: bool = False
    ) -> Iterator[Transcript | None]:
        """For each recording, its transcript, or None if it has failed or if it is written elsewhere."""
        finished = self.folder.finished(recordings) if goes_on and self.folder else set()
        if finished:
            say(f"{len(finished):,} of the {len(recordings):,} recordings already have their files.")
        is_shared = bool(self.sheet or self.manifest)  # Those need the finished recordings too.
        passed_over = set() if is_shared else finished
        waiting = [one.path for one in recordings if one not in passed_over and not one.path.is_dir()]
        with showing_progress(waiting, self.recognizer.audio) as on_progress:
            outcomes = self.recognizer.recognize_many(waiting, None, nbest, words or is_shared, on_progress)
            yield from self._take(recordings, outcomes, passed_over, finished)

    def _take(
        self,
        recordings: list[Found],
        outcomes: Iterator[Transcript | KospeechError],
        passed_over: set[Found],
        finished: set[Found],
    ) -> Iterator[Transcript | None]:
        for found in recordings:
            transcript = None
            try:
                if found.path.is_dir():
                    raise KospeechError("this folder holds no audio")
                if found not in passed_over:
                    transcript = self._gather(found.path, next(outcomes))
                if transcript and self.folder and found not in finished:
                    say(f"Wrote {self.folder.write(found, transcript)}")
            except KospeechError as error:
                self.failed.append({"path": str(found.path), "error": str(error)})
                self._rows.append(self.failed[-1])
                say(f"kospeech transcribe: {found.path}: {error}")
            yield None if self.folder or self.tasks else transcript

    def close(self, skipped: list[dict[str, str]]) -> None:
        """Write the outputs that all recordings share. An earlier one stays if nothing can take its place."""
        has_only_failed = self.failed and not self._has_results
        if self.sheet and has_only_failed and self.sheet.exists():
            say(f"No recording could be read, so {self.sheet} is left as it was.")
        elif self.sheet:
            # The hidden record is for a sheet whose last column has been deleted.
            drafts = ((row_name(row["path"]), row["text"]) for row in self._rows if DRAFT in row)
            record_drafts(self.sheet.parent, drafts)
            unread = [{"path": one["path"], "error": one["reason"]} for one in skipped]
            write_spreadsheet(self.sheet, ["path", *_OF_A_SEGMENT, "error", DRAFT], self._rows + unread)
            say(f"Spreadsheet: {self.sheet}")
        if self.manifest and not has_only_failed:
            self._write_manifest(self.manifest)
        if self.tasks and not has_only_failed:
            self.tasks.write()

    def _gather(self, path: Path, heard: Transcript | KospeechError) -> Transcript:
        if isinstance(heard, KospeechError):
            raise heard
        self._has_results = True
        self._segments += len(heard.segments)
        self.heard_seconds += heard.heard_seconds
        self.skipped_seconds += heard.skipped_seconds
        for one in heard.segments:
            if self.manifest and one.confidence >= self.min_confidence and not _LOOP.search(f"{one.text} "):
                fields = {"text": one.text, "confidence": round(one.confidence, 4), "model": self.model}
                fields |= draft_fields(one.text) | ({} if one.channel is None else {"channel": one.channel})
                self.manifest.add(path, self.recognizer.audio, one.start, one.end, **fields)
        transcript = self.postprocess(heard) if self.postprocess else heard
        if self.tasks:
            self.tasks.add(path, transcript)
        if self.sheet:
            rows = [
                {key: getattr(one, key) for key in _OF_A_SEGMENT} | {DRAFT: draft_cell(one.text)}
                for one in transcript.segments
            ]
            self._rows += [{"path": str(path), **row} for row in rows or [{}]]
        return transcript

    def _write_manifest(self, manifest: Manifest) -> None:
        path, sure = manifest.path, f"a confidence of {self.min_confidence:g} or more"
        if not manifest.clips and path.exists() and path.stat().st_size:
            raise KospeechError(
                f"None of {self._segments:,} segments has {sure}, so {path} is left as it was."
            )
        manifest.write()
        say(
            f"{path} has {len(manifest.clips):,} of {self._segments:,} segments, model-labelled: "
            f"{manifest.minutes:,.1f} minutes with {sure}."
        )
