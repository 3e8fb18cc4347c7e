"""How fast one thread listens live, and whether a stream grows slower or larger as the hours pass.

A recipe's name in place of a checkpoint gives an untrained model of that size. Such a model never pauses, so
its segments are the longest that there can be, and each is searched up to 8 tokens a second.
"""

import argparse
import tempfile
import time
from collections.abc import Iterator
from itertools import cycle, islice
from pathlib import Path

import numpy as np
import psutil
import torch
from common import ROOT, conversation_lengths, in_scratch, print_hardware, write_corpus

import kospeech
from kospeech.audio.io.reading import AudioSettings, stream_audio
from kospeech.cli.arguments import print_table
from kospeech.inference import Stream
from kospeech.training import load_recipe, train

RATE, CHUNK_SECONDS = 16_000, 0.64


def untrained(recipe: str, scratch: Path) -> Path:
    write_corpus(scratch / "corpus", conversation_lengths(400))
    brief = "train.max_updates=1", "train.update_seconds=10", "decode.max_tokens_per_second=8"
    train(load_recipe(recipe, [*in_scratch(scratch), f"run.dir={scratch}/run", *brief]))
    return scratch / "run/checkpoint_last.pt"


def chunks_of(folder: Path, count: int) -> list[np.ndarray]:
    """Its clips with a second between them, again and again."""
    paths = sorted(path for path in folder.rglob("*") if path.suffix in (".opus", ".flac", ".wav"))
    clips = (np.pad(np.concatenate([*stream_audio(path, AudioSettings())]), (0, RATE)) for path in paths)
    samples = np.resize(np.concatenate([*islice(clips, 200)]), count * int(CHUNK_SECONDS * RATE))
    return np.split(samples + np.random.default_rng(0).normal(0, 1e-3, len(samples)).astype("f"), count)


def seconds_for(stream: Stream, chunks: Iterator[np.ndarray] | list[np.ndarray]) -> float:
    began = time.thread_time()
    for chunk in chunks:
        stream.feed(chunk)
    return time.thread_time() - began


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="a checkpoint, an export or a recipe")
    parser.add_argument("overrides", nargs="*", metavar="KEY=VALUE")
    parser.add_argument("--audio", type=Path, default=ROOT / "data/sample/test", metavar="DIR")
    parser.add_argument("--minutes", type=float, default=5, help="of the stretch that is timed")
    parser.add_argument("--hours", type=float, default=0, help="repeat it for so long in one stream")
    args = parser.parse_intermixed_args()
    torch.set_num_threads(1)
    print_hardware()
    with tempfile.TemporaryDirectory() as scratch:
        model = args.model if Path(args.model).exists() else untrained(args.model, Path(scratch))
        recognizer = kospeech.load(model, *args.overrides, f"decode.chunk_seconds={CHUNK_SECONDS}")
    chunks = chunks_of(args.audio, round(args.minutes * 60 / CHUNK_SECONDS))

    def row(name: str, seconds: float) -> tuple[str, ...]:
        each, memory = seconds / len(chunks), psutil.Process().memory_info().rss
        return name, f"{1000 * each:.2f}", f"{CHUNK_SECONDS / each:.0f}×", f"{memory / 1e6:,.0f}"

    stream = recognizer.stream()
    table = [row(f"the first {args.minutes:g} minutes", seconds_for(stream, chunks))]
    if args.hours:
        seconds_for(stream, islice(cycle(chunks), round(args.hours * 3600 / CHUNK_SECONDS)))
        # The machine's speed may have changed by now, so a new stream is timed alternately with the old one.
        streams = stream, recognizer.stream()
        old, new = np.sum([[seconds_for(one, [chunk]) for one in streams] for chunk in chunks], 0)
        table += [row(f"after {args.hours:g} hours", old), row("a new stream beside it", new)]
    print_table(("Stream", "ms a chunk", "Real time", "MB"), table)


if __name__ == "__main__":
    main()
