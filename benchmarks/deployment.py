"""Exports against faster-whisper: speed and CER on a split's clips, and on the same clips as one recording.

Every side gets samples and gives text, at the same beam and threads. They are timed alternately.
"""

import argparse
import statistics
import tempfile
import time
from collections.abc import Callable
from itertools import pairwise
from pathlib import Path

import faster_whisper
import numpy as np
import torch
from common import print_hardware, spread
from whisper_long import PAUSE_SECONDS, RATE

import kospeech
from kospeech.cli import main as run
from kospeech.cli.arguments import print_table
from kospeech.inference import SavedModel
from kospeech.scoring import score
from kospeech.training.restoring import restore

Side = Callable[[list[np.ndarray]], list[str]]


def ours(model: str, *overrides: str) -> Side:
    recognizer = kospeech.load(model, *overrides, device="cpu")
    return lambda clips: [one.text for one in recognizer.recognize_many(clips, words=False)]


def theirs(folder: Path, beam: int, defaults: bool = False) -> Side:
    """With its best settings: int8, batches, and no second try at a higher temperature."""
    model = faster_whisper.WhisperModel(
        str(folder), "cpu", compute_type="int8", cpu_threads=torch.get_num_threads()
    )
    batched = faster_whisper.BatchedInferencePipeline(model)
    options = {"language": "ko", "beam_size": beam, "temperature": 0, "batch_size": 8}

    def transcribe(clips: list[np.ndarray]) -> list[str]:
        if defaults or len(clips) == 1:
            found = (
                model.transcribe(one) if defaults else batched.transcribe(one, **options) for one in clips
            )
            return ["".join(segment.text for segment in segments) for segments, _ in found]
        # It batches only within a recording, so it gets the clips end to end, and is told where each lies.
        edges = np.cumsum([0, *map(len, clips)]) / RATE
        places = [{"start": start, "end": end} for start, end in pairwise(edges)]
        texts = [""] * len(clips)
        for segment in batched.transcribe(np.concatenate(clips), clip_timestamps=places, **options)[0]:
            texts[edges.searchsorted(segment.start + 0.05) - 1] += segment.text
        return texts

    return transcribe


def export(checkpoint: str, out: Path, *arguments: str) -> Path:
    if run(["export", "--checkpoint", checkpoint, f"--out={out}", *arguments]):
        raise SystemExit(2)
    return out


def race(sides: dict[str, Side], clips: list[np.ndarray], references: list[str], rounds: int) -> None:
    """The first side is the baseline."""
    speeds, scores = {name: [] for name in sides}, {}
    for name in [*sides] * rounds:
        began = time.perf_counter()
        texts = sides[name](clips)
        speeds[name].append(sum(map(len, clips)) / RATE / (time.perf_counter() - began))
        scores[name] = score(*({str(n): text for n, text in enumerate(one)} for one in (references, texts)))
    baseline = statistics.median(next(iter(speeds.values())))
    rows = [
        (name, f"{scores[name].cer:.2f}", spread(speed), f"{statistics.median(speed) / baseline:.1f}×")
        for name, speed in speeds.items()
    ]
    print_table((f"{len(clips)} recordings", "CER", "s of audio/s", "To the first"), rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("whisper", help="a checkpoint of whisper.yaml")
    parser.add_argument("listener", help="a checkpoint with a CTC head")
    parser.add_argument("--split", default="test")
    parser.add_argument("--beam", type=int, default=1)
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    print_hardware()
    recipe, task, _ = restore(SavedModel.open(args.whisper))
    rows = task.store.rows(args.split).tolist()
    clips, references = (
        list(map(task.store.read_audio, rows)),
        [task.store.entry(row).raw_text for row in rows],
    )
    joined = np.concatenate([np.pad(clip, (0, int(PAUSE_SECONDS * RATE))) for clip in clips])
    with tempfile.TemporaryDirectory() as scratch:
        int8 = "--format=ctranslate2", "--int8"
        untuned = export(recipe.model.pretrained, Path(scratch, "untuned"), *int8)
        tuned = export(args.whisper, Path(scratch, "tuned"), *int8)
        graph = export(args.listener, Path(scratch, "graph"), "--format=onnx", "--int8")
        sides = {
            "faster-whisper, untuned": theirs(untuned, args.beam),
            "tuned Whisper, our CTranslate2 back end": ours(tuned, f"decode.beam={args.beam}"),
            "listener, ONNX, greedy": ours(graph, "decode.search=ctc_greedy"),
            "listener, ONNX, its own search": ours(graph),
        }
        race(sides, clips, references, args.rounds)
        race(sides, [joined], [" ".join(references)], args.rounds)
        padded = {"tuned Whisper in faster-whisper": theirs(tuned, args.beam)}
        race(padded, clips, references, 1)
        padded["the same, with its defaults"] = theirs(tuned, args.beam, defaults=True)
        race(padded, [joined], [" ".join(references)], 1)


if __name__ == "__main__":
    main()
