"""A manifest of a model's own transcripts, for another model to train on."""

import os
import re
from pathlib import Path

from kospeech.errors import KospeechError
from kospeech.files.writing import explain_write_errors, json_line
from kospeech.inference.transcript import Transcript

_LOOP = re.compile(r"(.{4,}?)\1\1")
"""A model is very sure of a phrase that it is stuck on, so confidence does not catch these."""


class ModelLabels:
    """Writes the segments that reach `min_confidence` as a NeMo manifest, a recording at a time."""

    def __init__(self, path: Path, model: str, min_confidence: float) -> None:
        if path.suffix.lower() != ".jsonl":
            raise KospeechError(f"--manifest {path} should end in .jsonl, by which `prepare` knows it.")
        if path.exists() and path.stat().st_size:
            raise KospeechError(f"--manifest {path} already exists, and would be lost. Choose another name.")
        self.path, self.model, self.min_confidence = path, model, min_confidence
        self._segments, self._kept, self._seconds = 0, 0, 0.0
        self._append([])  # A path that cannot be written should show before the work.

    def add(self, recording: Path, transcript: Transcript) -> None:
        records = [
            {
                "audio_filepath": str(recording.resolve()),
                "offset": segment.start,
                "duration": round(segment.end - segment.start, 3),
                "text": segment.text,
                "confidence": round(segment.confidence, 4),
                "label_source": "model-labelled",
                "model": self.model,
            }
            for segment in transcript.segments
            if segment.confidence >= self.min_confidence and not _LOOP.search(f"{segment.text} ")
        ]
        self._append(records)
        self._segments += len(transcript.segments)

    def summary(self) -> str:
        return (
            f"{self.path} has {self._kept:,} of {self._segments:,} segments, model-labelled: "
            f"{self._seconds / 60:,.1f} minutes with a confidence of {self.min_confidence:g} or more."
        )

    def _append(self, records: list[dict]) -> None:
        with explain_write_errors(self.path):
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with self.path.open("ab") as file:
                file.writelines(map(json_line, records))
                file.flush()
                os.fsync(file.fileno())
        self._kept += len(records)
        self._seconds += sum(record["duration"] for record in records)
