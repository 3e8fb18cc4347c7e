"""The `audio` section of a config."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, field_validator

from kospeech.audio.io.locator import AudioLocator, PcmFormat
from kospeech.config import Settings
from kospeech.errors import KospeechError


class AudioSettings(Settings):
    """How files become 16 kHz mono samples."""

    channel: Annotated[int, Field(ge=0)] | Literal["each"] | None = None
    """The channel to take, counted from 0, for calls with one speaker on each. Null mixes all channels. With
    `each`, which is for transcription only, every channel is transcribed on its own."""

    track: int | None = Field(default=None, ge=0)
    """The audio track to take from a file that has several, counted from 0. Null takes the one that is marked
    as the default."""

    pcm_rate: int = Field(default=16000, ge=1000, le=768_000)
    """The sample rate of headerless files. Telephone audio has 8000."""

    pcm_encoding: Literal["s16le", "s16be", "u8", "f32le", "mulaw", "alaw"] = "s16le"
    """The sample format of headerless files."""

    pcm_channels: int = Field(default=1, ge=1, le=64)
    """The number of interleaved channels in headerless files."""

    trim_silence: bool = False
    """Whether quiet stretches are cut from both ends of each clip. It saves training time, and slows
    `prepare`."""

    max_seconds: float = Field(default=120.0, gt=0)
    """Longer clips of a corpus are rejected, because attention's memory grows with a clip's length."""

    @field_validator("channel", mode="wrap")
    @classmethod
    def _is_a_channel(cls, value: Any, check: Any) -> Any:
        try:
            return check(value)
        except ValueError:
            raise ValueError(f"should be a whole number from 0, each, or null, but is {value!r}.") from None

    def plain(self) -> dict[str, Any]:
        """A store is known by these, so a track that nobody chose must not make it another store."""
        return {key: value for key, value in super().plain().items() if (key, value) != ("track", None)}

    @property
    def one_channel(self) -> int | None:
        """For whatever makes one clip of a file."""
        if self.channel == "each":
            raise KospeechError("audio.channel=each is for transcription only. Choose one channel, or null.")
        return self.channel

    @property
    def pcm(self) -> PcmFormat:
        return PcmFormat(self.pcm_rate, self.pcm_encoding, self.pcm_channels)

    def for_clip(self, locator: AudioLocator) -> Self:
        own = locator.pcm._asdict() if locator.pcm else {}
        own |= {} if locator.track is None else {"track": locator.track}
        return self.model_copy(update=own) if own else self
