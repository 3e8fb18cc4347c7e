"""What a Whisper that was tuned without its pad loses when `transformers` runs its export with the pad."""

import argparse
import tempfile
import time
from pathlib import Path

from common import print_hardware, run_json

from kospeech.cli import main as kospeech
from kospeech.cli.arguments import print_table
from kospeech.data.store.speech import Store
from kospeech.inference import SavedModel
from kospeech.scoring import score
from kospeech.training.restoring import restore
from kospeech.whisper.library import import_transformers


def in_transformers(folder: Path, store: Store, split: str) -> dict:
    """Greedy, and cut off at 128 tokens so that a loop does not take minutes."""
    pipeline = import_transformers().pipeline("automatic-speech-recognition", str(folder))
    rows, began = store.rows(split), time.monotonic()
    search = {"num_beams": 1, "max_new_tokens": 128}
    heard = pipeline([store.read_audio(row) for row in rows], batch_size=4, generate_kwargs=search)
    seconds, references = time.monotonic() - began, {store.id(row): store.entry(row).raw_text for row in rows}
    hypotheses = {store.id(row): one["text"] for row, one in zip(rows, heard, strict=True)}
    return {"cer": score(references, hypotheses).cer, "speed": 3600 * store.hours(split) / seconds}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkpoint", help="of a finished run of whisper.yaml")
    parser.add_argument("--split", default="test")
    args = parser.parse_args()
    print_hardware()
    store = restore(SavedModel.open(args.checkpoint)).task.store
    with tempfile.TemporaryDirectory() as scratch:
        own, out = ("--checkpoint", args.checkpoint), Path(scratch, "exported")
        results = {
            "kospeech": run_json("eval", *own, "--split", args.split, "--out", scratch, "decode.beam=1")
        }
        kospeech(["export", *own, "--format=huggingface", f"--out={out}"])
        results["transformers"] = in_transformers(out, store, args.split)
    slowest = min(result["speed"] for result in results.values())
    rows = [
        (name, f"{result['cer']:.2f}", f"{result['speed']:.1f}", f"{result['speed'] / slowest:.1f}×")
        for name, result in results.items()
    ]
    print_table(("Greedy, in", f"CER on {args.split}", "s of audio/s", "To the slowest"), rows)


if __name__ == "__main__":
    main()
