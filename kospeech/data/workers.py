"""Threads that work ahead of their consumer, in order."""

import threading
import time
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, wait
from itertools import islice
from queue import SimpleQueue
from typing import TypeVar

from kospeech.errors import KospeechError

Job = TypeVar("Job")
Result = TypeVar("Result")


def ordered_map(
    work: Callable[[Job], Result],
    jobs: Iterable[Job],
    workers: int,
    ahead: int,
    timeout_seconds: float | None = None,
) -> Generator[Result, None, None]:
    """Yield `work(job)` for each job in turn, with at most `ahead` results waiting or under way.

    A worker's error is raised here, in its job's place. The threads are daemons, unlike an executor's, so
    one that is stuck on a dead disk cannot keep the process alive. With no workers, the caller does the work.
    """
    if workers == 0:
        yield from map(work, jobs)
        return
    queue: SimpleQueue[tuple[Job, Future[Result]] | None] = SimpleQueue()
    pending: deque[Future[Result]] = deque()
    remaining = iter(jobs)

    def submit(count: int) -> None:
        for job in islice(remaining, count):
            pending.append(Future())
            queue.put((job, pending[-1]))

    def serve() -> None:
        for job, future in iter(queue.get, None):
            if future.set_running_or_notify_cancel():
                try:
                    future.set_result(work(job))
                except BaseException as error:
                    future.set_exception(error)

    threads = [threading.Thread(target=serve, daemon=True, name="kospeech-worker") for _ in range(workers)]
    for thread in threads:
        thread.start()
    try:
        submit(ahead)
        while pending:
            if not wait([pending[0]], timeout_seconds).done:
                raise KospeechError(
                    f"No data arrived for {timeout_seconds:g} seconds. Check the disk that holds the "
                    "corpus, or raise loader.timeout_seconds."
                )
            result = pending.popleft().result()
            submit(1)
            yield result
    finally:
        for future in pending:
            future.cancel()
        for _ in threads:
            queue.put(None)
        deadline = time.monotonic() + 5
        for thread in threads:
            thread.join(max(0, deadline - time.monotonic()))
