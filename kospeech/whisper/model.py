"""OpenAI's Whisper, with or without its 30-second pad."""

from typing import Any, ClassVar, Self

import torch
from pydantic import Field, model_validator
from torch import Tensor, nn

from kospeech.config import Choice, PathText, resolve_path
from kospeech.config.settings import Clash
from kospeech.errors import KospeechError
from kospeech.hub import is_hub_name
from kospeech.models.heads.head import DECODER, Marks
from kospeech.models.layers import DropoutRate
from kospeech.models.model import MODELS, Model, Window
from kospeech.tensors import Batch, Padded
from kospeech.text.units import Tokenizer
from kospeech.whisper import lora
from kospeech.whisper.layers import WhisperDecoder, WhisperEncoder
from kospeech.whisper.library import pretrained_json, quiet_transformers
from kospeech.whisper.pad import Pad, filled_to
from kospeech.whisper.pad_encoding import encode_pads
from kospeech.whisper.pretrained import (
    DEFAULT,
    OUTPUT,
    Shape,
    name_and_shape,
    published_weights,
    weights_hash,
    with_needs,
)
from kospeech.whisper.punctuation import Punctuation
from kospeech.whisper.tuning import tuning_defaults

OURS = "kospeech"
"""The key in an exported config.json that says how the model was trained."""


@MODELS.register("whisper")
class Whisper(Model):
    """OpenAI's Whisper, starting from its pretrained weights."""

    own_heads = (DECODER,)
    _pad_tokenizer: Tokenizer | None = None
    _keeping: "tuple[Whisper, Punctuation] | None" = None
    """In a tuple, the pretrained model is no part of this one."""

    class Settings(Choice):
        KEPT_BY_A_RUN: ClassVar = "pad_to_30s", "freeze_embeddings"

        pretrained: PathText = DEFAULT
        """The name of a multilingual Whisper on the Hugging Face hub, or its folder."""
        pad_to_30s: bool = True
        """Whether the model keeps its 30-second pad, which other tools always add. Training then follows
        `decode.cached_pad`. For a trained model, true turns that off."""
        freeze_encoder: bool = False
        """Whether only the decoder is trained."""
        freeze_embeddings: bool = True
        """Whether the decoder's tables of tokens and positions stay as they are. That is faster, and spares
        the tokens that the corpus lacks."""
        lora_rank: int = Field(0, ge=0)
        """Above 0, only LoRA adapters of this rank are trained, on the attention and feed-forward layers.
        Their alpha is twice the rank. With `auto`, it is 32 if all the weights would not fit in memory."""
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
        if settings.freeze_embeddings:
            for table in (network.decoder.embed_tokens, network.decoder.embed_positions):
                table.requires_grad_(False)
        self.encoder = WhisperEncoder(network.encoder, settings.dropout)
        self.decoder = WhisperDecoder(network.decoder, settings.dropout)
        if settings.freeze_encoder:
            self.encoder.requires_grad_(False)

    @classmethod
    def holding(cls, weights: dict[str, Tensor], settings: Settings, vocabulary_size: int) -> Self:
        """In fp32 on the CPU. It takes over the `weights` as they were read, to hold them only once."""
        with torch.device("meta"):
            network = cls(settings, settings.shape.num_mel_bins, vocabulary_size)
        network.load_state_dict(weights, assign=True)
        return network.float().eval()

    @classmethod
    def complete(cls, config: dict[str, Any]) -> dict[str, Any]:
        section = config["model"]
        name, shape = name_and_shape(section)
        base = section.get("base_hash") or (weights_hash(name) if section.get("adapters_only") else None)
        section, defaults = tuning_defaults(config, shape)
        defaults |= {"text": {"vocabulary": name}, "decode": {"max_repeats": 3}}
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
        self._set_pads(source.device)
        features = Padded(source, lengths)
        return self.encoder(features if self.encoder.pad else self.in_window(features))

    def cache_pad(self, tokenizer: Tokenizer) -> None:
        self._pad_tokenizer = tokenizer

    def _set_pads(self, device: torch.device) -> None:
        if self._pad_tokenizer is None:
            return
        if self.derived is None:
            was_training, self.encoder.pad, self.decoder.pad = self.training, None, None
            self.derived = encode_pads(self.eval().encoder, self.decoder, self._pad_tokenizer)
            self.train(was_training)
            torch.clear_autocast_cache()  # It now holds the weights as they were cast with no gradient.
        pads = [Pad(*one).to(device) for one in self.derived]
        self.derived, (self.encoder.pad, self.decoder.pad) = list(map(tuple, pads)), pads

    @torch.no_grad()
    def pretrained_marks(self, encoded: Padded, batch: Batch, tokenizer: Tokenizer) -> Marks:
        device = batch.source.device
        if self._keeping is None:
            self._keeping = self._pretrained(tokenizer, device), Punctuation(tokenizer, device)
        pretrained, punctuation = self._keeping
        if self.settings.freeze_encoder and self.encoder.pad and pretrained.settings.pad_to_30s:
            pretrained._set_pads(device)
        else:
            encoded = pretrained.encode(batch.source, batch.source_lengths)
        return punctuation.marks(pretrained.decoder.predict_targets(encoded, batch, tokenizer))

    def _pretrained(self, tokenizer: Tokenizer, device: torch.device) -> Self:
        """As it was published, in the precision that is in use."""
        settings = self.as_published(self.settings).model_copy(update={"lora_rank": 0})
        model = self.holding(published_weights(settings.pretrained), settings, len(tokenizer))
        if torch.is_autocast_enabled(device.type):
            model.round_layers(torch.get_autocast_dtype(device.type))
        if settings.pad_to_30s:
            model.cache_pad(tokenizer)
        return model.requires_grad_(False).to(device)

    def round_layers(self, dtype: torch.dtype) -> None:
        """Autocast would round their weights again for every batch."""
        for layer in self.modules():
            if isinstance(layer, nn.Linear):
                layer.to(dtype)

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
