"""What a published Whisper gives to a model that starts from it: its shape, its features and its weights."""

import hashlib
from functools import cache
from typing import Any

import torch
from torch import Tensor

from kospeech.config import Settings, flatten, merge
from kospeech.errors import KospeechError
from kospeech.models.layers import Size
from kospeech.whisper.library import pretrained_folder, pretrained_json, quiet_transformers, weight_files

DEFAULT = "openai/whisper-base"
OUTPUT = "decoder.output"
"""The name of the output layer's weight, in a model that does not use its embeddings for that."""


class Shape(Settings):
    """Under the names that `transformers` uses."""

    num_mel_bins: Size
    d_model: Size
    encoder_layers: Size
    encoder_attention_heads: Size
    encoder_ffn_dim: Size
    decoder_layers: Size
    decoder_attention_heads: Size
    decoder_ffn_dim: Size
    max_source_positions: Size
    max_target_positions: Size
    tie_word_embeddings: bool = True

    @property
    def max_frames(self) -> int:
        return 2 * self.max_source_positions

    def config(self, **changes: int) -> Any:
        """For `transformers` to build a network from."""
        no_ids = dict.fromkeys(("pad_token_id", "bos_token_id", "eos_token_id", "begin_suppress_tokens"))
        with quiet_transformers() as transformers:
            return transformers.WhisperConfig(**self.plain() | changes, **no_ids)


def name_and_shape(section: dict[str, Any]) -> tuple[str, dict[str, Any]]:
    """For a section that has not been checked. That of a checkpoint has its shape, so nothing is read."""
    name = str(section.get("pretrained", DEFAULT))
    if section.get("shape"):
        return name, section["shape"]
    config = pretrained_json(name)
    if config.get("model_type") != "whisper":
        raise KospeechError(f"{name} is not a Whisper model: its model_type is {config.get('model_type')}.")
    return name, {key: config[key] for key in Shape.model_fields if key in config}


def with_needs(
    config: dict[str, Any], name: str, shape: dict[str, Any], defaults: dict[str, Any], **needed: Any
) -> dict[str, Any]:
    """`config` over `defaults`, with Whisper's features and any other sections that are `needed`."""
    needed["features"] = {"name": "whisper", "mels": shape["num_mel_bins"]} | needed.get("features", {})
    given = dict(flatten(config))
    for key, value in flatten(needed):
        if given.get(key, value) != value:
            raise ValueError(f"{key}={given[key]} clashes with {name}, which needs {value}. Remove it.")
    if isinstance(config.get("optimizer"), str):
        config = config | {"optimizer": {"name": config["optimizer"]}}
    return merge(merge(defaults, config), needed)


def published_weights(name: str) -> dict[str, Tensor]:
    """In fp32, under names such as `encoder.network.conv1.weight`."""
    folder = pretrained_folder(name)
    try:
        with quiet_transformers() as transformers, torch.random.fork_rng(devices=[]):
            loaded, report = transformers.WhisperForConditionalGeneration.from_pretrained(
                folder, dtype=torch.float32, output_loading_info=True, weights_only=True
            )
        if missing := sorted(report["missing_keys"]):
            raise LookupError(f"{missing[0]} is missing")
    except Exception as error:  # Each format of weights has errors of its own.
        cause = str(error).strip().partition("\n")[0] or type(error).__name__
        raise KospeechError(f"Cannot load {folder} ({cause}). Download it again.") from None
    weights = {key.replace(".", ".network.", 1): value for key, value in loaded.model.state_dict().items()}
    if not loaded.config.tie_word_embeddings:
        return weights | {OUTPUT: loaded.proj_out.weight.detach()}
    if not torch.equal(loaded.proj_out.weight, loaded.get_input_embeddings().weight):
        raise KospeechError(
            f"{name} has an output layer of its own, but its config.json says that it has none. Set "
            "tie_word_embeddings to false there."
        )
    return weights


@cache
def weights_hash(name: str) -> str:
    """The SHA-256 of the files of weights, end to end. For one file, it is the one that the hub shows."""
    digest = hashlib.sha256()
    for path in weight_files(name):
        with path.open("rb") as file:
            hashlib.file_digest(file, lambda: digest)
    return digest.hexdigest()
