"""Decode every clip once, in parallel, into shards that a killed job need not make again."""

import hashlib
import json
import shutil
import struct
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from itertools import chain, groupby, islice
from pathlib import Path
from typing import Any, NamedTuple
from zlib import crc32

import numpy as np

from kospeech.audio.features import FRAMES_PER_SECOND, FrontEnd
from kospeech.audio.io.locator import AudioLocator
from kospeech.audio.io.reading import AudioSettings, estimate_seconds, read_audio
from kospeech.console import progress_bar, say
from kospeech.data.prepare.reuse import Decoded, EarlierStore, file_stamp
from kospeech.data.store.folder import begin_arrays, remove_arrays
from kospeech.data.store.ragged import RaggedArray, shard_path
from kospeech.data.workers import ordered_map
from kospeech.errors import KospeechError, UnusableUtterance
from kospeech.files.writing import atomic_write, write_text

INDEX_BYTES_PER_CLIP = 1000
CLIPS_PER_JOB = 16
"""Handing clips to the threads singly would cost as much as their features do."""


class Clip(NamedTuple):
    """What decoding found: a length and a digest, or why the clip is unusable."""

    samples: int = 0
    digest: str = ""
    reason: str = ""
    detail: str = ""
    stamp: str = ""
    checksum: int = 0
    """Of its features."""


class Clips(Sequence[Clip]):
    """A list that takes 28 bytes for each clip that is usable."""

    _PACKING = struct.Struct("q8s8sI")

    def __init__(self) -> None:
        self._packed = bytearray()
        self._unusable: dict[int, Clip] = {}

    def __len__(self) -> int:
        return len(self._packed) // self._PACKING.size

    def __getitem__(self, place: Any) -> Any:
        place = range(len(self))[place]
        samples, digest, stamp, checksum = self._PACKING.unpack_from(self._packed, place * self._PACKING.size)
        return self._unusable.get(place) or Clip(samples, digest.hex(), stamp=stamp.hex(), checksum=checksum)

    def extend(self, clips: Iterable[Clip]) -> None:
        for clip in clips:
            if clip.reason:
                self._unusable[len(self)] = clip
            hashes = map(bytes.fromhex, (clip.digest, clip.stamp))
            self._packed += self._PACKING.pack(clip.samples, *hashes, clip.checksum)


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
        earlier: EarlierStore | None = None,
    ) -> None:
        self.folder, self.locators, self.audio, self.front_end = folder, locators, audio, front_end
        self.key, self.earlier = key, earlier
        self.shard_size = int(np.clip(len(locators) // 64, 64, 2048))

    def run(self, workers: int) -> Clips:
        clips = Clips()
        while len(clips) < len(self.locators) and (noted := self._noted(len(clips))):
            clips.extend(noted)
        if clips:
            say(f"Carrying on after {len(clips):,} of {len(self.locators):,} clips.")
        remaining = self.locators[len(clips) :]
        begin_arrays(self.folder)
        self._check_free_space(remaining)
        jobs = ordered_map(self._decode, _jobs(remaining), workers, ahead=2 * workers)
        with closing(jobs), progress_bar("Reading audio", len(self.locators)) as advance:
            advance(len(clips))
            decoded = chain.from_iterable(jobs)
            for start in range(len(clips), len(self.locators), self.shard_size):
                of_shard = []
                with atomic_write(shard_path(self.folder, start // self.shard_size)) as shard:
                    for clip, features in islice(decoded, self.shard_size):
                        shard.write(features)
                        of_shard.append(clip)
                        advance(1)
                write_text(self._note(start), json.dumps({self.key: of_shard}))
                clips.extend(of_shard)
        return clips

    def write_index(self, clips: Sequence[Clip], kept: np.ndarray) -> None:
        """Make the features of the clips `kept` into a whole array."""
        if self.front_end:
            frames = self.front_end.count_frames
            lengths = np.array([0 if clip.reason else frames(clip.samples) for clip in clips], np.int64)
            shards = np.arange(len(clips)) // self.shard_size
            sums = np.array([clip.checksum for clip in clips], np.uint32)
            step: np.ndarray = np.zeros(self.front_end.size, self.front_end.dtype)
            RaggedArray.finish(self.folder, shards, lengths, step, kept, sums)

    def clean_up(self) -> None:
        """Remove the notes, and the shards too unless they have become an array."""
        for first_clip in range(0, len(self.locators), self.shard_size):
            self._note(first_clip).unlink(missing_ok=True)
        if not RaggedArray.is_whole(self.folder):
            remove_arrays(self.folder)

    def _noted(self, first_clip: int) -> list[Clip]:
        try:
            return [Clip(*fields) for fields in json.loads(self._note(first_clip).read_bytes())[self.key]]
        except (OSError, ValueError, TypeError, KeyError):
            return []

    def _note(self, first_clip: int) -> Path:
        return shard_path(self.folder, first_clip // self.shard_size).with_suffix(".json")

    def _decode(self, locators: list[AudioLocator]) -> list[tuple[Clip, bytes]]:
        return list(map(self._decode_clip, locators))

    def _decode_clip(self, locator: AudioLocator) -> tuple[Clip, bytes]:
        stamp = file_stamp(locator)
        try:
            found = (self.earlier and self.earlier.find(locator, stamp)) or self._read(locator)
        except UnusableUtterance as problem:
            return Clip(reason=problem.reason, detail=problem.detail), b""
        return Clip(found.samples, found.digest, stamp=stamp, checksum=crc32(found.features)), found.features

    def _read(self, locator: AudioLocator) -> Decoded:
        samples = np.ascontiguousarray(read_audio(locator, self.audio))
        features = self.front_end.extract(samples).tobytes() if self.front_end else b""
        return Decoded(len(samples), hashlib.sha256(samples.data).hexdigest()[:16], features)

    def _check_free_space(self, locators: Sequence[AudioLocator]) -> None:
        needed = float(len(self.locators) * INDEX_BYTES_PER_CLIP)
        if self.front_end and locators:
            sample = locators[:: max(1, len(locators) // 100)]
            seconds = np.mean(
                [min(estimate_seconds(one, self.audio), self.audio.max_seconds) for one in sample]
            )
            needed += 1.05 * len(locators) * seconds * FRAMES_PER_SECOND * self.front_end.size * 2
        free = shutil.disk_usage(self.folder).free
        if needed > free:
            raise KospeechError(
                f"{self.folder.parent} needs about {needed / 1e6:,.0f} MB, but its disk has "
                f"{free / 1e6:,.0f} MB free. Free some space, choose another folder (--out or "
                "data.cache_dir), or set data.store_features=false to read the audio again in every epoch."
            )


def _jobs(locators: Sequence[AudioLocator]) -> Iterator[list[AudioLocator]]:
    """A recording's segments stay in one job, so that one thread decodes it, once."""
    job: list[AudioLocator] = []
    for _, segments in groupby(locators, lambda locator: (locator.file, locator.member)):
        job.extend(segments)
        if len(job) >= CLIPS_PER_JOB:
            yield job
            job = []
    if job:
        yield job
