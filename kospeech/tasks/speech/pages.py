"""What the self-contained HTML pages share."""

import base64
import io

import jinja2
import soundfile

from kospeech.audio.io.reading import SAMPLE_RATE
from kospeech.data.store.speech import Store
from kospeech.errors import UnusableUtterance


def page_templates() -> jinja2.Environment:
    loader = jinja2.PackageLoader("kospeech.tasks.speech", ".")
    return jinja2.Environment(loader=loader, autoescape=True, undefined=jinja2.StrictUndefined)


def audio_url(store: Store, row: int) -> str | None:
    """As MP3, which every browser plays. A store whose source has gone has no audio to offer."""
    try:
        samples = store.read_audio(row)
    except UnusableUtterance:
        return None
    encoded = io.BytesIO()
    soundfile.write(encoded, samples.clip(-1, 1), SAMPLE_RATE, format="MP3")
    return data_url("audio/mpeg", encoded.getvalue())


def data_url(kind: str, data: bytes) -> str:
    return f"data:{kind};base64,{base64.b64encode(data).decode()}"
