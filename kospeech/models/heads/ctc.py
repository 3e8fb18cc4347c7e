"""The CTC head, which gives every encoded step a token or a blank."""

from itertools import pairwise

import torch
from torch import Tensor, nn

from kospeech.models.heads.ctc_prefix import CtcPrefixScorer
from kospeech.models.heads.head import Head, LossOptions, TokenSpan
from kospeech.models.layers import at_least_fp32
from kospeech.tensors import Batch, Loss, Padded
from kospeech.text.units import Tokenizer

QUIET = -0.3
"""In spreads of a clip's log-mel features, from their mean."""


class CtcHead(Head):
    """A subclass has a `forward` from [..., size] to the logits [..., ids + 1], with the blank last."""

    def target_loss(self, encoded: Padded, batch: Batch, tokenizer: Tokenizer, options: LossOptions) -> Loss:
        """A text with more tokens than its audio has steps is left out, and counted."""
        log_probs = at_least_fp32(self(encoded.values)).log_softmax(-1).transpose(0, 1)
        blank, lengths = log_probs.size(-1) - 1, batch.target_lengths
        if options.silence_penalty:
            costs = options.silence_penalty * quietness(batch.source, len(log_probs))
            log_probs, surcharge = _charge_tokens(log_probs, costs.T)
        losses = nn.functional.ctc_loss(
            log_probs, batch.targets, encoded.lengths, lengths, blank, "none", zero_infinity=True
        )
        if options.silence_penalty:
            losses = losses + surcharge.where(encoded.valid.T & (losses > 0), 0).sum(0)
        targets, valid = batch.targets, batch.valid_targets
        repeats = (targets[:, 1:] == targets[:, :-1]) & valid[:, 1:-1]
        too_short = (torch.cat([valid, repeats], 1).sum(1) > encoded.valid.sum(1)).sum()
        return Loss(losses.sum(), int(lengths.sum()), counts={"too_short_for_ctc": too_short})

    def token_scorer(self, encoded: Padded, tokenizer: Tokenizer) -> CtcPrefixScorer:
        return CtcPrefixScorer(encoded.with_values(self(encoded.values)), tokenizer.end)

    def align(self, steps: Tensor, ids: list[int]) -> list[TokenSpan]:
        from torchaudio.functional import forced_align, merge_tokens

        if not ids or len(ids) + sum(a == b for a, b in pairwise(ids)) > len(steps):
            return []
        log_probs = self(steps).float().log_softmax(-1).cpu()
        blank = log_probs.size(1) - 1
        path, scores = forced_align(log_probs[None], torch.tensor([ids]), blank=blank)
        spans = merge_tokens(path[0], scores[0].exp(), blank)
        return [TokenSpan(span.token, span.start, span.end, span.score) for span in spans]


def quietness(features: Tensor, steps: int) -> Tensor:
    """[batch, steps]: how far each step and its neighbours are below `QUIET`, in normalised `features`."""
    stride = -(-features.size(1) // steps)
    loudness = nn.functional.pad(features.mean(2), (stride, (steps + 1) * stride - features.size(1)))
    return (QUIET - loudness.unfold(1, 3 * stride, stride).mean(2)).relu()


def _charge_tokens(log_probs: Tensor, costs: Tensor) -> tuple[Tensor, Tensor]:
    """Lower every token's score but the blank's by `costs` [steps, batch].

    torch's gradient is right only for scores that sum to 1, so they are scaled up to that. The second result
    is what this takes off the loss at each step.
    """
    charged = log_probs - nn.functional.pad(costs[..., None].expand(-1, -1, log_probs.size(2) - 1), (0, 1))
    scaled = charged.log_softmax(-1)
    return scaled, (scaled - charged)[..., -1]


class LinearCtc(nn.Linear, CtcHead):
    def __init__(self, input_size: int, vocabulary_size: int) -> None:
        super().__init__(input_size, vocabulary_size + 1)
