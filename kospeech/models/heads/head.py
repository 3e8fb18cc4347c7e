"""The head interface. A head reads the encoder's output, and has a loss to train it and a way to use it."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping
from typing import Annotated, Any, NamedTuple, Protocol, runtime_checkable

from pydantic import BeforeValidator, Field
from torch import Tensor, nn

from kospeech.config import Choice
from kospeech.config.settings import Clash
from kospeech.errors import KospeechError
from kospeech.registry import Registry
from kospeech.tensors import Batch, Loss, Padded, Scorer
from kospeech.text.units import Tokenizer

HEADS: Registry[type["Head"]] = Registry("head")
"""Those that `model.extra_heads` can add. Each is built as `Head(settings, input_size, vocabulary_size)`."""
CTC, DECODER = "ctc", "decoder"
"""The names that a model gives to the two heads which a `ctc_weight` balances."""
NO_TOKEN = -1


def _named_by_key(sections: Any) -> Any:
    if not isinstance(sections, dict):
        return sections
    if taken := sections.keys() & {CTC, DECODER}:
        raise ValueError(f"'{taken.pop()}' is the name of a model's own head. Register yours under another.")
    return {
        name: {**(section or {}), "name": name} if isinstance(section, dict | None) else section
        for name, section in sections.items()
    }


HeadSections = Annotated[dict[str, Annotated[Choice, HEADS.section("")]], BeforeValidator(_named_by_key)]
HeadWeights = dict[str, Annotated[float, Field(ge=0)]]


class Marks(NamedTuple):
    """Punctuation that a decoder learns to expect, although its labels lack it."""

    ids: Tensor
    """[marks]"""
    chances: Tensor
    """[batch, steps, marks]: that each comes in place of a target."""


class LossOptions(NamedTuple):
    """What a criterion asks of every head. A head ignores those that mean nothing to it."""

    label_smoothing: float = 0.0
    teacher_forcing: float = 1.0
    silence_penalty: float = 0.0
    marks: Marks | None = None


class Head(nn.Module, ABC):
    """The methods have long names, as a plug-in's decoder may have a layer called `loss` or `scorer`."""

    ends_early = False
    """Whether it gives a fair chance to ending after any sentence, whatever speech is left."""

    @abstractmethod
    def target_loss(self, encoded: Padded, batch: Batch, tokenizer: Tokenizer, options: LossOptions) -> Loss:
        """The loss of `batch.targets` given `encoded` [batch, time, size], summed over the batch."""

    def token_scorer(self, encoded: Padded, tokenizer: Tokenizer) -> Scorer:
        """What the beam search asks about each next token. A head with a search of its own needs none."""
        raise KospeechError(
            f"{type(self).__name__} gives no scores to the beam search. Leave it out of decode.head_weights."
        )

    def no_speech_probability(self, encoded: Padded, tokenizer: Tokenizer) -> float:
        """For one utterance, if the head has learnt to say that it hears no speech."""
        return 0.0


class TokenSpan(NamedTuple):
    token: int
    start: int
    end: int
    """The step after its last."""
    probability: float


@runtime_checkable
class Aligner(Protocol):
    """A head that can place a text in time."""

    def align(self, steps: Tensor, ids: list[int]) -> list[TokenSpan]:
        """Where each of `ids` is in an utterance's `steps` [time, size]. Empty if they do not fit."""


@runtime_checkable
class AttentionAligner(Protocol):
    """A head that places a text by where it looks. Its spans leave no gaps, so they take in the pauses."""

    def align_by_attention(
        self, steps: Tensor, ids: list[int], tokenizer: Any, heard: int
    ) -> list[TokenSpan]:
        """As `Aligner.align`, within the first `heard` steps. Any others are the model's own pad."""


@runtime_checkable
class Attender(Protocol):
    """A head that can show where it looks."""

    def attention_weights(self, tokens: Tensor, encoded: Padded) -> Tensor:
        """[batch, steps] → [batch, steps, time]"""


def weigh_heads(
    section: str,
    heads: Collection[str],
    ctc_weight: float | None,
    default: float,
    stated: Mapping[str, float],
) -> dict[str, float]:
    """The nonzero weights that the `ctc_weight` and the `stated` weights of a config's `section` give.

    Without a `ctc_weight`, CTC has the share `default` if both it and the decoder are among the `heads`.
    """
    if ctc_weight is None:
        ctc_weight = default if CTC in heads and DECODER in heads else float(CTC in heads)
        shares = {DECODER: (1 - ctc_weight) * (DECODER in heads), CTC: ctc_weight}
    else:
        shares = {DECODER: 1 - ctc_weight, CTC: ctc_weight}
    weights = {name: weight for name, weight in (shares | dict(stated)).items() if weight}
    for name in [name for name in (*weights, *stated) if name not in heads]:
        key, value = (f"head_weights.{name}", stated[name]) if name in stated else ("ctc_weight", ctc_weight)
        raise Clash(
            f"{section}.{key}={value:g} {describe_lack(name, heads)} Remove it.",
            f"{section}.{key}",
            *("model.name", "criterion.name", "criterion.ctc_weight"),
        )
    return weights


def describe_lack(name: str, heads: Collection[str]) -> str:
    wanted = {CTC: "a CTC output", DECODER: "a decoder"}.get(name, f"the head '{name}'")
    return f"needs {wanted}, but the only heads that this model has and trains are: {', '.join(heads)}."
