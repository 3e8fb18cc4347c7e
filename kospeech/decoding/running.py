"""A beam over CTC's output that advances with the audio, so that it has a best text at every step."""

from typing import Any, NamedTuple

import numpy as np
import torch

from kospeech.decoding.scorers import Weighted
from kospeech.text.units import Tokenizer

MARGIN = 8.0
"""A hypothesis that falls so far behind the best is dropped, which spares the scorers most of their work."""


class _Prefix(NamedTuple):
    ids: tuple[int, ...]
    bonus: float
    """What the scorers have given it."""
    gains: np.ndarray
    """[ids]: what they would add for each next token."""
    states: list[Any]


class RunningBeam:
    """CTC's prefix search. The `scorers` work on `device`."""

    def __init__(
        self, scorers: Weighted, tokenizer: Tokenizer, beam: int, length_penalty: float, device: torch.device
    ) -> None:
        self._scorers, self._beam, self._device = scorers, beam, device
        self._for_a_token = np.where(np.arange(len(tokenizer)) == tokenizer.end, -np.inf, length_penalty)
        prompt = torch.tensor([tokenizer.prompt], device=device)
        states = [scorer.start(prompt) for _, scorer in scorers]
        self._empty = self._read((), 0.0, states, tokenizer.prompt[-1])
        self.restart()

    @property
    def best(self) -> tuple[int, ...]:
        return self._prefixes[0].ids

    def restart(self) -> None:
        # For each prefix, the log probability of its paths that end in a blank, and in its last token.
        self._prefixes, self._in_blank, self._in_token = [self._empty], np.zeros(1), np.full(1, -np.inf)

    def advance(self, log_probs: np.ndarray) -> None:
        """By one step [ids + 1], whose blank is last."""
        prefixes, totals = self._prefixes, np.logaddexp(self._in_blank, self._in_token)
        in_blank, in_token = totals + log_probs[-1], self._in_token.copy()
        longer = totals[:, None] + log_probs[:-1]
        written = [(row, prefix.ids) for row, prefix in enumerate(prefixes) if prefix.ids]
        for row, ids in written:  # The same token again is a new one only after a blank.
            in_token[row] += log_probs[ids[-1]]
            longer[row, ids[-1]] = self._in_blank[row] + log_probs[ids[-1]]
        rows = {prefix.ids: row for row, prefix in enumerate(prefixes)}
        for row, ids in written:
            if (parent := rows.get(ids[:-1])) is not None:
                in_token[row] = np.logaddexp(in_token[row], longer[parent, ids[-1]])
                longer[parent, ids[-1]] = -np.inf

        bonuses = np.array([prefix.bonus for prefix in prefixes])
        later_bonuses = bonuses[:, None] + [prefix.gains for prefix in prefixes]
        scores = np.append(np.logaddexp(in_blank, in_token) + bonuses, longer + later_bonuses)
        near = np.flatnonzero(scores >= scores.max() - MARGIN)
        chosen = near[np.argsort(-scores[near], kind="stable")[: self._beam]]

        def prefix_at(place: int) -> _Prefix:
            if place < len(prefixes):
                return prefixes[place]
            row, token = divmod(place - len(prefixes), longer.shape[1])
            parent = prefixes[row]
            return self._read((*parent.ids, token), later_bonuses[row, token], parent.states, token)

        self._prefixes = list(map(prefix_at, chosen.tolist()))
        self._in_blank = np.append(in_blank, np.full(longer.size, -np.inf))[chosen]
        self._in_token = np.append(in_token, longer)[chosen]

    def _read(self, ids: tuple[int, ...], bonus: float, states: list[Any], token: int) -> _Prefix:
        gains, later, tokens = self._for_a_token, [], torch.tensor([token], device=self._device)
        for (weight, scorer), state in zip(self._scorers, states, strict=True):
            scores, state = scorer.step(state, tokens)
            gains = gains + weight * scores[0].cpu().numpy()
            later.append(state)
        return _Prefix(ids, bonus, gains, later)
