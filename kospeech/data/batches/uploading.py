"""Copying batches to a GPU while it computes."""

import threading

import torch
from torch import Tensor

from kospeech.tensors import Batch

ALIGNMENT = 512
"""In bytes, as torch's own allocator has it. Fast kernels need their inputs aligned."""


class Packer(threading.local):
    """Lays all the tensors of a batch end to end, in a buffer that each thread keeps and fills again."""

    def __init__(self, pinned: bool = True) -> None:
        self._pinned, self._buffer = pinned, torch.empty(0, dtype=torch.uint8)

    def __call__(self, batch: Batch) -> tuple[Tensor, list[int]]:
        """The bytes, and how many of them each tensor takes."""
        tensors: list[Tensor] = []
        batch.moved(lambda tensor: tensors.append(tensor) or tensor)  # type: ignore[func-returns-value]
        sizes = [tensor.nbytes + -tensor.nbytes % ALIGNMENT for tensor in tensors]
        if len(self._buffer) < sum(sizes):
            self._buffer = torch.empty(
                1 << sum(sizes).bit_length(), dtype=torch.uint8, pin_memory=self._pinned
            )
        packed = self._buffer[: sum(sizes)]
        for part, tensor in zip(packed.split(sizes), tensors, strict=True):
            # Through NumPy, because a copy by torch would start a thread pool for this thread.
            part.numpy()[: tensor.nbytes] = tensor.reshape(-1).view(torch.uint8).numpy()
        return packed, sizes


class Uploader:
    """Sends a whole batch in one copy, on a stream of its own. Many threads call it at once."""

    def __init__(self, device: torch.device) -> None:
        self._stream, self._pack = torch.cuda.Stream(device), Packer()

    def __call__(self, batch: Batch) -> Batch:
        if not batch:
            return batch
        # A new thread is on GPU 0, and would open a context there as it enters and leaves the stream.
        torch.cuda.set_device(self._stream.device)
        with torch.cuda.stream(self._stream):
            packed, sizes = self._pack(batch)
            try:
                uploaded = packed.to(self._stream.device, non_blocking=True)
            except torch.OutOfMemoryError:  # The trainer knows how to recover, so it makes this copy itself.
                return batch
        self._stream.synchronize()  # Only this worker waits, and its buffer is then free again.
        uploaded.record_stream(torch.cuda.default_stream(self._stream.device))
        parts = iter(uploaded.split(sizes))
        return batch.moved(lambda like: next(parts)[: like.nbytes].view(like.dtype).view(like.shape))
