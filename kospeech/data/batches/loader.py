"""The threaded loader, which also copies batches to a GPU while it computes."""

import threading
from collections.abc import Generator, Iterable

import numpy as np
import torch
from pydantic import Field
from torch import Tensor

from kospeech.config import Settings
from kospeech.data.batches.dataset import Dataset
from kospeech.data.workers import ordered_map
from kospeech.tensors import Batch

ALIGNMENT = 512
"""In bytes, as torch's own allocator has it. Fast kernels need their inputs aligned."""


class LoaderSettings(Settings):
    workers: int = Field(2, ge=0)
    """How many threads read ahead. Raise it for a network disk, or when features are not stored."""
    prefetch: int = Field(8, ge=1)
    """The most batches that are ready or being read. There is always at least one for each worker."""
    timeout_seconds: float = Field(600.0, gt=0)
    """How long to wait for one batch before giving up with an error."""


class Loader:
    """Fetches batches ahead of their use. Their order and content do not depend on the worker count.

    Given a GPU as `device`, the workers also pin each batch and copy it there while the GPU computes.
    """

    def __init__(
        self, dataset: Dataset, settings: LoaderSettings | None = None, device: torch.device | None = None
    ) -> None:
        self.dataset, self.settings = dataset, settings or LoaderSettings()
        self._upload = Uploader(device) if device and device.type == "cuda" else None

    def load(self, plan: Iterable[np.ndarray], epoch: int = 0) -> Generator[Batch, None, None]:
        """Yield the batches of `plan`. Closing the generator stops the threads."""

        def fetch(rows: np.ndarray) -> Batch:
            batch = self.dataset.fetch(rows, epoch)
            return self._upload(batch) if self._upload else batch

        workers = self.settings.workers
        ahead = max(workers, self.settings.prefetch)
        return ordered_map(fetch, plan, workers, ahead, self.settings.timeout_seconds)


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
            room = 1 << sum(sizes).bit_length()
            self._buffer = torch.empty(room, dtype=torch.uint8, pin_memory=self._pinned)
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
