"""Decode every clip once, in parallel, into shards that a killed job need not make again."""

import hashlib
import json
import shutil
from collections.abc import Iterator, Sequence
from contextlib import closing
from itertools import chain, groupby, islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from kospeech.audio.features import FRAMES_PER_SECOND, FrontEnd
from kospeech.audio.locator import AudioLocator
from kospeech.audio.reading import AudioSettings, estimate_seconds, read_audio
from kospeech.console import progress_bar, say
from kospeech.data.ragged import RaggedArray, shard_path
from kospeech.data.workers import ordered_map
from kospeech.errors import KospeechError, UnusableUtterance
from kospeech.files.writing import atomic_write, explain_write_errors, write_text

INDEX_BYTES_PER_CLIP = 1000
CLIPS_PER_JOB = 16
"""Handing clips to the threads singly would cost as much as their features do."""


class Clip(NamedTuple):
    """What decoding found: a length and a digest, or why the clip is unusable."""

    samples: int = 0
    digest: str = ""
    reason: str = ""
    detail: str = ""


class Extraction:
    """Checks each clip, and writes its features to `folder` if there is a front end.

    Each finished shard leaves a note of its clips, from which a later run carries on.
    """

    def __init__(
        self, folder: Path, locators: Sequence[AudioLocator], audio: AudioSettings, front_end: FrontEnd | None
    ) -> None:
        self.folder, self.locators, self.audio, self.front_end = folder, locators, audio, front_end
        self.shard_size = int(np.clip(len(locators) // 64, 64, 2048))

    def run(self, workers: int) -> list[Clip]:
        clips: list[Clip] = []
        while (note := self._note(len(clips))).is_file() and len(clips) < len(self.locators):
            clips += [Clip(*fields) for fields in json.loads(note.read_bytes())]
        if clips:
            say(f"Carrying on after {len(clips):,} of {len(self.locators):,} clips.")
        remaining = self.locators[len(clips) :]
        self._check_free_space(remaining)
        jobs = ordered_map(self._decode, _jobs(remaining), workers, ahead=2 * workers)
        with closing(jobs), progress_bar("Reading audio", len(self.locators)) as advance:
            advance(len(clips))
            decoded = chain.from_iterable(jobs)
            for start in range(len(clips), len(self.locators), self.shard_size):
                with atomic_write(shard_path(self.folder, start // self.shard_size)) as shard:
                    for clip, features in islice(decoded, self.shard_size):
                        shard.write(features)
                        clips.append(clip)
                        advance(1)
                write_text(self._note(start), json.dumps(clips[start:]))
        return clips

    def write_index(self, clips: Sequence[Clip], kept: np.ndarray) -> None:
        """Make the features of the clips `kept` into a whole array."""
        if self.front_end:
            frames = self.front_end.count_frames
            lengths = np.array([0 if clip.reason else frames(clip.samples) for clip in clips], np.int64)
            shards = np.arange(len(clips)) // self.shard_size
            RaggedArray.finish(self.folder, shards, lengths, np.zeros(self.front_end.size, np.float16), kept)

    def clean_up(self) -> None:
        for note in self.folder.glob("shard-*.json"):
            note.unlink()
        if not self.front_end:
            shutil.rmtree(self.folder, ignore_errors=True)

    def _note(self, first_clip: int) -> Path:
        return shard_path(self.folder, first_clip // self.shard_size).with_suffix(".json")

    def _decode(self, locators: list[AudioLocator]) -> list[tuple[Clip, bytes]]:
        decoded = []
        for locator in locators:
            try:
                samples = np.ascontiguousarray(read_audio(locator, self.audio))
            except UnusableUtterance as problem:
                decoded.append((Clip(reason=problem.reason, detail=problem.detail), b""))
                continue
            digest = hashlib.sha256(samples.data).hexdigest()[:16]
            features = self.front_end.extract(samples).tobytes() if self.front_end else b""
            decoded.append((Clip(len(samples), digest), features))
        return decoded

    def _check_free_space(self, locators: Sequence[AudioLocator]) -> None:
        needed = float(len(self.locators) * INDEX_BYTES_PER_CLIP)
        if self.front_end and locators:
            sample = locators[:: max(1, len(locators) // 100)]
            seconds = np.mean(
                [min(estimate_seconds(one, self.audio), self.audio.max_seconds) for one in sample]
            )
            needed += 1.05 * len(locators) * seconds * FRAMES_PER_SECOND * self.front_end.size * 2
        with explain_write_errors(self.folder):
            self.folder.mkdir(parents=True, exist_ok=True)
        free = shutil.disk_usage(self.folder).free
        if needed > free:
            raise KospeechError(
                f"{self.folder.parent} needs about {needed / 1e6:,.0f} MB, but its disk has "
                f"{free / 1e6:,.0f} MB free. Free some space, choose another folder (--out or "
                "data.cache_dir), or set data.store_features=false to compute features while training."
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
