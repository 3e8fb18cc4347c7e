"""Summed losses over padded batches."""

import torch
from torch import Tensor
from torch.nn import functional

from kospeech.models.layers import Padded, valid_steps

_IGNORED = -100


def smoothed_cross_entropy(logits: Tensor, targets: Tensor, lengths: Tensor, smoothing: float) -> Tensor:
    """Of `logits` [batch, steps, vocabulary] against `targets` [batch, steps], within `lengths`.

    A share `smoothing` of each target's probability is spread evenly over the vocabulary.
    """
    wanted = targets.where(valid_steps(lengths, targets.size(1), targets.device), _IGNORED).flatten()
    return functional.cross_entropy(
        _precise(logits).flatten(0, 1),
        wanted,
        ignore_index=_IGNORED,
        reduction="sum",
        label_smoothing=smoothing,
    )


def ctc(logits: Padded, targets: Tensor, lengths: Tensor) -> tuple[Tensor, int]:
    """The CTC loss, with the blank last, and how many texts had too few steps and so were left out of it."""
    log_probs = _precise(logits.values).log_softmax(-1).transpose(0, 1)
    blank = log_probs.size(-1) - 1
    losses = functional.ctc_loss(
        log_probs, targets, logits.lengths, lengths, blank, "none", zero_infinity=True
    )
    # CTC has already made a GPU wait for the host, so reading the targets costs little more.
    known = targets.cpu()
    repeats = (known[:, 1:] == known[:, :-1]) & valid_steps(lengths, known.size(1), known.device)[:, 1:]
    return losses.sum(), int((lengths + repeats.sum(1) > logits.lengths).sum())


def _precise(logits: Tensor) -> Tensor:
    return logits.to(torch.promote_types(logits.dtype, torch.float32))
