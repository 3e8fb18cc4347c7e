"""One back end for many threads, whose clips share its batches."""

import time
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError, Future
from threading import Condition, Thread
from typing import NamedTuple

import numpy as np

from kospeech.audio.io.conversion import SAMPLE_RATE
from kospeech.inference.backends.backend import Backend
from kospeech.inference.hints import hints_of
from kospeech.inference.transcript import Segment

SHORT_SECONDS = 15
"""A call with no more speech does not wait for longer ones."""
LINGER_SECONDS = 0.05
"""How long a batch waits for the callers of the last one, who often have more."""


class _Piece(NamedTuple):
    place: int
    """In its call. Every call's first piece goes before any call's second."""
    clip: np.ndarray
    options: tuple[int, bool, int]
    """`nbest`, whether words are timed, and the hinted beam. They are the same throughout a batch."""
    answer: Future[Segment]


class Batcher:
    """It decodes on two threads, one for short calls and one for long ones. `on_batch` is told each size."""

    def __init__(self, backend: Backend, on_batch: Callable[[int], None] = lambda clips: None) -> None:
        self.backend, self._on_batch, self._changed = backend, on_batch, Condition()
        self._lanes: tuple[list[_Piece], ...] = [], []
        self._is_closed = False
        self._threads = [Thread(target=self._work, args=[lane], daemon=True) for lane in self._lanes]
        for thread in self._threads:
            thread.start()

    def submit(self, clips: Sequence[np.ndarray], nbest: int, timed: bool) -> list[Future[Segment]]:
        pieces = [
            _Piece(place, clip, (nbest, timed, hints_of(clip).beam), Future())
            for place, clip in enumerate(clips)
        ]
        with self._changed:
            self._lanes[sum(map(len, clips)) > SHORT_SECONDS * SAMPLE_RATE].extend(pieces)
            self._changed.notify_all()
        return [piece.answer for piece in pieces]

    def close(self) -> None:
        """It first decodes what is waiting."""
        with self._changed:
            self._is_closed = True
            self._changed.notify_all()
        for thread in self._threads:
            thread.join()

    def _work(self, lane: list[_Piece]) -> None:
        batch = list[_Piece]()
        while (taken := self._take(lane, len(batch))) is not None:
            if batch := [piece for piece in taken if piece.answer.set_running_or_notify_cancel()]:
                self._decode(batch)

    def _take(self, lane: list[_Piece], answered: int) -> list[_Piece] | None:
        with self._changed:
            expected, deadline = len(lane) + answered, time.monotonic() + LINGER_SECONDS
            self._changed.wait_for(lambda: lane or self._is_closed)
            if not lane:
                return None
            self._changed.wait_for(lambda: len(lane) >= expected, deadline - time.monotonic())
            # A third of a full batch is nearly as fast, and keeps nobody waiting long.
            room, taken, left = self.backend.settings.batch_seconds / 3 * SAMPLE_RATE, list[_Piece](), []
            for piece in sorted(lane, key=lambda one: one.place):
                if room > 0 and piece.options == (taken[0] if taken else piece).options:
                    taken.append(piece)
                    room -= len(piece.clip)
                else:
                    left.append(piece._replace(place=piece.place - 1))  # So that its turn comes.
            lane[:] = left
            return taken

    def _decode(self, batch: list[_Piece]) -> None:
        nbest, timed, _ = batch[0].options
        decode = self.backend.decode if timed else self.backend.decode_untimed
        self._on_batch(len(batch))
        try:
            segments = decode([piece.clip for piece in batch], nbest)
        except Exception as error:  # The callers raise it, and this thread goes on.
            for piece in batch:
                piece.answer.set_exception(error)
        else:
            for piece, segment in zip(batch, segments, strict=True):
                piece.answer.set_result(segment)


class Share(Backend):
    """The back end of one caller of a `batcher`."""

    def __init__(self, batcher: Batcher) -> None:
        whole = batcher.backend
        super().__init__(whole.settings, whole.max_seconds, whole.can)
        self.seconds_at_once = min(whole.seconds_at_once, whole.settings.batch_seconds / 3)
        self.wants_long_pieces = whole.wants_long_pieces
        self.hints, self.hints_after = whole.hints, whole.hints_after  # type: ignore[method-assign]
        self._batcher, self._waiting, self._has_left = batcher, list[Future[Segment]](), False

    def decode(self, clips: Sequence[np.ndarray], nbest: int = 1) -> list[Segment]:
        return self._wait_for(self._batcher.submit(clips, nbest, timed=True))

    def decode_untimed(self, clips: Sequence[np.ndarray], nbest: int = 1) -> list[Segment]:
        return self._wait_for(self._batcher.submit(clips, nbest, timed=False))

    def close(self) -> None:
        """Give up its places in the queue, from any thread. Decoding then raises `CancelledError`."""
        self._has_left = True
        for answer in self._waiting:
            answer.cancel()

    def check_wanted(self) -> None:
        if self._has_left:
            self.close()
            raise CancelledError

    def _wait_for(self, answers: list[Future[Segment]]) -> list[Segment]:
        self._waiting = answers
        self.check_wanted()
        return [answer.result() for answer in answers]
