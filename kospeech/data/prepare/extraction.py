"""Decode every clip once, in parallel, into shards that a killed job need not make again."""

import hashlib
import json
import shutil
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from functools import lru_cache
from itertools import chain, groupby, islice
from pathlib import Path
from zlib import crc32

import numpy as np

from kospeech.audio.features import FRAMES_PER_SECOND, FrontEnd
from kospeech.audio.io.locator import AudioLocator
from kospeech.audio.io.reading import AudioSettings, estimate_seconds, read_audio
from kospeech.console import progress_bar, say
from kospeech.data.store.base import begin_arrays, remove_arrays
from kospeech.data.store.ragged import RaggedArray, shard_path, write_index
from kospeech.data.store.speech import Store
from kospeech.data.workers import ordered_map
from kospeech.errors import KospeechError, UnusableUtterance
from kospeech.files.archives import slices_of
from kospeech.files.writing import atomic_write, write_text
from kospeech.formats.stores import INDEX, UNKNOWN

INDEX_BYTES_PER_CLIP = 1000
CLIPS_PER_JOB = 16
"""Handing clips to the threads singly would cost as much as their features do."""

_CLIP = np.dtype([("samples", "i8"), ("digest", "i8"), ("stamp", "i8"), ("checksum", "u4")])
"""The digest is that of its samples, the stamp that of its file, and the checksum that of its features."""
_Decoded = tuple[int, int, bytes]
"""A clip's samples, digest and features."""


class EarlierStore:
    """Gives the clips whose files have not changed, without decoding them. Many threads call it at once."""

    def __init__(self, store: Store, features: RaggedArray | None) -> None:
        self._store, self._features = store, features
        self._rows = {entry.audio: row for row, entry in enumerate(store.entries())}

    def find(self, locator: AudioLocator, stamp: int) -> _Decoded | None:
        row, store = self._rows.get(locator), self._store
        if row is not None and store.stamps[row] == stamp != UNKNOWN:
            with suppress(KospeechError):  # What is damaged is computed again.
                features = self._features[row].tobytes() if self._features else b""
                if features or not self._features:
                    return store.samples[row], store.digests(np.array(row)).item(), features
        return None


