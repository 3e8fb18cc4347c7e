"""The decoder heads: one set of weights that runs over a whole target, or a step at a time."""

from abc import abstractmethod
from dataclasses import dataclass, field, replace
from typing import Annotated, Any, NamedTuple, Self

import torch
from torch import Tensor
from torch.nn import functional

from kospeech.config import Choice
from kospeech.models.attention import Memory
from kospeech.models.heads.head import Head, LossOptions, Marks
from kospeech.models.layers import at_least_fp32
from kospeech.registry import Registry
from kospeech.tensors import Batch, Loss, Padded, valid_steps
from kospeech.text.units import Tokenizer

DECODERS: Registry[type["Decoder"]] = Registry("decoder")
DecoderSection = Annotated[Choice, DECODERS.section("speller")]

_IGNORED = -100


@dataclass(frozen=True)
class DecoderState:
    memories: list[Memory]
    """One for each attention layer, shared by all of an utterance's hypotheses."""
    position: int = 0
    carried: dict[str, Tensor] = field(default_factory=dict)
    """What the decoder keeps between steps. The first dimension is the hypothesis."""

    def select(self, parents: Tensor) -> Self:
        rows = len(next(iter(self.carried.values()), parents))
        if parents.is_cpu and parents.equal(torch.arange(rows)):  # As at most steps of a greedy search.
            return self
        return replace(
            self, carried={name: kept.index_select(0, parents) for name, kept in self.carried.items()}
        )


class Advance(NamedTuple):
    logits: Tensor
    """[hypotheses, steps, vocabulary]"""
    state: DecoderState
    weights: Tensor | None
    """[hypotheses, steps, time] of the last attention layer, if they were asked for."""


class Prediction(NamedTuple):
    logits: Tensor
    """[batch, steps, vocabulary]"""
    targets: Tensor
    """[batch, steps]"""
    lengths: Tensor

    def cross_entropy(self, smoothing: float) -> Tensor:
        """The sum. A share `smoothing` of each target's probability is spread evenly over the vocabulary."""
        valid = valid_steps(self.lengths, self.targets.size(1), self.targets.device)
        return functional.cross_entropy(
            at_least_fp32(self.logits).flatten(0, 1),
            self.targets.where(valid, _IGNORED).flatten(),
            ignore_index=_IGNORED,
            reduction="sum",
            label_smoothing=smoothing,
        )

    def change_for(self, marks: Marks) -> Tensor:
        """What `cross_entropy` gains when the `marks` take their chances from each target."""
        valid = valid_steps(self.lengths, self.targets.size(1), self.targets.device)
        ids = torch.cat([self.targets[..., None], marks.ids.expand_as(marks.chances)], 2)
        logits = at_least_fp32(self.logits.gather(2, ids))
        return (marks.chances * (logits[..., :1] - logits[..., 1:]) * valid[..., None]).sum()


