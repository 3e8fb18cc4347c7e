"""The server, through OpenAI's own client."""

import base64
import http.client
import json
import os
import signal
import socket
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import openai
import pysubs2
import pytest
import soxr
from openai.types.realtime import RealtimeServerEvent
from pydantic import TypeAdapter
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from kospeech.decoding import DecodeSettings
from kospeech.inference import Backend, Recognizer, Segment
from tests.server.conftest import serving, wav
from tests.support import ROOT, noise

UPLOADS = "/v1/audio/transcriptions"
TEXT = "conversation.item.input_audio_transcription"


def transcribe(server, content, name="a.wav", **fields):
    return server.client.audio.transcriptions.create(file=(name, content), model="whisper-1", **fields)


def ask(server, method, path, body=None, **headers):
    connection = http.client.HTTPConnection("127.0.0.1", server.port, timeout=60)
    connection.request(method, path, body, {key.replace("_", "-"): value for key, value in headers.items()})
    response = connection.getresponse()
    return response.status, response.read().decode()


def wait_until(holds):
    deadline = time.monotonic() + 30
    while not holds():
        assert time.monotonic() < deadline
        time.sleep(0.005)


def test_every_format_has_the_text_and_the_times_of_the_recogniser(server, recognizer, talk):
    wanted, content = recognizer.recognize(wav(talk)), wav(talk)
    assert len(wanted.segments) == 3
    plain = transcribe(server, content, language="ko", temperature=0.2)
    assert (plain.text, plain.usage.seconds) == (wanted.text, pytest.approx(len(talk) / 16_000, abs=1e-3))
    assert transcribe(server, content, response_format="text") == f"{wanted.text}\n"
    for form in ("srt", "vtt"):
        cues = pysubs2.SSAFile.from_string(transcribe(server, content, response_format=form), form)
        assert [cue.plaintext for cue in cues] == [one.text for one in wanted.segments]
    full = transcribe(
        server, content, response_format="verbose_json", timestamp_granularities=["word", "segment"]
    )
    assert "".join(one.text for one in full.segments) == full.text == wanted.text
    words = [word for one in wanted.segments for word in one.words]
    assert [(one.word, one.start, one.end) for one in full.words] == [
        (one.text, one.start, one.end) for one in words
    ]
    assert transcribe(server, wav(np.zeros(16_000))).text == ""
    assert [model.id for model in server.client.models.list()] == ["model.pt"]


def test_streamed_deltas_add_up_to_the_text(server, recognizer, talk):
    *deltas, done = transcribe(server, wav(np.tile(talk, 3)), stream=True)
    assert {one.type for one in deltas} == {"transcript.text.delta"} and len(deltas) == 9
    assert "".join(one.delta for one in deltas) == done.text == recognizer.transcribe(wav(np.tile(talk, 3)))


def test_requests_share_batches_and_each_gets_the_text_that_it_would_alone(server, recognizer, clips):
    def total(name):
        return server.service.metrics.registry.get_sample_value(f"kospeech_batch_clips_{name}")

    before = total("sum") - total("count")
    with ThreadPoolExecutor(len(clips)) as threads:
        texts = list(threads.map(lambda clip: transcribe(server, wav(clip)).text, clips))
    assert texts == [recognizer.transcribe(wav(clip)) for clip in clips] and len(set(texts)) > 12
    assert total("sum") - total("count") > before
    assert 'kospeech_responses_total{status="200"}' in ask(server, "GET", "/metrics")[1]


@pytest.mark.parametrize(
    ("fields", "param"),
    [
        ({"language": "en"}, "language"),
        ({"languages": ["en", "ja"]}, "languages"),
        ({"response_format": "diarized_json"}, "response_format"),
        ({"include": ["logprobs"]}, "include"),
        ({"temperature": 7}, "temperature"),
        ({"timestamp_granularities": ["word"]}, "timestamp_granularities"),
        ({"stream": True, "response_format": "srt"}, "stream"),
        ({"prompt": "안녕"}, "prompt"),
        ({"keywords": ["漢"]}, "keywords"),
    ],
)
def test_a_field_that_cannot_be_honoured_is_named(server, clips, fields, param):
    with pytest.raises(openai.BadRequestError) as refusal:
        transcribe(server, wav(clips[0]), **fields)
    assert refusal.value.param == param and param in refusal.value.message


@pytest.mark.parametrize("stream", [False, True])
def test_a_bad_file_is_never_an_error_that_the_client_tries_again(server, clips, stream):
    playlist = b"#EXTM3U\n#EXTINF:1,\na.wav\n#EXT-X-ENDLIST\n"
    for content in (b"", b"words", wav(clips[0])[:30], wav(clips[0], form="FLAC")[:60], playlist):
        with pytest.raises(openai.BadRequestError) as refusal:
            transcribe(server, content, stream=stream)
        assert refusal.value.param == "file" and "numpy" not in refusal.value.message


