"""Scorers for a model's decoder, and for the rules of its vocabulary."""

import torch
from torch import Tensor

from kospeech.models import Decoder, Padded
from kospeech.models.decoder import DecoderState
from kospeech.text.units import Tokenizer

MISSPELLING = -1e4
"""Finite, so that a hypothesis which reaches its length limit within a syllable can still end."""


class DecoderScorer:
    def __init__(self, decoder: Decoder, encoded: Padded) -> None:
        self.decoder, self.encoded = decoder, encoded

    def start(self, prompt: Tensor) -> DecoderState:
        state = self.decoder.start(self.encoded)
        for tokens in prompt[:, :-1].unbind(1):
            state = self.step(state, tokens)[1]
        return state

    def step(self, state: DecoderState, tokens: Tensor) -> tuple[Tensor, DecoderState]:
        advance = self.decoder.advance(state, tokens[:, None])
        return advance.logits[:, 0].float().log_softmax(-1), advance.state

    def select(self, state: DecoderState, parents: Tensor) -> DecoderState:
        return state.select(parents)


class SpellingScorer:
    """Rules out unused and special ids, and jamo that would form no syllable."""

    def __init__(self, tokenizer: Tokenizer, device: torch.device) -> None:
        scores = torch.where(torch.from_numpy(tokenizer.emittable()), 0.0, -torch.inf)
        if (successors := tokenizer.successors()) is not None:
            scores = scores + torch.where(torch.from_numpy(successors), 0.0, MISSPELLING)
        self._scores = scores.to(device).expand(len(tokenizer), -1)

    def start(self, prompt: Tensor) -> None:
        return None

    def step(self, state: None, tokens: Tensor) -> tuple[Tensor, None]:
        return self._scores[tokens], None

    def select(self, state: None, parents: Tensor) -> None:
        return None
