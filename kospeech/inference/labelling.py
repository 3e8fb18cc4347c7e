"""A manifest of a model's own transcripts, for another model to train on."""

from pathlib import Path
from typing import Any

from kospeech.errors import KospeechError
from kospeech.files.writing import write_json_lines
from kospeech.inference.transcript import Transcript


class ModelLabels:
    """Collects the segments that reach `min_confidence`, as the lines of a NeMo manifest."""

    def __init__(self, path: Path, model: str, min_confidence: float) -> None:
        if path.suffix.lower() != ".jsonl":
            raise KospeechError(f"--manifest {path} should end in .jsonl, by which `prepare` knows it.")
        if path.exists():
            raise KospeechError(f"--manifest {path} already exists, and would be lost. Choose another name.")
        self.path, self.model, self.min_confidence = path, model, min_confidence
        self._records: list[dict[str, Any]] = []
        self._segments = 0

    def add(self, recording: Path, transcript: Transcript) -> None:
        self._segments += len(transcript.segments)
        self._records += [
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
            if segment.confidence >= self.min_confidence
        ]

    def write(self) -> str:
        """Returns a sentence about what was kept."""
        share = f"{len(self._records):,} of {self._segments:,}"
        kept = f"{share} segments reach a confidence of {self.min_confidence:g}"
        if not self._records:
            return f"{kept}, so no manifest was written."
        write_json_lines(self.path, self._records)
        minutes = sum(record["duration"] for record in self._records) / 60
        return f"{kept}. Wrote them to {self.path}: {minutes:,.1f} minutes, model-labelled."
