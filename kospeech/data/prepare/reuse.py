"""What earlier stores of a source still have to offer, when it is prepared again."""

import hashlib
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from kospeech.audio.io.locator import AudioLocator
from kospeech.data.store.ragged import RaggedArray
from kospeech.data.store.speech import Store
from kospeech.errors import KospeechError
from kospeech.files.archives import slices_of

NO_STAMP = "0" * 16
SAME_SOUND_SINCE = 4
"""The first revision of the readers that took the same samples from every file as today's do."""


class Decoded(NamedTuple):
    samples: int
    digest: str
    features: bytes


class EarlierStore:
    """Gives the clips whose files have not changed, without decoding them. Many threads call it at once."""

    def __init__(self, store: Store, features: RaggedArray | None) -> None:
        self._store, self._features = store, features
        self._rows = {entry.audio: (row, entry.digest) for row, entry in enumerate(store.entries())}

    def find(self, locator: AudioLocator, stamp: str) -> Decoded | None:
        if locator not in self._rows or stamp == NO_STAMP:
            return None
        (row, digest), stamps = self._rows[locator], self._store.stamps
        if stamps is None or stamps[row].astype("<i8").tobytes().hex() != stamp:
            return None
        if self._features is None:
            return Decoded(int(self._store.samples[row]), digest, b"")
        with suppress(KospeechError):  # What is damaged is computed again.
            if len(frames := self._features[row]):
                return Decoded(int(self._store.samples[row]), digest, frames.tobytes())
        return None


def file_stamp(locator: AudioLocator) -> str:
    """It changes when the size or the time of the clip's file does."""
    try:
        files = [Path(locator.file)] if locator.member is None else _slices(locator.file)
        facts = [(status.st_size, status.st_mtime_ns) for status in map(Path.stat, files)]
    except (OSError, KospeechError):
        return NO_STAMP
    return hashlib.sha256(repr(facts).encode()).hexdigest()[:16]


@lru_cache(maxsize=32)
def _slices(file: str) -> list[Path]:
    return slices_of(Path(file))
