"""What tuning does to Whisper on long recordings: its CER against the untuned model's, and its timestamps.

The recordings are made by joining the clips of each speaker of a split, with pauses of 0.3 s.
"""

import argparse
import tempfile
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from common import print_hardware

import kospeech
from kospeech.cli import main as run
from kospeech.data.store.speech import Store
from kospeech.inference import SavedModel
from kospeech.scoring import compare, score
from kospeech.training.restoring import restore
from kospeech.whisper.library import import_transformers

RATE, PAUSE_SECONDS = 16_000, 0.3


class Recording(NamedTuple):
    samples: np.ndarray
    text: str
    pauses: np.ndarray
    """The middle of each, in seconds, after a zero for the start."""


def recordings(store: Store, split: str, seconds: float) -> Iterator[Recording]:
    """Of at most about so many `seconds`."""
    by_speaker: dict[str | None, list[int]] = {}
    for row in store.rows(split).tolist():
        by_speaker.setdefault(store.entry(row).speaker, []).append(row)
    for rows in by_speaker.values():
        for part in np.array_split(rows, np.ceil(store.samples[rows].sum() / RATE / seconds)):
            clips = [np.pad(store.read_audio(row), (0, int(PAUSE_SECONDS * RATE))) for row in part]
            pauses = np.cumsum([len(clip) for clip in clips]) / RATE - PAUSE_SECONDS / 2
            text = " ".join(store.entry(row).raw_text for row in part)
            yield Recording(np.concatenate(clips), text, np.append(0, pauses))


def describe_timestamps(checkpoint: str, long: list[Recording]) -> str:
    """As `transformers` finds them in the export. It is greedy, and adds the pad."""
    with tempfile.TemporaryDirectory() as scratch:
        run(["export", "--checkpoint", checkpoint, "--format=huggingface", f"--out={scratch}/model"])
        pipeline = import_transformers().pipeline("automatic-speech-recognition", f"{scratch}/model")
    heard = [pipeline(one.samples, return_timestamps=True, generate_kwargs={"num_beams": 1}) for one in long]
    misses = [
        np.abs(one.pauses - (chunk["timestamp"][1] or 0)).min()
        for one, found in zip(long, heard, strict=True)
        for chunk in found["chunks"]
    ]
    cer = score(
        *(
            {str(n): text for n, text in enumerate(texts)}
            for texts in ([one.text for one in long], [one["text"] for one in heard])
        )
    ).cer
    near = np.mean(np.array(misses) <= 0.5)
    return f"CER {cer:.2f}, in {len(misses)} segments, of which {near:.0%} end within 0.5 s of a pause"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkpoint", help="of a run of whisper.yaml")
    parser.add_argument("--split", default="test")
    parser.add_argument("--seconds", type=float, default=60, help="of speech in a recording")
    parser.add_argument("--timestamps", action="store_true", help="also run both models in transformers")
    args = parser.parse_args()
    print_hardware()
    recipe, task, _ = restore(SavedModel.open(args.checkpoint))
    long, scores = list(recordings(task.store, args.split, args.seconds)), []
    for name in (args.checkpoint, recipe.model.pretrained):
        recognizer = kospeech.load(name, f"decode.beam={recipe.decode.beam}")
        heard = {str(n): recognizer.transcribe(one.samples) for n, one in enumerate(long)}
        scores.append(result := score({str(n): one.text for n, one in enumerate(long)}, heard))
        print("{}: CER {:.2f} ({:.2f} to {:.2f})".format(name, result.cer, *result.interval), flush=True)
        if args.timestamps:
            print(f"  in transformers, with timestamps: {describe_timestamps(name, long)}", flush=True)
    print(compare(*scores).summary("the tuned model", "the untuned one"))


if __name__ == "__main__":
    main()
