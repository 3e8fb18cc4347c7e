"""Exports that are folders."""

import shutil
from abc import abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import ClassVar

from kospeech.config import merge
from kospeech.errors import KospeechError
from kospeech.export.format import ExportFormat
from kospeech.files.names import is_litter
from kospeech.files.outputs import OutputGuard
from kospeech.files.writing import explain_write_errors, partial_path
from kospeech.files.written import is_unchanged_output, record_output
from kospeech.formats.exports import CARD, EXPORT, TABLES, save_export
from kospeech.formats.torch_files import peek_record
from kospeech.formats.versions import Record
from kospeech.inference import SpeechModel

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
    """The files that another runtime loads, and beside them the card by which kospeech opens them."""

    opens_again = True
    runtime: ClassVar[str]
    files: ClassVar[tuple[str, ...]]

    def claim(self, guard: OutputGuard) -> None:
        _take_over(guard, self.out)
        earlier = peek_record(self.out / TABLES, EXPORT)
        if earlier and earlier["runtime"] != self.runtime:
            raise KospeechError(
                f"{self.out} holds an export for {earlier['runtime']}. Choose another folder."
            )
        claim_files(guard, self.out, (TABLES, CARD, *self.files))

    def write(self, model: SpeechModel) -> None:
        # `eval` gives such an export audio, so it need not compute a corpus's features.
        card = merge(self.card(model), {"settings": {"data": {"store_features": False}}})
        with staged(self.out) as folder:
            self.write_files(model, folder)
            save_export(folder, self.runtime, card)

    @abstractmethod
    def card(self, model: SpeechModel) -> Record:
        """It refuses a model that does not fit the runtime."""

    @abstractmethod
    def write_files(self, model: SpeechModel, folder: Path) -> None: ...
