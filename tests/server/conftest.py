import io
import threading
from contextlib import contextmanager
from types import SimpleNamespace

import numpy as np
import openai
import pytest
import soundfile
import uvicorn

import kospeech
from kospeech.server.app import create_app
from kospeech.server.limits import Limits
from kospeech.server.running import listen_on
from kospeech.server.service import Service
from tests.support import clips_in


def wav(samples, rate=16_000, form="WAV"):
    soundfile.write(file := io.BytesIO(), samples, rate, format=form)
    return file.getvalue()


@contextmanager
def serving(recognizer, key=None, **limits):
    service = Service(recognizer, Limits(**limits))
    server = uvicorn.Server(uvicorn.Config(create_app(service, "model.pt", key), log_level="warning"))
    with listen_on("127.0.0.1", 0) as listener:
        port = listener.getsockname()[1]
        (thread := threading.Thread(target=server.run, args=[[listener]])).start()
        url = f"http://127.0.0.1:{port}"
        try:
            with openai.OpenAI(
                base_url=f"{url}/v1", api_key=key or "any", max_retries=0, timeout=60
            ) as client:
                client._strict_response_validation = True
                yield SimpleNamespace(url=url, port=port, client=client, service=service)
        finally:
            server.should_exit = True
            thread.join()


@pytest.fixture(scope="session")
def recognizer(learnt):
    return kospeech.load(learnt.best, device="cpu")


@pytest.fixture(scope="module")
def server(recognizer):
    with serving(recognizer) as running:
        yield running


@pytest.fixture(scope="session")
def clips(corpus):
    return clips_in(corpus / "train", 17)


@pytest.fixture(scope="session")
def talk(clips):
    """Three clips with pauses of two seconds."""
    return np.concatenate([np.pad(clip, 16_000) for clip in clips[:3]])
