"""The files that `kospeech transcribe --out` writes, and the record from which it can go on."""

import json
import os
from contextlib import suppress
from pathlib import Path
from typing import Any

from kospeech.cli.recordings import Found
from kospeech.corpora.drafts import record_draft
from kospeech.errors import KospeechError
from kospeech.files.writing import explain_write_errors, json_line, write_text
from kospeech.inference import Segment, Transcript
from kospeech.inference.subtitles import cues

SUFFIXES = {"text": ".txt", "json": ".json", "srt": ".srt", "vtt": ".vtt"}
RECORD = ".kospeech-transcribed"


class TranscriptFiles:
    """With `keeps_segments`, the record holds all that a manifest or a spreadsheet needs of a recording."""

    def __init__(self, folder: Path, form: str, keeps_segments: bool) -> None:
        self._folder, self._form, self._keeps_segments = folder, form, keeps_segments

    def finished(self, recordings: list[Found]) -> dict[Found, Transcript]:
        """Those whose file is there, and which have not changed since."""
        by_target = {}
        with suppress(FileNotFoundError), (self._folder / RECORD).open("rb") as file:
            for line in file:
                with suppress(ValueError, LookupError, TypeError):  # A stop may have cut the line short.
                    entry = json.loads(line)
                    by_target[entry["target"]] = entry
        done = {
            entry["recording"]: entry["segments"]
            for target, entry in by_target.items()
            if target.endswith(SUFFIXES[self._form]) and (self._folder / target).is_file()
        }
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
        if self._form == "text":
            record_draft(target.parent, found.path, transcript.text)
        elif self._form != "json":
            for cue in cues(transcript.segments):
                record_draft(target.parent, found.path, " ".join(cue.lines))
        entry = {
            "recording": _identity(found.path),
            "target": target.relative_to(self._folder).as_posix(),
            "segments": list(map(plain_segment, heard.segments)) if self._keeps_segments else None,
        }
        with explain_write_errors(
            self._folder / RECORD
        ):  # First, as an entry counts only once its file is there.
            self._folder.mkdir(parents=True, exist_ok=True)
            with (self._folder / RECORD).open("ab") as file:
                file.write(b"\n" + json_line(entry))
        write_text(target, render(found.path, transcript, self._form, alone=True))
        return target


def render(path: Path, transcript: Transcript, form: str, alone: bool) -> str:
    """`alone` is for a file that holds this recording only."""
    if form in ("srt", "vtt"):
        return transcript.to_srt() if form == "srt" else transcript.to_vtt()
    if form == "json":
        return json.dumps({"path": str(path), **transcript.to_json()}, ensure_ascii=False) + "\n"
    return "\n".join(transcript.turns) + "\n" if alone else f"{path}\t{transcript.text}\n"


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
