"""Rows of unequal length, kept in shard files."""

import os
from collections.abc import Iterator
from contextlib import ExitStack
from io import FileIO
from itertools import pairwise
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from zlib_ng.zlib_ng import crc32  # The same sums as zlib's, five times as fast.

from kospeech.errors import KospeechError, UnusableUtterance
from kospeech.formats.stores import ARRAY_INDEX, INDEX, UNKNOWN, explain_damage, read_index, write_arrays

READS_AT_ONCE = 32
ROWS_AT_ONCE = 100_000


class RaggedArray:
    """Reads a row with one explicit read: under mmap, a disk error would kill the process."""

    def __init__(self, folder: Path) -> None:
        self.folder, self._remedy = folder, f"Delete {folder} to have it made again."
        index = read_index(folder / INDEX, ARRAY_INDEX)
        with explain_damage(folder / INDEX, self._remedy):
            self._step, self._checksums = index["step"], index["checksums"]
            self._shards, self._starts = narrowed(index["shards"]), index["offsets"] * self._step.nbytes
            self.lengths = narrowed(index["lengths"])
            ends = np.zeros(self._shards.max(initial=0) + 1, np.int64)
            np.maximum.at(ends, self._shards, self._starts + index["lengths"] * self._step.nbytes)
        self._paths, self._sizes = {}, {}
        for shard in np.flatnonzero(ends).tolist():
            path = shard_path(folder, shard)
            if not path.is_file() or path.stat().st_size < ends[shard]:
                raise KospeechError(f"{path} is missing or cut short. {self._remedy}")
            self._paths[shard], self._sizes[shard] = str(path), path.stat().st_size

    def __getitem__(self, row: int) -> NDArray:
        return self.padded(np.array([row]), 0)[0]

    def padded(self, rows: NDArray, fill: int) -> NDArray:
        """[rows, longest, ...], read straight into place. Raises `UnusableUtterance` if any row is bad."""
        columns = (one[rows].tolist() for one in (self._shards, self._starts, self._checksums, self.lengths))
        values = np.empty((len(rows), self.lengths[rows].max(initial=0), *self._step.shape), self._step.dtype)
        reads = []
        for shard, start, checksum, length, padded in zip(*columns, values, strict=True):
            padded[length:] = fill
            if length:
                reads.append((shard, start, checksum, padded[:length]))
        reads.sort(key=lambda read: read[0])
        for first in range(0, len(reads), READS_AT_ONCE):
            self._read(reads[first : first + READS_AT_ONCE])
        return values

    def _read(self, reads: list[tuple[int, int, int, NDArray]]) -> None:
        """Each has a row's shard, its first byte, its checksum, and the array that it is to fill."""
        files: dict[int, FileIO] = {}
        try:
            with ExitStack() as opened:
                for shard, start, _, values in reads:
                    if shard not in files:
                        files[shard] = opened.enter_context(FileIO(self._paths[shard]))
                        if files[shard].seek(0, os.SEEK_END) != self._sizes[shard]:
                            raise OSError(0, "it has changed since it was opened")
                    # Told of all the rows first, the disk fetches them at once.
                    if values.ndim > 1 and hasattr(os, "posix_fadvise"):
                        os.posix_fadvise(files[shard].fileno(), start, values.nbytes, os.POSIX_FADV_WILLNEED)
                for shard, start, checksum, values in reads:
                    files[shard].seek(start)
                    is_whole = files[shard].readinto(values.data) == values.nbytes
                    if not (is_whole and _is_intact(values, checksum)):
                        raise UnusableUtterance("damaged store", self.describe_damage(shard))
        except OSError as error:
            raise UnusableUtterance("unreadable store", f"{self._paths[shard]}: {error.strerror}") from None

    def in_parts(self, check: bool = True) -> Iterator[tuple[NDArray, NDArray]]:
        """The rows of an array of one shard, many at a time: their values end to end, and their lengths.

        With `check`, any damage is an error.
        """
        for first in range(0, len(self.lengths), ROWS_AT_ONCE):
            lengths, known = (one[first : first + ROWS_AT_ONCE] for one in (self.lengths, self._checksums))
            path = shard_path(self.folder, 0)
            values = np.fromfile(path, self._step.dtype, lengths.sum(), offset=self._starts[first])
            if check and known.any() and not np.array_equal(checksums(values, lengths), known):
                raise KospeechError(self.describe_damage())
            yield values, lengths

    def describe_damage(self, shard: int = 0) -> str:
        return f"{shard_path(self.folder, shard)} is damaged. {self._remedy}"


def _is_intact(values: NDArray, checksum: int) -> bool:
    if checksum != UNKNOWN:
        return crc32(values.data) == checksum
    # Frames that are all zero or not finite still give themselves away.
    return values.dtype != np.float16 or 0 < (values.view(np.uint16) & 0x7FFF).max() < 0x7C00


def write_index(
    folder: Path, shards: NDArray, lengths: NDArray, sums: NDArray, step: NDArray, kept: NDArray
) -> None:
    """This makes the array whole.

    Args:
        shards, lengths, sums: Those of each row that was written, in order. The sums are CRC-32.
        step: One element of a row, which gives the type and the inner shape.
        kept: Which of those rows the array has.
    """
    starts = lengths.cumsum(dtype=np.int64) - lengths
    offsets = starts - starts[shards.searchsorted(shards)]
    columns = {"shards": shards, "offsets": offsets, "lengths": lengths, "checksums": sums}
    index = {name: column[kept] for name, column in columns.items()}
    write_arrays(folder / INDEX, ARRAY_INDEX.stamp | index | {"step": step})


def checksums(values: NDArray, lengths: NDArray) -> NDArray:
    """The CRC-32 of each of the rows that lie end to end in `values`."""
    data, ends = values.data, lengths.cumsum().tolist()
    return np.array([crc32(data[start:end]) for start, end in pairwise([0, *ends])], np.uint32)


def narrowed(numbers: NDArray) -> NDArray:
    """Counts in 32 bits if they fit, since a store can have millions of rows."""
    return numbers.astype(np.int32, copy=False) if numbers.max(initial=0) < 2**31 - 1 else numbers


def shard_path(folder: Path, number: int) -> Path:
    return folder / f"shard-{number:05d}.bin"
