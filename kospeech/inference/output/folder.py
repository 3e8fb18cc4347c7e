"""A folder with a file for each recording, and the record from which a stopped job can go on."""

import json
import os
from contextlib import suppress
from pathlib import Path
from typing import Any

from kospeech.console import warn
from kospeech.errors import KospeechError
from kospeech.files.drafts import draft_fields, record_drafts
from kospeech.files.subtitles import UNSPOKEN
from kospeech.files.writing import append_json_lines, appended_records, write_text
from kospeech.inference.output.journal import Method
from kospeech.inference.output.subtitles import SUBTITLES, as_subtitles, cues
from kospeech.inference.recordings import Found
from kospeech.inference.transcript import Transcript

SUFFIXES = {"text": ".txt", "json": ".json", "srt": ".srt", "vtt": ".vtt"}
RECORD = ".kospeech-transcribed"


class TranscriptFolder:
    def __init__(self, path: Path, form: str, method: Method) -> None:
        self.path, self._form, self._method, self._has_begun = path, form, method, False

    def finished(self, recordings: list[Found]) -> set[Found]:
        """Those whose file is there, and which have not changed since."""
        entries = self._entries()
        if entries and (changed := self._changes_since(entries[-1])):
            raise KospeechError(
                f"{self.path} was begun with another {' and '.join(changed)}, and --continue would mix "
                "old and new text. Give the same model and settings, or choose another folder."
            )
        if any(entry["method"] is None for entry in entries):
            warn(f"An earlier release began {self.path}, so its model and settings cannot be checked.")
        done = {entry["recording"] for entry in entries if not self._changes_since(entry)}
        return {found for found in recordings if _identity(found.path) in done}

    def write(self, found: Found, transcript: Transcript) -> Path:
        target = _free_name(self.path / found.relative, SUFFIXES[self._form])
        record_drafts(target.parent, ((found.path.stem, text) for text in _labels(transcript, self._form)))
        entry = {"recording": _identity(found.path), "target": target.relative_to(self.path).as_posix()}
        # The entry comes first, as it counts only once its file is there.
        append_json_lines(
            self.path / RECORD, [entry if self._has_begun else entry | {"method": self._method}]
        )
        self._has_begun = True
        write_text(target, render(found.path, transcript, self._form))
        return target

    def _changes_since(self, entry: dict[str, Any]) -> list[str]:
        return [key for key, was in (entry["method"] or {}).items() if self._method.get(key, was) != was]

    def _entries(self) -> list[dict[str, Any]]:
        """Of the files in this format, oldest first. Only the first entry of a command notes its method."""
        by_target: dict[str, dict[str, Any]] = {}
        method = None
        for entry in appended_records(self.path / RECORD):
            method = entry.setdefault("method", method)
            if (target := entry.get("target", "")).endswith(SUFFIXES[self._form]):
                by_target.pop(target, None)
                by_target[target] = entry
        return [entry for target, entry in by_target.items() if (self.path / target).is_file()]


def render(path: Path, transcript: Transcript, form: str) -> str:
    if form in SUBTITLES:
        return as_subtitles(transcript.segments, form)
    if form == "json":
        return json.dumps(as_json(path, transcript), ensure_ascii=False) + "\n"
    return "\n".join(transcript.turns) + "\n"


def as_json(path: Path, transcript: Transcript) -> dict[str, Any]:
    return {"path": str(path), **transcript.to_json(), **draft_fields(transcript.text)}


def _labels(transcript: Transcript, form: str) -> list[str]:
    """The texts that `prepare` may read from a file in this format."""
    if form in SUBTITLES:
        return [UNSPOKEN.sub(" ", "\n".join(cue.lines)) for cue in cues(transcript.segments)]
    return [transcript.text, *(segment.text for segment in transcript.segments if form == "json")]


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
