"""What the server takes on at most."""

from collections.abc import Iterator
from contextlib import contextmanager

from pydantic import Field

from kospeech.config import Settings
from kospeech.server.refusals import Refusal

MEGABYTE = 10**6
IDLE_SECONDS = 60
"""An upload that sends nothing for so long is given up."""


class Limits(Settings):
    """The `serve` settings."""

    max_upload_mb: float = Field(1000.0, gt=0)
    max_audio_minutes: float = Field(360.0, gt=0)
    max_requests: int = Field(128, ge=1)
    max_streams: int = Field(16, ge=1)

    def check_upload(self, size: int) -> None:
        if size > self.max_upload_mb * MEGABYTE:
            raise Refusal(
                413, f"The upload is over {self.max_upload_mb:,g} MB. Compress it, or cut it.", "file"
            )

    def check_audio(self, seconds: float) -> None:
        if seconds > 60 * self.max_audio_minutes:
            raise Refusal(413, f"The audio is over {self.max_audio_minutes:,g} minutes. Cut it.", "file")


class Allowance:
    """Something that clients hold for a time. Only the event loop uses it."""

    def __init__(self, most: float, what: str) -> None:
        self._most, self._what, self.held = most, what, 0.0

    @contextmanager
    def taking(self, amount: float = 1) -> Iterator[None]:
        if self.held + amount > self._most:
            raise Refusal(429, f"The server holds as many {self._what} as it may. Try again soon.")
        self.held += amount
        try:
            yield
        finally:
            self.held -= amount
