"""What all of a server's requests share: the model, its threads, its allowances and its metrics."""

import asyncio
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from typing import Any, TypeVar

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

from kospeech.inference import Recognizer
from kospeech.inference.sharing import Batcher, Share
from kospeech.server.limits import MEGABYTE, Allowance, Limits

T = TypeVar("T")

UPLOADS_HELD = 3
"""All uploads together may take the memory of so many of the largest."""


class Service:
    def __init__(self, recognizer: Recognizer, limits: Limits) -> None:
        self.backend, self.audio, self.limits = recognizer.backend, recognizer.audio, limits
        self.requests = Allowance(limits.max_requests, "requests")
        self.streams = Allowance(limits.max_streams, "live sessions")
        self.uploads = Allowance(UPLOADS_HELD * limits.max_upload_mb * MEGABYTE, "bytes of uploads")
        self.metrics = Metrics(self.requests, self.streams)
        self._batcher = Batcher(self.backend, self.metrics.batches.observe)
        self._threads = ThreadPoolExecutor(limits.max_requests + limits.max_streams)

    @contextmanager
    def share(self) -> Iterator[Share]:
        """Its work ends with the block."""
        with closing(Share(self._batcher)) as share:
            yield share

    def run(self, call: Callable[..., T], *arguments: Any) -> asyncio.Future[T]:
        return asyncio.get_running_loop().run_in_executor(self._threads, call, *arguments)

    def close(self) -> None:
        self._threads.shutdown()
        self._batcher.close()


class Metrics:
    def __init__(self, requests: Allowance, streams: Allowance) -> None:
        self.registry = CollectorRegistry()
        ProcessCollector(registry=self.registry)
        ours: dict[str, Any] = {"namespace": "kospeech", "registry": self.registry}
        self.answers = Counter("responses", "To uploads, by their status.", ["status"], **ours)
        seconds, sizes = (0.1, 0.25, 0.5, 1, 2.5, 5, 15, 60, 300, 1800), (1, 2, 4, 8, 16, 32)
        self.waits = Histogram(
            "response_seconds", "From a request to its whole text.", buckets=seconds, **ours
        )
        self.audio = Counter("audio_seconds", "That have been transcribed.", **ours)
        self.batches = Histogram("batch_clips", "Decoded together.", buckets=sizes, **ours)
        Gauge("requests_in_progress", "Uploads that are open.", **ours).set_function(lambda: requests.held)
        Gauge("live_sessions", "That are open.", **ours).set_function(lambda: streams.held)
