"""A prepared corpus on disk: an index of utterances, to which units and front ends add their arrays."""

import hashlib
import json
import zlib
from array import array
from collections.abc import Container, Iterable, Iterator
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, BinaryIO, Self, TypeVar

import numpy as np

from kospeech.audio.io.locator import AudioLocator, PcmFormat
from kospeech.audio.io.reading import SAMPLE_RATE, AudioSettings, read_audio
from kospeech.data.store.base import REJECTED, BaseStore, read_header, short_hash
from kospeech.data.store.folder import StoreFolder, explain_damage
from kospeech.data.store.ragged import narrowed, read_arrays, write_arrays
from kospeech.errors import KospeechError, UnusableUtterance, suggest
from kospeech.files.outputs import json_records
from kospeech.files.writing import atomic_write, json_line, write_text
from kospeech.text.notation import NotationSettings, is_altered_by_notation

N = TypeVar("N", bound=NotationSettings)

FORMAT = "kospeech-store"
VERSION = 1

HEADER = "store.json"
MANIFEST = "manifest.jsonl"
FLAGGED = "flagged.jsonl"
INDEX = "index.npz"
FILES = [MANIFEST, REJECTED, FLAGGED, INDEX]
AUTO_NOTATION_SINCE = 4
"""Earlier readers decided nothing, so for their stores `auto` stands for the defaults of that time."""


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
        place = {name: getattr(self.audio, name) for name in ("member", "channel", "start", "end", "track")}
        place["pcm"] = self.audio.pcm and self.audio.pcm._asdict()
        place["plain"] = record.pop("plain") or None
        return record | {"audio": self.audio.file} | {k: v for k, v in place.items() if v is not None}

    @classmethod
    def from_json(cls, record: dict[str, Any]) -> Self:
        place = {name: record.pop(name, None) for name in ("member", "channel", "start", "end", "track")}
        pcm = PcmFormat(**record.pop("pcm")) if "pcm" in record else None
        audio = AudioLocator(record.pop("audio"), **place, pcm=pcm)
        return cls(audio=audio, **record)


@dataclass(frozen=True)
class Origin:
    """How a store was made."""

    key: str
    """Changes whenever the source or the settings do."""
    sources: list[str]
    reading: dict[str, Any]
    """The data settings that decide which utterances there are, and their splits."""
    layouts: list[str]
    notes: list[str]
    notation: dict[str, Any]
    audio: dict[str, Any]
    drawn_splits: list[str]
    """Those that the source did not have, and that were drawn from its training split."""
    pronunciation_only: bool
    """Whether some transcripts hold only the pronunciation side."""
    rejected: dict[str, int]
    """Counts by split. Those of no known split are under the empty name."""
    reader: int = 1
    """The revision of the readers that made its labels."""
    signature: str | None = None
    """That of the source's files."""
    rejected_share: float = 0.0
    """Of the seconds of audio."""
    rejected_seconds: float = 0.0
    drafts: dict[str, int] = field(default_factory=dict)
    """By split, the labels that a model wrote and nobody has edited."""
    source_names: list[str] = field(default_factory=list)
    """Those of the sources that gave transcripts."""
    plain_rows: int = 0
    knows_pair_order: bool = False
    """Whether the catalogue or the digits gave a source's order, so that all now have that of `notation`."""


