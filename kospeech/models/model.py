"""Whole models: an encoder, and the heads that read its output."""

import sys
from abc import ABC, abstractmethod
from typing import Annotated, Any, ClassVar, NamedTuple, Protocol

from pydantic import Field
from torch import Tensor, nn

from kospeech.config import Choice
from kospeech.errors import KospeechError
from kospeech.models.encoders.encoder import ENCODERS, EncoderSection, PretrainedEncoder
from kospeech.models.encoders.streaming import StreamingConformer
from kospeech.models.heads.ctc import LinearCtc
from kospeech.models.heads.decoder import DECODERS, DecoderSection
from kospeech.models.heads.head import CTC, DECODER, HEADS, Head, HeadSections, Marks
from kospeech.models.past import Past
from kospeech.models.subsampling import SUBSAMPLERS, SubsamplerSection
from kospeech.registry import Registry
from kospeech.tensors import Batch, Padded
from kospeech.text.units import Tokenizer

MODELS: Registry[type["Model"]] = Registry("model")
MODELS.lazy("whisper", "kospeech.whisper")
MODELS.lazy("onnx", "kospeech.inference.backends.onnx")
MODELS.lazy("text_to_text", "kospeech.translation")
DEFAULT_MODEL = "encoder_decoder"
ModelSection = Annotated[Choice, MODELS.section(DEFAULT_MODEL)]


class Window(NamedTuple):
    """In frames: what a model pads every clip to, and the most of one that it can hear."""

    least: int = 0
    most: int = sys.maxsize


class Model(nn.Module, ABC):
    """What criteria and searches need of a model. Its output must not depend on padding."""

    own_heads: ClassVar[tuple[str, ...]] = (CTC,)
    """The attributes that hold its heads. The class states them, so that a config is checked without it."""
    reads_text: ClassVar[bool] = False
    derived: Any = None
    """What it has computed from its weights to use again. Training clears it as the weights change."""

    def __init__(self, settings: Any, input_size: int, vocabulary_size: int) -> None:
        super().__init__()
        self.settings = settings

    @classmethod
    def head_names(cls, settings: Any) -> tuple[str, ...]:
        return cls.own_heads

    def named_heads(self) -> dict[str, Head]:
        heads = {name: getattr(self, name) for name in self.own_heads}
        if others := [name for name, head in heads.items() if not isinstance(head, Head)]:
            raise KospeechError(
                f"{type(self).__name__}.{others[0]} should be a Head, such as kospeech.models.LinearCtc."
            )
        return heads

    @classmethod
    def complete(cls, config: dict[str, Any]) -> dict[str, Any]:
        """A whole config, not yet checked, with what this model implies for its other sections."""
        return config

    @classmethod
    def window(cls, settings: Any) -> Window:
        return Window()

    @classmethod
    def streams(cls, settings: Any) -> bool:
        """Whether it is a `StreamingModel`."""
        return False

    @classmethod
    def runtime(cls, settings: Any) -> str:
        """The back end that runs its weights fastest."""
        return "torch"

    @classmethod
    def overridden(cls, section: dict[str, Any], key: str, value: Any) -> dict[str, Any] | None:
        """What a user's `model.KEY=value` changes in a trained model's config. None if it may not be set."""
        return None

    @classmethod
    def as_published(cls, settings: Any) -> Any:
        """The settings under which its pretrained weights are meant to be used, or None if it has none."""
        return None

    @property
    def max_tokens(self) -> int:
        """The most that its decoder can read, the prompt included."""
        return sys.maxsize

    def initialize(self) -> None:
        """Load any pretrained weights. A model whose weights come from a checkpoint is not asked to."""

    def cache_pad(self, tokenizer: Tokenizer) -> None:
        """From now on, keep the pad of its `window` in `derived`, and do not compute it for every clip."""

    def pretrained_marks(self, encoded: Padded, batch: Batch, tokenizer: Tokenizer) -> Marks | None:
        """The punctuation that its pretrained decoder would add to the labels, if it has such a decoder."""
        return None

    def pretrained_weights(self) -> list[Tensor]:
        """Where new weights are trained beside pretrained ones, the latter."""
        return []

    def saved_weights(self) -> dict[str, Tensor]:
        """Those that a run's checkpoints hold."""
        return self.state_dict()

    def unsaved_layers(self) -> list[nn.Module]:
        """Frozen layers that are not in `saved_weights`, so that a run loses nothing by rounding them."""
        return []

    @classmethod
    def whole_weights(cls, section: dict[str, Any], saved: dict[str, Tensor]) -> dict[str, Tensor]:
        """All the weights, from the `model` section of a checkpoint and those that it has `saved`."""
        return saved

    @classmethod
    def original_weights(cls, section: dict[str, Any]) -> dict[str, Tensor]:
        """Those that the model of a checkpoint's `model` section was tuned from."""
        raise KospeechError("--pretrained is for a model that was tuned from model.pretrained. Leave it out.")

    @classmethod
    def standing_alone(cls, section: dict[str, Any]) -> dict[str, Any]:
        """That section, for a checkpoint that holds all the weights."""
        return section

    @abstractmethod
    def encode(self, source: Tensor, lengths: Tensor) -> Padded:
        """Encode `source` [batch, frames, input size], which is zero past `lengths` [batch]."""

    def adopt(self, weights: dict[str, Tensor]) -> dict[str, Tensor]:
        """The weights of another run, under the names that they have in this model."""
        return weights

    def vocabulary_weights(self) -> set[str]:
        """The names of the weights that mean nothing under another vocabulary."""
        parts = ("ctc.", "extra_heads.", "embedding.", "decoder.embedding.", "decoder.output.")
        return {name for name in self.state_dict() if name.startswith(parts)}


