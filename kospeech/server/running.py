"""Listening on a port until a signal comes."""

import os
import re
import signal
import socket

import numpy as np
import uvicorn

from kospeech.audio.io.conversion import SAMPLE_RATE
from kospeech.audio.speech import speech_probabilities
from kospeech.errors import KospeechError
from kospeech.inference import Recognizer
from kospeech.server.app import create_app
from kospeech.server.guard import KEY_VARIABLE, is_loopback
from kospeech.server.limits import Limits
from kospeech.server.service import Service

MAX_EVENT_BYTES = 2**24
KEEP_ALIVE_SECONDS = 75
"""Longer than clients and load balancers keep an idle connection, so that they never use one as it closes."""


def key_for(host: str) -> str | None:
    if not (key := os.environ.get(KEY_VARIABLE, "").strip()) and not is_loopback(host):
        raise KospeechError(f"Other machines can reach --host {host}. Set an API key in {KEY_VARIABLE}.")
    if not re.fullmatch(r"[A-Za-z0-9._~+-]*", key):  # A browser can send no others to a WebSocket.
        raise KospeechError(f"{KEY_VARIABLE} may hold only Latin letters, digits and . _ ~ + -")
    return key or None


def listen_on(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except (OSError, OverflowError) as error:
        raise KospeechError(
            f"Cannot listen on {host}, port {port} ({error}). Change --host or --port."
        ) from None


def serve(
    recognizer: Recognizer, name: str, limits: Limits, listener: socket.socket, key: str | None
) -> None:
    """It prints its URL when it is ready. After SIGTERM, it answers the requests that it has accepted."""
    silence = np.zeros(SAMPLE_RATE, np.float32)
    speech_probabilities(silence)
    recognizer.backend.decode([silence])  # The first clip is slow, and should be no client's.
    app = create_app(Service(recognizer, limits), name, key)
    limited = {"ws_max_size": MAX_EVENT_BYTES, "timeout_keep_alive": KEEP_ALIVE_SECONDS}
    server = uvicorn.Server(uvicorn.Config(app, log_level="warning", access_log=False, **limited))  # type: ignore[arg-type]
    signal.signal(signal.SIGTERM, server.handle_exit)  # uvicorn raises it again when it has finished.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    host, port = listener.getsockname()[:2]
    print(f"http://{f'[{host}]' if ':' in host else host}:{port}", flush=True)
    server.run([listener])
