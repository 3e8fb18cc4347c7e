"""Word times and confidence, from the CTC alignment of a hypothesis."""

from itertools import pairwise
from statistics import fmean

import torch
from torch import Tensor

from kospeech.inference.transcript import Word
from kospeech.text.units import Tokenizer


def align_words(
    logits: Tensor, ids: list[int], tokenizer: Tokenizer, start: float, seconds: float
) -> list[Word]:
    """Place `ids` on the CTC `logits` [steps, ids + 1] of audio that begins at `start` and lasts `seconds`.

    A word's confidence is the mean probability of its tokens where they are placed. There are no words if
    the steps are too few to hold the text.
    """
    from torchaudio.functional import forced_align, merge_tokens

    steps, blank = len(logits), logits.size(1) - 1
    if not ids or len(ids) + sum(a == b for a, b in pairwise(ids)) > steps:
        return []
    path, scores = forced_align(logits.float().log_softmax(-1)[None].cpu(), torch.tensor([ids]), blank=blank)
    groups: list[list] = [[]]
    for span in merge_tokens(path[0], scores[0].exp(), blank):
        token = tokenizer.tokens[span.token]
        if token.startswith(" "):
            groups.append([])
        if token.strip():
            groups[-1].append(span)

    def time(step: int) -> float:
        return round(start + seconds * step / steps, 3)

    return [
        Word(text, time(spans[0].start), time(spans[-1].end), fmean(span.score for span in spans))
        for spans in groups
        if (text := tokenizer.decode([span.token for span in spans]))
    ]
