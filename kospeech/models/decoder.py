"""The decoder interface: one set of weights that runs over a whole target, or a step at a time."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field, replace
from typing import Annotated, NamedTuple, Self

import torch
from torch import Tensor, nn

from kospeech.config import Choice
from kospeech.models.attention import Memory
from kospeech.models.layers import Padded
from kospeech.registry import Registry

DECODERS: Registry[type["Decoder"]] = Registry("decoder")
DecoderSection = Annotated[Choice, DECODERS.section("speller")]


@dataclass(frozen=True)
class DecoderState:
    memories: list[Memory]
    """One for each attention layer, shared by all of an utterance's hypotheses."""
    position: int = 0
    carried: dict[str, Tensor] = field(default_factory=dict)
    """What the decoder keeps between steps. The first dimension is the hypothesis."""

    def select(self, parents: Tensor) -> Self:
        return replace(self, carried={name: kept[parents] for name, kept in self.carried.items()})


class Advance(NamedTuple):
    logits: Tensor
    """[hypotheses, steps, vocabulary]"""
    state: DecoderState
    weights: Tensor | None
    """[hypotheses, steps, time] of the last attention layer, if they were asked for."""


class Decoder(nn.Module, ABC):
    """Built as `Decoder(settings, memory_size, vocabulary_size)`."""

    stepwise = False
    """Whether `advance` can take only one step at a time."""

    @abstractmethod
    def start(self, encoded: Padded) -> DecoderState: ...

    @abstractmethod
    def advance(self, state: DecoderState, tokens: Tensor, weigh: bool = False) -> Advance:
        """Read `tokens` [hypotheses, steps]: a whole sequence from the start, or else one step."""

    def forward(self, tokens: Tensor, encoded: Padded, teacher_forcing: float = 1.0) -> Tensor:
        """[batch, steps] → the logits of each next token, [batch, steps, vocabulary].

        With `teacher_forcing` below 1, each input is the decoder's own last guess with the remaining chance.
        """
        return torch.cat([advance.logits for advance in self._run(tokens, encoded, teacher_forcing)], 1)

    def after_prompt(self, tokens: Tensor, encoded: Padded, prompt: int, teacher_forcing: float) -> Tensor:
        """As `forward`, from the last of the first `prompt` tokens on."""
        return self(tokens, encoded, teacher_forcing)[:, prompt - 1 :]

    def attention_weights(self, tokens: Tensor, encoded: Padded) -> Tensor:
        """[batch, steps] → where the decoder looks as it reads each token, [batch, steps, time]."""
        advances = self._run(tokens, encoded, weigh=True)
        return torch.cat([advance.weights for advance in advances if advance.weights is not None], 1)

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
