"""How fast a device multiplies matrices, and how much of that a model needs."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import nn

from kospeech.hardware import DTYPES, wait_for


def peak_flops(device: torch.device, precision: str) -> float:
    """The best rate of any large square product."""
    rates = []
    for size in (4096, 8192) if device.type == "cuda" else (1024, 2048, 3072):
        left, right = torch.randn(2, size, size, device=device, dtype=DTYPES[precision])
        for _ in range(5):
            wait_for(device)
            began = time.perf_counter()
            left @ right
            wait_for(device)
            rates.append(2 * size**3 / (time.perf_counter() - began))
    return max(rates)


@contextmanager
def counting_flops(model: nn.Module) -> Iterator[list[int]]:
    """Collect the work of each linear, convolutional and recurrent layer that runs, with its backward pass.

    Attention's own products and the optimizer are left out, so a share of the ceiling errs on the low side.
    """
    counts: list[int] = []

    def count(layer: nn.Module, inputs: tuple[torch.Tensor, ...], output: torch.Tensor) -> None:
        if isinstance(layer, nn.Conv1d | nn.Conv2d):
            places = output.numel() // layer.out_channels
        else:
            places = inputs[0].numel() // inputs[0].size(-1)
        products = 3 if inputs[0].requires_grad else 2
        counts.append(2 * products * places * sum(w.numel() for w in layer.parameters() if w.ndim > 1))

    kinds = nn.Linear | nn.Conv1d | nn.Conv2d | nn.RNNBase
    hooks = [layer.register_forward_hook(count) for layer in model.modules() if isinstance(layer, kinds)]
    yield counts
    for hook in hooks:
        hook.remove()
