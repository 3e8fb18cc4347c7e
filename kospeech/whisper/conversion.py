"""What is made from a Whisper at its first use, and kept in the user's cache: its pad and its int8 graphs."""

import hashlib
import os
import shutil
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from uuid import uuid4

import torch
from platformdirs import user_cache_path
from zlib_ng import zlib_ng

from kospeech.console import progress_bar, say, warn
from kospeech.errors import KospeechError
from kospeech.files.locking import locked
from kospeech.files.outputs import check_writable_folder
from kospeech.files.writing import explain_write_errors, partial_path
from kospeech.inference import ModelCard, SavedModel
from kospeech.models.model import whole_weights
from kospeech.whisper.int8.network import DECODER_GRAPH, ENCODER_GRAPH, MEMORY_GRAPH, Int8Whisper
from kospeech.whisper.library import weight_files
from kospeech.whisper.model import Whisper
from kospeech.whisper.pad import Pad
from kospeech.whisper.pad_encoding import encode_pads
from kospeech.whisper.pretrained import published_weights

REVISION = 6
"""Raise it when the same weights are converted differently."""


class Conversion:
    def __init__(self, card: ModelCard, saved: SavedModel) -> None:
        self._card, self._saved = card, saved
        self._settings: Whisper.Settings = card.model  # type: ignore[assignment]
        if saved.weights:
            sources = [saved.path]
            version = [
                zlib_ng.crc32(one.flatten().view(torch.uint8).numpy()) for one in saved.weights.values()
            ]
        else:
            sources = weight_files(self._settings.pretrained)
            version = [
                number for file in sources for number in (file.stat().st_size, file.stat().st_mtime_ns)
            ]
        self._model_folder = self._cache() / _digest([file.resolve() for file in sources])
        self._version = _digest([REVISION, version, self._settings.shape, self._settings.base_hash])

    @cached_property
    def network(self) -> Whisper:
        if self._saved.weights:
            weights = whole_weights({"model": self._settings.plain()}, self._saved.weights)
        else:
            weights = published_weights(self._settings.pretrained)
        return Whisper.holding(weights, self._settings, len(self._card.tokenizer))

    def pads(self) -> tuple[Pad, Pad]:
        """That of the encoder, and that of the decoder."""
        path = self._made("pad", self._write_pads) / "pads.pt"
        try:
            encoder, decoder = torch.load(path, weights_only=True)
        except Exception as error:  # A damaged file can fail in any way.
            raise KospeechError(f"Cannot load {path} ({error}). Delete {self._model_folder}.") from None
        return Pad(*encoder), Pad(*decoder)

    def int8_network(self) -> Int8Whisper:
        pads = self.pads()
        folder = self._made("graphs", lambda folder: self._write_graphs(folder, *pads))
        return Int8Whisper(folder, self._settings.shape, *pads)

    def _write_pads(self, folder: Path) -> None:
        with progress_bar("Encoding the pad", self._settings.shape.encoder_layers) as advance:
            pads = encode_pads(self.network.encoder, self.network.decoder, self._card.tokenizer, advance)
        with (folder / "pads.pt").open("wb") as file:
            torch.save(list(map(tuple, pads)), file)

    def _write_graphs(self, folder: Path, encoder_pad: Pad, decoder_pad: Pad) -> None:
        from kospeech.whisper.int8.graphs import write_decoder, write_encoder, write_memory

        shape, weights = self._settings.shape, self.network.standard_weights()
        with progress_bar("Rounding the layers", shape.encoder_layers + shape.decoder_layers) as advance:
            write_encoder(folder / ENCODER_GRAPH, weights, shape, encoder_pad, advance)
            write_memory(folder / MEMORY_GRAPH, weights, shape)
            write_decoder(folder / DECODER_GRAPH, weights, shape, decoder_pad, advance)

    def _made(self, part: str, write: Callable[[Path], None]) -> Path:
        """The folder of `part`, which is there only once it is whole. Those of earlier weights then go."""
        folder = self._model_folder / self._version / part
        if folder.is_dir():
            return folder
        waiting = f"Waiting for another process to convert {self._saved.path}"
        with locked(self._model_folder, lambda: say(waiting)), explain_write_errors(folder):
            if not folder.is_dir():
                say(f"Making the {part} of {self._saved.path}, to be kept in {self._model_folder}")
                for stale in {*self._model_folder.glob("*/"), partial_path(folder)} - {folder.parent}:
                    with suppress(OSError):  # Renamed first, so that a kill leaves nothing that looks whole.
                        shutil.rmtree(stale.rename(self._model_folder / uuid4().hex))
                partial_path(folder).mkdir(parents=True)
                write(partial_path(folder))
                for path in partial_path(folder).iterdir():
                    with path.open("r+b") as file:
                        os.fsync(file.fileno())
                partial_path(folder).rename(folder)
        return folder

    def _cache(self) -> Path:
        folder = Path(os.environ.get("KOSPEECH_CACHE") or user_cache_path("kospeech")) / "whisper"
        try:
            if not folder.is_dir():  # One that was filled earlier may since have become read-only.
                check_writable_folder(folder)
        except KospeechError as error:
            warn(f"{error} So the model is converted at every start. Set KOSPEECH_CACHE to a folder for it.")
            self._scratch = TemporaryDirectory(ignore_cleanup_errors=True)
            return Path(self._scratch.name)
        return folder


def _digest(values: list[object]) -> str:
    return hashlib.sha256(repr(values).encode()).hexdigest()[:16]
