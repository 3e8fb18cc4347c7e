"""`kospeech transcribe --stream`, which shows the text as soon as it is heard."""

import argparse
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict
from io import BufferedReader
from pathlib import Path
from typing import Any, cast

import numpy as np
from rich.console import Console
from rich.live import Live
from rich.text import Text

from kospeech.audio.io.piped import read_pipe
from kospeech.audio.io.reading import SAMPLE_RATE, AudioSettings, stream_audio
from kospeech.cli.arguments import print_json
from kospeech.console import say, warn
from kospeech.errors import KospeechError, UnusableUtterance
from kospeech.inference import Recognizer, StreamUpdate

STANDARD_INPUT = "-"
PIECE_SAMPLES = SAMPLE_RATE // 25
_FOR_FILES = "interactive", "out", "sheet", "postprocess", "manifest"

Show = Callable[[StreamUpdate], None]


def check_live_options(args: argparse.Namespace, names: list[str]) -> None:
    if len(names) != 1 or Path(names[0]).is_dir():
        raise KospeechError("--stream takes one source: - for standard input, or a recording.")
    unfit = [f"--{name}" for name in _FOR_FILES if getattr(args, name)]
    if args.format not in ("text", "json"):
        unfit.append(f"--format {args.format}")
    if unfit:
        raise KospeechError(
            f"{unfit[0]} does not work with --stream, which prints text or JSON. Leave it out."
        )
    if names == [STANDARD_INPUT] and (sys.stdin is None or sys.stdin.isatty()):
        raise KospeechError(
            "--stream - reads from a pipe. Put `arecord -f S16_LE -r 16000 |` before this command."
        )


def transcribe_live(recognizer: Recognizer, source: str, form: str, nbest: int) -> None:
    audio, pieces = recognizer.audio, _recorded(Path(source).expanduser(), recognizer.audio)
    if source == STANDARD_INPUT:
        audio, pieces = read_pipe(cast(BufferedReader, sys.stdin.buffer), audio)
        channels = f"{audio.pcm_channels} channels" if audio.pcm_channels > 1 else "mono"
        say(f"Listening to {audio.pcm_encoding} at {audio.pcm_rate:,} Hz, in {channels}.")
    stream, segments = Recognizer(recognizer.backend, audio).stream(nbest=nbest), 0
    with _showing(form) as show:
        try:
            for piece in pieces:
                with _uninterrupted():
                    show(update := stream.feed(piece))
                    segments += len(update.finals)
        finally:  # Ctrl-C is how a microphone's stream ends, and its last words must not be lost.
            show(last := stream.finish())
    if not last.seconds:
        raise KospeechError("No audio arrived. Check the command that records or converts it.")
    if not (segments or last.finals):
        warn(f"No speech was heard in {last.seconds:,.1f} s. If there was some, check the audio's format.")


def _recorded(path: Path, audio: AudioSettings) -> Iterator[Any]:
    try:
        for block in stream_audio(path, audio):
            yield from np.split(block, range(PIECE_SAMPLES, len(block), PIECE_SAMPLES))
    except UnusableUtterance as problem:
        raise KospeechError(f"{path}: {problem}") from None


@contextmanager
def _uninterrupted() -> Iterator[None]:
    """Ctrl-C waits until the end, so that a stream is never left in the middle of a chunk."""
    caught = []
    before = signal.signal(signal.SIGINT, lambda number, _: caught.append(number))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, before)
    if caught:
        signal.raise_signal(signal.SIGINT)


@contextmanager
def _showing(form: str) -> Iterator[Show]:
    if form == "json" or not sys.stdout.isatty():
        yield _Events() if form == "json" else _print_finals
        return
    with Live(console=Console(), auto_refresh=False, transient=True) as line:

        def show(update: StreamUpdate) -> None:
            if update.finals or Text(update.partial) != line.get_renderable():
                line.update(Text(update.partial), refresh=True)
            for segment in update.finals:
                line.console.print(Text(segment.text), soft_wrap=True)

        yield show


def _print_finals(update: StreamUpdate) -> None:
    for segment in update.finals:
        print(segment.text, flush=True)


class _Events:
    """A JSON object a line: one for each final segment, and one whenever the partial text changes."""

    _partial = ""

    def __call__(self, update: StreamUpdate) -> None:
        seconds = round(update.seconds, 3)
        for segment in update.finals:
            fields = {name: value for name, value in asdict(segment).items() if name != "channel"}
            print_json({"event": "final", "seconds": seconds, **fields})
            self._partial = ""
        if update.partial != self._partial:
            print_json(
                {"event": "partial", "seconds": seconds, "text": update.partial, "settled": update.settled}
            )
            self._partial = update.partial
        sys.stdout.flush()
