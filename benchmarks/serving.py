"""`kospeech serve` under load: beside faster-whisper behind FastAPI, beside a long upload, and under abuse.

Both servers run the same weights in int8, with a beam of 1 and the same threads, and are timed in turn.
"""

import argparse
import http.client
import io
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np
import psutil
import soundfile
from common import RATE, command, labelled_clips, print_hardware
from whisper_decoding import THREADS, our_recognizer, write_export

CLIENTS = 8
THEIR_SERVER = """
import socket, sys
sys.modules["torch"] = sys.modules["transformers"] = None
import uvicorn
from fastapi import FastAPI, UploadFile
from faster_whisper import WhisperModel
threads, workers = map(int, sys.argv[2:])
model = WhisperModel(sys.argv[1], "cpu", compute_type="int8", cpu_threads=threads, num_workers=workers)
app = FastAPI()
@app.post("/v1/audio/transcriptions")
def transcribe(file: UploadFile):
    segments, _ = model.transcribe(file.file, "ko", beam_size=1, without_timestamps=True)
    return {"text": "".join(one.text for one in segments)}
listener = socket.create_server(("127.0.0.1", 0))
print(f"http://127.0.0.1:{listener.getsockname()[1]}", flush=True)
uvicorn.Server(uvicorn.Config(app, log_level="warning")).run([listener])
"""


@contextmanager
def running(words: list[str]) -> Iterator[tuple[int, psutil.Process]]:
    with subprocess.Popen(words, stdout=subprocess.PIPE) as process:
        try:
            yield int(process.stdout.readline().rpartition(b":")[2]), psutil.Process(process.pid)
        finally:
            process.terminate()


def wav(samples: np.ndarray) -> bytes:
    soundfile.write(file := io.BytesIO(), samples, RATE, format="WAV")
    return file.getvalue()


def send(port: int, content: bytes) -> http.client.HTTPConnection:
    head = b'--edge\r\nContent-Disposition: form-data; name="file"; filename="a.wav"\r\n\r\n'
    connection, kind = http.client.HTTPConnection("127.0.0.1", port), "multipart/form-data; boundary=edge"
    connection.request(
        "POST", "/v1/audio/transcriptions", head + content + b"\r\n--edge--\r\n", {"Content-Type": kind}
    )
    return connection


def ask(port: int, content: bytes) -> tuple[int, bytes, float]:
    began = time.perf_counter()
    with closing(send(port, content)) as connection:
        response = connection.getresponse()
        return response.status, response.read(), time.perf_counter() - began


def load(name: str, port: int, files: list[bytes]) -> float:
    ask(port, files[0])
    began = time.perf_counter()
    with ThreadPoolExecutor(CLIENTS) as clients:
        statuses, _, waits = zip(*clients.map(lambda one: ask(port, one), files), strict=True)
    speed = len(files) / (time.perf_counter() - began)
    print(f"{name}: {speed:.2f} requests a second, p95 {np.percentile(waits, 95):.2f} s, {Counter(statuses)}")
    return speed


def compare(name: str, files: list[bytes]) -> None:
    with running(command("serve", "--checkpoint", name, "--port", 0)) as (port, _):
        ours = load("kospeech serve", port, files)
    recognizer = our_recognizer(name, 1)
    recognizer.transcribe(files[0])
    began = time.perf_counter()
    speed = len(list(recognizer.recognize_many(files, words=False))) / (time.perf_counter() - began)
    print(f"The folder: {speed:.2f} clips a second, of which the server has {ours / speed:.0%}")


def compare_with_peer(name: str, files: list[bytes]) -> None:
    """It is tried with one worker on all the threads, and with a worker on each."""
    with running(command("serve", "--checkpoint", name, "--port", 0)) as (port, _):
        ours = load("kospeech serve", port, files)
    with tempfile.TemporaryDirectory() as folder:
        write_export(name, export := f"{folder}/model")
        for threads, workers in ((THREADS, 1), (1, THREADS)):
            with running([sys.executable, "-c", THEIR_SERVER, export, str(threads), str(workers)]) as (
                port,
                _,
            ):
                print(f"  {ours / load(f'faster-whisper, {workers} worker(s)', port, files):.1f}×")


def beside_an_hour(name: str, sounds: list[np.ndarray]) -> None:
    short = wav(min(sounds, key=lambda one: abs(len(one) - 3 * RATE)))
    hour = wav(np.resize(np.concatenate([np.pad(one, (0, RATE // 3)) for one in sounds]), 3600 * RATE))

    def waits() -> list[float]:
        return [time.sleep(0.5) or ask(port, short)[2] for _ in range(20)]

    with running(command("serve", "--checkpoint", name, "--port", 0)) as (port, _):
        alone = statistics.median(waits())
        with closing(send(port, hour)):
            beside = np.array(waits()) / alone
    print(f"3 s alone: {alone:.2f} s. Beside an hour: {np.median(beside):.1f}×, at most {beside.max():.1f}×")


def abuse(name: str, files: list[bytes], requests: int) -> None:
    """Every fifth request is damaged, empty, too large or abandoned."""

    def one(number: int) -> tuple[str, int | str]:
        content = files[number % len(files)]
        kind = ("damaged", "empty", "too large", "abandoned")[number // 5 % 4] if number % 5 == 0 else "good"
        if kind == "abandoned":
            with closing(send(port, content)) as connection:
                connection.sock.shutdown(socket.SHUT_RDWR)
            return kind, "left"
        wrong = {"damaged": content[:24] + content[99:], "empty": b"", "too large": bytes(3_000_000)}
        status, body, _ = ask(port, wrong.get(kind, content))
        return kind, status if status != 200 or b'"text"' in body else "no text"

    outcomes, memory = Counter(), []
    with running(command("serve", "--checkpoint", name, "--port", 0, "serve.max_upload_mb=2")) as (
        port,
        process,
    ):
        for some in np.array_split(range(requests), 8):
            with ThreadPoolExecutor(CLIENTS) as clients:
                outcomes.update(clients.map(one, some.tolist()))
            memory.append(round(process.memory_info().rss / 1e6))
    print(*sorted(outcomes.items(), key=str), f"MB after each eighth: {memory}", sep="\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("model")
    parser.add_argument("measures", nargs="+", choices=("folder", "peer", "hour", "abuse"))
    parser.add_argument("--every", type=int, default=1, help="give the peer only every Nth clip")
    parser.add_argument("--requests", type=int, default=2000)
    args = parser.parse_args()
    print_hardware()
    sounds = [sound for sound, _ in labelled_clips(args.corpus).values()]
    files = list(map(wav, sounds))
    measures = {
        "folder": lambda: compare(args.model, files),
        "peer": lambda: compare_with_peer(args.model, files[:: args.every]),
        "hour": lambda: beside_an_hour(args.model, sounds),
        "abuse": lambda: abuse(args.model, files, args.requests),
    }
    for name in args.measures:
        measures[name]()


if __name__ == "__main__":
    main()