@pytest.mark.parametrize(
    "kind", ["application/json", "multipart/form-data", "multipart/form-data; boundary=b"]
)
def test_a_bad_body_and_an_unknown_path_get_openais_shape(server, kind):
    for path, wanted in ((UPLOADS, 400), ("/v1/audio/translations", 404)):
        status, body = ask(server, "POST", path, b"--x\r\nnonsense", Content_Type=kind)
        assert (status, json.loads(body)["error"]["type"]) == (wanted, "invalid_request_error")


def test_too_large_an_upload_or_too_long_a_recording_is_refused(recognizer, monkeypatch):
    with serving(recognizer, max_upload_mb=0.1, max_audio_minutes=0.5) as server:

        def status_of(content):
            with pytest.raises(openai.APIStatusError) as refusal:
                transcribe(server, content)
            return refusal.value.status_code

        assert status_of(wav(noise(4))) == status_of(wav(np.zeros(16_000 * 31), form="FLAC")) == 413
        monkeypatch.setattr("kospeech.server.uploads.declared_seconds", lambda *_: 0)
        assert status_of(wav(np.zeros(16_000 * 31), form="FLAC")) == 413
        head = b'--b\r\nContent-Disposition: form-data; name="file"; filename="a"\r\n\r\n'
        chunks, kind = iter([head, bytes(200_000)]), "multipart/form-data; boundary=b"
        assert ask(server, "POST", UPLOADS, chunks, Content_Type=kind)[0] == 413
        wait_until(lambda: server.service.uploads.held == server.service.requests.held == 0)


class Gated(Backend):
    """Clips of over five seconds wait at its gate."""

    def __init__(self):
        super().__init__(DecodeSettings(vad=False, batch_seconds=30), 30, frozenset())
        self.gate, self.long_clips = threading.Event(), 0

    def decode(self, clips, nbest=1):
        if long := sum(len(clip) > 80_000 for clip in clips):
            self.long_clips += long
            assert self.gate.wait(30)
        return [Segment("네", 0, len(clip) / 16_000, 1, [], []) for clip in clips]


def begin_upload(server, content):
    body = (
        b'--b\r\nContent-Disposition: form-data; name="file"; filename="a"\r\n\r\n'
        + content
        + b"\r\n--b--\r\n"
    )
    head = f"POST {UPLOADS} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(body)}\r\n"
    connection = socket.create_connection(("127.0.0.1", server.port))
    connection.sendall(f"{head}Content-Type: multipart/form-data; boundary=b\r\n\r\n".encode() + body)
    return connection


def test_a_long_upload_holds_up_no_short_one_and_its_work_ends_when_its_client_leaves():
    with serving(Recognizer(backend := Gated()), max_requests=2) as server:
        with begin_upload(server, wav(noise(300))):
            wait_until(lambda: backend.long_clips)
            assert transcribe(server, wav(noise(1))).text == "네"
            wait_until(lambda: server.service.requests.held == 1)
            with begin_upload(server, wav(noise(300))), pytest.raises(openai.RateLimitError):
                wait_until(lambda: server.service.requests.held == 2)
                transcribe(server, wav(noise(1)))
        wait_until(lambda: server.service.requests.held == 0)
        backend.gate.set()
    assert backend.long_clips == 1


def test_a_failure_of_the_model_is_a_500_and_the_next_request_is_served(monkeypatch):
    with serving(Recognizer(backend := Gated())) as server:
        with monkeypatch.context() as patch, pytest.raises(openai.InternalServerError):
            patch.setattr(backend, "decode", lambda *_: 1 / 0)
            transcribe(server, wav(noise(1)))
        assert transcribe(server, wav(noise(1))).text == "네"


def refused_socket(server, **options):
    with pytest.raises(InvalidStatus) as refusal:
        connect(f"ws://127.0.0.1:{server.port}/v1/realtime", **options)
    return refusal.value.response.status_code


def test_another_site_cannot_call_it(server):
    own = f"localhost:{server.port}"
    assert ask(server, "GET", "/v1/models", Host=own, Origin=f"http://{own}")[0] == 200
    for origin in ("http://other.example", "null", "http://127.0.0.1:1"):
        assert ask(server, "POST", UPLOADS, Origin=origin)[0] == refused_socket(server, origin=origin) == 403
    for host in ("other.example", f"localhost.other.example:{server.port}"):
        assert ask(server, "GET", "/v1/models", Host=host, Origin=f"http://{host}")[0] == 403


