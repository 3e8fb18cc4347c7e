"""Containers, video and damaged files, decoded by the FFmpeg libraries that PyAV carries."""

import io
import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import chain, groupby, pairwise
from typing import Any, BinaryIO, NamedTuple

from kospeech.audio.io import timeline
from kospeech.audio.io.timeline import BLOCK_FRAMES, JITTER_SECONDS, Cause, Clock, Gap, Recording, Stretch
from kospeech.errors import UnusableUtterance

_STATE_LENGTH = "mov", "matroska", "flv", "flac"
_HAVE_CLOCK = *_STATE_LENGTH, "mpegts", "mpeg", "asf", "avi", "ogg"
_NEVER_PAUSE = "flac", "ogg"
_BARE_STREAMS = "mp3", "aac", "loas", "ac3", "eac3"
_OTHERS = "amr", "wav", "w64", "aiff", "caf", "au", "voc", "ircam", "nistsphere"
# With the formats named, a playlist that poses as audio cannot make FFmpeg open anything else.
_OPTIONS = {"format_whitelist": ",".join(_HAVE_CLOCK + _BARE_STREAMS + _OTHERS), "protocol_whitelist": "none"}
_TAG = re.compile(rb"ID3|TAG|APETAGEX|LYRICS")
_AMR_PAUSE_BYTES = 6  # A phone writes such frames while nobody speaks, and FFmpeg does not decode them.
_SLACK_SECONDS = 0.5
_MICROSECONDS = 1e6


class _Sound(NamedTuple):
    start: float | None
    seconds: float
    frame: Any
    """Or a gap, where a packet could not be decoded."""


@contextmanager
def open_track(stream: BinaryIO, number: int | None, to_the_end: bool = False) -> Iterator[Recording]:
    """The audio track of that `number`, or else the default one. `to_the_end` ignores a WAV's stated size."""
    import av

    try:
        with ExitStack() as stack:
            container = stack.enter_context(_open(stream, **({"ignore_length": "1"} if to_the_end else {})))
            seconds = (container.duration or 0) / _MICROSECONDS
            if _name_of(container) == "aac":  # The parser finds its length, but hides where a packet was.
                container = stack.enter_context(_open(stream, fflags="+noparse"))
            track = _choose(container.streams.audio, number)
            yield Recording(seconds, track.channels or 1, _parts(container, track))
    except (av.FFmpegError, ValueError) as error:
        raise UnusableUtterance("unreadable audio", getattr(error, "strerror", None) or str(error)) from error


def is_bare_stream(data: bytes) -> bool:
    """Whether these bytes are mostly frames of MP3, AAC or their kin, which have no header to be known by."""
    import av

    decoded, formats = 0, ",".join(_BARE_STREAMS)
    with suppress(av.FFmpegError), _open(io.BytesIO(data), format_whitelist=formats) as container:
        for packet in container.demux():
            with suppress(av.FFmpegError):
                decoded += sum(frame.samples >= 576 for frame in packet.decode())
    return decoded >= 3


def _open(stream: BinaryIO, **options: str) -> Any:
    import av

    stream.seek(0)
    return av.open(stream, "r", container_options=_OPTIONS | options, metadata_errors="replace")


def _choose(tracks: Any, number: int | None) -> Any:
    from av.stream import Disposition

    if not tracks:
        raise UnusableUtterance("empty audio", "it has no audio track")
    if number is None or len(tracks) == 1:  # So that one `audio.track` serves a folder of films and clips.
        track = max(tracks, key=lambda one: (bool(one.codec_context), Disposition.default in one.disposition))
    elif number < len(tracks):
        track = tracks[number]
    else:
        raise UnusableUtterance("no such track", f"audio.track={number} of {len(tracks)}, which count from 0")
    if not track.codec_context:
        raise UnusableUtterance("unreadable audio", "FFmpeg has no decoder for its audio track")
    return track


def _parts(container: Any, track: Any) -> Iterator[Stretch | Gap]:
    # A broadcast may change its rate or its channels as it goes, and a resampler takes one kind of frame.
    for kind, placed in groupby(_placed(container, track), lambda pair: pair[0]):
        items = (item for _, item in placed)
        yield from [Stretch(_blocks(items), kind[0])] if kind else items


