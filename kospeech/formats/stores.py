"""The formats of prepared stores: their headers, their indexes, and their folders of arrays.

Version 1 gained fields without a new number, so each migration from it fills in whatever a store lacks. An
index has a version of its own, because a new folder of arrays can be added to an old store.
"""

import hashlib
import json
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np

from kospeech.errors import KospeechError
from kospeech.files.outputs import head_of
from kospeech.files.writing import atomic_write
from kospeech.formats.versions import Format, Record

MANIFEST, REJECTED, FLAGGED, INDEX = "manifest.jsonl", "rejected.jsonl", "flagged.jsonl", "index.npz"
SPEECH_FILES = [MANIFEST, REJECTED, FLAGGED, INDEX]
PAIR_IDS = "train.npz"
ARRAY_INDEXES = {INDEX: {"shards", "offsets", "step"}, PAIR_IDS: {"source_lengths", "target_lengths"}}
"""The file that makes each kind of folder of arrays whole, and some of what it holds."""
UNFINISHED = "unfinished.txt"
"""Marks a folder that is being prepared. It holds the key of that work, and the names of its files."""
OWNER = ".kospeech"
"""In each folder of arrays, it holds that folder's name."""
UNKNOWN = 0
"""In place of a row's checksum or stamp."""


def _speech_store_2(header: Record) -> Record:
    origin: Record = {"reader": 1, "signature": None, "drafts": {}, "source_names": [], "plain_rows": 0}
    origin |= {"rejected_share": 0.0, "rejected_seconds": 0.0, "knows_pair_order": False} | header["origin"]
    # The first three revisions of the readers decided nothing, so `auto` is the default of their time.
    order = origin["notation"]["pair_order"] if origin["reader"] > 3 else "auto"
    origin["default_pair_order"] = "spelling_first" if order == "auto" else order
    return header | {"origin": origin, "files": SPEECH_FILES}


def _pair_store_2(header: Record) -> Record:
    """The first stores wrote their header before their files, with no key until they were whole."""
    lacking = {"reader": 1, "settings": {}, "drawn_splits": [], "rejected": {}}
    origin = {name: header.get(name, value) for name, value in lacking.items()}
    origin |= {"key": header["key"] or "", "sources": header["sources"]}
    sizes, fingerprint = header.get("sizes", {}), header.get("fingerprint", "")
    return {"fingerprint": fingerprint, "sizes": sizes, "origin": origin, "files": pair_files(sizes)}


def _row_index_2(index: Record) -> Record:
    if "digests" not in index:
        with explain_damage(manifest := index["path"].with_name(MANIFEST)), manifest.open("rb") as file:
            digests = bytes.fromhex("".join(json.loads(line)["digest"] for line in file))
        index["digests"] = np.frombuffer(digests, "<i8")
    unknown = np.broadcast_to(UNKNOWN, len(index["samples"]))
    return {"checksums": unknown, "stamps": unknown, "sources": unknown} | index


def _array_index_2(index: Record) -> Record:
    return {"checksums": np.broadcast_to(UNKNOWN, len(index["lengths"]))} | index


SPEECH_STORE = Format("store", (_speech_store_2,))
PAIR_STORE = Format("pairs", (_pair_store_2,))
ROW_INDEX = Format("index", (_row_index_2,))
ARRAY_INDEX = Format("array", (_array_index_2,))


def pair_files(splits: Iterable[str]) -> list[str]:
    return [REJECTED, *(f"{split}.jsonl" for split in splits)]


def short_hash(*values: Any) -> str:
    """A name for JSON values that changes when they do."""
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()[:12]


def source_key(sources: list[str], signature: object, settings: object, reader: int) -> str:
    """What a cache is known by. It begins with 1 in every version, so that old caches are still found."""
    return short_hash(1, sources, signature, settings, *([reader] if reader > 1 else []))


def read_header(path: Path, kind: Format) -> Record:
    with explain_damage(path):
        header = json.loads(path.read_bytes())
    if not kind.is_of(header):
        raise KospeechError(f"{path} was not written by kospeech. Point at a corpus or a prepared folder.")
    return kind.current(header, path)


def read_index(path: Path, kind: Format) -> Record:
    arrays = read_arrays(path)
    return kind.current(arrays | {"version": int(arrays.get("version", 1)), "path": path}, path)


def read_arrays(path: Path) -> Record:
    try:
        with np.load(path, allow_pickle=False) as arrays:
            return dict(arrays)
    except MemoryError:
        raise
    except Exception as error:  # NumPy and zipfile have many ways to say that a file is damaged.
        raise KospeechError(f"{path} is damaged ({error}). Delete its folder and prepare it again.") from None


def write_arrays(path: Path, arrays: Record) -> None:
    with atomic_write(path) as file:
        np.savez(file, **arrays)


def read_unfinished(folder: Path) -> list[str]:
    """The key and then the files of an interrupted build in `folder`, or nothing."""
    with suppress(OSError, ValueError):
        key, *files = head_of(folder / UNFINISHED, 1 << 16).decode().split("\n")
        if re.fullmatch("[0-9a-f]{12}", key):
            return [key, *(files or [REJECTED])]  # The first builds wrote the key alone, and this one file.
    return []


def holds_our_arrays(folder: Path) -> bool:
    """By its `OWNER`. The first folders of arrays had none, and are known by their index."""
    with suppress(OSError):
        return head_of(folder / OWNER) == folder.name.encode()
    for name, keys in ARRAY_INDEXES.items():
        with suppress(KospeechError):
            return keys <= read_arrays(folder / name).keys()
    return False


@contextmanager
def explain_damage(path: Path, remedy: str = "Prepare the corpus into a new folder.") -> Iterator[None]:
    """Turn a failure to read or parse one of a store's own files into a message."""
    try:
        yield
    except (OSError, ValueError, TypeError, LookupError, AttributeError, RecursionError) as error:
        cause = getattr(error, "strerror", None) or "it is damaged or was edited"
        raise KospeechError(f"Cannot read {path}: {cause}. {remedy}") from None