class Store(BaseStore):
    """Holds only a few numbers an utterance in memory, and reads lines of the manifest on demand."""

    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        header = read_header(folder / HEADER, FORMAT, VERSION)
        with explain_damage(folder / HEADER):
            self.origin = Origin(**header["origin"])
            self.audio = AudioSettings(**self.origin.audio)
            self.splits: list[str] = header["splits"]
            self.fingerprint = header["fingerprint"]
        self.sources, self.key, self.reader = self.origin.sources, self.origin.key, self.origin.reader
        index = read_arrays(folder / INDEX, ("samples", "splits", "lines", "ids", "id_offsets"))
        self.stamps = index.get("stamps")
        """Of the file that each row's sound came from. Not every store has them."""
        self._sources = index.get("sources") if self.origin.source_names else None
        self._checksums, self._digests = index.get("checksums"), index.get("digests")
        self.samples, self._splits, self._lines = index["samples"], index["splits"], index["lines"]
        self._ids, self._id_offsets = index["ids"], narrowed(index["id_offsets"])
        self._left_out = np.zeros(0, int)
        manifest = folder / MANIFEST
        if not manifest.is_file() or manifest.stat().st_size != self._lines[-1]:
            raise KospeechError(f"{manifest} is missing or was edited. Prepare the corpus into a new folder.")

    @staticmethod
    def place(folder: Path) -> StoreFolder:
        return StoreFolder(folder, HEADER, lambda header: FILES)

    def __len__(self) -> int:
        return len(self.samples)

    @property
    def test_splits(self) -> list[str]:
        return [split for split in self.splits if split not in ("train", "dev")]

    @property
    def is_plain(self) -> bool:
        """Whether all its transcripts were prepared as ordinary writing."""
        return self.notation(NotationSettings()).notation == "plain"

    def notation(self, asked: N) -> N:
        """How its transcripts are read under `asked`. It stays `auto` only if some are plain and some not."""
        origin, own = self.origin, NotationSettings(**self.origin.notation)
        if self.reader < AUTO_NOTATION_SINCE:
            asked = asked.without_auto()
        if own.notation == "plain" or (asked.notation == "auto" and origin.plain_rows == len(self)):
            asked = asked.for_plain_text()
        order = own.order if asked.pair_order == "auto" or origin.knows_pair_order else asked.order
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
        return np.zeros(len(rows), int) if self._sources is None else self._sources[rows]

    def source_name(self, row: int) -> str:
        """Empty in a store that did not record it."""
        return "" if self._sources is None else self.origin.source_names[self._sources[row]]

    def test_ids_hash(self) -> str:
        """Recognises a corpus by its test splits, whatever share of the rest was taken."""
        return short_hash([[self.id(row) for row in self.prepared_rows(split)] for split in self.test_splits])

    def drawn_test_ids(self) -> set[str]:
        is_drawn = "test" in self.origin.drawn_splits
        return set(map(self.id, self.prepared_rows("test").tolist())) if is_drawn else set()

    def hours(self, split: str) -> float:
        return float(self.samples[self.rows(split)].sum() / SAMPLE_RATE / 3600)

    def id(self, row: int) -> str:
        return str(
            self._ids[self._id_offsets[row] : self._id_offsets[row + 1]].data, "utf-8", "surrogatepass"
        )

    def entry(self, row: int) -> StoredUtterance:
        with explain_damage(self.folder / MANIFEST), (self.folder / MANIFEST).open("rb") as file:
            file.seek(self._lines[row])
            return self._parse(row, file)

    def entries(self) -> Iterator[StoredUtterance]:
        with explain_damage(self.folder / MANIFEST), (self.folder / MANIFEST).open("rb") as file:
            yield from (self._parse(row, file) for row in range(len(self)))

    def _parse(self, row: int, file: BinaryIO) -> StoredUtterance:
        line = file.read(self._lines[row + 1] - self._lines[row])
        if self._checksums is not None and zlib.crc32(line) != self._checksums[row]:
            raise ValueError("it fails its checksum")
        return StoredUtterance.from_json(json.loads(line))

    def digests(self, rows: np.ndarray) -> np.ndarray:
        """Those of the sound of `rows`, as numbers."""
        if self._digests is None:
            self._digests = _as_numbers(entry.digest for entry in self.entries())
        return self._digests[rows]

    def source_files(self) -> set[Path]:
        return set(map(Path, {entry.audio.file for entry in self.entries()}))

    def rejections(self) -> list[dict[str, Any]]:
        with explain_damage(self.folder / REJECTED):
            return list(json_records(self.folder / REJECTED))

    def read_audio(self, row: int) -> np.ndarray:
        entry = self.entry(row)
        try:
            return read_audio(entry.audio, self.audio)
        except UnusableUtterance as problem:
            detail = f"{entry.audio}: {problem.detail}" if problem.detail else str(entry.audio)
            raise UnusableUtterance(problem.reason, detail) from None


def write_store(
    folder: Path,
    entries: Iterable[StoredUtterance],
    origin: Origin,
    stamps: Iterable[str],
    sources: Iterable[int] = (),
) -> None:
    """Write the manifest and its index, and last the header, which marks the store as whole."""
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
        "stamps": _as_numbers(stamps),
        "sources": np.fromiter(sources, np.int32),
    }
    write_arrays(folder / INDEX, index)
    header = {"format": FORMAT, "version": VERSION, "fingerprint": fingerprint.hexdigest(), "splits": splits}
    write_text(folder / HEADER, json.dumps(header | {"origin": asdict(origin)}, ensure_ascii=False, indent=1))


def _as_numbers(hashes: Iterable[str]) -> np.ndarray:
    """From 16 hexadecimal digits each."""
    return np.frombuffer(bytes.fromhex("".join(hashes)), "<i8")
