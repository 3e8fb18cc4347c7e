"""Checkpoint files: tensors and plain values only, so that opening one never runs code."""

import pickle
import warnings
import zipfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from kospeech.config import flatten
from kospeech.errors import KospeechError
from kospeech.files.writing import atomic_write

VERSION = 1
RELATED_COSINE = 0.5
"""Matrices that grew from different random draws have a cosine near 0."""

IMPLIED_MODEL_SETTINGS = {
    "encoder.norm": "layer",
    "adapters_only": False,
    "base_hash": None,
    "shape.tie_word_embeddings": True,
    "encoder.shape.tie_word_embeddings": True,
}
"""What holds for the model of a checkpoint that is older than these settings."""


class DamagedFile(KospeechError):
    """The file is cut short or corrupt, as opposed to being of another kind."""


@dataclass(frozen=True)
class Checkpoint:
    model: dict[str, Tensor]
    config: dict[str, Any]
    task: dict[str, Any]
    """What the task learnt from the data, such as the vocabulary."""
    training: dict[str, Any] | None = None
    """What a resume needs. Exported and averaged checkpoints have none."""

    def save(self, path: Path, made_by: str = "train") -> None:
        save_plain(path, "checkpoint", vars(self) | {"made_by": made_by})


def load_checkpoint(path: Path) -> Checkpoint:
    saved = load_plain(path, "checkpoint")
    return Checkpoint(saved["model"], saved["config"], saved["task"], saved["training"])


def glance(path: Path, kind: str = "checkpoint") -> dict[str, Any]:
    """The plain values of a file of `kind`, without reading or checking its tensors. Empty for any other."""
    try:
        with warnings.catch_warnings(action="ignore"):
            saved = torch.load(path, map_location="cpu", weights_only=True, mmap=True)
    except Exception:  # A foreign file can fail in any way.
        return {}
    return saved if isinstance(saved, dict) and saved.get("format") == f"kospeech-{kind}" else {}


def average_checkpoints(paths: Sequence[Path]) -> Checkpoint:
    """The mean of the weights, with the first file's config and vocabulary."""
    first = load_checkpoint(paths[0])
    sums = {name: weight.double().clone() for name, weight in first.model.items()}
    for path in paths[1:]:
        other = load_checkpoint(path)
        if _kind(other) != _kind(first):
            raise KospeechError(
                f"{path} has another model or vocabulary than {paths[0]}. Average within a run."
            )
        if not _are_related(first, other):
            raise KospeechError(
                f"{path} and {paths[0]} were trained apart, so the mean of their weights would be no model. "
                "Average within a run, or runs that were tuned from the same weights."
            )
        for name, weight in other.model.items():
            sums[name] += weight
    means = {name: (total / len(paths)).to(first.model[name].dtype) for name, total in sums.items()}
    return replace(first, model=means, training=None)


def _kind(checkpoint: Checkpoint) -> tuple[Any, ...]:
    shapes = {name: weight.shape for name, weight in checkpoint.model.items()}
    vocabularies = [value for key, value in checkpoint.task.items() if key.endswith("tokenizer")]
    model = flatten(checkpoint.config.get("model", {}))
    layout = {key: value for key, value in model if not key.endswith(("dropout", "pretrained"))}
    return shapes, IMPLIED_MODEL_SETTINGS | layout, checkpoint.config.get("features"), vocabularies


def _are_related(one: Checkpoint, other: Checkpoint) -> bool:
    """Whether they are of one run, or have the same beginning and have not moved far apart since."""
    configs = [dict(flatten(checkpoint.config)) for checkpoint in (one, other)]
    same_data = one.task.get("corpus", {}).get("fingerprint") == other.task.get("corpus", {}).get(
        "fingerprint"
    )
    if same_data and one.config.get("run") == other.config.get("run") and one.training and other.training:
        return True
    tuned = any(config.get(key) for config in configs for key in ("train.init_from", "model.pretrained"))
    likeness = [
        torch.cosine_similarity(weight.flatten().float(), other.model[name].flatten().float(), 0)
        for name, weight in one.model.items()
        if weight.ndim > 1
    ]
    return (same_data or tuned) and bool(torch.stack(likeness).median() > RELATED_COSINE)


def _on_cpu(value: Any) -> Any:
    """So that the file opens on a machine with no GPU."""
    if isinstance(value, dict):
        return {key: _on_cpu(inner) for key, inner in value.items()}
    return value.cpu() if isinstance(value, Tensor) else value


def save_plain(path: Path, kind: str, values: dict[str, Any]) -> None:
    """Write `values` atomically, marked with their kind and the format version."""
    with atomic_write(path) as file:
        try:
            torch.save({"format": f"kospeech-{kind}", "version": VERSION, **_on_cpu(values)}, file)
        except RuntimeError as error:  # After a failed write, torch fails again as it closes the archive.
            raise error.__context__ if isinstance(error.__context__, OSError) else error from None


def load_plain(path: Path, kind: str) -> dict[str, Any]:
    """Read what `save_plain` wrote, onto the CPU, and refuse anything else."""
    _check_intact(path, kind)
    foreign = KospeechError(f"{path} is not a kospeech {kind}. Files of other toolkits cannot be used.")
    try:
        with warnings.catch_warnings(action="ignore"):
            saved = torch.load(path, map_location="cpu", weights_only=True)
    except pickle.UnpicklingError:
        raise KospeechError(f"{foreign} It holds pickled objects, which were not run.") from None
    except (RuntimeError, ValueError):
        raise foreign from None
    if not isinstance(saved, dict) or saved.get("format") != f"kospeech-{kind}":
        raise foreign
    if saved.get("version") != VERSION:
        raise KospeechError(
            f"{path} has format version {saved.get('version')}, and this kospeech reads up to {VERSION}. "
            "Upgrade kospeech."
        )
    return saved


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
