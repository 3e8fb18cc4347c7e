"""A prepared corpus on disk: an index of utterances, to which units and front ends add their arrays."""

import hashlib
import json
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np

from kospeech.audio.locator import AudioLocator
from kospeech.audio.reading import SAMPLE_RATE, AudioSettings, read_audio
from kospeech.data.ragged import read_arrays
from kospeech.errors import KospeechError, suggest
from kospeech.files.writing import atomic_write, json_line, write_text

FORMAT = "kospeech-store"
VERSION = 1

HEADER = "store.json"
MANIFEST = "manifest.jsonl"
REJECTED = "rejected.jsonl"
FLAGGED = "flagged.jsonl"
INDEX = "index.npz"
FILES = HEADER, MANIFEST, REJECTED, FLAGGED, INDEX
"""The header is first, so that a store that is being deleted stops being one at once."""
WHOLE_CORPUS = "all"
"""In place of a split's name."""


@dataclass(frozen=True, slots=True)
class Entry:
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

    def to_json(self) -> dict[str, Any]:
        record = {name: getattr(self, name) for name in self.__slots__}
        place = {name: getattr(self.audio, name) for name in ("member", "channel", "start", "end")}
        return record | {"audio": self.audio.file} | {k: v for k, v in place.items() if v is not None}

    @classmethod
    def from_json(cls, record: dict[str, Any]) -> Self:
        place = (record.pop(name, None) for name in ("member", "channel", "start", "end"))
        audio = AudioLocator(record.pop("audio"), *place)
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


class Store:
    """Holds only a few numbers an utterance in memory, and reads lines of the manifest on demand."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        header = read_header(folder / HEADER, FORMAT, VERSION)
        self.origin = Origin(**header["origin"])
        self.fingerprint: str = header["fingerprint"]
        """Of the ids, splits, transcripts and sound, so it stays the same when files move."""
        self.splits: list[str] = header["splits"]
        self.audio = AudioSettings(**self.origin.audio)
        index = read_arrays(folder / INDEX)
        self.samples, self._splits, self._lines = index["samples"], index["splits"], index["lines"]
        self._ids, self._id_offsets = index["ids"].tobytes(), index["id_offsets"]
        manifest = folder / MANIFEST
        if not manifest.is_file() or manifest.stat().st_size != self._lines[-1]:
            raise KospeechError(f"{manifest} is missing or was edited. Prepare the corpus into a new folder.")

    def __len__(self) -> int:
        return len(self.samples)

    @property
    def test_splits(self) -> list[str]:
        return [split for split in self.splits if split not in ("train", "dev")]

    def rows(self, split: str) -> np.ndarray:
        if split not in self.splits:
            raise KospeechError(f"{self.folder} has no split '{split}'. {suggest(split, self.splits)}")
        return np.flatnonzero(self._splits == self.splits.index(split))

    def test_ids_hash(self) -> str:
        """Recognises a corpus by its test splits, whatever share of the rest was taken."""
        return short_hash([[self.id(row) for row in self.rows(split)] for split in self.test_splits])

    def hours(self, split: str) -> float:
        return float(self.samples[self.rows(split)].sum() / SAMPLE_RATE / 3600)

    def id(self, row: int) -> str:
        return self._ids[self._id_offsets[row] : self._id_offsets[row + 1]].decode("utf-8", "surrogatepass")

    def entry(self, row: int) -> Entry:
        with (self.folder / MANIFEST).open("rb") as file:
            file.seek(self._lines[row])
            return Entry.from_json(json.loads(file.readline()))

    def entries(self) -> Iterator[Entry]:
        with (self.folder / MANIFEST).open("rb") as file:
            yield from (Entry.from_json(json.loads(line)) for line in file)

    def rejections(self) -> list[dict[str, Any]]:
        with (self.folder / REJECTED).open("rb") as file:
            return [json.loads(line) for line in file]

    def read_audio(self, row: int) -> np.ndarray:
        return read_audio(self.entry(row).audio, self.audio)


def is_store(folder: Path) -> bool:
    return (folder / HEADER).is_file()


def write_store(folder: Path, entries: Sequence[Entry], origin: Origin) -> None:
    """Write the manifest and its index, and last the header, which marks the store as whole."""
    splits = sorted(
        {entry.split for entry in entries}, key=lambda name: (name != "train", name != "dev", name)
    )
    with atomic_write(folder / MANIFEST) as file:
        line_sizes = [file.write(json_line(entry.to_json())) for entry in entries]
    ids = [entry.id.encode("utf-8", "surrogatepass") for entry in entries]
    with atomic_write(folder / INDEX) as file:
        np.savez(
            file,
            samples=np.array([round(entry.duration * SAMPLE_RATE) for entry in entries], np.int64),
            splits=np.array([splits.index(entry.split) for entry in entries], np.int32),
            lines=np.cumsum([0, *line_sizes], dtype=np.int64),
            ids=np.frombuffer(b"".join(ids), np.uint8),
            id_offsets=np.cumsum([0, *map(len, ids)], dtype=np.int64),
        )
    fingerprint = hashlib.sha256()
    for entry in entries:
        fingerprint.update(json_line([entry.id, entry.split, entry.raw_text, entry.digest]))
    header = {"format": FORMAT, "version": VERSION, "fingerprint": fingerprint.hexdigest(), "splits": splits}
    write_text(folder / HEADER, json.dumps(header | {"origin": asdict(origin)}, ensure_ascii=False, indent=1))


def short_hash(*values: Any) -> str:
    """A name for JSON values that changes when they do."""
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()[:12]


def read_header(path: Path, kind: str, version: int) -> dict[str, Any]:
    try:
        header = json.loads(path.read_bytes())
    except (OSError, ValueError, RecursionError) as error:
        raise KospeechError(f"Cannot read {path} ({error}). Prepare the corpus into a new folder.") from None
    if not isinstance(header, dict) or header.get("format") != kind:
        raise KospeechError(f"{path} was not written by kospeech. Point at a corpus or a prepared folder.")
    if header.get("version") != version:
        raise KospeechError(
            f"{path} has format version {header.get('version')}, and this kospeech reads up to {version}. "
            "Upgrade kospeech, or prepare the corpus again."
        )
    return header
