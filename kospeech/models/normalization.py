"""Normalisation over the steps of each utterance."""

from typing import Any

import torch
from torch import Tensor

from kospeech.models.layers import at_least_fp32

EPSILON = 1e-3


class OverTime:
    """Gives each channel a mean of 0 and a variance of 1 over an utterance's `valid` [batch, time] steps.

    It does for learning what BatchNorm does, and yet batch-mates never change a result.
    """

    def __init__(self, valid: Tensor) -> None:
        self._shares = (valid / valid.sum(1, keepdim=True))[:, None]

    def __call__(self, values: Tensor, weight: Tensor | None = None, bias: Tensor | None = None) -> Tensor:
        """[batch, time, size] → the same, in fp32, and then times any `weight` and plus its `bias`."""
        with torch.autocast(values.device.type, enabled=False):
            values = at_least_fp32(values)
            return _Standardize.apply(values, self._shares.to(values.dtype), weight, bias)


class _Standardize(torch.autograd.Function):
    """Its gradient is written out, which spares a Conformer's update a twentieth of its operators."""

    @staticmethod
    def forward(context: Any, values: Tensor, shares: Tensor, weight: Tensor | None, bias: Any) -> Tensor:
        centred = values - shares @ values
        scale = (shares @ centred.square()).add_(EPSILON).rsqrt_()
        context.save_for_backward(standard := centred * scale, scale, shares, weight)
        return standard if weight is None else bias.addcmul(standard, weight)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        standard, scale, shares, weight = context.saved_tensors
        of_bias, of_weight = gradient.sum(1, keepdim=True), (gradient * standard).sum(1, keepdim=True)
        of_centred = gradient.addcmul(shares.mT, of_bias.addcmul(standard, of_weight), value=-1)
        if weight is None:
            return of_centred.mul_(scale), None, None, None
        return of_centred.mul_(scale * weight), None, of_weight.sum((0, 1)), of_bias.sum((0, 1))
