"""A prepared corpus on disk: an index of utterances, to which units and front ends add their arrays."""

import hashlib
import json
import zlib
from array import array
from collections.abc import Container, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self, TypeVar

import numpy as np

from kospeech.audio.io.locator import AudioLocator, PcmFormat
from kospeech.audio.io.reading import SAMPLE_RATE, AudioSettings, read_audio
from kospeech.data.store.base import BaseOrigin, BaseStore
from kospeech.data.store.ragged import narrowed
from kospeech.errors import KospeechError, UnusableUtterance, suggest
from kospeech.files.writing import atomic_write, json_line
from kospeech.formats import stores
from kospeech.formats.stores import INDEX, MANIFEST, REJECTED, explain_damage
from kospeech.text.notation import NotationSettings, is_altered_by_notation

N = TypeVar("N", bound=NotationSettings)
_PLACE = "member", "channel", "start", "end", "track"


@dataclass(frozen=True, slots=True)
class StoredUtterance:
    """One line of the manifest."""

    id: str
    split: str
    audio: AudioLocator
    duration: float
    raw_text: str
    text: str
    speaker: str | None
    digest: str
    """Of the decoded samples, so the same sound has the same digest in any file."""
    plain: bool = False
    """Whether `text.notation=auto` found its source to be ordinary writing."""

    def is_plain_under(self, notation: NotationSettings) -> bool:
        return self.plain and notation.notation == "auto"

    def to_json(self) -> dict[str, Any]:
        record = {name: getattr(self, name) for name in self.__slots__}
        place = {name: getattr(self.audio, name) for name in _PLACE}
        place["pcm"] = self.audio.pcm and self.audio.pcm._asdict()
        place["plain"] = record.pop("plain") or None
        return record | {"audio": self.audio.file} | {k: v for k, v in place.items() if v is not None}

    @classmethod
    def from_json(cls, record: dict[str, Any]) -> Self:
        place = {name: record.pop(name, None) for name in _PLACE}
        pcm = PcmFormat(**record.pop("pcm")) if "pcm" in record else None
        audio = AudioLocator(record.pop("audio"), **place, pcm=pcm)
        return cls(audio=audio, **record)


@dataclass(frozen=True, kw_only=True)
class Origin(BaseOrigin):
    reading: dict[str, Any]
    """The data settings that decide which utterances there are, and their splits."""
    notation: dict[str, Any]
    audio: dict[str, Any]
    signature: str | None
    """That of the source's files. Where it is not known, it is only within the key."""
    layouts: list[str]
    notes: list[str]
    pronunciation_only: bool
    """Whether some transcripts hold only the pronunciation side."""
    rejected_seconds: float
    rejected_share: float
    """Of the seconds of audio."""
    drafts: dict[str, int]
    """By split, the labels that a model wrote and nobody has edited."""
    source_names: list[str]
    """Those of the sources that gave transcripts, where they are known."""
    plain_rows: int
    knows_pair_order: bool
    """Whether the catalogue or the digits gave a source's order, so that all now have the default one."""
    default_pair_order: str
    """What `text.pair_order=auto` stands for."""


