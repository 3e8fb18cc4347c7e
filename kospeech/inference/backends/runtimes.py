"""Exports that another runtime computes, and the record by which kospeech opens their folders."""

from abc import abstractmethod
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path
from typing import Any, ClassVar

from torch import Tensor

from kospeech.checkpoint import Checkpoint, load_plain, save_plain
from kospeech.errors import KospeechError
from kospeech.inference.backends.backend import ModelBackend
from kospeech.models import Model
from kospeech.registry import Registry
from kospeech.tensors import Padded

RECORD, RECORD_KIND = "kospeech.pt", "export record"

RUNTIMES: Registry[Callable[[Path, str], "ExportedNetwork"]] = Registry("runtime")
"""Each is called with an export's folder and the name of a device."""
RUNTIMES.lazy("onnx", "kospeech.inference.backends.onnx")
RUNTIMES.lazy("ctranslate2", "kospeech.whisper")


class ExportedNetwork(Model):
    """It takes the place of a `SpeechModel`'s network, and has no weights of its own."""

    own_heads: ClassVar[tuple[str, ...]] = ()

    def __init__(self) -> None:
        super().__init__(None, 0, 0)

    @abstractmethod
    def backend(self, model: Any) -> ModelBackend:
        """For the `SpeechModel` whose network it is."""

    def encode(self, source: Tensor, lengths: Tensor) -> Padded:
        raise KospeechError("This export runs only through its back end. Open it with `kospeech.load`.")


def save_record(folder: Path, runtime: str, record: Checkpoint, digests: dict[str, str]) -> None:
    """`digests` has the SHA-256 of each other file of the export, by which a later export knows them."""
    values = {"runtime": runtime, "config": record.config, "task": record.task, "files": digests}
    save_plain(folder / RECORD, RECORD_KIND, values)


def load_record(folder: Path) -> tuple[str, Checkpoint]:
    saved = load_plain(folder / RECORD, RECORD_KIND)
    return saved["runtime"], Checkpoint({}, saved["config"], saved["task"])


def require_extra(extra: str, *packages: str) -> None:
    if missing := [package for package in packages if find_spec(package) is None]:
        raise KospeechError(
            f"This needs {' and '.join(missing)}. Install the extra kospeech[{extra}]: in a checkout, run "
            f"`pip install -e '.[{extra}]'`."
        )
