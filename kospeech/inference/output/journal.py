"""What lets `transcribe` and `align` go on after a stop, without mixing the text of two models."""

import hashlib
import json
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from kospeech.audio.io.reading import SAMPLE_RATE
from kospeech.config import flatten
from kospeech.console import say
from kospeech.files.writing import append_json_lines, appended_records
from kospeech.hub import is_hub_name
from kospeech.inference.backends.backend import Backend
from kospeech.inference.recognizer import Recognizer
from kospeech.inference.transcript import Alternative, Segment, Word
from kospeech.tensors import fill_batches, longest_first

Method = dict[str, Any]
"""All that decides the text of a recording, by the name under which a user gives it."""

_MODEL_FILES = ".pt", ".bin", ".onnx", ".safetensors", "config.json"


def method_of(checkpoint: Path, recognizer: Recognizer) -> Method:
    """A file counts by its content, because a run saves new weights under the same name."""
    sections = {"decode": recognizer.backend.settings.plain(), "audio": recognizer.audio.model_dump()}
    settings = dict(flatten(sections))
    del settings["decode.batch_seconds"]  # It is lowered when memory has run out, and changes no text.
    for key in ("decode.lm", "decode.hotwords"):
        if settings[key]:
            settings[key] = content_digest(Path(settings[key]))
    return {"--checkpoint": content_digest(checkpoint), **settings}


def content_digest(path: Path) -> str:
    """Of a file, or of the model in a folder. One from the hub is known by its name and its revision."""
    path, digest = path.expanduser(), hashlib.sha256()
    files = [path, *sorted(one for one in path.glob("*") if one.name.endswith(_MODEL_FILES))]
    if not path.exists():
        digest.update(os.fsencode(f"{path} {_revision(path.as_posix())}"))
    for file in filter(Path.is_file, files):
        with file.open("rb") as content:
            digest.update(hashlib.file_digest(content, "sha256").digest())
    return digest.hexdigest()[:16]


def _revision(name: str) -> str:
    with suppress(ImportError, ValueError):
        from huggingface_hub import try_to_load_from_cache

        if is_hub_name(name) and isinstance(config := try_to_load_from_cache(name, "config.json"), str):
            return Path(config).parent.name
    return ""


class Journal(Backend):
    """Stands in for a recogniser's back end, and has it decode only what is not noted in a hidden file.

    That lies beside `output`, which can so wait until it is whole. A piece is known by its samples and the
    `method`.
    """

    def __init__(self, recognizer: Recognizer, method: Method, output: Path) -> None:
        backend, recognizer.backend = recognizer.backend, self
        super().__init__(backend.settings, backend.max_seconds, backend.can)
        self.seconds_at_once, self.wants_long_pieces = backend.seconds_at_once, backend.wants_long_pieces
        self.on_decoded: Callable[[float], None] = lambda seconds: None
        self._backend, self._path = backend, output.with_name(f".{output.name}.kospeech.journal")
        self._method = hashlib.sha256(json.dumps(method, sort_keys=True).encode()).hexdigest()[:16]
        self._noted = dict(self._read())
        if self._noted:
            say(f"Going on from the {len(self._noted):,} piece(s) of speech that {self._path} holds.")

    def decode(self, clips: Sequence[np.ndarray], nbest: int = 1) -> list[Segment]:
        keys = [f"{hashlib.sha256(clip.tobytes()).hexdigest()[:24]} {nbest}" for clip in clips]
        segments = {key: self._noted[key] for key in keys if key in self._noted}
        lengths = np.array([len(clip) for clip in clips])
        most = int(self.settings.batch_seconds * SAMPLE_RATE)
        for rows in fill_batches(longest_first(lengths), lengths, most):
            if new := {keys[row]: clips[row] for row in rows if keys[row] not in segments}:
                decoded = dict(zip(new, self._backend.decode(list(new.values()), nbest), strict=True))
                notes = ({"method": self._method, "piece": key, **asdict(decoded[key])} for key in new)
                append_json_lines(self._path, notes)
                segments |= decoded
            self.on_decoded(lengths[rows].sum() / SAMPLE_RATE)
        return [segments[key] for key in keys]

    def discard(self) -> None:
        self._path.unlink(missing_ok=True)

    def _read(self) -> Iterator[tuple[str, Segment]]:
        for note in appended_records(self._path):
            with suppress(LookupError, TypeError):  # Another version may have written it.
                if note.pop("method") == self._method:
                    note["words"] = [Word(**word) for word in note["words"]]
                    note["alternatives"] = [Alternative(**one) for one in note["alternatives"]]
                    yield note.pop("piece"), Segment(**note)
