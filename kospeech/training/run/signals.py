"""Turns SIGTERM, a closed terminal and Ctrl-C into a request to stop after the current update."""

import os
import signal
import threading
from contextlib import suppress
from typing import Any, Self

from kospeech.console import console

_SHOW_CURSOR = b"\x1b[?25h"


class StopRequest:
    def __init__(self) -> None:
        self.signal = 0
        """The number of the signal that arrived, if one has."""
        self._previous: dict[int, Any] = {}

    def __enter__(self) -> Self:
        if threading.current_thread() is threading.main_thread():
            numbers = [signal.SIGINT, signal.SIGTERM]
            # Under nohup it is ignored, and must stay so.
            if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
                numbers.append(signal.SIGHUP)
            self._previous = {number: signal.signal(number, self._handle) for number in numbers}
        return self

    def __exit__(self, *_: object) -> None:
        for number, handler in self._previous.items():
            signal.signal(number, handler)

    def _handle(self, number: int, _: object) -> None:
        self.signal = number
        # The system's own action ends the process at once, even in the middle of a long native call.
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        with suppress(OSError):  # A direct write, because the code that was interrupted may hold the stream.
            os.write(2, _SHOW_CURSOR if console.is_terminal else b"")
            os.write(2, b"\nSaving after this update. Press Ctrl-C to quit at once.\n")
