"""Rows of unequal length, kept in shard files."""

import os
from pathlib import Path

import numpy as np

from kospeech.errors import KospeechError, UnusableUtterance
from kospeech.files.writing import atomic_write

_INDEX = "index.npz"


class RaggedArray:
    """Reads a row with one explicit read: under mmap, a disk error would kill the process."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        index = read_arrays(folder / _INDEX)
        self._shards, self._offsets, self.lengths = index["shards"], index["offsets"], index["lengths"]
        self._step: np.ndarray = index["step"]
        sizes = np.zeros(self._shards.max(initial=-1) + 1, np.int64)
        np.maximum.at(sizes, self._shards, (self._offsets + self.lengths) * self._step.nbytes)
        self._sizes = {}
        for number in np.flatnonzero(sizes).tolist():
            path = shard_path(folder, number)
            if not path.is_file() or path.stat().st_size < sizes[number]:
                raise KospeechError(f"{path} is missing or cut short. Delete {folder} to have it made again.")
            self._sizes[number] = path.stat().st_size

    def __getitem__(self, row: int) -> np.ndarray:
        values = np.empty((self.lengths[row], *self._step.shape), self._step.dtype)
        path = shard_path(self.folder, self._shards[row])
        try:
            with path.open("rb") as file:
                unchanged = file.seek(0, os.SEEK_END) == self._sizes.get(self._shards[row], 0)
                file.seek(self._offsets[row] * self._step.nbytes)
                whole = file.readinto(values.reshape(-1).view(np.uint8).data) == values.nbytes
        except OSError as error:
            raise UnusableUtterance("unreadable store", f"{path}: {error.strerror}") from None
        if not (whole and unchanged):
            raise UnusableUtterance("unreadable store", f"{path} has changed since it was opened")
        return values

    @staticmethod
    def is_whole(folder: Path) -> bool:
        return (folder / _INDEX).is_file()

    @staticmethod
    def finish(
        folder: Path, shards: np.ndarray, lengths: np.ndarray, step: np.ndarray, kept: np.ndarray
    ) -> None:
        """Write the index, which makes the array whole.

        Args:
            shards, lengths: The shard and the length of each row that was written, in the order of writing.
            step: One element of a row, which gives the type and the inner shape.
            kept: Which of those rows the array has.
        """
        starts = lengths.cumsum(dtype=np.int64) - lengths
        offsets = starts - starts[shards.searchsorted(shards)]
        with atomic_write(folder / _INDEX) as file:
            np.savez(file, shards=shards[kept], offsets=offsets[kept], lengths=lengths[kept], step=step)


def shard_path(folder: Path, number: int) -> Path:
    return folder / f"shard-{number:05d}.bin"


def read_arrays(path: Path) -> dict[str, np.ndarray]:
    try:
        with np.load(path, allow_pickle=False) as arrays:
            return dict(arrays)
    except Exception as error:  # NumPy and zipfile have many ways to say that a file is damaged.
        raise KospeechError(f"{path} is damaged ({error}). Delete its folder and prepare it again.") from None
