"""Tasks for Label Studio's template "Automatic Speech Recognition using Segments", with the model's text."""

import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import quote

from kospeech.console import say
from kospeech.files.writing import write_text
from kospeech.inference.transcript import Segment, Transcript

LABEL_STUDIO = "label-studio"
TASKS_FILE = "tasks.json"


class Tasks:
    """One for each recording, from the `model` of that name. With no `path`, they are printed."""

    def __init__(self, model: str, path: Path | None) -> None:
        self._model, self._path, self._transcripts = model, path, dict[Path, Transcript]()

    def add(self, recording: Path, transcript: Transcript) -> None:
        self._transcripts[Path(os.path.abspath(recording))] = transcript  # noqa: PTH100 (Links stay.)

    def write(self) -> None:
        """The least confident come first, and before them any in which the model heard nothing."""
        root = Path(os.path.commonpath([Path.cwd(), *self._transcripts]))
        ranked = sorted(self._transcripts.items(), key=lambda item: item[1].confidence or 0)
        tasks = [self._task(recording.relative_to(root), transcript) for recording, transcript in ranked]
        text = json.dumps(tasks, ensure_ascii=False, indent=1) + "\n"
        if self._path:
            write_text(self._path, text)
        else:
            print(text, end="")
        say(
            f"Import {self._path or 'these tasks'} into Label Studio. "
            f"It finds their audio if LABEL_STUDIO_LOCAL_FILES_DOCUMENT_ROOT is {root}"
        )

    def _task(self, recording: Path, transcript: Transcript) -> dict[str, Any]:
        results = [one for pair in enumerate(transcript.segments) for one in _results(*pair)]
        score = round(transcript.confidence or 0, 4)
        return {
            "data": {"audio": f"/data/local-files/?d={quote(os.fsencode(recording.as_posix()))}"},
            "predictions": [{"model_version": self._model, "score": score, "result": results}],
        }


def _results(number: int, segment: Segment) -> Iterator[dict[str, Any]]:
    """A region is its label and its text, which share an id."""
    shared = {"id": f"region{number}", "to_name": "audio", "score": round(segment.confidence, 4)}
    times = {"start": segment.start, "end": segment.end}
    yield shared | {"from_name": "labels", "type": "labels", "value": times | {"labels": ["Speech"]}}
    yield shared | {
        "from_name": "transcription",
        "type": "textarea",
        "value": times | {"text": [segment.text]},
    }
