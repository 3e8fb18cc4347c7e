"""Scorers for the rules of a vocabulary, and against loops."""

import torch
from torch import Tensor

from kospeech.decoding.settings import SearchSettings
from kospeech.tensors import Scorer
from kospeech.text.units import Tokenizer

MISSPELLING = -1e4
"""Finite, so that a hypothesis which reaches its length limit within a syllable can still end."""


def rule_scorers(
    tokenizer: Tokenizer, settings: SearchSettings, device: torch.device
) -> list[tuple[float, Scorer]]:
    """Those that every search has, whatever its model."""
    scorers: list[tuple[float, Scorer]] = [(1.0, SpellingScorer(tokenizer, device))]
    if settings.max_repeats:
        scorers.append((1.0, RepetitionScorer(settings.max_repeats, len(tokenizer), tokenizer.end, device)))
    return scorers


class SpellingScorer:
    """Rules out unused and special ids, and jamo that would form no syllable."""

    def __init__(self, tokenizer: Tokenizer, device: torch.device) -> None:
        scores = torch.where(torch.from_numpy(tokenizer.emittable()), 0.0, -torch.inf)
        if (successors := tokenizer.successors()) is not None:
            scores = scores + torch.where(torch.from_numpy(successors), 0.0, MISSPELLING)
        self._scores = scores.to(device).expand(len(tokenizer), -1)
        # A decoder with an id for silence never learnt to end at once, though it gives that a fair score.
        self._not_first = [] if tokenizer.no_speech is None else [tokenizer.end]

    def start(self, prompt: Tensor) -> bool:
        return True

    def step(self, first: bool, tokens: Tensor) -> tuple[Tensor, bool]:
        scores = self._scores[tokens]
        if first and self._not_first:
            scores[:, self._not_first] = MISSPELLING
        return scores, False

    def select(self, state: bool, parents: Tensor) -> bool:
        return state

    narrow = select


class RepetitionScorer:
    """Ends a hypothesis that has fallen into a loop. Its state is the tokens so far."""

    LONGEST_PHRASE = 32
    SHORTEST_LOOP = 10
    """In tokens, so that a laugh or a run of zeros is none."""

    def __init__(self, max_repeats: int, size: int, end: int, device: torch.device) -> None:
        self._max_repeats = max_repeats
        self._only_end = torch.where(torch.arange(size, device=device) == end, 0.0, MISSPELLING)

    def start(self, prompt: Tensor) -> Tensor:
        return prompt[:, :0]

    def step(self, state: Tensor, tokens: Tensor) -> tuple[Tensor, Tensor]:
        written = torch.cat([state, tokens[:, None]], 1)
        looping = torch.zeros_like(tokens, dtype=torch.bool)
        for phrase in range(1, self.LONGEST_PHRASE + 1):
            span = max(self._max_repeats * phrase, self.SHORTEST_LOOP)
            if span <= written.size(1):
                looping |= (written[:, phrase - span :] == written[:, -span:-phrase]).all(1)
        return looping[:, None] * self._only_end, written

    def select(self, state: Tensor, parents: Tensor) -> Tensor:
        return state[parents]

    def narrow(self, state: Tensor, utterances: Tensor) -> Tensor:
        return state


def ends_in_loop(ids: list[int], max_repeats: int | None) -> bool:
    """Whether a `RepetitionScorer` lets nothing follow `ids`."""
    for phrase in range(1, RepetitionScorer.LONGEST_PHRASE + 1) if max_repeats else ():
        span = max((max_repeats or 0) * phrase, RepetitionScorer.SHORTEST_LOOP)
        if span <= len(ids) and ids[phrase - span :] == ids[-span:-phrase]:
            return True
    return False


def before_loop(ids: list[int], max_repeats: int | None) -> list[int]:
    """As much of `ids` as a `RepetitionScorer` would have let be written, for a search that has none."""
    return next((ids[:end] for end in range(len(ids)) if ends_in_loop(ids[:end], max_repeats)), ids)
