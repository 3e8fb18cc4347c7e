"""The best path through the CTC head's output."""

from collections.abc import Mapping, Sequence
from itertools import groupby

import numpy as np
import torch
from torch import Tensor

from kospeech.decoding.search import SEARCHES, Hypothesis, Search
from kospeech.models import Head
from kospeech.models.heads.head import CTC
from kospeech.tensors import Padded, Scorer
from kospeech.text.units import Tokenizer


@SEARCHES.register("ctc_greedy")
class CtcGreedySearch(Search):
    """Takes the likeliest token of every step at once. Jamo that form no syllable are dropped afterwards."""

    needs = frozenset({CTC})

    def __call__(
        self,
        heads: Mapping[str, Head],
        encoded: Padded,
        limits: Tensor,
        extra_scorers: Sequence[tuple[float, Scorer]] = (),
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
