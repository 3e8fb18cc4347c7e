"""What lies behind a dataset: a prepared store's clips, alone or joined, or a user's own lists of files."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path

import numpy as np

from kospeech.audio.augment.augmentation import JoinSettings
from kospeech.audio.features import FRAMES_PER_SECOND, HOP_SAMPLES, FrontEnd
from kospeech.audio.io.locator import AudioLocator
from kospeech.audio.io.reading import SAMPLE_RATE, AudioSettings, estimate_seconds, read_audio
from kospeech.data.store.ragged import RaggedArray, narrowed
from kospeech.data.store.speech import Store
from kospeech.errors import KospeechError, UnusableUtterance
from kospeech.text.units import Tokenizer

LONGEST_PAUSE_FRAMES = 60
_JOINS = 6  # Apart from the dataset's uses of the seed.


class Rows(ABC):
    """Utterances by number. They never change, and many threads read them at once."""

    front_end: FrontEnd
    source_lengths: np.ndarray
    target_lengths: np.ndarray
    keeps_pace: np.ndarray | bool = False
    """The rows whose labels hold times, and whose speed therefore must not change."""

    def __len__(self) -> int:
        return len(self.target_lengths)

    @abstractmethod
    def id(self, row: int) -> str: ...

    @abstractmethod
    def audio_path(self, row: int) -> str | Path: ...

    def label_path(self, row: int) -> str | Path:
        """Where there are no label files, the id stands for one."""
        return self.id(row)

    @abstractmethod
    def features(self, row: int) -> np.ndarray:
        """[frames, size]. Raises `UnusableUtterance` for a clip that has gone bad."""

    @abstractmethod
    def labels(self, row: int) -> np.ndarray: ...

    def padded(self, rows: np.ndarray, pad_token: int) -> list[np.ndarray] | None:
        """Features, frames, labels and tokens of many rows at once. None if they must be read one by one."""
        return None


class StoredRows(Rows):
    """The rows `chosen` from a store. Without stored `features`, they are computed from the audio."""

    def __init__(
        self,
        store: Store,
        chosen: np.ndarray,
        front_end: FrontEnd,
        features: RaggedArray | None,
        labels: RaggedArray | None,
    ) -> None:
        self.store, self.chosen, self.front_end = store, chosen, front_end
        self._features, self._labels = features, labels
        self.source_lengths = narrowed(front_end.count_frames(store.samples[chosen]))
        self.target_lengths = np.zeros_like(chosen) if labels is None else labels.lengths[chosen]

    def id(self, row: int) -> str:
        return self.store.id(self.chosen[row])

    def audio_path(self, row: int) -> str:
        return str(self.store.entry(self.chosen[row]).audio)

    def features(self, row: int) -> np.ndarray:
        if self._features is None:
            features = self.front_end.extract(self.store.read_audio(self.chosen[row]))
        else:
            features = self._features[self.chosen[row]]
        if len(features) != self.source_lengths[row]:
            raise UnusableUtterance("audio changed since it was prepared", self.audio_path(row))
        return features

    def labels(self, row: int) -> np.ndarray:
        return np.zeros(0, np.int64) if self._labels is None else self._labels[self.chosen[row]]

    def padded(self, rows: np.ndarray, pad_token: int) -> list[np.ndarray] | None:
        stored, frames = self.chosen[rows], self.source_lengths[rows]
        if self._features and self._labels and np.array_equal(self._features.lengths[stored], frames):
            with suppress(UnusableUtterance):
                numbers = frames, self._labels.padded(stored, pad_token), self.target_lengths[rows]
                return [self._features.padded(stored, 0), *(one.astype(np.int64) for one in numbers)]
        return None


class JoinedRows(Rows):
    """Each clip is in one row, alone or with its neighbours of the same speaker, with pauses between them.

    A model that is tuned on short clips then still copes with long recordings.
    """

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
            seconds = spans / FRAMES_PER_SECOND
            ids = tokenizer.encode_timed(said, seconds) if is_timed else tokenizer.encode(" ".join(said))
            self._labels.append(np.array(ids, np.int32))
        self.target_lengths = np.array([len(ids) for ids in self._labels])

    def _group(self, share: float, most: float, rng: np.random.Generator) -> Iterator[range]:
        """Runs of clips of a random length. A `share` of the runs are joined, and the rest stay apart."""
        speakers = [entry.speaker for entry in self.clips.store.entries(self.clips.chosen)]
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

    def features(self, row: int) -> np.ndarray:
        joined, group = self._silence.repeat(self.source_lengths[row], 0), self._groups[row]
        for clip, (start, end) in zip(group, self._times(group), strict=True):
            joined[start:end] = self.clips.features(clip)
        return joined

    def labels(self, row: int) -> np.ndarray:
        return self._labels[row]


class FileRows(Rows):
    """Audio files, with labels found in `target_dict` by the stem of each label path."""

    def __init__(
        self,
        audio_paths: Sequence[str | Path],
        label_paths: Sequence[str | Path],
        target_dict: Mapping[str, str],
        front_end: FrontEnd,
        audio: AudioSettings,
    ) -> None:
        if len(audio_paths) != len(label_paths):
            raise KospeechError(
                f"There are {len(audio_paths)} audio_paths but {len(label_paths)} label_paths. "
                "Give one label path for each audio path."
            )
        self.front_end, self._audio = front_end, audio
        self._audio_paths, self._label_paths = list(audio_paths), list(label_paths)
        self._locators = [AudioLocator(str(Path(path).absolute())) for path in audio_paths]
        self._labels = [_look_up(path, target_dict) for path in self._label_paths]
        self.target_lengths = np.array([len(labels) for labels in self._labels], np.int64)

    @cached_property
    def source_lengths(self) -> np.ndarray:  # type: ignore[override]
        seconds = [estimate_seconds(locator, self._audio) for locator in self._locators]
        return self.front_end.count_frames(np.rint(np.array(seconds) * SAMPLE_RATE).astype(np.int64))

    def id(self, row: int) -> str:
        return Path(self._audio_paths[row]).stem

    def audio_path(self, row: int) -> str | Path:
        return self._audio_paths[row]

    def label_path(self, row: int) -> str | Path:
        return self._label_paths[row]

    def features(self, row: int) -> np.ndarray:
        return self.front_end.extract(read_audio(self._locators[row], self._audio))

    def labels(self, row: int) -> np.ndarray:
        return self._labels[row]


def _look_up(label_path: str | Path, target_dict: Mapping[str, str]) -> np.ndarray:
    stem = Path(str(label_path).replace("\\", "/")).stem
    if stem not in target_dict:
        raise KospeechError(f"target_dict has no key '{stem}', the stem of the label path {label_path}.")
    ids = target_dict[stem].split()
    if not all(index.isdecimal() for index in ids):
        raise KospeechError(f"target_dict['{stem}'] should be ids and spaces, but is {target_dict[stem]!r}.")
    return np.array(ids, np.int64)
