"""The threaded loader."""

from collections.abc import Generator, Iterable

import numpy as np
from pydantic import Field

from kospeech.config import Settings
from kospeech.data.batch import Batch
from kospeech.data.dataset import Dataset
from kospeech.data.workers import ordered_map


class LoaderSettings(Settings):
    workers: int = Field(2, ge=0)
    """Threads that read ahead. Raise it for a network disk, or when features are not stored."""
    prefetch: int = Field(8, ge=1)
    """The most batches that are ready or being read; at least one for each worker."""
    timeout_seconds: float = Field(600.0, gt=0)
    """How long to wait for one batch before giving up with an error."""


class Loader:
    """Fetches batches ahead of their use. Their order and content do not depend on the worker count."""

    def __init__(
        self, dataset: Dataset, settings: LoaderSettings | None = None, pin_memory: bool = False
    ) -> None:
        self.dataset, self.settings, self.pin_memory = dataset, settings or LoaderSettings(), pin_memory

    def load(self, plan: Iterable[np.ndarray], epoch: int = 0) -> Generator[Batch, None, None]:
        """Yield the batches of `plan`. Closing the generator stops the threads."""

        def fetch(rows: np.ndarray) -> Batch:
            batch = self.dataset.fetch(rows, epoch)
            return batch.pinned() if self.pin_memory else batch

        workers = self.settings.workers
        ahead = max(workers, self.settings.prefetch)
        return ordered_map(fetch, plan, workers, ahead, self.settings.timeout_seconds)
