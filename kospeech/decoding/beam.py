"""One beam search, batched over utterances and hypotheses, for any weighted scorers."""

from collections.abc import Mapping, Sequence
from itertools import compress
from typing import Any

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from kospeech.decoding.scorers import RepetitionScorer, SpellingScorer, Weighted
from kospeech.decoding.search import SEARCHES, Hypothesis, Search
from kospeech.hardware import to_device
from kospeech.models import Head
from kospeech.models.heads.head import NO_TOKEN
from kospeech.tensors import Padded, Scorer
from kospeech.tensors.outputs import Narrowing

LEAVING_SHARE = 0.1
"""Finished utterances leave the batch once they are this share of it, because the rest must be copied."""


@SEARCHES.register("beam")
class BeamSearch(Search):
    """Adds up the weighted scores of the heads and of a language model, a token at a time."""

    can = frozenset({"beam", "scorers"})

    def __call__(
        self, heads: Mapping[str, Head], encoded: Padded, limits: Tensor, extra_scorers: Weighted = ()
    ) -> list[list[Hypothesis]]:
        settings, tokenizer = self.settings, self.tokenizer
        weights = settings.weigh(heads)
        scorers: list[tuple[float, Scorer]] = [(1.0, SpellingScorer(tokenizer, limits.device))]
        if repeats := settings.max_repeats:
            scorers.append((1.0, RepetitionScorer(repeats, len(tokenizer), tokenizer.end, limits.device)))
        scorers += [
            (weight, heads[name].token_scorer(encoded, tokenizer)) for name, weight in weights.items()
        ]
        scorers += extra_scorers
        prompts = map(tokenizer.prompt_after, self.contexts or [getattr(settings, "prompt", None)])
        prompt = pad_sequence(list(map(torch.tensor, prompts)), True, NO_TOKEN, padding_side="left")
        found = beam_search(scorers, prompt, tokenizer.end, limits, settings.beam, settings.length_penalty)
        if settings.length_penalty or not any(heads[name].ends_early for name in weights):
            return found
        # By its sum, a text that stops after one word would beat the whole sentence.
        return [sorted(beam, key=lambda one: -one.score / (len(one.ids) + 1)) for beam in found]


def beam_search(
    scorers: Weighted,
    prompt: Sequence[int] | Tensor,
    end: int,
    limits: Tensor,
    beam: int,
    length_penalty: float = 0.0,
) -> list[list[Hypothesis]]:
    """Each utterance's hypotheses, best first. With a beam of 1 this is greedy search.

    Args:
        prompt: One for all, or [utterances, tokens], where the shorter ones begin with `NO_TOKEN`.
        limits: [utterances] on the scorers' device: the most tokens that each may have before `end`.
        length_penalty: Added to the score for every token, so a positive one favours longer text.
    """
    utterances, device = len(limits), limits.device
    prompts = torch.as_tensor(prompt, device=device).expand(utterances, -1).repeat_interleave(beam, 0)
    states = [scorer.start(prompts) for _, scorer in scorers]
    tokens, written = prompts[:, -1], prompts[:, :0]
    limits = limits.repeat_interleave(beam)
    first_rows = torch.arange(utterances, device=device)[:, None] * beam
    # All but one of an utterance's places start empty, or the beam would fill with copies.
    totals = torch.full((utterances, beam), -torch.inf, device=device)
    totals[:, 0] = 0
    narrowing = [scorer for _, scorer in scorers if isinstance(scorer, Narrowing)]
    can_narrow = len(narrowing) == len(scorers)
    active, found = list(range(utterances)), {}

    while active:
        scores, states = _step(scorers, states, tokens)
        # A finished hypothesis keeps its place by repeating the end token for nothing.
        finished = (written[:, -1:] == end).any(1)
        so_far, must_end = totals.flatten(), finished | (limits <= written.size(1))
        ending = so_far + scores[:, end].masked_fill(finished, 0)
        scores += (so_far + length_penalty).masked_fill(must_end, -torch.inf)[:, None]
        scores[:, end] = ending

        totals, choices = scores.view(len(active), -1).topk(beam)
        parents = (first_rows[: len(active)] + choices // scores.size(1)).flatten()
        tokens = (choices % scores.size(1)).masked_fill(totals.isinf(), end).flatten()
        written = torch.cat([written[parents], tokens[:, None]], 1)

        done, kept = (tokens == end).view(-1, beam).all(1).cpu(), None
        if done.all() or (can_narrow and done.sum() >= LEAVING_SHARE * len(active)):
            beams = zip(written.view(len(active), beam, -1).tolist(), totals.tolist(), strict=True)
            for utterance, finished_beam in compress(zip(active, beams, strict=True), done):
                found[utterance] = _hypotheses(*finished_beam, end)
            if not (active := list(compress(active, ~done))):
                break
            kept = to_device((~done).nonzero()[:, 0], device)
            rows = (first_rows[kept] + torch.arange(beam, device=device)).flatten()
            parents, tokens, written, limits = parents[rows], tokens[rows], written[rows], limits[rows]
            totals = totals[kept]
        states = [one.select(state, parents) for (_, one), state in zip(scorers, states, strict=True)]
        if kept is not None:
            states = [one.narrow(state, kept) for one, state in zip(narrowing, states, strict=True)]
    return [found[utterance] for utterance in range(utterances)]


def _step(scorers: Weighted, states: list[Any], tokens: Tensor) -> tuple[Tensor, list[Any]]:
    """The weighted sum of the scores, in a tensor of its own, and the next states."""
    steps = [scorer.step(state, tokens) for (_, scorer), state in zip(scorers, states, strict=True)]
    # In place, because a vocabulary may have 50,000 ids.
    total = torch.zeros(len(tokens), max(scores.size(-1) for scores, _ in steps), device=tokens.device)
    for (weight, _), (scores, _) in zip(scorers, steps, strict=True):
        total.add_(scores.float(), alpha=weight)
    return total.nan_to_num_(-torch.inf, neginf=-torch.inf), [state for _, state in steps]


def _hypotheses(rows: list[list[int]], totals: list[float], end: int) -> list[Hypothesis]:
    """Those of one beam that are possible. A broken model may leave none, and then the first stands."""
    found = [Hypothesis(ids[: ids.index(end)], total) for ids, total in zip(rows, totals, strict=True)]
    return [hypothesis for hypothesis in found if hypothesis.score > -torch.inf] or found[:1]
