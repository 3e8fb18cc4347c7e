"""The mean of the weights of several checkpoints."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch

from kospeech.config import flatten
from kospeech.errors import KospeechError
from kospeech.formats.checkpoints import Checkpoint, load_checkpoint
from kospeech.models import MODELS

RELATED_COSINE = 0.5
"""Matrices that grew from different random draws have a cosine near 0."""


def average_checkpoints(paths: Sequence[Path]) -> Checkpoint:
    """It has the card of the first."""
    first = load_checkpoint(paths[0])
    sums = {name: weight.double().clone() for name, weight in first.weights.items()}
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
        for name, weight in other.weights.items():
            sums[name] += weight
    means = {name: (total / len(paths)).to(first.weights[name].dtype) for name, total in sums.items()}
    return replace(first, weights=means).with_history(training=None, is_start=False)


def with_original_weights(tuned: Checkpoint, share: float) -> Checkpoint:
    """Move a model so far back to where it began, which restores some of what tuning made it forget."""
    section = tuned.config["model"]
    original = MODELS[section["name"]].original_weights(section)
    mixed = {
        name: one.float().lerp(original[name], share).to(one.dtype) for name, one in tuned.weights.items()
    }
    return replace(tuned, weights=mixed)


def _kind(checkpoint: Checkpoint) -> tuple[Any, ...]:
    shapes = {name: weight.shape for name, weight in checkpoint.weights.items()}
    vocabularies = {key: value for key, value in checkpoint.card.items() if key.endswith("tokenizer")}
    model = flatten(checkpoint.config.get("model", {}))
    layout = {key: value for key, value in model if not key.endswith(("dropout", "pretrained"))}
    return shapes, layout, checkpoint.config.get("features"), vocabularies


def _are_related(one: Checkpoint, other: Checkpoint) -> bool:
    """Whether they are of one run, or have the same beginning and have not moved far apart since."""
    same_data = len({each.state.get("corpus", {}).get("fingerprint") for each in (one, other)}) == 1
    if same_data and one.training and other.training and one.config["run"] == other.config["run"]:
        return True
    configs = [dict(flatten(each.config)) for each in (one, other)]
    tuned = any(config.get(key) for config in configs for key in ("train.init_from", "model.pretrained"))
    likeness = [
        torch.cosine_similarity(weight.flatten().float(), other.weights[name].flatten().float(), 0)
        for name, weight in one.weights.items()
        if weight.ndim > 1
    ]
    return (same_data or tuned) and bool(torch.stack(likeness).median() > RELATED_COSINE)