class Decoder(Head):
    """Built as `Decoder(settings, memory_size, vocabulary_size)`."""

    stepwise = False
    """Whether `advance` can take only one step at a time."""
    narrows = False
    """Whether it knows the utterances only by the state's `memories`, so that a search may drop some."""

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        cls.narrows = vars(cls).get("narrows", False)  # A subclass may keep more than its parent does.

    @abstractmethod
    def start(self, encoded: Padded) -> DecoderState: ...

    @abstractmethod
    def advance(self, state: DecoderState, tokens: Tensor, weigh: bool = False) -> Advance:
        """Read `tokens` [hypotheses, steps]: a whole sequence from the start, or else one step."""

    def narrow(self, state: DecoderState, utterances: Tensor) -> DecoderState:
        """With the memories of only these `utterances`, which are in order. `state` is not used again."""
        memories = [Memory(*(part.index_select(0, utterances) for part in one)) for one in state.memories]
        return replace(state, memories=memories)

    def forward(self, tokens: Tensor, encoded: Padded, teacher_forcing: float = 1.0) -> Tensor:
        """[batch, steps] → the logits of each next token, [batch, steps, vocabulary].

        With `teacher_forcing` below 1, each input is the decoder's own last guess with the remaining chance.
        """
        return torch.cat([advance.logits for advance in self._run(tokens, encoded, teacher_forcing)], 1)

    def after_prompt(self, tokens: Tensor, encoded: Padded, prompt: int, teacher_forcing: float) -> Tensor:
        """As `forward`, from the last of the first `prompt` tokens on."""
        return self(tokens, encoded, teacher_forcing)[:, prompt - 1 :]

    def state_after(self, tokens: Tensor, encoded: Padded) -> DecoderState:
        """Once it has read `tokens` [hypotheses, steps], of which there may be none."""
        state = self.start(encoded)
        for column in tokens.unbind(1):
            state = self.advance(state, column[:, None]).state
        return state

    def attention_weights(self, tokens: Tensor, encoded: Padded) -> Tensor:
        """[batch, steps] → where the decoder looks as it reads each token, [batch, steps, time]."""
        advances = self._run(tokens, encoded, weigh=True)
        return torch.cat([advance.weights for advance in advances if advance.weights is not None], 1)

    def target_loss(self, encoded: Padded, batch: Batch, tokenizer: Tokenizer, options: LossOptions) -> Loss:
        predicted = self.predict_targets(encoded, batch, tokenizer, options.teacher_forcing)
        total = predicted.cross_entropy(options.label_smoothing)
        if options.marks:
            total = total + (1 - options.label_smoothing) * predicted.change_for(options.marks)
        return Loss(total, int(predicted.lengths.sum()))

    def token_scorer(self, encoded: Padded, tokenizer: Tokenizer) -> "DecoderScorer":
        return (NarrowingDecoderScorer if self.narrows else DecoderScorer)(self, encoded)

    def no_speech_probability(self, encoded: Padded, tokenizer: Tokenizer) -> float:
        if tokenizer.no_speech is None:
            return 0.0
        start = torch.tensor([[tokenizer.start]], device=encoded.values.device)
        return float(self(start, encoded)[0, 0].softmax(-1)[tokenizer.no_speech])

    def predict_targets(
        self, encoded: Padded, batch: Batch, tokenizer: Tokenizer, teacher_forcing: float = 1.0
    ) -> Prediction:
        """Read the prompt and the targets, and predict each target and then the end token."""
        inputs, targets = self.prompted(batch.targets, tokenizer), batch.targets
        logits = self.after_prompt(inputs, encoded, len(tokenizer.prompt), teacher_forcing)
        ended = functional.pad(targets, (0, 1)).where(batch.valid_targets, tokenizer.end)
        return Prediction(logits, ended, batch.target_lengths + 1)

    def prompted(self, targets: Tensor, tokenizer: Tokenizer) -> Tensor:
        """[batch, tokens] → [batch, prompt + tokens]"""
        for token in reversed(tokenizer.prompt):
            targets = functional.pad(targets, (1, 0), value=token)
        return targets

    def _run(
        self, tokens: Tensor, encoded: Padded, teacher_forcing: float = 1.0, weigh: bool = False
    ) -> list[Advance]:
        state = self.start(encoded)
        if teacher_forcing == 1 and not self.stepwise:
            return [self.advance(state, tokens, weigh)]
        advances: list[Advance] = []
        for token in tokens.split(1, dim=1):
            if advances and teacher_forcing < 1:
                forced = torch.rand(token.shape, device=token.device) < teacher_forcing
                token = token.where(forced, advances[-1].logits.argmax(-1))
            advances.append(self.advance(advances[-1].state if advances else state, token, weigh))
        return advances


class DecoderScorer:
    def __init__(self, decoder: Decoder, encoded: Padded) -> None:
        self.decoder, self.encoded = decoder, encoded

    def start(self, prompt: Tensor) -> DecoderState:
        return self.decoder.state_after(prompt[:, :-1], self.encoded)

    def step(self, state: DecoderState, tokens: Tensor) -> tuple[Tensor, DecoderState]:
        advance = self.decoder.advance(state, tokens[:, None])
        return advance.logits[:, 0].float().log_softmax(-1), advance.state

    def select(self, state: DecoderState, parents: Tensor) -> DecoderState:
        return state.select(parents)


class NarrowingDecoderScorer(DecoderScorer):
    def narrow(self, state: DecoderState, utterances: Tensor) -> DecoderState:
        return self.decoder.narrow(state, utterances)
