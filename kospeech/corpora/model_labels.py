"""A manifest of a model's own transcripts, for another model to train on."""

import os
import re
from pathlib import Path
from typing import Any

from kospeech.audio.recordings import RAW_SUFFIXES
from kospeech.audio.settings import AudioSettings
from kospeech.corpora.drafts import MODEL_LABELLED, draft_digest
from kospeech.files.outputs import OutputKind, json_records
from kospeech.files.writing import explain_write_errors, json_line, write_text
from kospeech.inference.transcript import Transcript

_LOOP = re.compile(r"(.{4,}?)\1\1")
"""A model is very sure of a phrase that it is stuck on, so confidence does not catch these."""
MANIFEST = OutputKind(
    "a manifest", lambda path: all(one["draft"] == draft_digest(one["text"]) for one in json_records(path))
)
"""Once a person has corrected a line of it, it is theirs."""


class ModelLabels:
    """Writes the segments that reach `min_confidence` as a NeMo manifest, a recording at a time."""

    def __init__(self, path: Path, model: str, min_confidence: float, audio: AudioSettings) -> None:
        self.path, self.model, self.min_confidence = path, model, min_confidence
        self._segments, self._kept, self._seconds = 0, 0, 0.0
        self._audio, self._has_begun = audio, False

    def add(self, recording: Path, transcript: Transcript) -> None:
        records = [
            {
                "audio_filepath": str(recording.resolve()),
                "offset": segment.start,
                "duration": round(segment.end - segment.start, 3),
                **how_it_was_read(recording, self._audio, segment.channel),
                "text": segment.text,
                "confidence": round(segment.confidence, 4),
                "label_source": MODEL_LABELLED,
                "model": self.model,
                "draft": draft_digest(segment.text),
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
        if not self._has_begun:  # An earlier manifest stays until there is something to put in its place.
            write_text(self.path, "")
            self._has_begun = True
        with explain_write_errors(self.path), self.path.open("ab") as file:
            file.writelines(map(json_line, records))
            file.flush()
            os.fsync(file.fileno())
        self._kept += len(records)
        self._seconds += sum(record["duration"] for record in records)


def how_it_was_read(recording: Path, audio: AudioSettings, channel: int | None = None) -> dict[str, Any]:
    """The keys of a manifest by which `prepare` hears the same. `channel` is for `audio.channel=each`."""
    channel = channel if audio.channel == "each" else audio.channel
    reading = {} if channel is None else {"channel": channel}
    return reading | (audio.pcm._asdict() if recording.suffix.lower() in RAW_SUFFIXES else {})
