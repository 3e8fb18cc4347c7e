"""A manifest of a model's own transcripts, for another model to train on."""

import re
from pathlib import Path
from typing import Any

from kospeech.audio.io.formats import RAW_SUFFIXES
from kospeech.audio.settings import AudioSettings
from kospeech.errors import KospeechError
from kospeech.files.drafts import draft_fields
from kospeech.files.writing import write_json_lines
from kospeech.inference.output.transcript import Transcript

_LOOP = re.compile(r"(.{4,}?)\1\1")
"""A model is very sure of a phrase that it is stuck on, so confidence does not catch these."""


class ModelLabels:
    """Gathers the segments that reach `min_confidence`, and writes them as a NeMo manifest."""

    def __init__(self, path: Path, model: str, min_confidence: float, audio: AudioSettings) -> None:
        self.path, self.model, self.min_confidence = path, model, min_confidence
        self._audio, self._segments = audio, 0
        self._records: list[dict[str, Any]] = []

    def add(self, recording: Path, transcript: Transcript) -> None:
        self._records += [
            {
                "audio_filepath": str(recording.resolve()),
                "offset": segment.start,
                "duration": round(segment.end - segment.start, 3),
                **how_it_was_read(recording, self._audio, segment.channel),
                "text": segment.text,
                "confidence": round(segment.confidence, 4),
                "model": self.model,
                **draft_fields(segment.text),
            }
            for segment in transcript.segments
            if segment.confidence >= self.min_confidence and not _LOOP.search(f"{segment.text} ")
        ]
        self._segments += len(transcript.segments)

    def write(self) -> str:
        """Returns what to tell the user. An earlier manifest stays if nothing can take its place."""
        if not self._records and self.path.exists() and self.path.stat().st_size:
            raise KospeechError(
                f"None of {self._segments:,} segments has a confidence of {self.min_confidence:g} or more, "
                f"so {self.path} is left as it was."
            )
        write_json_lines(self.path, self._records)
        minutes = sum(record["duration"] for record in self._records) / 60
        return (
            f"{self.path} has {len(self._records):,} of {self._segments:,} segments, model-labelled: "
            f"{minutes:,.1f} minutes with a confidence of {self.min_confidence:g} or more."
        )


def how_it_was_read(recording: Path, audio: AudioSettings, channel: int | None = None) -> dict[str, Any]:
    """The keys of a manifest by which `prepare` hears the same. `channel` is for `audio.channel=each`."""
    channel = channel if audio.channel == "each" else audio.channel
    reading = {key: one for key, one in (("channel", channel), ("track", audio.track)) if one is not None}
    return reading | (audio.pcm._asdict() if recording.suffix.lower() in RAW_SUFFIXES else {})
