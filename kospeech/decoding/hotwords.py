"""A scorer that favours the user's own words."""

from collections import defaultdict
from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from kospeech.hardware import to_device
from kospeech.text.units import Tokenizer

Matches = tuple[bytes, ...]
"""The beginnings of phrases that a hypothesis now ends in, each with the space before it."""

_SPACE = b" "


class Bonus(NamedTuple):
    """What a hypothesis has been given for the beginning of a phrase."""

    kept: float = 0.0
    """For the longest whole phrase within it."""
    lent: float = 0.0
    """The rest, which is taken back if the match fails."""


class HotwordScorer:
    """Gives a phrase its weight for each character but one, a little at a time, so that the beam holds it.

    Short phrases so get little, as they are the ones that other words are mistaken for.
    A phrase must begin a word, but a particle may follow it. Matching is by bytes, and so works however the
    tokens divide the text.
    """

    def __init__(self, phrases: Mapping[str, float], tokenizer: Tokenizer) -> None:
        self.phrases, self._tokens = dict(phrases), tokenizer.token_bytes()
        self._bonuses = _bonuses(
            {
                _SPACE + tokenizer.text_bytes(phrase): weight * max(len(phrase.replace(" ", "")) - 1, 0.5)
                for phrase, weight in phrases.items()
            }
        )
        self._beginning_with: dict[bytes, list[int]] = defaultdict(list)
        for index, token in enumerate(self._tokens):
            self._beginning_with[token[:1]].append(index)
        self._next_bytes: dict[bytes, list[bytes]] = defaultdict(list)
        for beginning in self._bonuses.keys() - {b""}:
            self._next_bytes[beginning[:-1]].append(beginning[-1:])
        self._gains = lru_cache(maxsize=100_000)(self._gains_after)

    def start(self, prompt: Tensor) -> None:
        return None

    def step(self, state: list[Matches] | None, tokens: Tensor) -> tuple[Tensor, list[Matches]]:
        if state is None:  # The first word has a space before it in some vocabularies only.
            state = [(_SPACE,)] * len(tokens)
        else:
            state = [self._read(*pair) for pair in zip(state, tokens.tolist(), strict=True)]
        scores = np.zeros((len(state), len(self._tokens)), np.float32)
        for row, matches in zip(scores, state, strict=True):
            for match in (b"", *matches):
                if lent := self._bonuses.get(match, Bonus()).lent:
                    row -= lent
                ids, gains = self._gains(match)
                row[ids] += gains
        return to_device(torch.from_numpy(scores), tokens.device), state

    def select(self, state: list[Matches], parents: Tensor) -> list[Matches]:
        return [state[parent] for parent in parents.tolist()]

    def narrow(self, state: list[Matches], utterances: Tensor) -> list[Matches]:
        return state

    def _read(self, matches: Matches, token: int) -> Matches:
        written = self._tokens[token]
        return tuple(one + written for one in (b"", *matches) if written and one + written in self._bonuses)

    def _gains_after(self, match: bytes) -> tuple[np.ndarray, np.ndarray]:
        """The ids that carry `match` on, and how much more each gets than an id that ends it."""
        ids = [
            index for byte in self._next_bytes.get(match, ()) for index in self._beginning_with.get(byte, ())
        ]
        kept = self._bonuses.get(match, Bonus()).kept
        gains = np.array([self._worth(match + self._tokens[index]) - kept for index in ids], np.float32)
        return np.array(ids, int)[gains != 0], gains[gains != 0]

    def _worth(self, written: bytes) -> float:
        if written in self._bonuses:
            return sum(self._bonuses[written])
        while written not in self._bonuses:
            written = written[:-1]
        return self._bonuses[written].kept


def _bonuses(totals: Mapping[bytes, float]) -> dict[bytes, Bonus]:
    """For every beginning of the phrases, from the `totals` that the whole ones get."""
    shares: dict[bytes, float] = defaultdict(float)
    for phrase, total in totals.items():
        for length in range(1, len(phrase) + 1):
            # It grows slowly at first, because in a long list nearly every first syllable begins a phrase.
            share = total * ((length - 1) / (len(phrase) - 1)) ** 2
            shares[phrase[:length]] = max(shares[phrase[:length]], share)
    bonuses = {b"": Bonus()}
    for beginning in sorted(shares, key=len):
        kept = max(bonuses[beginning[:-1]].kept, totals.get(beginning, 0.0))
        bonuses[beginning] = Bonus(kept, max(shares[beginning] - kept, 0.0))
    return bonuses
