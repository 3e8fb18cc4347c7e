"""OpenAI's Whisper, with or without its 30-second pad."""

from collections.abc import Callable
from typing import Any, Self

import torch
from pydantic import Field, model_validator
from torch import Tensor, nn

from kospeech.config import Choice, PathText, resolve_path
from kospeech.config.settings import Clash
from kospeech.errors import KospeechError
from kospeech.hub import is_hub_name
from kospeech.models.heads.head import DECODER
from kospeech.models.layers import DropoutRate
from kospeech.models.model import MODELS, Model, Window
from kospeech.tensors import Padded
from kospeech.whisper import lora
from kospeech.whisper.layers import WhisperDecoder, WhisperEncoder, keys_and_values, queries_of
from kospeech.whisper.library import pretrained_json, quiet_transformers
from kospeech.whisper.pad import FIRST_STEP, MARGIN_STEPS, Pad, clusters, filled_to, tail_steps
from kospeech.whisper.pretrained import (
    DEFAULT,
    OUTPUT,
    Shape,
    name_and_shape,
    published_weights,
    weights_hash,
    with_needs,
)

OURS = "kospeech"
"""The key in an exported config.json that says how the model was trained."""


@MODELS.register("whisper")
class Whisper(Model):
    """OpenAI's Whisper, starting from its pretrained weights."""

    own_heads = (DECODER,)

    class Settings(Choice):
        pretrained: PathText = DEFAULT
        """The name of a multilingual Whisper on the Hugging Face hub, or its folder."""
        pad_to_30s: bool = False
        """Whether every clip is padded to 30 seconds, as other tools will pad it. On short clips that is ten
        times slower. `batching.max_seconds` does not count the pad, so `batching.size` then defaults to 8.
        For a trained model, true also turns `decode.cached_pad` off."""
        freeze_encoder: bool = False
        """Whether only the decoder is trained."""
        lora_rank: int = Field(0, ge=0)
        """Above 0, only LoRA adapters of this rank are trained, on the attention and feed-forward layers.
        Their alpha is twice the rank."""
        adapters_only: bool = False
        """Whether checkpoints hold the LoRA adapters alone, so that they need `pretrained` until they are
        exported. A GPU then also keeps the frozen layers in half precision."""
        dropout: DropoutRate = 0.0
        """The share of values that are zeroed at random during training."""
        shape: Shape
        """The sizes of the network. They are read from `pretrained`, and kept so that a checkpoint stands
        alone. Do not set them."""
        base_hash: str | None = None
        """With `adapters_only`, the SHA-256 of the weights of `pretrained`. Do not set it."""

        @model_validator(mode="after")
        def _has_adapters_to_keep(self) -> Self:
            if self.adapters_only and not self.lora_rank:
                message = "adapters_only needs a lora_rank above 0. Remove it."
                raise Clash(message, "model.adapters_only", "model.lora_rank")
            return self

    def __init__(self, settings: Settings, input_size: int, vocabulary_size: int) -> None:
        super().__init__(settings, input_size, vocabulary_size)
        with quiet_transformers() as transformers:
            network = transformers.WhisperModel(settings.shape.config(vocab_size=vocabulary_size))
        if settings.lora_rank:
            lora.add_adapters(network, settings.lora_rank, "decoder" if settings.freeze_encoder else "")
        self.encoder = WhisperEncoder(network.encoder, settings.dropout)
        self.decoder = WhisperDecoder(network.decoder, settings.dropout)
        if settings.freeze_encoder:
            self.encoder.requires_grad_(False)

    @classmethod
    def complete(cls, config: dict[str, Any]) -> dict[str, Any]:
        section = config["model"]
        name, shape = name_and_shape(section)
        base = section.get("base_hash") or (weights_hash(name) if section.get("adapters_only") else None)
        defaults = {
            "text": {"vocabulary": name},
            "decode": {"max_repeats": 3},
            "optimizer": {"lr": 5e-4 if section.get("lora_rank") else 2e-5},
            "batching": {"size": 8 if section.get("pad_to_30s") else None},
        }
        section = section | {"shape": shape, "base_hash": base if section.get("adapters_only") else None}
        if base and not is_hub_name(name):  # The checkpoint must find its base from any folder.
            section["pretrained"] = str(resolve_path(name))
        return with_needs(config | {"model": section}, name, shape, defaults, text={"unit": "whisper"})

    @classmethod
    def window(cls, settings: Settings) -> Window:
        frames = settings.shape.max_frames
        return Window(frames if settings.pad_to_30s else 0, frames)

    @classmethod
    def runtime(cls, settings: Settings) -> str:
        return "cached_pad" if settings.pad_to_30s else "torch"

    @classmethod
    def overridden(cls, section: dict[str, Any], key: str, value: Any) -> dict[str, Any] | None:
        if key == "pad_to_30s" and isinstance(value, bool):  # No weights can do without the pad they had.
            return {"model": {key: True}, "decode": {"cached_pad": False}} if value else {}
        if key == "pretrained" and section["base_hash"]:  # The base may have moved, and its hash is checked.
            return {"model": {key: value}}
        return None

    @classmethod
    def as_published(cls, settings: Settings) -> Settings:
        padded = pretrained_json(settings.pretrained).get(OURS, {}).get("pad_to_30s", True)
        rank = settings.lora_rank if settings.adapters_only else 0  # New adapters change nothing.
        return settings.model_copy(update={"pad_to_30s": padded, "lora_rank": rank})

    @property
    def max_tokens(self) -> int:
        return self.settings.shape.max_target_positions

    def initialize(self) -> None:
        self.load_state_dict(self.state_dict() | self.adopt(published_weights(self.settings.pretrained)))

    def saved_weights(self) -> dict[str, Tensor]:
        weights = self.state_dict()
        if self.settings.adapters_only:
            return {name: weight for name, weight in weights.items() if lora.is_adapter(name)}
        return weights

    @classmethod
    def whole_weights(cls, section: dict[str, Any], saved: dict[str, Tensor]) -> dict[str, Tensor]:
        if not section.get("adapters_only"):
            return saved
        name, needed = section["pretrained"], section["base_hash"]
        try:
            if (found := weights_hash(name)) != needed:
                raise KospeechError(f"{name} now has other weights, whose hash is {found[:12]}.")
        except KospeechError as error:
            raise KospeechError(
                f"This checkpoint holds only adapters for {name}, with the hash {needed[:12]}. {error} If "
                "those weights are elsewhere, name their folder in model.pretrained."
            ) from None
        base, adapted = published_weights(name), {key.partition(".lora_")[0] for key in saved}
        if section["shape"]["tie_word_embeddings"]:
            base.pop(OUTPUT, None)
        whole = {}
        for key, weight in base.items():
            layer, _, kind = key.rpartition(".")
            whole[f"{layer}.base_layer.{kind}" if layer in adapted else key] = weight
        return whole | saved

    @classmethod
    def original_weights(cls, section: dict[str, Any]) -> dict[str, Tensor]:
        if section["lora_rank"]:
            raise KospeechError("--pretrained is for a Whisper that was tuned without LoRA. Leave it out.")
        return published_weights(section["pretrained"])

    @classmethod
    def standing_alone(cls, section: dict[str, Any]) -> dict[str, Any]:
        return section | {"adapters_only": False, "base_hash": None}

    def unsaved_layers(self) -> list[nn.Module]:
        if not self.settings.adapters_only:
            return []
        return [
            one for name, one in self.named_modules() if type(one) is nn.Linear and not lora.is_adapter(name)
        ]

    def encode(self, source: Tensor, lengths: Tensor) -> Padded:
        features = Padded(source, lengths)
        return self.encoder(features if self.encoder.pad else self.in_window(features))

    @torch.no_grad()
    def encode_pad(self, speech: Padded, tokens: Tensor, advance: Callable[[float], None]) -> tuple[Pad, Pad]:
        """Those of the encoder and the decoder, from a second of `speech` and any `tokens` [1, steps]."""
        steps, network, layers = self.encoder.embed(self.in_window(speech)), self.encoder.network, []
        tail = tail_steps(len(network.layers))
        for layer in network.layers:
            normed = layer.self_attn_layer_norm(steps.values)
            keys, values = keys_and_values(layer.self_attn, normed)
            queries = queries_of(layer.self_attn, normed[:, : FIRST_STEP + MARGIN_STEPS])
            layers.append(clusters(queries[0], keys[0, :, :-tail], values[0, :, :-tail]))
            steps = self.encoder.run_layers(steps, [layer])
            advance(1)
        state = self.decoder.start(Padded(network.layer_norm(steps.values[:, :-tail]), steps.lengths - tail))
        heard = zip(self.decoder.read(state, tokens, tokens.size(1))[2], state.memories, strict=True)
        of_decoder = (clusters(queries[0], memory.keys[0], memory.values[0]) for queries, memory in heard)
        return Pad.of_layers(layers, tail), Pad.of_layers(of_decoder, tail)

    def in_window(self, features: Padded) -> Padded:
        return in_window(features, self.window(self.settings))

    def vocabulary_weights(self) -> set[str]:
        return {"decoder.network.embed_tokens.weight", OUTPUT}

    def adopt(self, weights: dict[str, Tensor]) -> dict[str, Tensor]:
        """Any LoRA changes in `weights` are added in, and this model's own adapters start afresh.

        With `adapters_only` that sum would not be saved, so adapters of the same rank go on as they are.
        """
        if self.settings.adapters_only and _shapes(weights) == _shapes(self.state_dict()):
            return weights
        merged = lora.merge_adapters(weights)
        return {
            name: merged[plain] for name in self.state_dict() if (plain := lora.plain_name(name)) in merged
        }

    def standard_weights(self) -> dict[str, Tensor]:
        """As `WhisperForConditionalGeneration` names them, with any LoRA changes added in."""
        merged = lora.merge_adapters(self.state_dict())
        output = merged.pop(OUTPUT, merged["decoder.network.embed_tokens.weight"])
        weights = {f"model.{name.replace('.network', '')}": value for name, value in merged.items()}
        return weights | {"proj_out.weight": output}


def in_window(features: Padded, window: Window) -> Padded:
    """Cut at 30 seconds, and with `pad_to_30s` also filled up to them with silence."""
    if window.least:
        return filled_to(features, window.least)
    return Padded(features.values[:, : window.most], features.lengths.clamp(max=window.most))


def _shapes(weights: dict[str, Tensor]) -> dict[str, Any]:
    return {name: weight.shape for name, weight in weights.items()}
