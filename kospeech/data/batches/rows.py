"""What lies behind a dataset: a prepared store's split, or a user's own lists of files."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from kospeech.audio.features import FrontEnd
from kospeech.audio.io.locator import AudioLocator
from kospeech.audio.io.reading import SAMPLE_RATE, AudioSettings, estimate_seconds, read_audio
from kospeech.data.store.ragged import RaggedArray, narrowed
from kospeech.data.store.speech import Store
from kospeech.errors import KospeechError, UnusableUtterance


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

    @abstractmethod
    def label_path(self, row: int) -> str | Path: ...

    @abstractmethod
    def features(self, row: int) -> np.ndarray:
        """[frames, size]. Raises `UnusableUtterance` for a clip that has gone bad."""

    @abstractmethod
    def labels(self, row: int) -> np.ndarray: ...

    def padded(self, rows: np.ndarray, pad_token: int) -> tuple[Tensor, Tensor, Tensor, Tensor] | None:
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

    def label_path(self, row: int) -> str:
        """A store has no label files, so the id stands for one."""
        return self.id(row)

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

    def padded(self, rows: np.ndarray, pad_token: int) -> tuple[Tensor, Tensor, Tensor, Tensor] | None:
        stored, frames = self.chosen[rows], self.source_lengths[rows]
        if not (self._features and self._labels and np.array_equal(self._features.lengths[stored], frames)):
            return None
        try:
            source, targets = self._features.padded(stored, 0), self._labels.padded(stored, pad_token)
        except UnusableUtterance:
            return None
        numbers = (
            torch.from_numpy(one.astype(np.int64)) for one in (frames, targets, self.target_lengths[rows])
        )
        return torch.from_numpy(source), *numbers  # type: ignore[return-value]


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
        self._labels = [_look_up(path, target_dict) for path in self._label_paths]
        self.target_lengths = np.array([len(labels) for labels in self._labels], np.int64)

    @cached_property
    def source_lengths(self) -> np.ndarray:  # type: ignore[override]
        seconds = [estimate_seconds(self._locator(row), self._audio) for row in range(len(self))]
        return self.front_end.count_frames(np.rint(np.array(seconds) * SAMPLE_RATE).astype(np.int64))

    def id(self, row: int) -> str:
        return Path(self._audio_paths[row]).stem

    def audio_path(self, row: int) -> str | Path:
        return self._audio_paths[row]

    def label_path(self, row: int) -> str | Path:
        return self._label_paths[row]

    def features(self, row: int) -> np.ndarray:
        return self.front_end.extract(read_audio(self._locator(row), self._audio))

    def labels(self, row: int) -> np.ndarray:
        return self._labels[row]

    def _locator(self, row: int) -> AudioLocator:
        return AudioLocator(str(Path(self._audio_paths[row]).absolute()))


def _look_up(label_path: str | Path, target_dict: Mapping[str, str]) -> np.ndarray:
    stem = Path(str(label_path).replace("\\", "/")).stem
    if stem not in target_dict:
        raise KospeechError(f"target_dict has no key '{stem}', the stem of the label path {label_path}.")
    ids = target_dict[stem].split()
    if not all(index.isdecimal() for index in ids):
        raise KospeechError(f"target_dict['{stem}'] should be ids and spaces, but is {target_dict[stem]!r}.")
    return np.array(ids, np.int64)
