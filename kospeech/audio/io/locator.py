"""Where an utterance's audio is."""

from dataclasses import dataclass
from typing import NamedTuple


class PcmFormat(NamedTuple):
    """How to read a headerless file. The fields are those of the `audio` settings."""

    pcm_rate: int
    pcm_encoding: str
    pcm_channels: int


@dataclass(frozen=True, slots=True)
class AudioLocator:
    """A file or a `member` of the zip at `file`, and perhaps one channel and one stretch of it.

    `file` is absolute, and names the first slice of a zip in slices. Channels count from 0.
    `start` and `end` are in seconds. A `pcm` format and a `track` take the place of those in the settings.
    """

    file: str
    member: str | None = None
    channel: int | None = None
    start: float | None = None
    end: float | None = None
    pcm: PcmFormat | None = None
    track: int | None = None

    @property
    def is_segment(self) -> bool:
        return self.start is not None or self.end is not None

    def __str__(self) -> str:
        path = self.file if self.member is None else f"{self.file}/{self.member}"
        details = [] if self.channel is None else [f"channel {self.channel}"]
        if self.is_segment:
            end = "the end" if self.end is None else f"{self.end:.2f} s"
            details.append(f"{self.start or 0:.2f} s to {end}")
        return f"{path} ({', '.join(details)})" if details else path


@dataclass(frozen=True, slots=True)
class FileContent:
    """The bytes of an audio file that is on no disk. Only the suffix of its `name` matters."""

    data: bytes
    name: str = ""
