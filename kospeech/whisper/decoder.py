"""Whisper's decoder as a head, whichever runtime computes its layers."""

from abc import abstractmethod
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from kospeech.models.attention import attention_weights
from kospeech.models.heads.decoder import Advance, Decoder, DecoderState
from kospeech.models.heads.head import NO_TOKEN, TokenSpan
from kospeech.tensors import Padded
from kospeech.whisper.alignment import alignment_heads, token_edges

BLANKS = "blanks"
"""If a state carries it, so many steps of each hypothesis only make its prompt as long as the others."""


def places_read(state: DecoderState, tokens: Tensor) -> tuple[Tensor, Tensor]:
    """The position of each of the `tokens`, and a mask of the steps that it may attend to."""
    steps = torch.arange(state.position + tokens.size(1), device=tokens.device)
    places = steps[state.position :]
    visible = steps <= places[:, None]
    if (blanks := state.carried.get(BLANKS)) is None:
        return places, visible
    is_seen = (steps >= blanks[:, None, None, None]) | (steps == places[:, None])
    return (places - blanks[:, None]).clamp(min=0), visible & is_seen


class WhisperHead(Decoder):
    ends_early = True

    @abstractmethod
    def read(
        self, state: DecoderState, tokens: Tensor, first: int
    ) -> tuple[Tensor, DecoderState, list[Tensor]]:
        """The logits from step `first` on, the next state, and each layer's queries of its memory."""

    def prompted(self, targets: Tensor, tokenizer: Any) -> Tensor:
        """Where the targets hold times, the token that asks for none becomes the next id, which is 0 s."""
        inputs = super().prompted(targets, tokenizer)
        inputs[:, len(tokenizer.prompt) - 1] += (targets >= tokenizer.first_time).any(1)
        return inputs

    def after_prompt(self, tokens: Tensor, encoded: Padded, prompt: int, teacher_forcing: float) -> Tensor:
        if teacher_forcing < 1:
            return super().after_prompt(tokens, encoded, prompt, teacher_forcing)
        return self.advance(self.start(encoded), tokens, first=prompt - 1).logits

    def state_after(self, tokens: Tensor, encoded: Padded) -> DecoderState:
        state = self.start(encoded)
        if (blanks := (tokens == NO_TOKEN).sum(1)).any():
            state = replace(state, carried={BLANKS: blanks})
        return self.advance(state, tokens.clamp(min=0), first=tokens.size(1)).state

    def align_by_attention(
        self, steps: Tensor, ids: list[int], tokenizer: Any, heard: int
    ) -> list[TokenSpan]:
        if not 0 < len(ids) < heard:
            return []
        state, first = self.start(Padded(steps[None], torch.tensor([len(steps)]))), len(tokenizer.prompt) - 1
        tokens = torch.tensor([tokenizer.prompt + ids], device=steps.device)
        logits, _, queries = self.read(state, tokens, first)
        weights = [
            attention_weights(
                queries[layer][0, head, first:], state.memories[layer].keys[0, head, :heard], None
            )
            for layer, head in alignment_heads(tokenizer.generation, len(queries), queries[0].size(1))
        ]
        edges = token_edges(torch.stack(weights).float().cpu().numpy())
        chances = (
            logits[0, :-1].float().softmax(-1).gather(1, tokens[0, first + 1 :, None]).flatten().tolist()
        )
        return list(map(TokenSpan, ids, edges, edges[1:], chances))

    def advance(self, state: DecoderState, tokens: Tensor, weigh: bool = False, first: int = 0) -> Advance:
        """With 52,000 ids, logits are costly, so the steps before `first` get none."""
        logits, after, queries = self.read(state, tokens, first)
        if not weigh:
            return Advance(logits, after, None)
        upper = list(zip(queries, state.memories, strict=True))[len(queries) // 2 :]  # Their heads align.
        weights = [
            attention_weights(query, keys, valid[..., : keys.size(2)]).mean(1)
            for query, (keys, _, valid) in upper
        ]
        return Advance(logits, after, torch.stack(weights).mean(0).view(*tokens.shape, -1))
