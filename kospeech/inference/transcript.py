"""What transcription returns."""

from dataclasses import asdict, dataclass, replace
from itertools import groupby
from typing import Any, Self


@dataclass(frozen=True)
class Word:
    text: str
    start: float
    end: float
    confidence: float


@dataclass(frozen=True)
class Alternative:
    text: str
    score: float


@dataclass(frozen=True)
class Segment:
    """What was said between two pauses. Times are in seconds from the start of the recording."""

    text: str
    start: float
    end: float
    confidence: float
    """From 0 to 1. It ranks segments, but is not a calibrated probability."""
    words: list[Word]
    """Empty for a model that cannot place them, by a trained CTC head or by its attention."""
    alternatives: list[Alternative]
    """The n-best list, best first."""
    channel: int | None = None
    """With `audio.channel=each`, the one that it was said on."""

    def shifted(self, seconds: float) -> Self:
        """So much later, with its times rounded to milliseconds."""

        def shift(part: Any) -> Any:
            return replace(part, start=round(part.start + seconds, 3), end=round(part.end + seconds, 3))

        return replace(shift(self), words=list(map(shift, self.words)))


@dataclass(frozen=True)
class Transcript:
    segments: list[Segment]
    heard_seconds: float = 0.0
    """Of the recording, what the model was given."""
    skipped_seconds: float = 0.0
    """The rest, in which no speech was found."""

    @property
    def text(self) -> str:
        return " ".join(self.turns)

    @property
    def seconds(self) -> float:
        return self.heard_seconds + self.skipped_seconds

    @property
    def turns(self) -> list[str]:
        """What each channel said before another spoke, after its label. Without channels there is one."""
        return [
            label(channel) + " ".join(segment.text for segment in turn)
            for channel, turn in groupby(self.segments, lambda segment: segment.channel)
        ]

    @property
    def confidence(self) -> float | None:
        """The mean over the segments, by the length of their text. None for silence."""
        length = sum(len(segment.text) for segment in self.segments)
        return sum(one.confidence * len(one.text) for one in self.segments) / length if length else None

    def to_json(self) -> dict[str, Any]:
        plain = asdict(self)
        for segment in plain["segments"]:
            if segment["channel"] is None:
                del segment["channel"]
        return {"text": self.text, "confidence": self.confidence, **plain}


def joined(segments: list[Segment], seconds: float) -> Segment:
    """The parts of a clip of so many `seconds`, as one segment."""
    spoken = [segment for segment in segments if segment.text]
    whole, words = Transcript(spoken), [word for segment in spoken for word in segment.words]
    alternatives = [
        Alternative(" ".join(one.text for one in of_rank), sum(one.score for one in of_rank))
        for of_rank in zip(*(segment.alternatives for segment in spoken), strict=False)
    ] or [Alternative("", 0.0)]
    return Segment(whole.text, 0.0, seconds, whole.confidence or 0.0, words, alternatives)


def label(channel: int | None) -> str:
    return "" if channel is None else f"[{channel}] "
