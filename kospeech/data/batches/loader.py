"""The threaded loader."""

from collections.abc import Generator, Iterable

import numpy as np
import torch
from pydantic import Field

from kospeech.config import Settings
from kospeech.data.batches.dataset import Dataset
from kospeech.data.batches.uploading import Uploader
from kospeech.data.workers import ordered_map
from kospeech.tensors import Batch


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
