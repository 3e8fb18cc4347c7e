"""Exports that are folders."""

import hashlib
import shutil
from abc import abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import ClassVar

from kospeech.checkpoint import Checkpoint, glance
from kospeech.errors import KospeechError
from kospeech.export.format import ExportFormat
from kospeech.files.names import is_litter
from kospeech.files.outputs import OutputGuard
from kospeech.files.writing import explain_write_errors, partial_path
from kospeech.files.written import is_unchanged_output, record_output
from kospeech.inference import SpeechModel
from kospeech.inference.backends.runtimes import RECORD, RECORD_KIND, save_record

_READY = ".kospeech-ready"
"""In an export's folder, it has the files of a whole new export that have yet to move in."""


def claim_files(guard: OutputGuard, out: Path, names: tuple[str, ...]) -> None:
    """An export goes into an empty folder, or over an earlier one. Other files there are left alone.

    An earlier one is known by the first of `names`.
    """
    _take_over(guard, out)
    for name in names:
        guard.claim(out / name, "an export")
    is_used = out.is_dir() and not all(is_litter(path.name) for path in out.iterdir())
    if is_used and not (is_unchanged_output(out / names[0], "an export") or guard.overwrite):
        raise KospeechError(
            f"{out} already exists, and holds other files. Choose another, or add --overwrite."
        )


@contextmanager
def staged(out: Path) -> Iterator[Path]:
    """A new folder in a scratch one. Its files go to `out` only once all of them have been written."""
    scratch = partial_path(out.resolve() / "export")
    with explain_write_errors(out):
        shutil.rmtree(scratch, ignore_errors=True)  # An export that was killed leaves it.
        try:
            (folder := scratch / "model").mkdir(parents=True)
            yield folder
            for file in folder.iterdir():
                record_output(file, out / file.name)
            folder.rename(out / _READY)
        finally:
            shutil.rmtree(scratch, ignore_errors=True)
    _move_in(out)


def _take_over(guard: OutputGuard, out: Path) -> None:
    """An export that was killed as its files moved in is finished, so that the folder is known as ours."""
    guard.claim_folder(out)
    guard.lock_folder(out)
    _move_in(out)


def _move_in(out: Path) -> None:
    with explain_write_errors(out):
        if (ready := out / _READY).is_dir():
            for file in list(ready.iterdir()):
                file.replace(out / file.name)
            ready.rmdir()


class RuntimeExport(ExportFormat):
    """The files that another runtime loads, and beside them the record by which kospeech opens them."""

    opens_again = True
    runtime: ClassVar[str]
    files: ClassVar[tuple[str, ...]]

    def claim(self, guard: OutputGuard) -> None:
        _take_over(guard, self.out)
        earlier = glance(self.out / RECORD, RECORD_KIND)
        if earlier and earlier["runtime"] != self.runtime:
            raise KospeechError(
                f"{self.out} holds an export for {earlier['runtime']}. Choose another folder."
            )
        claim_files(guard, self.out, (RECORD, *self.files))

    def write(self, model: SpeechModel) -> None:
        record = self.record(model)
        with staged(self.out) as folder:
            self.write_files(model, folder)
            save_record(folder, self.runtime, record, {name: _digest(folder / name) for name in self.files})

    @abstractmethod
    def record(self, model: SpeechModel) -> Checkpoint:
        """The config and the task's state that the export opens with. It refuses an unfit model."""

    @abstractmethod
    def write_files(self, model: SpeechModel, folder: Path) -> None: ...


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