def _blocks(frames: Iterator[Any]) -> Iterator[Any]:
    import av

    resampler = av.AudioResampler("flt", frame_size=BLOCK_FRAMES)
    for frame in chain(frames, [None]):
        yield from (block.to_ndarray().reshape(block.samples, -1) for block in resampler.resample(frame))


def _placed(container: Any, track: Any) -> Iterator[tuple[tuple[float, str, str] | None, Any]]:
    """Each frame with its kind, and each gap with none."""
    cause: Cause = "damage" if _name_of(container) in _NEVER_PAUSE else "pause"
    clock, ended = Clock((container.start_time or 0) / _MICROSECONDS, cause), None
    for (start, seconds, frame), after in pairwise(chain(_sounds(container, track), [_Sound(None, 0, None)])):
        if (
            ended is not None
            and start is not None
            and after.start is not None
            and abs(ended + seconds - after.start) < JITTER_SECONDS < abs(start - ended)
        ):
            start = ended  # Its neighbours agree, so one damaged timestamp moves nothing.
        ended = None if start is None else start + seconds
        if gap := clock.place(start, seconds):
            yield None, gap
        if isinstance(frame, Gap):
            yield None, frame
        else:
            yield (frame.rate * clock.speed, frame.layout.name, frame.format.name), frame


def _sounds(container: Any, track: Any) -> Iterator[_Sound]:
    import av

    name, tick = _name_of(container), float(track.time_base)
    last_stamp, next_byte, fault = None, 0, None
    good_bytes, good_seconds = 0, 0.0  # A bare stream has no clock, so its damage is measured in bytes.
    for packet in _packets(container, track):
        if name == "aac" and packet.size:  # Its reader passes over damage.
            yield from _unheard((packet.pos - next_byte) * good_seconds / (good_bytes or 1), "damage")
            next_byte = packet.pos + packet.size
        try:
            frames = packet.decode()
            good_bytes += packet.size
        except av.FFmpegError as error:
            fault, frames = error, []
            yield from _undecoded(packet, name, good_seconds / (good_bytes or 1))
        for frame in frames:
            stamp, frame.pts, seconds = frame.pts, None, frame.samples / frame.rate
            is_timed = name in _HAVE_CLOCK and stamp not in (None, last_stamp)
            last_stamp, good_seconds = stamp, good_seconds + seconds
            yield _Sound(stamp * tick if is_timed else None, seconds, frame)
    if fault and not good_seconds:
        raise fault


def _packets(container: Any, track: Any) -> Iterator[Any]:
    """FFmpeg reads a file that was cut off without complaint, so its packets are held against its header."""
    reached, is_cut = 0.0, False
    for packet in container.demux():
        if packet.pts is not None:
            reached = max(reached, float((packet.pts + (packet.duration or 0)) * packet.time_base))
            is_cut = packet.is_corrupt
        if packet.stream is track:
            yield packet
    if _name_of(container) in _STATE_LENGTH:
        declared = (container.duration or 0) / _MICROSECONDS
        timeline.check_reached(reached, declared, 0 if is_cut else _SLACK_SECONDS)


def _undecoded(packet: Any, format_name: str, seconds_a_byte: float) -> list[_Sound]:
    track = packet.stream
    if format_name in _BARE_STREAMS:  # Such a packet holds all the bytes up to the next frame.
        return [] if _TAG.match(bytes(packet)) else _unheard(packet.size * seconds_a_byte, "damage")
    is_pause = track.codec_context.name.startswith("amr") and packet.size <= _AMR_PAUSE_BYTES
    seconds = min(float((packet.duration or 0) * track.time_base), 1.0)
    return _unheard(seconds, "pause" if is_pause else "damage")


def _unheard(seconds: float, cause: Cause) -> list[_Sound]:
    return [_Sound(None, seconds, Gap(seconds, cause))] if seconds > 0 else []


def _name_of(container: Any) -> str:
    return container.format.name.partition(",")[0]
