"""Transcripts in the forms of OpenAI's API."""

import json
import math
import zlib
from collections.abc import Sequence
from typing import Any

from starlette.responses import JSONResponse, PlainTextResponse, Response

from kospeech.inference import Segment, Transcript
from kospeech.inference.output.subtitles import SUBTITLES, as_subtitles, cues
from kospeech.server.fields import Upload


def answer(transcript: Transcript, asked: Upload) -> Response:
    if asked.response_format in SUBTITLES:
        return PlainTextResponse(as_subtitles(transcript.segments, asked.response_format))
    if asked.response_format == "text":
        return PlainTextResponse(f"{transcript.text}\n")
    body: dict[str, Any] = {"text": transcript.text, "usage": usage(transcript.seconds)}
    if asked.response_format == "verbose_json":
        body |= {"task": "transcribe", "language": "korean", "duration": transcript.seconds}
        body["segments"] = [_segment(*pair) for pair in enumerate(transcript.segments)]
        if "word" in asked.timestamp_granularities:
            body["words"] = _words(transcript.segments)
    return JSONResponse(body)


def usage(seconds: float) -> dict[str, Any]:
    return {"type": "duration", "seconds": round(seconds, 3)}


def times(segments: Sequence[Segment]) -> dict[str, Any]:
    """What our events add to OpenAI's, for the page."""
    return {"words": _words(segments), "cues": [cue._asdict() for cue in cues(segments)]}


def server_sent(event: dict[str, Any]) -> str:
    return f"data: {json.dumps(event)}\n\n"


def _words(segments: Sequence[Segment]) -> list[dict[str, Any]]:
    return [{"word": one.text, "start": one.start, "end": one.end} for part in segments for one in part.words]


def _segment(number: int, segment: Segment) -> dict[str, Any]:
    """OpenAI's type demands the last four fields, which a recogniser does not report."""
    text = segment.text.encode()
    return {
        "id": number,
        "start": segment.start,
        "end": segment.end,
        "text": " " * bool(number) + segment.text,
        "avg_logprob": math.log(max(segment.confidence, 1e-9)),
        "compression_ratio": len(text) / len(zlib.compress(text)),
        **{"seek": 0, "tokens": [], "temperature": 0.0, "no_speech_prob": 0.0},
    }
