"""The settings that tuning a Whisper gets unless its user gives others."""

from typing import Any

from kospeech.config import flatten
from kospeech.hardware import memory_of

RATE, LORA_RATE, WIDTH = 2e-5, 5e-4, 512
"""The rates suit whisper-base, which has that width. A wider model gets lower ones."""
LORA_RANK = 32
BYTES_OF_A_WEIGHT = 20
"""Itself, its gradient and two moments in fp32, and it and the pretrained one in half precision."""
VOCABULARY = 52_000


def tuning_defaults(config: dict[str, Any], shape: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """The `model` section with its `lora_rank` decided, and the defaults of other sections."""
    section, given, defaults = config["model"], dict(flatten(config)), dict[str, Any]()
    if section.get("lora_rank") == "auto":
        # The other half is for the batches.
        fits = BYTES_OF_A_WEIGHT * _weights(shape) <= memory_of(given.get("train.device", "auto")) / 2
        section = section | {"lora_rank": 0 if fits and not section.get("adapters_only") else LORA_RANK}
        defaults["train"] = {"gradient_checkpointing": not fits}
    if section.get("pad_to_30s", True) and given.get("decode.cached_pad") is False:
        defaults["batching"] = {"size": 8}  # `batching.max_seconds` does not count the pad.
    rate = (LORA_RATE if section.get("lora_rank") else RATE) * min(WIDTH / shape["d_model"], 2)
    return section, defaults | {"optimizer": {"lr": float(f"{rate:.2g}")}}


def _weights(shape: dict[str, Any]) -> int:
    size = shape["d_model"]
    return size * (size * (12 * shape["encoder_layers"] + 16 * shape["decoder_layers"]) + VOCABULARY)
