"""A tuned Whisper against the untuned one, and as `transformers` runs its export, with the pad."""

import argparse
import tempfile
import time
from pathlib import Path

from common import print_hardware, run_json

from kospeech.cli import main as kospeech
from kospeech.cli.arguments import print_table
from kospeech.data.store import Store
from kospeech.inference.loading import load_trained
from kospeech.pretrained import import_transformers
from kospeech.scoring import score

MODELS = "tuned", "untuned", "exported"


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
    parser.add_argument("overrides", nargs="*", metavar="KEY=VALUE", help="for both, such as decode.beam=1")
    parser.add_argument("--split", default="test")
    parser.add_argument("--only", nargs="+", choices=MODELS, default=MODELS)
    args = parser.parse_intermixed_args()
    print_hardware()
    trained = load_trained(args.checkpoint)
    store, results = trained.task.store, {}
    with tempfile.TemporaryDirectory() as scratch:
        data = "--data", store.folder, "--split", args.split, "--out", scratch
        checkpoints = {"tuned": args.checkpoint, "untuned": trained.recipe.model.pretrained}
        for name in args.only:
            if name in checkpoints:
                results[name] = run_json("eval", "--checkpoint", checkpoints[name], *data, *args.overrides)
            else:
                out = Path(scratch, name)
                kospeech(["export", "--checkpoint", args.checkpoint, "--format=huggingface", f"--out={out}"])
                results[name] = in_transformers(out, store, args.split)
            print(name, results[name], flush=True)
    slowest = min(result["speed"] for result in results.values())
    rows = [
        (name, f"{result['cer']:.2f}", f"{result['speed']:.1f}", f"{result['speed'] / slowest:.1f}×")
        for name, result in results.items()
    ]
    print_table(("Model", f"CER on {args.split}", "s of audio/s", "To the slowest"), rows)


if __name__ == "__main__":
    main()
