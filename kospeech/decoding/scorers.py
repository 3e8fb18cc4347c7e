"""What scorers share, and those for the rules of a vocabulary and against loops."""

from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch import Tensor

from kospeech.tensors import Scorer
from kospeech.text.units import Tokenizer

Weighted = Sequence[tuple[float, Scorer]]
"""Scorers, each after its weight, which is above zero."""

MISSPELLING = -1e4
"""Finite, so that a hypothesis which reaches its length limit within a syllable can still end."""
LONGEST_PHRASE, SHORTEST_LOOP = 32, 10
"""In tokens, so that a laugh or a run of zeros is no loop."""


class RowScorer:
    """One that hears no audio. Its state is None at first, and then has a row for each hypothesis."""

    def start(self, prompt: Tensor) -> Any:
        return None

    def select(self, state: Any, parents: Tensor) -> Any:
        return state[parents if isinstance(state, Tensor) else parents.cpu().numpy()]

    def narrow(self, state: Any, utterances: Tensor) -> Any:
        return state


class SpellingScorer(RowScorer):
    """Rules out unused and special ids, and jamo that would form no syllable."""

    def __init__(self, tokenizer: Tokenizer, device: torch.device) -> None:
        scores = torch.where(torch.from_numpy(tokenizer.emittable()), 0.0, -torch.inf)
        if (successors := tokenizer.successors()) is not None:
            scores = scores + torch.where(torch.from_numpy(successors), 0.0, MISSPELLING)
        self._scores = scores.to(device).expand(len(tokenizer), -1)
        # A decoder with an id for silence never learnt to end at once, though it gives that a fair score.
        self._not_first = [] if tokenizer.no_speech is None else [tokenizer.end]

    def step(self, state: bool | None, tokens: Tensor) -> tuple[Tensor, bool]:
        scores = self._scores[tokens]
        if state is None and self._not_first:
            scores[:, self._not_first] = MISSPELLING
        return scores, True

    def select(self, state: bool, parents: Tensor) -> bool:
        return state


class RepetitionScorer(RowScorer):
    """Ends a hypothesis that has fallen into a loop. Its state is the tokens so far."""

    def __init__(self, max_repeats: int, size: int, end: int, device: torch.device) -> None:
        self._max_repeats = max_repeats
        self._only_end = torch.where(torch.arange(size, device=device) == end, 0.0, MISSPELLING)

    def step(self, state: Tensor | None, tokens: Tensor) -> tuple[Tensor, Tensor]:
        written = tokens[:, None] if state is None else torch.cat([state, tokens[:, None]], 1)
        looping = torch.zeros_like(tokens, dtype=torch.bool)
        for later, earlier in _loops(written.size(1), self._max_repeats):
            looping |= (written[:, later] == written[:, earlier]).all(1)
        return looping[:, None] * self._only_end, written


def _loops(length: int, max_repeats: int) -> Iterator[tuple[slice, slice]]:
    """For each size of phrase, the two parts of so many tokens that are equal if they end in a loop of it."""
    for phrase in range(1, LONGEST_PHRASE + 1):
        if (span := max(max_repeats * phrase, SHORTEST_LOOP)) <= length:
            yield slice(phrase - span, None), slice(-span, -phrase)


def ends_in_loop(ids: list[int], max_repeats: int | None) -> bool:
    """Whether a `RepetitionScorer` lets nothing follow `ids`."""
    return max_repeats is not None and any(ids[a] == ids[b] for a, b in _loops(len(ids), max_repeats))


def before_loop(ids: list[int], max_repeats: int | None) -> list[int]:
    """As much of `ids` as a `RepetitionScorer` would have let be written, for a search that has none."""
    return next((ids[:end] for end in range(len(ids)) if ends_in_loop(ids[:end], max_repeats)), ids)
