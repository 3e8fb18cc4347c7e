"""Transcribing any number of recordings, of any length."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from typing import NamedTuple, TypeVar, cast

from kospeech.audio.io.reading import SAMPLE_RATE, AudioSettings
from kospeech.audio.speech import AudioSpan
from kospeech.errors import KospeechError
from kospeech.inference.backends.backend import Backend
from kospeech.inference.hints import Hints
from kospeech.inference.live.chunked import ChunkedListener, StreamingBackend
from kospeech.inference.live.pieces import Pieces
from kospeech.inference.live.repeating import RepeatingListener
from kospeech.inference.live.stream import Stream
from kospeech.inference.sources import Audio, Source
from kospeech.inference.transcript import Segment, Transcript

T = TypeVar("T")

FIRST_SECONDS, GROWTH, PARTS_AT_ONCE = 5, 16, 1024

OnProgress = Callable[[float, list[Segment]], None]


class _Speech(NamedTuple):
    channel: int | None
    span: AudioSpan


_Part = _Speech | Transcript | KospeechError
"""A recording is its speech, and then either a transcript that lacks the segments, or an error."""


class Recognizer:
    """Made by `kospeech.load`.

    Audio is a path, an open file, the bytes of a file, or samples [time] or [time, channels] at
    `sample_rate`: floats from -1 to 1, or integers that fill the range of their type. With a file,
    `sample_rate` is that of a headerless one.

    A call's `prompt` takes the place of `decode.prompt`, and only its end counts if it is too long. Its
    `hotwords` add to `decode.hotwords`.
    """

    def __init__(self, backend: Backend, audio: AudioSettings | None = None) -> None:
        self.backend, self.audio, self.beam = backend, audio or AudioSettings(), backend.settings.beam
        self.on_read: Callable[[float], None] = lambda seconds: None
        """It is told how much of a recording has been read, and may raise an error to end that."""

    def transcribe(
        self,
        audio: Audio,
        sample_rate: int | None = None,
        *,
        prompt: str | None = None,
        hotwords: Sequence[str] = (),
    ) -> str:
        """The text. That of silence is empty."""
        return self._recognize_one(audio, sample_rate, 1, False, self.backend.hints(prompt, hotwords)).text

    def recognize(
        self,
        audio: Audio,
        sample_rate: int | None = None,
        nbest: int = 1,
        *,
        prompt: str | None = None,
        hotwords: Sequence[str] = (),
    ) -> Transcript:
        """The text with its times and confidence, and up to `nbest` alternatives from the beam."""
        return self._recognize_one(audio, sample_rate, nbest, True, self.backend.hints(prompt, hotwords))

    def recognize_many(
        self,
        audio: Iterable[Audio],
        sample_rate: int | None = None,
        nbest: int = 1,
        words: bool = True,
        on_progress: OnProgress = lambda seconds, segments: None,
        *,
        prompt: str | None = None,
        hotwords: Sequence[str] = (),
    ) -> Iterator[Transcript | KospeechError]:
        """For each recording in turn, its transcript, or the error that says why it cannot be read.

        Pieces of like length are decoded together, from whichever recordings. Another thread takes those from
        `audio` ahead of their turn. Without `words`, no time is spent on placing them. `on_progress` is told
        of the seconds that have just been passed, and of the new segments of a recording that goes on.
        """
        if isinstance(audio, str | bytes) or hasattr(audio, "read") or not isinstance(audio, Iterable):
            raise KospeechError("recognize_many takes a list of recordings. For one, call recognize.")
        parts = self._parts(audio, sample_rate, self.backend.hints(prompt, hotwords))
        groups = _in_groups(parts, FIRST_SECONDS, self.backend.seconds_at_once)
        return self._transcripts(_read_ahead(groups), nbest, words, on_progress)

    def stream(
        self,
        sample_rate: int | None = None,
        nbest: int = 1,
        *,
        prompt: str | None = None,
        hotwords: Sequence[str] = (),
        pause_seconds: float | None = None,
    ) -> Stream:
        """A new live stream, to be fed audio at `sample_rate` as it arrives."""
        backend, hints, pieces = (
            self.backend,
            self.backend.hints(prompt, hotwords),
            Pieces(self.audio, sample_rate),
        )
        pause = pause_seconds or backend.settings.pause_seconds
        if "stream" in backend.can:
            return Stream(ChunkedListener(cast(StreamingBackend, backend), nbest, hints, pause), pieces)
        return Stream(RepeatingListener(backend, nbest, hints, pause), pieces)

    def _recognize_one(
        self, audio: Audio, sample_rate: int | None, nbest: int, words: bool, hints: Hints
    ) -> Transcript:
        most = self.backend.seconds_at_once
        groups = _in_groups(self._parts([audio], sample_rate, hints), most, most)
        (result,) = self._transcripts(groups, nbest, words, lambda seconds, segments: None)
        if isinstance(result, KospeechError):
            raise result
        return result

    def _parts(self, recordings: Iterable[Audio], sample_rate: int | None, hints: Hints) -> Iterator[_Part]:
        cutting = self.backend.max_seconds, self.backend.settings.vad, self.backend.wants_long_pieces
        for audio in recordings:
            try:
                source = Source(audio, sample_rate, self.audio, self.on_read)
                for channel, span in source.spans(*cutting):
                    yield _Speech(channel, span._replace(samples=hints.on(span.samples)))
                yield Transcript([], source.heard / SAMPLE_RATE, (source.read - source.heard) / SAMPLE_RATE)
            except KospeechError as error:
                yield error

    def _transcripts(
        self, groups: Iterable[list[_Part]], nbest: int, words: bool, on_progress: OnProgress
    ) -> Iterator[Transcript | KospeechError]:
        decode = self.backend.decode if words else self.backend.decode_untimed
        earlier: list[Segment] = []
        reached = 0.0
        for group in groups:
            clips = [part.span.samples for part in group if isinstance(part, _Speech)]
            decoded, new, passed = iter(decode(clips, nbest) if clips else ()), [], -reached
            for part in group:
                if isinstance(part, _Speech):
                    segment = replace(next(decoded).shifted(part.span.start), channel=part.channel)
                    new += [segment] if segment.text else []
                    reached = max(reached, segment.end)
                    continue
                if isinstance(part, Transcript):
                    part = replace(part, segments=sorted(earlier + new, key=lambda one: one.start))
                    reached = part.seconds
                earlier, new, passed, reached = [], [], passed + reached, 0.0
                yield part
            earlier += new
            on_progress(passed + reached, new)


def _in_groups(parts: Iterable[_Part], seconds: float, most: float) -> Iterator[list[_Part]]:
    """The first has so many `seconds` of speech, so that text comes soon. They then grow to `most`."""
    group, samples = list[_Part](), 0
    for part in parts:
        if (isinstance(part, _Speech) and samples >= seconds * SAMPLE_RATE) or len(group) >= PARTS_AT_ONCE:
            yield group
            group, samples, seconds = [], 0, min(GROWTH * seconds, most)
        group.append(part)
        samples += len(part.span.samples) if isinstance(part, _Speech) else 0
    if group:
        yield group


def _read_ahead(groups: Iterator[list[T]]) -> Iterator[list[T]]:
    """The next group is made on another thread, while the caller works on this one."""
    with ThreadPoolExecutor(1) as thread:
        coming: Future[list[T]] = thread.submit(next, groups, [])
        while group := coming.result():
            coming = thread.submit(next, groups, [])
            yield group