class Store(BaseStore):
    """Holds only a few numbers an utterance in memory, and reads lines of the manifest on demand."""

    FORMAT, HEADER = stores.SPEECH_STORE, "store.json"
    origin: Origin

    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        index, manifest = stores.read_index(folder / INDEX, stores.ROW_INDEX), folder / MANIFEST
        with explain_damage(folder / INDEX):
            self.samples, self._splits, self._sources = index["samples"], index["splits"], index["sources"]
            self._lines, self._checksums, self._digests = index["lines"], index["checksums"], index["digests"]
            self._ids, self._id_offsets = index["ids"], narrowed(index["id_offsets"])
            self.stamps = index["stamps"]
            """Of the file that each row's sound came from."""
        self._left_out = np.zeros(0, int)
        if not manifest.is_file() or manifest.stat().st_size != self._lines[-1]:
            raise KospeechError(f"{manifest} is missing or was edited. Prepare the corpus into a new folder.")

    def _read_header(self, header: dict[str, Any]) -> None:
        self.origin = Origin(**header["origin"])
        self.audio = AudioSettings(**self.origin.audio)
        self.splits: list[str] = header["splits"]

    def __len__(self) -> int:
        return len(self.samples)

    @property
    def test_splits(self) -> list[str]:
        return [split for split in self.splits if split not in ("train", "dev")]

    def notation(self, asked: N) -> N:
        """How its transcripts are read under `asked`. It stays `auto` only if some are plain and some not."""
        origin, is_all_plain = self.origin, self.origin.plain_rows == len(self)
        if origin.notation["notation"] == "plain" or (asked.notation == "auto" and is_all_plain):
            asked = asked.for_plain_text()
        is_decided = asked.pair_order == "auto" or origin.knows_pair_order
        order = origin.default_pair_order if is_decided else asked.order
        notation = asked.notation if origin.plain_rows else asked.side
        return asked.model_copy(update={"notation": notation, "pair_order": order})

    def leave_out(self, ids: Container[str]) -> list[str]:
        """Take these clips out of `rows`. Returns those that it has."""
        self._left_out = np.flatnonzero([self.id(row) in ids for row in range(len(self))])
        return list(map(self.id, self._left_out.tolist()))

    def rows(self, split: str) -> np.ndarray:
        rows = self.prepared_rows(split)
        return rows[~np.isin(rows, self._left_out)]

    def prepared_rows(self, split: str) -> np.ndarray:
        """With those that were left out, for whatever must not depend on that."""
        if split not in self.splits:
            raise KospeechError(f"{self.folder} has no split '{split}'. {suggest(split, self.splits)}")
        return np.flatnonzero(self._splits == self.splits.index(split))

    def source_numbers(self, rows: np.ndarray) -> np.ndarray:
        """Places in `origin.source_names`."""
        return self._sources[rows]

    def source_name(self, row: int) -> str:
        """Empty in a store that did not record it."""
        return self.origin.source_names[self._sources[row]] if self.origin.source_names else ""

    def test_ids_hash(self) -> str:
        """Recognises a corpus by its test splits, whatever share of the rest was taken."""
        return stores.short_hash([list(map(self.id, self.prepared_rows(one))) for one in self.test_splits])

    def drawn_test_ids(self) -> set[str]:
        is_drawn = "test" in self.origin.drawn_splits
        return set(map(self.id, self.prepared_rows("test").tolist())) if is_drawn else set()

    def hours(self, split: str) -> float:
        return float(self.samples[self.rows(split)].sum() / SAMPLE_RATE / 3600)

    def id(self, row: int) -> str:
        start, end = self._id_offsets[row], self._id_offsets[row + 1]
        return str(self._ids[start:end].data, "utf-8", "surrogatepass")

    def entry(self, row: int) -> StoredUtterance:
        (entry,) = self.entries([row])
        return entry

    def entries(self, rows: Iterable[int] | None = None) -> Iterator[StoredUtterance]:
        """Those of `rows`, or else all."""
        with explain_damage(self.folder / MANIFEST), (self.folder / MANIFEST).open("rb") as file:
            for row in range(len(self)) if rows is None else rows:
                file.seek(self._lines[row])
                line = file.read(self._lines[row + 1] - self._lines[row])
                if int(self._checksums[row]) not in (zlib.crc32(line), stores.UNKNOWN):
                    raise ValueError("it fails its checksum")
                yield StoredUtterance.from_json(json.loads(line))

    def some_entries(self, most: int) -> Iterator[StoredUtterance]:
        """Spread evenly over the store."""
        return self.entries(range(0, len(self), len(self) // most + 1))

    def digests(self, rows: np.ndarray) -> np.ndarray:
        """Those of the sound of `rows`, as numbers."""
        return self._digests[rows]

    def source_files(self) -> set[Path]:
        return set(map(Path, {entry.audio.file for entry in self.entries()}))

    def rejections(self) -> list[dict[str, Any]]:
        with explain_damage(self.folder / REJECTED):
            return list(map(json.loads, (self.folder / REJECTED).read_bytes().splitlines()))

    def read_audio(self, row: int) -> np.ndarray:
        entry = self.entry(row)
        try:
            return read_audio(entry.audio, self.audio)
        except UnusableUtterance as problem:
            detail = f"{entry.audio}: {problem.detail}" if problem.detail else str(entry.audio)
            raise UnusableUtterance(problem.reason, detail) from None


def write_store(
    folder: Path, entries: Iterable[StoredUtterance], origin: Origin, stamps: np.ndarray, sources: list[int]
) -> None:
    """For each entry, `stamps` has that of its file, and `sources` its place in `origin.source_names`."""
    samples, line_sizes, checksums, id_sizes, split_numbers = (array("q") for _ in range(5))
    ids, digests, fingerprint, seen = bytearray(), bytearray(), hashlib.sha256(), dict[str, int]()
    with atomic_write(folder / MANIFEST) as file:
        for entry in entries:
            line_sizes.append(file.write(line := json_line(entry.to_json())))
            checksums.append(zlib.crc32(line))
            samples.append(round(entry.duration * SAMPLE_RATE))
            split_numbers.append(seen.setdefault(entry.split, len(seen)))
            id_sizes.append(len(name := entry.id.encode("utf-8", "surrogatepass")))
            ids += name
            digests += bytes.fromhex(entry.digest)
            fingerprint.update(json_line([entry.id, entry.split, entry.raw_text, entry.digest]))
            if entry.plain and is_altered_by_notation(entry.raw_text):
                fingerprint.update(b"plain")
    splits = sorted(seen, key=lambda name: (name != "train", name != "dev", name))
    index = {
        "samples": np.array(samples),
        "splits": np.array(list(map(splits.index, seen)), np.int32)[split_numbers],
        "lines": np.append(0, np.cumsum(line_sizes)),
        "ids": np.frombuffer(ids, np.uint8),
        "id_offsets": np.append(0, np.cumsum(id_sizes)),
        "checksums": np.array(checksums).astype(np.uint32),
        "digests": np.frombuffer(digests, "<i8"),
        "stamps": stamps,
        "sources": np.array(sources, np.int32),
    }
    stores.write_arrays(folder / INDEX, stores.ROW_INDEX.stamp | index)
    fields = {"fingerprint": fingerprint.hexdigest(), "splits": splits}
    Store.write_header(folder, origin, stores.SPEECH_FILES, fields)
