"""The processes of one job. A job started without torchrun has a single rank, and no process group."""

import os
import sys
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Self, TypeVar

import torch
import torch.distributed as dist

from kospeech.console import console
from kospeech.errors import KospeechError

T = TypeVar("T")

JOIN_SECONDS = 1800
"""As long as torch's store waits for a key."""


@dataclass(frozen=True)
class Ranks:
    rank: int = 0
    count: int = 1
    local_rank: int = 0

    @classmethod
    def from_environment(cls) -> Self:
        if "WORLD_SIZE" not in os.environ or "RANK" not in os.environ:
            return cls()
        return cls(
            int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"]), int(os.environ.get("LOCAL_RANK", 0))
        )

    @property
    def leads(self) -> bool:
        """Whether this is the one rank that prints and writes."""
        return self.rank == 0

    def share(self, items: list[T]) -> list[T]:
        """Those that fall to this rank, which may be none."""
        return items[self.rank :: self.count]

    @contextmanager
    def connected(self, device: torch.device) -> Iterator[None]:
        """Meanwhile only the leader's messages are shown, as the others' would be the same."""
        if self.count == 1:
            yield
            return
        store, _, _ = next(dist.rendezvous("env://", self.rank, self.count))
        # torchrun's store outlives a restart, and still holds the addresses of the ranks that died.
        store = dist.PrefixStore(self._name_this_attempt(store), store)
        backend = "cpu:gloo,cuda:nccl" if device.type == "cuda" else "gloo"
        dist.init_process_group(backend, store=store, rank=self.rank, world_size=self.count)
        dist.all_reduce(torch.zeros(1, device=device))  # NCCL takes its memory now, before batches are sized.
        console.quiet = not self.leads
        yield
        console.quiet = False
        dist.destroy_process_group()

    def _name_this_attempt(self, store: dist.Store) -> str:
        """Agree on a new name. torchrun's restart count will not do, because each machine keeps its own."""
        name = uuid.uuid4().hex
        if not self.leads:
            store.set(f"asks/{self.rank}", name)
            attempt = store.get(f"answers/{name}").decode()
            store.set(f"heard/{attempt}/{self.rank}", "")
            return attempt
        others = range(1, self.count)
        deadline = time.monotonic() + JOIN_SECONDS
        while not store.check([f"heard/{name}/{rank}" for rank in others]):
            if time.monotonic() > deadline:
                raise KospeechError("Some ranks never joined. Look at the messages on the other machines.")
            for rank in others:  # An answer to a dead rank's question does no harm.
                store.set(f"answers/{store.get(f'asks/{rank}').decode()}", name)
            time.sleep(0.05)
        return name

    def gather(self, value: T) -> list[T]:
        """Every rank's `value`, in rank order. It travels between the hosts, and never waits for a GPU."""
        if self.count == 1:
            return [value]
        values: list[Any] = [None] * self.count
        dist.all_gather_object(values, value)
        return values

    def broadcast(self, value: T) -> T:
        """The leading rank's `value`."""
        if self.count == 1:
            return value
        values = [value]
        dist.broadcast_object_list(values, src=0)
        return values[0]


def exit_when_orphaned() -> None:
    """Ranks outlive a torchrun that is killed, and would hold their GPUs and the run's lock for ever."""
    if "TORCHELASTIC_RUN_ID" not in os.environ:
        return
    launcher = os.getppid()

    def watch() -> None:
        while os.getppid() == launcher:
            time.sleep(0.5)
        try:
            print("torchrun has gone, so this rank stops too.", file=sys.stderr, flush=True)
        finally:
            os._exit(1)

    threading.Thread(target=watch, daemon=True, name="kospeech-orphan-watch").start()
