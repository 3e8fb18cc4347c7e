"""One live stream of audio, and what it has been heard to say."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from kospeech.errors import KospeechError
from kospeech.inference.live.pieces import Piece, Pieces
from kospeech.inference.live.settling import Settling
from kospeech.inference.transcript import Segment


class Listener(Protocol):
    settling: Settling

    @property
    def start(self) -> float:
        """Of the segment that is open, in seconds."""

    def text(self) -> str:
        """Of that segment, so far."""

    def hear(self, samples: np.ndarray, is_last: bool) -> list[Segment]:
        """The segments that these samples at 16 kHz have ended."""


@dataclass(frozen=True)
class StreamUpdate:
    finals: list[Segment]
    """The segments that have just ended. Each is given once, and never changes."""
    partial: str
    """The text since the last of them, which may still change."""
    seconds: float
    """All the audio that the stream has been fed."""
    settled: str = ""
    """The first words of `partial` that seem sure. It only grows, until the final segment takes its place."""
    partial_start: float = 0.0
    """When the audio of `partial` began."""


class Stream:
    """Made by `Recognizer.stream`. Different threads may feed different streams of one recogniser."""

    def __init__(self, listener: Listener, pieces: Pieces) -> None:
        self._listener, self._pieces, self._is_finished = listener, pieces, False

    def feed(self, piece: Piece, sample_rate: int | None = None) -> StreamUpdate:
        """Hear the next piece, of any length.

        It is samples [time] or [time, channels], or the bytes of headerless PCM as the `audio.pcm_` settings
        describe it. `sample_rate` is for a piece whose rate is not that of the stream.
        """
        if self._is_finished:
            raise KospeechError("This stream is finished. Open another with recognizer.stream().")
        return self._update(self._listener.hear(self._pieces.convert(piece, sample_rate), is_last=False))

    def finish(self) -> StreamUpdate:
        """End the stream, and with it any segment that is open."""
        has_more, self._is_finished = self._pieces.seconds and not self._is_finished, True
        return self._update(self._listener.hear(self._pieces.rest(), is_last=True) if has_more else [])

    def _update(self, finals: list[Segment]) -> StreamUpdate:
        listener, seconds = self._listener, round(self._pieces.seconds, 6)
        return StreamUpdate(finals, listener.text(), seconds, listener.settling.settled, listener.start)
