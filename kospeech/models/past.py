"""What the layers of a live model keep from one chunk for the next."""

from collections.abc import Sequence

import torch
from torch import Tensor


class Past:
    """It serves one chunk. The layers always ask in the same order, so that order names their caches.

    Args:
        caches: The `kept` of the chunk before. A stream starts with none, which is the same as zeros.
    """

    def __init__(self, caches: Sequence[Tensor] = ()) -> None:
        self._caches = iter(caches)
        self.kept: list[Tensor] = []

    def before(self, values: Tensor, steps: int, dim: int = 1) -> Tensor:
        """`values`, after the `steps` that came last before them along `dim`."""
        if (earlier := next(self._caches, None)) is None:
            earlier = values.new_zeros(*values.shape[:dim], steps, *values.shape[dim + 1 :])
        joined = torch.cat([earlier, values], dim)
        self.kept.append(joined.narrow(dim, values.size(dim), steps))
        return joined
