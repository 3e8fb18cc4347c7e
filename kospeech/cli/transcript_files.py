"""The files that `kospeech transcribe --out` writes, and the record from which it can go on."""

import json
import os
from contextlib import suppress
from pathlib import Path
from typing import Any

from kospeech.cli.recordings import Found
from kospeech.cli.resuming import Method
from kospeech.console import warn
from kospeech.errors import KospeechError
from kospeech.files.drafts import draft_fields, record_drafts
from kospeech.files.subtitles import UNSPOKEN
from kospeech.files.writing import append_json_lines, appended_records, write_text
from kospeech.inference import Segment, Transcript
from kospeech.inference.output.subtitles import cues

SUFFIXES = {"text": ".txt", "json": ".json", "srt": ".srt", "vtt": ".vtt"}
RECORD = ".kospeech-transcribed"


class TranscriptFiles:
    """With `keeps_segments`, the record holds all that a manifest or a spreadsheet needs of a recording."""

    def __init__(self, folder: Path, form: str, method: Method, keeps_segments: bool) -> None:
        self._folder, self._form, self._method, self._keeps_segments = folder, form, method, keeps_segments
        self._has_begun = False

    def finished(self, recordings: list[Found]) -> dict[Found, Transcript]:
        """Those whose file is there, and which have not changed since."""
        entries = self._entries()
        if entries and (changed := self._changes_since(entries[-1])):
            raise KospeechError(
                f"{self._folder} was begun with another {' and '.join(changed)}, and --continue would mix "
                "old and new text. Give the same model and settings, or choose another folder."
            )
        done = {one["recording"]: one["segments"] for one in entries if not self._changes_since(one)}
        if any(entry["method"] is None for entry in entries):
            warn(f"An earlier release began {self._folder}, so its model and settings cannot be checked.")
        finished = {found: done[key] for found in recordings if (key := _identity(found.path)) in done}
        if self._keeps_segments and None in finished.values():
            raise KospeechError(
                f"{self._folder} was begun without --sheet or --manifest, which would so lack its finished "
                "recordings. Leave them out, or choose another folder."
            )
        return {
            found: Transcript([Segment(**one, words=[], alternatives=[]) for one in segments or ()])
            for found, segments in finished.items()
        }

    def write(self, found: Found, heard: Transcript, transcript: Transcript) -> Path:
        """`transcript` is what was `heard`, after any postprocessing."""
        target = _free_name(self._folder / found.relative, SUFFIXES[self._form])
        record_drafts(target.parent, ((found.path.stem, text) for text in _labels(transcript, self._form)))
        entry: dict[str, Any] = {
            "recording": _identity(found.path),
            "target": target.relative_to(self._folder).as_posix(),
            "segments": list(map(plain_segment, heard.segments)) if self._keeps_segments else None,
        }
        if not self._has_begun:
            entry["method"] = self._method
        append_json_lines(self._folder / RECORD, [entry])  # First, as it counts only once its file is there.
        self._has_begun = True
        write_text(target, render(found.path, transcript, self._form, alone=True))
        return target

    def _changes_since(self, entry: dict[str, Any]) -> list[str]:
        return [
            key for key, value in (entry["method"] or {}).items() if self._method.get(key, value) != value
        ]

    def _entries(self) -> list[dict[str, Any]]:
        """Of the files in this format, oldest first. Only the first entry of a command notes its method."""
        by_target: dict[str, dict[str, Any]] = {}
        method = None
        for entry in appended_records(self._folder / RECORD):
            method = entry.setdefault("method", method)
            by_target.pop(target := entry.get("target", ""), None)
            by_target[target] = entry
        return [
            entry
            for target, entry in by_target.items()
            if target.endswith(SUFFIXES[self._form]) and (self._folder / target).is_file()
        ]


def render(path: Path, transcript: Transcript, form: str, alone: bool) -> str:
    """`alone` is for a file that holds this recording only."""
    if form in ("srt", "vtt"):
        return transcript.to_srt() if form == "srt" else transcript.to_vtt()
    if form == "json":
        return json.dumps(as_json(path, transcript), ensure_ascii=False) + "\n"
    return "\n".join(transcript.turns) + "\n" if alone else f"{path}\t{transcript.text}\n"


def as_json(path: Path, transcript: Transcript) -> dict[str, Any]:
    return {"path": str(path), **transcript.to_json(), **draft_fields(transcript.text)}


def _labels(transcript: Transcript, form: str) -> list[str]:
    """The texts that `prepare` may read from a file in this format."""
    if form in ("srt", "vtt"):
        return [UNSPOKEN.sub(" ", "\n".join(cue.lines)) for cue in cues(transcript.segments)]
    return [transcript.text, *(segment.text for segment in transcript.segments if form == "json")]


def plain_segment(segment: Segment) -> dict[str, Any]:
    return {name: getattr(segment, name) for name in ("channel", "start", "end", "text", "confidence")}


def _identity(recording: Path) -> str | None:
    """Its place, its size and when it was last changed."""
    with suppress(OSError):
        status = recording.stat()
        return f"{recording.resolve()} {status.st_size} {status.st_mtime_ns}"
    return None


def _free_name(recording: Path, suffix: str) -> Path:
    """Recordings of the same name each get a file, and no text that was there before is replaced."""
    target, number = recording.with_suffix(suffix), 1
    while os.path.lexists(target):
        number += 1
        target = recording.with_name(f"{recording.stem}-{number}{suffix}")
    return target
