"""Summing the ranks' gradients while the backward pass is still running.

DistributedDataParallel cannot go on after a pass that stopped halfway, as one does that runs out of memory.
Here copies are sent, in buckets that every rank sends once and in the same order, whatever happens to it.
If some rank's copies turn out to be wrong, each rank still has its own gradients, and all send them again.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor, nn

from kospeech.training.distributed.ranks import Ranks

BUCKET_BYTES = 25 << 20


class Bucket:
    """Weights whose gradients travel together, and the memory for that, which is set aside at the start."""

    def __init__(self, weights: Sequence[Tensor]) -> None:
        sizes = [weight.numel() for weight in weights]
        self.weights, self.flat = weights, weights[0].new_zeros(sum(sizes))
        self.sums = [
            part.view_as(weight) for part, weight in zip(self.flat.split(sizes), weights, strict=True)
        ]

    def send(self) -> Any:
        self.flat.zero_()
        pairs = zip(self.sums, self.weights, strict=True)
        if filled := [(total, weight.grad) for total, weight in pairs if weight.grad is not None]:
            torch._foreach_copy_([total for total, _ in filled], [gradient for _, gradient in filled])
        return dist.all_reduce(self.flat, async_op=True)


class GradientExchange:
    """It begins by giving every rank the leader's weights."""

    def __init__(self, model: nn.Module, ranks: Ranks) -> None:
        for tensor in (*model.parameters(), *model.buffers()):
            dist.broadcast(tensor.detach(), 0)
        self.ranks = ranks
        # The backward pass reaches the last weights first.
        self.buckets = list(_buckets([weight for weight in model.parameters() if weight.requires_grad][::-1]))
        for number, bucket in enumerate(self.buckets):
            for weight in bucket.weights:
                weight.register_post_accumulate_grad_hook(partial(self._arrived, number))
        self._expected = [set(bucket.weights) for bucket in self.buckets]
        """Those that had a gradient last time. A head that is not trained must not hold its bucket up."""
        self._awaited: list[set[Tensor]] = []
        self._sent: list[Any] = []
        self._spoilt = False

    @contextmanager
    def overlapping(self) -> Iterator[None]:
        """For an update's last backward pass, in which each bucket leaves as soon as it is whole."""
        self._awaited = [set(weights) for weights in self._expected]
        try:
            yield
        finally:
            self._awaited = []

    def finish(self) -> None:
        """Replace each gradient with its sum over the ranks. A weight that no rank has used gets none."""
        self._send_the_rest()
        own = [[weight.grad is not None for weight in bucket.weights] for bucket in self.buckets]
        views = self.ranks.gather((self._spoilt, own))
        if any(spoilt for spoilt, _ in views):
            self._send_the_rest()
        for number, bucket in enumerate(self.buckets):
            used = map(any, zip(*(flags[number] for _, flags in views), strict=True))
            for weight, total, is_used in zip(bucket.weights, bucket.sums, used, strict=True):
                weight.grad = total if is_used else None
        self._expected = [{one for one in bucket.weights if one.grad is not None} for bucket in self.buckets]
        self._spoilt = False

    def _arrived(self, number: int, weight: Tensor) -> None:
        # Its bucket has left if the pass is being run again, or if the weight was not expected.
        self._spoilt |= number < len(self._sent)
        if self._awaited:
            self._awaited[number].discard(weight)
            while (turn := len(self._sent)) < len(self.buckets) and not self._awaited[turn]:
                self._sent.append(self.buckets[turn].send())

    def _send_the_rest(self) -> None:
        self._sent += [bucket.send() for bucket in self.buckets[len(self._sent) :]]
        for work in self._sent:
            work.wait()  # With NCCL it is the GPU that waits, and not the host.
        self._sent = []


def _buckets(weights: Sequence[Tensor]) -> Iterator[Bucket]:
    start = size = 0
    for end, weight in enumerate(weights, 1):
        size += weight.nbytes
        if size >= BUCKET_BYTES or end == len(weights) or weights[end].dtype != weight.dtype:
            yield Bucket(weights[start:end])
            start, size = end, 0
