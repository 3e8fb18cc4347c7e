"""What a user sees while recordings are transcribed."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path

from kospeech.audio.io.locator import AudioLocator
from kospeech.audio.io.reading import AudioSettings, estimate_seconds
from kospeech.console import console, progress_bar, say
from kospeech.inference.recognizer import OnProgress
from kospeech.inference.transcript import Segment

MEASURED_FILES = 200


@contextmanager
def showing_progress(paths: list[Path], audio: AudioSettings) -> Iterator[OnProgress]:
    """A bar in seconds of audio. A terminal, but never a log, also gets a long recording's text early."""

    def show(seconds: float, segments: list[Segment]) -> None:
        advance(seconds)
        for segment in segments if console.is_terminal else ():
            say(f"[{timedelta(seconds=int(segment.start))}] {segment.text}")

    with progress_bar("Seconds of audio", _total_seconds(paths, audio)) as advance:
        yield show


def _total_seconds(paths: list[Path], audio: AudioSettings) -> int:
    """From the headers of some of the files. A pipe is not opened, because it can be read only once."""
    some = paths[:: len(paths) // MEASURED_FILES + 1]
    seconds = sum(estimate_seconds(AudioLocator(str(one.absolute())), audio) for one in some if one.is_file())
    return math.ceil(seconds * len(paths) / max(len(some), 1))