def test_a_key_guards_all_but_the_page_and_the_health_and_streams_are_counted(recognizer, clips):
    with serving(recognizer, key="secret", max_streams=1) as server:
        assert transcribe(server, wav(clips[0])).text
        assert [ask(server, "GET", path, Host="asr.example")[0] for path in ("/", "/health")] == [200, 200]
        for path in ("/metrics", "/v1/models", UPLOADS):
            assert ask(server, "GET", path, Authorization="Bearer secre\xe9")[0] == 401
        assert refused_socket(server) == 401
        with server.client.realtime.connect(model="any") as first:
            assert first.recv().type == "session.created"
            assert refused_socket(server, subprotocols=["realtime", "openai-insecure-api-key.secret"]) == 429
        wait_until(lambda: server.service.streams.held == 0)


def converse(server, samples, **settings):
    """The events that a stream of `samples` and a commit bring, each checked against its type."""
    pcm, events = (soxr.resample(samples, 16_000, 24_000) * 32767).astype("<i2").tobytes(), []
    with server.client.realtime.connect(model="gpt-live-transcribe") as live:
        live.session.update(session={"type": "transcription", "audio": {"input": settings}})
        for first in range(0, len(pcm), 4801):
            live.input_audio_buffer.append(audio=base64.b64encode(pcm[first : first + 4801]).decode())
        live.input_audio_buffer.commit()
        live.input_audio_buffer.clear()
        while not events or events[-1].type != "input_audio_buffer.cleared":
            events.append(TypeAdapter(RealtimeServerEvent).validate_json(live.recv_bytes()))
    return events


def test_a_live_session_completes_an_item_at_each_pause(server, talk):
    events = converse(server, talk, transcription={"model": "any", "language": "ko"})
    assert [one.type for one in events[:2]] == ["session.created", "session.updated"]
    items = [one for one in events if one.type == f"{TEXT}.completed" and one.transcript]
    assert len(items) == 3
    for item in items:
        own = [one for one in events if getattr(one, "item_id", None) == item.item_id]
        kinds = list(dict.fromkeys(one.type.rpartition(".")[2] for one in own))
        assert kinds == ["speech_started", "delta", "speech_stopped", "committed", "completed"]
        assert own[0].audio_start_ms <= 1000 * item.words[0]["start"] + 1 < own[-3].audio_end_ms


def test_with_no_turn_detection_only_a_commit_completes_an_item(server, talk):
    by_pauses, by_commit = (
        [one.transcript for one in converse(server, talk, **turns) if one.type == f"{TEXT}.completed"]
        for turns in ({}, {"turn_detection": None})
    )
    assert by_commit == [" ".join(by_pauses).strip()]


def test_a_wrong_event_is_named_and_the_session_goes_on(server):
    english = {"audio": {"input": {"transcription": {"language": "en"}}}}
    wrong = [
        ("[1", None),
        ({"type": "response.create"}, "type"),
        ({"type": "input_audio_buffer.append", "audio": "한"}, "audio"),
        ({"type": "session.update", "session": english}, "audio.input.transcription.language"),
        ({"type": "session.update", "session": {"type": "realtime"}}, "type"),
    ]
    with connect(f"ws://127.0.0.1:{server.port}/v1/realtime") as live:
        live.recv()
        for event, param in wrong:
            live.send(event if isinstance(event, str) else json.dumps(event))
            assert json.loads(live.recv())["error"]["param"] == param


def test_the_command_refuses_an_open_host_with_no_key_a_busy_port_and_a_wrong_limit(server, cli, monkeypatch):
    monkeypatch.delenv("KOSPEECH_API_KEY", raising=False)
    assert "KOSPEECH_API_KEY" in cli("serve", "--host", "0.0.0.0", status=2).err
    assert "--port" in cli("serve", "--port", server.port, status=2).err
    assert "serve.max_streams" in cli("serve", "serve.max_stream=1", status=2).err


def test_sigterm_finishes_an_accepted_request_and_nothing_is_logged_or_kept(
    learnt, recognizer, talk, tmp_path
):
    command = [sys.executable, ROOT / "bin/serve.py", "--checkpoint", learnt.best, "--port", "0"]
    places = {"env": os.environ | {"TMPDIR": str(tmp_path)}, "cwd": tmp_path}
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, **places) as process:
        try:
            url, content = process.stdout.readline().decode().strip(), wav(np.tile(talk, 20))
            client = openai.OpenAI(base_url=f"{url}/v1", api_key="any", max_retries=0)
            events = client.audio.transcriptions.create(file=("a.wav", content), model="any", stream=True)
            process.send_signal(signal.SIGTERM)
            assert [*events][-1].text == recognizer.transcribe(content)
            assert (process.communicate(timeout=30)[0], process.returncode) == (b"", 0)
        finally:
            process.kill()
    assert not [path for path in tmp_path.rglob("*") if path.is_file() and path.stat().st_size > 10**5]
