"""What hot words gain on the words of a split that training never saw, and what irrelevant ones cost."""

import argparse
import random
import re
import tempfile
from pathlib import Path

from common import print_hardware

import kospeech
from kospeech.cli.arguments import print_table
from kospeech.inference import SavedModel
from kospeech.scoring import score
from kospeech.training.restoring import restore


def words_of(text: str) -> list[str]:
    return re.findall(r"(?<!\w)[가-힣]{2,}(?!\w)", text)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkpoint")
    parser.add_argument("overrides", nargs="*", metavar="KEY=VALUE")
    parser.add_argument("--split", default="test")
    parser.add_argument("--weights", type=float, nargs="+", help="values of decode.hotword_weight to try")
    args = parser.parse_intermixed_args()
    print_hardware()
    task = restore(SavedModel.open(args.checkpoint)).task
    rows = task.store.rows(args.split).tolist()
    clips, references = (
        list(map(task.store.read_audio, rows)),
        [task.store.entry(row).raw_text for row in rows],
    )
    known, spoken = set(words_of(" ".join(task.training_texts()))), " ".join(references)
    unseen = set(words_of(spoken)) - known
    irrelevant = random.Random(0).sample(sorted(word for word in known if word not in spoken), 1000)

    def measure(name: str, *overrides: str) -> tuple[str, str, str]:
        backend = kospeech.load(args.checkpoint, *args.overrides, *overrides).backend
        texts = [segment.text for segment in backend.decode_untimed(clips)]
        missed = [
            word not in text.replace(" ", "")
            for reference, text in zip(references, texts, strict=True)
            for word in words_of(reference)
            if word in unseen
        ]
        cer = score(*({str(n): text for n, text in enumerate(one)} for one in (references, texts))).cer
        return name, f"{cer:.2f}", f"{sum(missed)} of {len(missed)}"

    table = [measure("none")]
    with tempfile.TemporaryDirectory() as scratch:
        for weight in args.weights or [task.settings.decode.hotword_weight]:
            for name, phrases in {"unseen": unseen, "irrelevant": irrelevant}.items():
                (file := Path(scratch, name)).write_text("\n".join(phrases), "utf-8")
                overrides = f"decode.hotwords={file}", f"decode.hotword_weight={weight}"
                table.append(measure(f"{len(phrases):,} {name}, weight {weight:g}", *overrides))
    print_table(("Hot words", "CER", "Unseen words missed"), table)


if __name__ == "__main__":
    main()
