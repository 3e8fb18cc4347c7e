"""Hugging Face's parquet files, seen as archives of the clips in their `audio` column."""

import bisect
import itertools
import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from kospeech.errors import KospeechError
from kospeech.files.names import suffix_of, tidy_path

AUDIO = "audio"
_SUFFIXES = ".wav", ".flac", ".ogg", ".opus", ".mp3", ".m4a", ".pcm"
"""Any other name gets .wav added. A clip's format is known by its header."""
_last = threading.local()
"""Parquet is read a group of rows at a time, and a thread's next clip is likely in the same one."""


class ParquetClips:
    """Has no members if the file holds only the paths of its clips."""

    def __init__(self, path: Path) -> None:
        self.path = path
        with self._opened() as file:
            sizes = (file.metadata.row_group(group).num_rows for group in range(file.num_row_groups))
            self._firsts = [0, *itertools.accumulate(sizes)]
            leaves = {file.schema.column(number).path for number in range(len(file.schema))}
            self._has_paths = f"{AUDIO}.path" in leaves
            groups = (_clips(file, group) for group in range(file.num_row_groups))
            has_clips = f"{AUDIO}.bytes" in leaves and any(one.null_count < len(one) for one in groups)
            paths = _paths(file) if has_clips and self._has_paths else [""] * self._firsts[-1]
        names = [tidy_path(name).rpartition("/")[2] for name in paths] if has_clips else []
        counts = Counter(names)
        self._rows = {
            (name if name and counts[name] == 1 else f"{path.stem}-{row}-{name}".rstrip("-"))
            + ("" if suffix_of(name) in _SUFFIXES else ".wav"): row
            for row, name in enumerate(names)
        }

    def __iter__(self) -> Iterator[str]:
        """In the order of the rows."""
        return iter(self._rows)

    def size(self, name: str) -> int:
        return len(self.read(name))

    def read(self, name: str, max_bytes: int | None = None) -> bytes:
        if name not in self._rows:
            raise KospeechError(f"{self.path} holds no {name}. Prepare the corpus again.")
        group = bisect.bisect_right(self._firsts, row := self._rows[name]) - 1
        if getattr(_last, "key", None) != (self, group):
            with self._opened() as file:
                _last.clips, _last.key = _clips(file, group), (self, group)
        return (_last.clips[row - self._firsts[group]].as_py() or b"")[:max_bytes]

    def records(self) -> list[dict[str, Any]]:
        """The columns of text and of numbers. `audio` gives the member's name, or else the clip's path."""
        import pyarrow.types as kinds

        with self._opened() as file:
            tests = kinds.is_string, kinds.is_large_string, kinds.is_integer, kinds.is_floating
            types = {
                one.name: one.type.value_type if kinds.is_dictionary(one.type) else one.type
                for one in file.schema_arrow
            }
            plain = [name for name, kind in types.items() if any(test(kind) for test in tests)]
            if AUDIO in types and AUDIO not in plain and not (self._rows or self._has_paths):
                raise KospeechError(
                    f"{self.path}: its audio is {types[AUDIO]}, where bytes and a path are needed."
                )
            records = file.read(plain).to_pylist() or [{} for _ in range(self._firsts[-1])]
            names = [f"{self.path.name}/{name}" for name in self] or (_paths(file) if self._has_paths else [])
        for record, name in zip(records, names, strict=False):
            record["audio_filepath"] = name
        return records

    @contextmanager
    def _opened(self) -> Iterator[Any]:
        import pyarrow.parquet

        try:
            with self.path.open("rb") as file:
                yield pyarrow.parquet.ParquetFile(file)
        except (pyarrow.ArrowException, OSError, IndexError) as error:
            raise KospeechError(f"Cannot read {self.path} as parquet ({error}). Fetch it again.") from None


def _clips(file: Any, group: int) -> Any:
    return file.read_row_group(group, [f"{AUDIO}.bytes"]).flatten().column(0)


def _paths(file: Any) -> list[str]:
    return [path or "" for path in file.read([f"{AUDIO}.path"]).flatten().column(0).to_pylist()]
