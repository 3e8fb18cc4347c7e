"""Moving tuned weights part of the way back to their start, which restores what they forgot."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor, nn


class Anchor:
    """The first values of the `weights` that a run trains. They stay on the CPU."""

    def __init__(self, weights: list[nn.Parameter]) -> None:
        self._weights, self._start = weights, list[Tensor]()

    def drop(self) -> None:
        """Take the present values for the first, unless there are some."""
        self._start = self._start or self._copies()

    @contextmanager
    def pulling(self, share: float) -> Iterator[dict[str, Any]]:
        """Here that `share` of each weight is its first value. It gives what `restore` needs."""
        if not (share and self._start):
            yield {"start": self._start, "trained": []}
            return
        trained = self._copies()
        for weight, start in zip(self._weights, self._start, strict=True):
            weight.data.lerp_(start.to(weight.device), share)
        try:
            yield {"start": self._start, "trained": trained}
        finally:
            self._load(trained)

    def restore(self, start: list[Tensor], trained: list[Tensor]) -> None:
        self._start = start
        self._load(trained)

    def _copies(self) -> list[Tensor]:
        return [weight.detach().to("cpu", copy=True) for weight in self._weights]

    @torch.no_grad()
    def _load(self, values: list[Tensor]) -> None:
        for weight, value in zip(self._weights, values, strict=False):
            weight.copy_(value)
