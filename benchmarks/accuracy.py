"""What the search, the language model, averaging, the unit and the architecture each contribute."""

import argparse
import tempfile
from pathlib import Path

from common import print_hardware, run_json

from kospeech.cli import main as kospeech
from kospeech.cli.arguments import print_table

PLAIN = "decode.lm=null", "decode.length_penalty=0"
SEARCHES = {
    "greedy, the speller alone": (*PLAIN, "decode.beam=1", "decode.ctc_weight=0"),
    "greedy, with CTC scores": (*PLAIN, "decode.beam=1"),
    "beam 5, with CTC scores": (*PLAIN, "decode.beam=5"),
    "+ language model": ("decode.beam=5",),
    "+ the recipe's beam": (),
}
VARIANTS = {
    "Conformer, jamo": (),
    "Conformer, syllables": ("text.unit=syllable",),
    "Conformer, subwords": ("text.unit=subword", "text.subwords=1500"),
    "listener, jamo": ("model.encoder={name: listener, size: 128, layers: 3, dropout: 0.15}",),
}


def searches(run: Path, scratch: Path) -> None:
    kospeech(["average", str(run), "--best", "5", "--out", str(scratch / "average.pt")])
    cases = {name: (run / "checkpoint_best.pt", *settings) for name, settings in SEARCHES.items()}
    rows = []
    for name, arguments in (cases | {"+ mean of the best 5 checkpoints": (scratch / "average.pt",)}).items():
        dev, test = (
            run_json("eval", "--checkpoint", *arguments, "--split", split, "--out", scratch)
            for split in ("dev", "test")
        )
        rows.append((name, f"{dev['cer']:.1f}", f"{test['cer']:.1f}", f"{test['speed']:,.0f}"))
    print_table(("Search", "Dev CER", "Test CER", "s of audio/s"), rows)


def variants(corpus: str, epochs: int, scratch: Path) -> None:
    rows = []
    for number, (name, settings) in enumerate(VARIANTS.items()):
        places = f"data.corpus={corpus}", f"data.cache_dir={scratch}", f"run.dir={scratch}/run{number}"
        budget = f"train.max_epochs={epochs}", "train.eval_every=1000000"
        done = run_json("train", "--config", "small_corpus", *places, *budget, *PLAIN, *settings)
        rows.append((name, f"{done['best_score']:.1f}"))
        print(*rows[-1], flush=True)
    print_table((f"After {epochs} epochs", "Dev CER, greedy with CTC scores"), rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--run", type=Path, help="a finished run of small_corpus.yaml, to decode in each way")
    parser.add_argument("--corpus", help="to train each unit and architecture on")
    parser.add_argument("--epochs", type=int, default=10)
    args = parser.parse_args()
    print_hardware()
    with tempfile.TemporaryDirectory() as scratch:
        if args.run:
            searches(args.run, Path(scratch))
        if args.corpus:
            variants(args.corpus, args.epochs, Path(scratch))


if __name__ == "__main__":
    main()
