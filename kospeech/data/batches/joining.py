"""Joining short clips into long ones, so that a model which is tuned on them still copes with recordings."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from kospeech.audio.augment.augmentation import JoinSettings
from kospeech.audio.features import FRAMES_PER_SECOND, HOP_SAMPLES
from kospeech.data.batches.rows import Rows, StoredRows
from kospeech.text.units import Tokenizer

LONGEST_PAUSE_FRAMES = 60
_JOINS = 6  # Apart from the dataset's uses of the seed.


class JoinedRows(Rows):
    """Each clip is in one row, alone or with its neighbours of the same speaker, with pauses between them."""

    def __init__(
        self,
        clips: StoredRows,
        texts: Sequence[str],
        tokenizer: Tokenizer,
        settings: JoinSettings,
        most_frames: int,
        seed: int,
    ) -> None:
        """`texts` are those of all the store's rows."""
        self.clips, self.front_end = clips, clips.front_end
        rng = np.random.default_rng([seed, 0, _JOINS])
        self._pauses = rng.integers(LONGEST_PAUSE_FRAMES + 1, size=len(clips))
        self._silence = self.front_end.extract(np.zeros(HOP_SAMPLES, np.float32))[:1]
        most = min(settings.max_seconds * FRAMES_PER_SECOND, most_frames - 2)
        self._groups = list(self._group(settings.share, most, rng))
        times = [self._times(group) for group in self._groups]
        self.source_lengths = np.array([of_group[-1, 1] for of_group in times])
        self.keeps_pace = rng.random(len(times)) < settings.timed * tokenizer.writes_times
        self._labels = []
        for group, spans, is_timed in zip(self._groups, times, self.keeps_pace, strict=True):
            said = [texts[row] for row in clips.chosen[group.start : group.stop]]
            ids = (
                tokenizer.encode_timed(said, spans / FRAMES_PER_SECOND)
                if is_timed
                else tokenizer.encode(" ".join(said))
            )
            self._labels.append(np.array(ids, np.int32))
        self.target_lengths = np.array([len(ids) for ids in self._labels])

    def _group(self, share: float, most: float, rng: np.random.Generator) -> Iterator[range]:
        """Runs of clips of a random length. A `share` of the runs are joined, and the rest stay apart."""
        speakers = [entry.speaker for entry in self.clips.store.entries()]
        speakers = [speakers[row] for row in self.clips.chosen]
        ends, first = np.cumsum(self.clips.source_lengths + self._pauses), 0
        while first < len(ends):
            limit = (ends[first - 1] if first else 0) + rng.uniform(most / 3, most)
            stop = first + 1
            while stop < len(ends) and ends[stop] <= limit and speakers[stop] == speakers[first]:
                stop += 1
            alone = (range(clip, clip + 1) for clip in range(first, stop))
            yield from [range(first, stop)] if rng.random() < share else alone
            first = stop

    def _times(self, group: range) -> np.ndarray:
        """[clips, 2]: the frames at which each starts and ends."""
        lengths, pauses = self.clips.source_lengths[group], self._pauses[group]
        ends = np.cumsum(lengths + pauses) - pauses
        return np.stack([ends - lengths, ends], 1)

    def id(self, row: int) -> str:
        return "+".join(map(self.clips.id, self._groups[row]))

    def audio_path(self, row: int) -> str | Path:
        return self.clips.audio_path(self._groups[row][0])

    def label_path(self, row: int) -> str:
        return self.id(row)

    def features(self, row: int) -> np.ndarray:
        joined, group = self._silence.repeat(self.source_lengths[row], 0), self._groups[row]
        for clip, (start, end) in zip(group, self._times(group), strict=True):
            joined[start:end] = self.clips.features(clip)
        return joined

    def labels(self, row: int) -> np.ndarray:
        return self._labels[row]
