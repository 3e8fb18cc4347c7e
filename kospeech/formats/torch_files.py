"""Files of tensors and plain values only, so that opening one never runs code."""

import pickle
import warnings
import zipfile
from pathlib import Path
from typing import Any

import torch

from kospeech.errors import KospeechError
from kospeech.files.writing import atomic_write
from kospeech.formats.versions import Format, Record

LANGUAGE_MODEL = Format("language model")


class DamagedFile(KospeechError):
    """The file is cut short or corrupt, as opposed to being of another kind."""


def save_record(path: Path, form: Format, record: Record) -> None:
    with atomic_write(path) as file:
        try:
            torch.save(form.stamp | _on_cpu(record), file)
        except RuntimeError as error:  # After a failed write, torch fails again as it closes the archive.
            raise error.__context__ if isinstance(error.__context__, OSError) else error from None


def load_record(path: Path, form: Format) -> Record:
    """Read what `save_record` wrote, onto the CPU, and refuse anything else."""
    _check_intact(path, form.kind)
    foreign = f"{path} is not a kospeech {form.kind}. Files of other toolkits cannot be used."
    try:
        record = _read(path, mmap=False)
    except pickle.UnpicklingError:
        raise KospeechError(f"{foreign} It holds pickled objects, which were not run.") from None
    except (RuntimeError, ValueError):
        record = None
    if not form.is_of(record):
        raise KospeechError(foreign)
    return form.current(record, path)


def peek_record(path: Path, form: Format) -> Record | None:
    """As `load_record`, without reading or checking the tensors. None for a file of any other kind."""
    try:
        record = _read(path, mmap=True)
    except Exception:  # A foreign file can fail in any way.
        return None
    return form.current(record, path) if form.is_of(record) else None


def _read(path: Path, mmap: bool) -> Any:
    with warnings.catch_warnings(action="ignore"):
        return torch.load(path, map_location="cpu", weights_only=True, mmap=mmap)


def _on_cpu(value: Any) -> Any:
    """So that the file opens on a machine with no GPU."""
    if isinstance(value, dict):
        return {key: _on_cpu(inner) for key, inner in value.items()}
    return value.cpu() if isinstance(value, torch.Tensor) else value


def _check_intact(path: Path, kind: str) -> None:
    """torch does not check its archive's CRCs, and would load zeroed bytes as weights."""
    if not path.is_file():
        raise KospeechError(f"There is no {kind} file {path}.")
    try:
        with zipfile.ZipFile(path) as archive:
            if (member := archive.testzip()) is not None:
                raise DamagedFile(f"{path} is damaged: its part {member} fails its checksum.")
    except PermissionError as error:
        raise KospeechError(f"Cannot read {path}: {error.strerror}.") from None
    except (zipfile.BadZipFile, OSError, EOFError, ValueError, NotImplementedError, RuntimeError):
        raise DamagedFile(f"{path} is cut short or damaged, or is not a kospeech {kind}.") from None
