"""Rows of unequal length, kept in shard files."""

import os
from collections.abc import Iterable, Iterator
from io import FileIO
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from zlib_ng.zlib_ng import crc32  # The same sums as zlib's, five times as fast.

from kospeech.errors import KospeechError, UnusableUtterance
from kospeech.files.writing import atomic_write

_INDEX = "index.npz"
READS_AT_ONCE = 32
ROWS_AT_ONCE = 100_000


class _Read(NamedTuple):
    shard: int
    start: int
    """In bytes."""
    row: int
    values: np.ndarray
    """Where the row goes."""


class RaggedArray:
    """Reads a row with one explicit read: under mmap, a disk error would kill the process."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        index = read_arrays(folder / _INDEX, ("shards", "offsets", "lengths", "step"))
        ends = (index["offsets"] + index["lengths"]) * index["step"].nbytes
        self._offsets, self.lengths = narrowed(index.pop("offsets")), narrowed(index.pop("lengths"))
        self._shards = index["shards"].astype(np.min_scalar_type(index["shards"].max(initial=0) + 1))
        self._step: np.ndarray = index["step"]
        self._checksums = index.get("checksums")
        sizes = np.zeros(self._shards.max(initial=0) + 1, np.int64)
        np.maximum.at(sizes, self._shards, ends)
        self._paths, self._sizes = {}, {}
        for number in np.flatnonzero(sizes).tolist():
            path = shard_path(folder, number)
            if not path.is_file() or path.stat().st_size < sizes[number]:
                raise KospeechError(f"{path} is missing or cut short. Delete {folder} to have it made again.")
            self._paths[number], self._sizes[number] = str(path), path.stat().st_size

    def __getitem__(self, row: int) -> np.ndarray:
        return self.padded(np.array([row]), 0)[0]

    def padded(self, rows: np.ndarray, fill: int) -> np.ndarray:
        """[rows, longest, ...], read straight into place. Raises `UnusableUtterance` if any row is bad."""
        lengths, step = self.lengths[rows].tolist(), self._step
        values = np.empty((len(rows), max(lengths, default=0), *step.shape), step.dtype)
        shards, starts = self._shards[rows].tolist(), self._first_bytes(rows).tolist()
        reads = []
        for row, shard, start, length, padded in zip(
            rows.tolist(), shards, starts, lengths, values, strict=True
        ):
            padded[length:] = fill
            if length:
                reads.append(_Read(shard, start, row, padded[:length]))
        reads.sort(key=lambda read: read.shard)
        for first in range(0, len(reads), READS_AT_ONCE):
            self._read(reads[first : first + READS_AT_ONCE])
        return values

    def _first_bytes(self, rows: Any) -> Any:
        return self._offsets[rows].astype(np.int64) * self._step.nbytes

    def _read(self, reads: list[_Read]) -> None:
        files: dict[int, FileIO] = {}
        try:
            for shard, start, _, values in reads:
                if shard not in files:
                    files[shard] = FileIO(self._paths[shard])
                    if files[shard].seek(0, os.SEEK_END) != self._sizes[shard]:
                        raise OSError(0, "it has changed since it was opened")
                # Told of all the rows first, the disk fetches them at once.
                if values.ndim > 1 and hasattr(os, "posix_fadvise"):
                    os.posix_fadvise(files[shard].fileno(), start, values.nbytes, os.POSIX_FADV_WILLNEED)
            for shard, start, row, values in reads:
                files[shard].seek(start)
                if files[shard].readinto(values.data) != values.nbytes or not self._is_intact(row, values):
                    raise UnusableUtterance("damaged store", self.describe_damage(row))
        except OSError as error:
            raise UnusableUtterance("unreadable store", f"{self._paths[shard]}: {error.strerror}") from None
        finally:
            for file in files.values():
                file.close()

    def in_parts(self, check: bool = True) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """The rows of an array of one shard, many at a time: their values end to end, and their lengths.

        With `check`, any damage is an error.
        """
        for first in range(0, len(self.lengths), ROWS_AT_ONCE):
            lengths, start = (
                self.lengths[first : first + ROWS_AT_ONCE],
                self._first_bytes(first),
            )
            values = np.fromfile(shard_path(self.folder, 0), self._step.dtype, lengths.sum(), offset=start)
            known = (
                self._checksums[first : first + ROWS_AT_ONCE]
                if check and self._checksums is not None
                else None
            )
            if known is not None and not np.array_equal(checksums(values, lengths), known):
                raise KospeechError(self.describe_damage(0))
            yield values, lengths

    def describe_damage(self, row: int) -> str:
        path = shard_path(self.folder, self._shards[row])
        return f"{path} is damaged. Delete {self.folder} to have it made again."

    def _is_intact(self, row: int, values: np.ndarray) -> bool:
        if self._checksums is not None:
            return crc32(values.data) == self._checksums[row]
        # With no checksum to go by, frames that are all zero or not finite still give themselves away.
        if values.dtype != np.float16 or not values.size:
            return True
        magnitudes = values.view(np.uint16) & 0x7FFF
        return 0 < magnitudes.max() < 0x7C00

    @staticmethod
    def is_whole(folder: Path) -> bool:
        return (folder / _INDEX).is_file()

    @staticmethod
    def finish(
        folder: Path,
        shards: np.ndarray,
        lengths: np.ndarray,
        step: np.ndarray,
        kept: np.ndarray,
        sums: np.ndarray,
    ) -> None:
        """Write the index, which makes the array whole.

        Args:
            shards, lengths: The shard and the length of each row that was written, in the order of writing.
            step: One element of a row, which gives the type and the inner shape.
            kept: Which of those rows the array has.
            sums: The CRC-32 of each row that was written.
        """
        starts = lengths.cumsum(dtype=np.int64) - lengths
        offsets = starts - starts[shards.searchsorted(shards)]
        columns = {"shards": shards, "offsets": offsets, "lengths": lengths, "checksums": sums}
        write_arrays(
            folder / _INDEX, {name: column[kept] for name, column in columns.items()} | {"step": step}
        )


def checksums(values: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """The CRC-32 of each of the rows that lie end to end in `values`."""
    data, ends = values.data, lengths.cumsum().tolist()
    return np.array([crc32(data[start:end]) for start, end in pairwise([0, *ends])], np.uint32)


def narrowed(numbers: np.ndarray) -> np.ndarray:
    """Counts in 32 bits if they fit, since a store can have millions of rows."""
    return numbers.astype(np.int32, copy=False) if numbers.max(initial=0) < 2**31 - 1 else numbers


def shard_path(folder: Path, number: int) -> Path:
    return folder / f"shard-{number:05d}.bin"


def write_arrays(path: Path, arrays: dict[str, Any]) -> None:
    with atomic_write(path) as file:
        np.savez(file, **arrays)


def read_arrays(path: Path, needed: Iterable[str] = ()) -> dict[str, np.ndarray]:
    try:
        with np.load(path, allow_pickle=False) as arrays:
            return {name: arrays[name] for name in {*arrays, *needed}}
    except MemoryError:
        raise
    except Exception as error:  # NumPy and zipfile have many ways to say that a file is damaged.
        raise KospeechError(f"{path} is damaged ({error}). Delete its folder and prepare it again.") from None