class StreamingModel(Protocol):
    def encode_in_chunks(self, source: Tensor, lengths: Tensor, chunk_steps: int) -> Padded:
        """Whole clips in one pass, in which no step sees past the end of its chunk."""

    def encode_next(self, chunk: Padded, past: Past) -> Padded:
        """The same steps, a chunk at a time. `chunk` has a whole number of steps, with any padding."""


@MODELS.register("ctc")
class CtcModel(Model):
    """An encoder with a CTC head and no decoder. It is the fastest model to train and to run."""

    class Settings(Choice):
        subsampler: SubsamplerSection = Field(default_factory=dict)  # type: ignore[assignment]
        """The convolutions that shorten the frames fourfold. A pretrained encoder has its own instead."""
        encoder: EncoderSection = Field(default_factory=dict)  # type: ignore[assignment]
        """The layers that read the shortened frames."""
        extra_heads: HeadSections = Field(default_factory=dict)
        """More heads from plug-ins, each under its name and with its own settings."""

    def __init__(self, settings: Settings, input_size: int, vocabulary_size: int) -> None:
        super().__init__(settings, input_size, vocabulary_size)
        self.subsampler: nn.Module = nn.Identity()
        if not _pretrained_encoder(settings.encoder.name):
            self.subsampler = subsampler = SUBSAMPLERS[settings.subsampler.name](
                settings.subsampler, input_size
            )
            input_size = subsampler.output_size
        self.encoder = ENCODERS[settings.encoder.name](settings.encoder, input_size)
        sizes = self.encoder.output_size, vocabulary_size
        self.ctc = LinearCtc(*sizes)
        extra = {name: HEADS[name](section, *sizes) for name, section in settings.extra_heads.items()}
        self.extra_heads = nn.ModuleDict(extra)

    @classmethod
    def head_names(cls, settings: Settings) -> tuple[str, ...]:
        return *cls.own_heads, *settings.extra_heads

    @classmethod
    def complete(cls, config: dict[str, Any]) -> dict[str, Any]:
        section = config["model"].get("encoder")
        section = section if isinstance(section, dict) else {"name": section}
        kind = _pretrained_encoder(section.get("name"))
        return kind.complete(config | {"model": config["model"] | {"encoder": section}}) if kind else config

    @classmethod
    def window(cls, settings: Settings) -> Window:
        kind = _pretrained_encoder(settings.encoder.name)
        return Window(most=kind.max_frames(settings.encoder)) if kind else Window()

    @classmethod
    def streams(cls, settings: Settings) -> bool:
        return isinstance(settings.encoder, StreamingConformer.Settings)

    def initialize(self) -> None:
        if isinstance(self.encoder, PretrainedEncoder):
            self.encoder.initialize()

    def pretrained_weights(self) -> list[Tensor]:
        return self.encoder.pretrained_weights() if isinstance(self.encoder, PretrainedEncoder) else []

    def named_heads(self) -> dict[str, Head]:
        return super().named_heads() | dict(self.extra_heads.items())  # type: ignore[return-value]

    def encode(self, source: Tensor, lengths: Tensor) -> Padded:
        return self.encoder(self.subsampler(Padded(source, lengths)))

    def encode_in_chunks(self, source: Tensor, lengths: Tensor, chunk_steps: int) -> Padded:
        return self.encoder(self.subsampler(Padded(source, lengths)), chunk_steps)

    def encode_next(self, chunk: Padded, past: Past) -> Padded:
        return self.encoder.step(self.subsampler.step(chunk, past), past)  # type: ignore[operator]


def _pretrained_encoder(name: Any) -> type[PretrainedEncoder] | None:
    kind = ENCODERS[name] if name in list(ENCODERS) else None
    return kind if isinstance(kind, type) and issubclass(kind, PretrainedEncoder) else None


@MODELS.register("encoder_decoder")
class EncoderDecoder(CtcModel):
    """Any encoder, with a CTC head and any decoder. With the defaults, it is listen-attend-spell."""

    own_heads = CTC, DECODER

    class Settings(CtcModel.Settings):
        decoder: DecoderSection = Field(default_factory=dict)  # type: ignore[assignment]
        """The head that writes the text a token at a time."""

    def __init__(self, settings: Settings, input_size: int, vocabulary_size: int) -> None:
        super().__init__(settings, input_size, vocabulary_size)
        self.decoder = DECODERS[settings.decoder.name](
            settings.decoder, self.encoder.output_size, vocabulary_size
        )


def forget_derived(model: nn.Module) -> None:
    if isinstance(model, Model):
        model.derived = None


def whole_weights(config: dict[str, Any], saved: dict[str, Tensor]) -> dict[str, Tensor]:
    """Those that a checkpoint of this `config` has `saved`, with any that it takes from a base model."""
    section = config.get("model")
    if isinstance(section, dict) and section.get("base_hash"):
        return MODELS[section["name"]].whole_weights(section, saved)
    return saved
