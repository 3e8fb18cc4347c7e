"""The search interface, and the best path through CTC's output. `decode.search` chooses a search."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor

from kospeech.decoding.scorers import Weighted
from kospeech.models import Head
from kospeech.models.heads.head import CTC
from kospeech.registry import Registry
from kospeech.tensors import Padded
from kospeech.text.units import Tokenizer

SEARCHES: Registry[type["Search"]] = Registry("search")


@dataclass(frozen=True)
class Hypothesis:
    ids: list[int]
    """With no prompt and no end token."""
    score: float


class Search(ABC):
    needs: ClassVar[frozenset[str]] = frozenset()
    """The names of the heads that must have been trained."""
    can: ClassVar[frozenset[str]] = frozenset()
    """`beam` if it keeps several hypotheses, and `scorers` if it adds up the scores of several sources."""
    contexts: Sequence[str | None] = ()
    """If it is set, each utterance's own `decode.prompt`."""

    def __init__(self, settings: Any, tokenizer: Tokenizer) -> None:
        self.settings, self.tokenizer = settings, tokenizer

    @abstractmethod
    def __call__(
        self, heads: Mapping[str, Head], encoded: Padded, limits: Tensor, extra_scorers: Weighted = ()
    ) -> list[list[Hypothesis]]:
        """Each utterance's hypotheses, best first.

        Args:
            heads: Those that were trained, by name.
            limits: [utterances] on the device of `encoded`: the most tokens that each may have.
            extra_scorers: Each with its weight, such as a language model. Only if the search `can` take them.
        """


@SEARCHES.register("ctc_greedy")
class CtcGreedySearch(Search):
    """Takes the likeliest token of every step at once. Jamo that form no syllable are dropped afterwards."""

    needs = frozenset({CTC})

    def __call__(
        self, heads: Mapping[str, Head], encoded: Padded, limits: Tensor, extra_scorers: Weighted = ()
    ) -> list[list[Hypothesis]]:
        blank, allowed = len(self.tokenizer), allowed_in_a_path(self.tokenizer)
        log_probs = heads[CTC](encoded.values).float().log_softmax(-1)
        scores, paths = log_probs.where(torch.from_numpy(allowed).to(limits.device), -torch.inf).max(-1)
        totals = scores.where(encoded.valid, 0).sum(1).tolist()
        rows = zip(paths.where(encoded.valid, blank).tolist(), limits.long().tolist(), totals, strict=True)
        return [[Hypothesis(collapse(path, blank)[:limit], total)] for path, limit, total in rows]


def allowed_in_a_path(tokenizer: Tokenizer) -> np.ndarray:
    """[ids + 1], with the blank last."""
    allowed = np.append(tokenizer.emittable(), True)
    allowed[tokenizer.end] = False
    return allowed


def collapse(path: Sequence[int], blank: int) -> list[int]:
    return [token for token, _ in groupby(path) if token != blank]