class Extraction:
    """Checks each clip, and writes its features to `folder` if there is a front end.

    Each finished shard leaves a note of its clips, from which a later run with the same `key` carries on.
    """

    def __init__(
        self,
        folder: Path,
        key: str,
        locators: Sequence[AudioLocator],
        audio: AudioSettings,
        front_end: FrontEnd | None,
        earlier: EarlierStore | None,
    ) -> None:
        self.folder, self.locators, self.audio, self.front_end = folder, locators, audio, front_end
        self.key, self.earlier = key, earlier
        self.shard_size = int(np.clip(len(locators) // 64, 64, 2048))
        self.clips = np.zeros(len(locators), _CLIP)
        """What `run` found. A clip that is unusable has no samples."""
        self.problems: dict[int, tuple[str, str]] = {}
        """The reason and the detail for each of those, by its row."""

    def run(self, workers: int) -> None:
        done, total = 0, len(self.locators)
        while done < total and self._read_note(done):
            done = min(done + self.shard_size, total)
        if done:
            say(f"Carrying on after {done:,} of {total:,} clips.")
        begin_arrays(self.folder)
        self._check_free_space(self.locators[done:])
        jobs = ordered_map(lambda rows: list(map(self._decode, rows)), self._jobs(done), workers, 2 * workers)
        with closing(jobs), progress_bar("Reading audio", total) as advance:
            advance(done)
            decoded = chain.from_iterable(jobs)
            for first in range(done, total, self.shard_size):
                with atomic_write(shard_path(self.folder, first // self.shard_size)) as shard:
                    for features in islice(decoded, self.shard_size):
                        shard.write(features)
                        advance(1)
                self._write_note(first)

    def write_index(self, kept: np.ndarray) -> None:
        """Make the features of the rows `kept` into a whole array."""
        if front_end := self.front_end:
            lengths = front_end.count_frames(self.clips["samples"]) * (self.clips["samples"] > 0)
            shards = np.arange(len(lengths)) // self.shard_size
            step: np.ndarray = np.zeros(front_end.size, front_end.dtype)
            write_index(self.folder, shards, lengths, self.clips["checksum"], step, kept)

    def clean_up(self) -> None:
        """Remove the notes, and the shards too unless they have become an array."""
        for first in range(0, len(self.locators), self.shard_size):
            self._note(first).unlink(missing_ok=True)
        if not (self.folder / INDEX).is_file():
            remove_arrays(self.folder)

    def _note(self, first: int) -> Path:
        return shard_path(self.folder, first // self.shard_size).with_suffix(".json")

    def _write_note(self, first: int) -> None:
        clips = self.clips[first : first + self.shard_size].tolist()
        problems = [[row, *self.problems[row]] for row, clip in enumerate(clips, first) if not clip[0]]
        write_text(self._note(first), json.dumps({self.key: {"clips": clips, "problems": problems}}))

    def _read_note(self, first: int) -> bool:
        try:
            note = json.loads(self._note(first).read_bytes())[self.key]
            self.clips[first : first + self.shard_size] = list(map(tuple, note["clips"]))
            self.problems |= {row: (reason, detail) for row, reason, detail in note["problems"]}
        except (OSError, ValueError, TypeError, KeyError):
            return False
        return True

    def _jobs(self, first: int) -> Iterator[range]:
        """A recording's segments stay in one job, so that one thread decodes it, once."""
        stop = first
        for _, segments in groupby(self.locators[first:], lambda locator: (locator.file, locator.member)):
            stop += len(list(segments))
            if stop - first >= CLIPS_PER_JOB or stop == len(self.locators):
                yield range(first, stop)
                first = stop

    def _decode(self, row: int) -> bytes:
        """Fill in that row of `clips` or `problems`, and give its features."""
        stamp = _file_stamp(locator := self.locators[row])
        known = self.earlier and self.earlier.find(locator, stamp)
        try:
            samples, digest, features = known or self._read(locator)
        except UnusableUtterance as problem:
            self.problems[row] = problem.reason, problem.detail
            return b""
        self.clips[row] = samples, digest, stamp, crc32(features)
        return features

    def _read(self, locator: AudioLocator) -> _Decoded:
        samples = np.ascontiguousarray(read_audio(locator, self.audio))
        features = self.front_end.extract(samples).tobytes() if self.front_end else b""
        return len(samples), _hash(samples.data), features

    def _check_free_space(self, locators: Sequence[AudioLocator]) -> None:
        needed = float(len(self.locators) * INDEX_BYTES_PER_CLIP)
        if self.front_end and locators:
            some = [estimate_seconds(one, self.audio) for one in locators[:: max(1, len(locators) // 100)]]
            seconds = np.minimum(some, self.audio.max_seconds).mean()
            needed += 1.05 * len(locators) * seconds * FRAMES_PER_SECOND * self.front_end.size * 2
        if needed > (free := shutil.disk_usage(self.folder).free):
            raise KospeechError(
                f"{self.folder.parent} needs about {needed / 1e6:,.0f} MB, but its disk has "
                f"{free / 1e6:,.0f} MB free. Free some space, choose another folder (--out or "
                "data.cache_dir), or set data.store_features=false to read the audio again in every epoch."
            )


def _file_stamp(locator: AudioLocator) -> int:
    """It changes when the size or the time of the clip's file does."""
    try:
        files = [Path(locator.file)] if locator.member is None else _slices(Path(locator.file))
        return _hash(repr([(one.st_size, one.st_mtime_ns) for one in map(Path.stat, files)]).encode())
    except (OSError, KospeechError):
        return UNKNOWN


_slices = lru_cache(maxsize=32)(slices_of)


def _hash(data: bytes | memoryview) -> int:
    return int.from_bytes(hashlib.sha256(data).digest()[:8], "little", signed=True)
