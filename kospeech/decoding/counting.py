"""Counting n-grams for Kneser-Ney smoothing, a length at a time, in memory that does not grow with the text.

The text waits on the disk in chunks, each with the number of the n-gram that ends at every place, or -1 if
that was pruned. For each length, the n-grams are dealt into buckets by their keys, and each is counted alone.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np

from kospeech.decoding.ngram import Level, find_keys
from kospeech.files.writing import explain_write_errors

CHUNK_TOKENS = 1 << 21
MOST_BUCKETS = 4096


@dataclass(frozen=True)
class Pruning:
    """The probability of an n-gram that is left out goes to the shorter ones. Single tokens always stay."""

    min_count: int = 1
    max_ngrams: int = 10_000_000
    """Of all lengths together. The rarest of each length make way."""


class Counted(NamedTuple):
    levels: list[Level]
    min_counts: list[int]
    """For each length, how often an n-gram had to occur to be kept."""


def count_ngrams(
    sentences: Iterable[Sequence[int]], size: int, start: int, end: int, order: int, pruning: Pruning
) -> Counted:
    levels, min_counts, room = list[Level](), list[int](), pruning.max_ngrams
    with TemporaryDirectory(prefix="kospeech-") as scratch, explain_write_errors(Path(scratch)):
        text = _Text(Path(scratch), _chunks(sentences, start, end), size, start)
        level, least = _estimate(text.count(None, is_top=order == 1), 1, size, 1, size)
        for left in reversed(range(order)):
            levels.append(level)
            min_counts.append(least)
            if left:
                room, buckets = max(0, room - len(level.keys)), text.count(level.keys, is_top=left == 1)
                least = max(least, pruning.min_count)
                level, least = _estimate(buckets, len(level.keys), size, least, room // left)
    return Counted(levels, min_counts)


def _chunks(sentences: Iterable[Sequence[int]], start: int, end: int) -> Iterator[np.ndarray]:
    tokens: list[int] = []
    for ids in sentences:
        tokens += start, *ids, end
        if len(tokens) >= CHUNK_TOKENS:
            yield np.array(tokens, np.int32)
            tokens = []
    if tokens:
        yield np.array(tokens, np.int32)


Bucket = tuple[np.ndarray, np.ndarray, np.ndarray]
"""Keys, how often each occurs, and the count that Kneser-Ney takes for it."""


class _Text:
    def __init__(self, folder: Path, chunks: Iterable[np.ndarray], size: int, start: int) -> None:
        self._size, self._start, self._length = size, start, 0
        self._chunks: list[Path] = []
        for tokens in chunks:
            self._chunks.append(folder / f"chunk-{len(self._chunks)}.npy")
            np.save(self._chunks[-1], np.stack([tokens, np.zeros_like(tokens)]))
        self._buckets = [folder / f"bucket-{n}" for n in range(min(len(self._chunks), MOST_BUCKETS))]

    def count(self, below: np.ndarray | None, is_top: bool) -> Iterator[Bucket]:
        """The n-grams that are one longer than last time, and that begin with one of the keys `below`."""
        self._length += 1
        for path in self._chunks:
            tokens, numbers = np.load(path)
            if below is not None:
                numbers = _numbers(self._keys(tokens, numbers, self._length - 1), below)
                np.save(path, np.stack([tokens, numbers]))
            keys = self._keys(tokens, numbers, self._length)
            # Below the top, an n-gram counts the different tokens that it follows. One that starts a
            # sentence follows none, and keeps its own count.
            opens = is_top | (np.roll(tokens, self._length - 1) == self._start)
            before = np.where(opens, self._size, np.roll(tokens, self._length))
            self._deal(*np.unique((keys * (self._size + 1) + before)[keys >= 0], return_counts=True))
        yield from map(self._count_bucket, self._buckets)

    def _keys(self, tokens: np.ndarray, numbers: np.ndarray, length: int) -> np.ndarray:
        """Of the n-gram that ends at each place, given the `numbers` of those that are one shorter."""
        keys = np.roll(numbers, 1).astype(np.int64) * self._size + tokens
        return keys if length == 1 else np.where(tokens == self._start, -1, keys)

    def _deal(self, extended: np.ndarray, counts: np.ndarray) -> None:
        places = _scatter(extended // (self._size + 1), len(self._buckets))
        records = np.stack([extended, counts], 1)[places.argsort(kind="stable")]
        ends = np.bincount(places, minlength=len(self._buckets)).cumsum()
        for path, part in zip(self._buckets, np.split(records, ends[:-1]), strict=True):
            with path.open("ab") as file:
                file.write(part.tobytes())

    def _count_bucket(self, path: Path) -> Bucket:
        extended, counts = _sum_by(*np.fromfile(path, np.int64).reshape(-1, 2).T)
        path.unlink()
        keys, before = np.divmod(extended, self._size + 1)
        distinct, occurrences = _sum_by(keys, counts)
        adjusted = _sum_by(keys, np.where(before == self._size, counts, 1))[1]
        return distinct, occurrences, adjusted * ((self._length > 1) | (distinct != self._start))


def _scatter(keys: np.ndarray, buckets: int) -> np.ndarray:
    mixed = keys.view(np.uint64) * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(32)
    return (mixed % np.uint64(buckets)).astype(np.int16)


def _sum_by(keys: np.ndarray, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    distinct, places = np.unique(keys, return_inverse=True)
    return distinct, np.bincount(places, counts, len(distinct)).astype(np.int64)


def _numbers(wanted: np.ndarray, keys: np.ndarray) -> np.ndarray:
    distinct, places = np.unique(wanted, return_inverse=True)  # Sorted, they are found in the cache.
    return find_keys(keys, distinct).astype(np.int32)[places]


def _estimate(
    buckets: Iterable[Bucket], contexts: int, size: int, least: int, most: int
) -> tuple[Level, int]:
    """At `most` so many n-grams that occur at `least` so often, and what that count had to be raised to."""
    totals, seen = np.zeros(contexts), np.zeros(5)
    kept = [np.zeros((3, 0), np.int64)]
    for keys, occurrences, adjusted in buckets:
        np.add.at(totals, keys // size, adjusted.astype(float))
        seen += np.bincount(adjusted[adjusted < 5], minlength=5)
        kept.append(np.stack([keys, occurrences, adjusted])[:, occurrences >= least])
        if sum(part.shape[1] for part in kept) > most:
            least = int(np.partition(np.concatenate([part[1] for part in kept]), -most - 1)[-most - 1]) + 1
            kept = [part[:, part[1] >= least] for part in kept]
    keys, adjusted = (np.concatenate([part[row] for part in kept]) for row in (0, 2))
    del kept
    order = keys.argsort()
    keys, adjusted = keys[order], adjusted[order]
    shares = (adjusted - _discounts(seen[1:] + 1)[np.minimum(adjusted, 3)]) / totals[keys // size]
    return Level(keys, shares.astype(np.float32)), least


def _discounts(seen: np.ndarray) -> np.ndarray:
    """Chen and Goodman's, by count, from how many n-grams have a count of 1 to 4. Small texts need bounds."""
    times = np.arange(1, 4)
    estimates = times - (times + 1) * seen[0] / (seen[0] + 2 * seen[1]) * seen[1:] / seen[:3]
    return np.array([0, *np.clip(estimates, 0.1 * times, 0.95 * times)])
