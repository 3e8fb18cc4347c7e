"""Datasets: what the loader fetches batches from."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from kospeech.audio.augment.augmentation import Augmentation, AugmentSettings
from kospeech.audio.features import FrontEnd, LogMel
from kospeech.audio.features.samples import Samples
from kospeech.audio.io.reading import AudioSettings
from kospeech.config import Choice, Share
from kospeech.data.batches.plans import Lengths, in_batches, shuffle_whole_batches
from kospeech.data.batches.rows import FileRows, Rows
from kospeech.errors import KospeechError, UnusableUtterance
from kospeech.registry import Registry
from kospeech.tensors import Batch, Plan, longest_first, pad
from kospeech.text.characters import PAD_TOKEN

DATASETS: Registry[type["BaseDataset"]] = Registry("dataset")
DatasetSection = Annotated[Choice, DATASETS.section("base")]

# These keep each use of the seed apart from the others, and from the batch plan's.
_COPIES, _SHUFFLE, _SPEEDS, _MASKS, _CONDITIONS = range(1, 6)


class Dataset(ABC):
    """Numbered rows that never change. A batch depends on its rows and the epoch, and on nothing else."""

    @abstractmethod
    def lengths(self, epoch: int) -> Lengths:
        """The lengths that the rows have in `epoch`."""

    @abstractmethod
    def fetch(self, rows: np.ndarray, epoch: int) -> Batch:
        """Read and pad `rows`, leaving out any that have gone bad. Many threads call it at once."""


class Example(NamedTuple):
    """One utterance of a `BaseDataset`."""

    id: str
    source: Tensor
    """[frames, size] in float16, before it is normalised and augmented. For noise, rooms or telephones, it
    is the samples instead, as [hops, 160] in int16."""
    targets: Tensor
    """[tokens]"""
    row: int
    epoch: int
    """These two decide how it is augmented."""


@DATASETS.register("base")
class BaseDataset(Dataset, torch.utils.data.Dataset[Example]):
    """Utterances, their labels, and whether each is augmented.

    Args:
        audio_paths: One audio file for each utterance.
        label_paths: One label file for each utterance. Only its stem is used.
        target_dict: Each label file's stem → its ids, separated by spaces.
        batch_size: Rows in each batch of `batch_shuffle` and `batches`.
        augment_ratio: None flags every utterance, to be masked afresh each epoch. A share from 0 to 1 leaves
            them all plain, and appends flagged copies of that share of them.

    `audio_paths`, `label_paths`, `augment_flags` and indexing show the rows in their current order.
    For torch's `DataLoader`, give `collate` as its `collate_fn`.
    """

    class Settings(Choice):
        augment_ratio: Share | None = None
        """Null augments every clip afresh in each epoch. A share from 0 to 1 leaves the clips plain, and adds
        augmented copies of that share of them."""

    settings: Any = None
    """The config's `dataset` section, for a subclass to read, when a task has built the dataset."""
    max_frames: int | None = None
    """No clip is slowed past this length."""
    batch_size, _epoch = 32, 0

    def __init__(
        self,
        audio_paths: Sequence[str | Path],
        label_paths: Sequence[str | Path],
        target_dict: Mapping[str, str],
        batch_size: int = 32,
        augment_ratio: float | None = None,
        *,
        pad_token: int = PAD_TOKEN,
        front_end: FrontEnd | None = None,
        audio: AudioSettings | None = None,
        augment: AugmentSettings | None = None,
        seed: int = 0,
    ) -> None:
        if batch_size < 1:
            raise KospeechError(f"batch_size should be 1 or more, but is {batch_size}.")
        if augment_ratio is not None and not 0 <= augment_ratio <= 1:
            raise KospeechError(f"augment_ratio should be None or from 0 to 1, but is {augment_ratio}.")
        front_end, augment = front_end or LogMel(LogMel.Settings()), augment or AugmentSettings()
        reading = Samples(front_end) if augment.needs_samples else front_end
        rows = FileRows(audio_paths, label_paths, target_dict, reading, audio or AudioSettings())
        self.batch_size = batch_size
        self._set_up(rows, augment_ratio, pad_token, augment, seed)

    @classmethod
    def from_rows(
        cls, rows: Rows, settings: Any, pad_token: int, augment: AugmentSettings | None, seed: int
    ) -> Self:
        """The dataset that a task builds over a store. With no `augment` it is for evaluation."""
        dataset = cls.__new__(cls)
        dataset.settings = settings
        ratio = settings.augment_ratio if augment else 0.0
        dataset._set_up(rows, ratio, pad_token, augment or AugmentSettings(), seed)
        return dataset

    def _set_up(
        self, rows: Rows, ratio: float | None, pad_token: int, augment: AugmentSettings, seed: int
    ) -> None:
        self.rows, self.pad_token, self.augment, self.seed = rows, pad_token, augment, seed
        copies = self._generator(_COPIES).permutation(len(rows))[: int(len(rows) * (ratio or 0))]
        self._utterances = np.concatenate([np.arange(len(rows)), np.sort(copies)], dtype=np.int32)
        self._flags = np.arange(len(self._utterances)) >= (0 if ratio is None else len(rows))
        self._shuffler = self._generator(_SHUFFLE)
        self._latest_speeds = (-1, np.zeros(0))
        self._front_end, self._surroundings = rows.front_end, None
        self._frames: Callable[[np.ndarray], np.ndarray] = np.asarray
        if isinstance(rows.front_end, Samples):
            self._front_end, self._frames = rows.front_end.later, rows.front_end.count_later_frames
            self._surroundings = augment.surroundings(self._samples, len(rows), seed)

    @cached_property
    def _order(self) -> np.ndarray:
        """A trainer has its own plan, and never needs this."""
        return np.arange(len(self._utterances))

    def __len__(self) -> int:
        return len(self._order)

    def __getitem__(self, index: int) -> Example:
        """Raises `UnusableUtterance` for a clip that cannot be read."""
        row = int(self._order[index])
        try:
            return self._example(row, self._epoch)
        except UnusableUtterance as problem:
            raise UnusableUtterance(problem.reason, f"{self.id(row)}: {problem.detail}") from None

    def set_epoch(self, epoch: int) -> None:
        """Call it before each pass of a `DataLoader`, so that the clips are augmented afresh."""
        self._epoch = epoch

    @property
    def audio_paths(self) -> list[str | Path]:
        return [self.rows.audio_path(utterance) for utterance in self._utterances[self._order]]

    @property
    def label_paths(self) -> list[str | Path]:
        return [self.rows.label_path(utterance) for utterance in self._utterances[self._order]]

    @property
    def augment_flags(self) -> list[bool]:
        return self._flags[self._order].tolist()

    def sort_by_length(self) -> None:
        """Order all the rows by target length, longest first. Any that a shuffle dropped come back."""
        self._order = longest_first(self.rows.target_lengths[self._utterances])

    def batch_shuffle(
        self, remain_drop: bool = False
    ) -> tuple[list[str | Path], list[str | Path], list[bool]]:
        """Shuffle whole batches. A short remainder stays last, or is left out if `remain_drop`."""
        batches = shuffle_whole_batches(self._order, self.batch_size, self._shuffler, remain_drop)
        self._order = np.concatenate([self._order[:0], *batches])
        return self.audio_paths, self.label_paths, self.augment_flags

    def batches(self) -> Plan:
        """The current order in batches of `batch_size`, for a `Loader`."""
        return in_batches(self._order, self.batch_size)

    def id(self, row: int) -> str:
        return self.rows.id(self._utterances[row])

    def lengths(self, epoch: int) -> Lengths:
        frames = _at_speed(self._frames(self.rows.source_lengths[self._utterances]), self._speeds(epoch))
        return Lengths(frames, self.rows.target_lengths[self._utterances].astype(np.int64, copy=False))

    def fetch(self, rows: np.ndarray, epoch: int) -> Batch:
        utterances = self._utterances[rows]
        if padded := self.rows.padded(utterances, self.pad_token):
            ids = list(map(self.rows.id, utterances.tolist()))
            source, frames, targets, tokens = map(torch.from_numpy, padded)
            return self._augmented(Batch(ids, source, frames, targets, tokens), np.asarray(rows), epoch)
        examples, skipped = [], {}
        for row in rows:
            try:
                examples.append(self._example(row, epoch))
            except UnusableUtterance as problem:
                skipped[self.id(row)] = str(problem)
        return replace(BaseDataset.collate(self, examples), skipped=skipped)  # A subclass may have its own.

    def collate(self, examples: Sequence[Example]) -> Batch:
        """Pad the sources with zeros and the targets with `pad_token`, and draw the augmentation."""
        source = pad([example.source.numpy() for example in examples], 0, self.rows.front_end.dtype)
        targets = pad([example.targets.numpy() for example in examples], self.pad_token, np.int64)
        rows = np.array([example.row for example in examples], np.int64)
        batch = Batch([example.id for example in examples], *source, *targets)
        return self._augmented(batch, rows, examples[0].epoch) if examples else batch

    def _augmented(self, batch: Batch, rows: np.ndarray, epoch: int) -> Batch:
        """With all that is to be done to it, drawn but not yet applied."""
        flags, frames = self._flags[rows], batch.source_lengths.numpy()

        def generators(purpose: int) -> list[np.random.Generator | None]:
            pairs = zip(rows.tolist(), flags.tolist(), strict=True)
            return [self._generator(purpose, epoch, row) if flag else None for row, flag in pairs]

        if self._surroundings:
            conditions = self._surroundings.draw(frames, generators(_CONDITIONS))
            frames = self._frames(frames)
            batch = replace(batch, source_lengths=torch.from_numpy(frames), conditions=conditions)
        if not flags.any():
            return batch
        speeds = self._speeds(epoch)[rows]
        lengths = _at_speed(frames, speeds)
        masks = Augmentation.draw(self.augment, self._front_end, lengths, speeds, generators(_MASKS))
        return replace(batch, augmentation=masks)

    def _samples(self, utterance: int) -> np.ndarray:
        return self.rows.features(utterance).ravel()

    def _example(self, row: int, epoch: int) -> Example:
        utterance = self._utterances[row]
        features, labels = self.rows.features(utterance), self.rows.labels(utterance).astype(np.int64)
        return Example(self.id(row), torch.from_numpy(features), torch.from_numpy(labels), row, epoch)

    def _speeds(self, epoch: int) -> np.ndarray:
        """Drawn for all rows at once, because the plan needs the lengths that they lead to."""
        drawn_for, speeds = self._latest_speeds
        if drawn_for != epoch:
            change = self._generator(_SPEEDS, epoch).uniform(-1, 1, len(self._flags))
            steady = np.broadcast_to(self.rows.keeps_pace, len(self.rows))[self._utterances]
            speeds = 1 + change * self.augment.speed * (self._flags & ~steady)
            if self.max_frames:
                slowest = self._frames(self.rows.source_lengths[self._utterances]) / self.max_frames
                speeds = np.maximum(speeds, slowest.clip(max=1))
            self._latest_speeds = epoch, speeds
        return speeds

    def _generator(self, purpose: int, epoch: int = 0, row: int = 0) -> np.random.Generator:
        key = [self.seed, epoch, purpose, row]
        # An array gives the same numbers as a list, and is read sooner.
        return np.random.default_rng(np.array(key, np.uint32) if self.seed < 2**32 else key)


def _at_speed(frames: np.ndarray, speeds: np.ndarray) -> np.ndarray:
    return np.maximum(1, np.rint(frames / speeds)).astype(np.int64)
