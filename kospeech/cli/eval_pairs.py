"""What `kospeech eval` does with a text-to-text model."""

import argparse
from pathlib import Path
from typing import Any

from kospeech.cli.arguments import print_json
from kospeech.console import say, warn
from kospeech.corpora.splits import split_of_cell
from kospeech.errors import KospeechError
from kospeech.files.writing import write_json_lines, write_text
from kospeech.inference.loading import Trained
from kospeech.inference.translator import Translator
from kospeech.pairs.store import PairStore
from kospeech.scoring import DEFAULT_RULE
from kospeech.scoring.sentences import NO_BLEU, score_sentences

_FILES = {"source": "src", "reference": "ref", "hypothesis": "hyp"}


def evaluate_pairs(trained: Trained, store: PairStore, args: argparse.Namespace, out: Path) -> None:
    if args.report or args.rule != DEFAULT_RULE.name:
        raise KospeechError("--report and --rule are for speech. Text is scored exactly as it is written.")
    tests = [split for split in store.sizes if split not in ("train", "dev")] or ["test"]
    asked = (
        args.split if args.split in store.sizes or not args.split else split_of_cell(args.split) or args.split
    )
    translator, results = Translator(trained), {}
    for split in [asked] if asked else tests:
        pairs = store.pairs(split)
        found = translator.translate_all([pair.source for pair in pairs])
        records = [
            {
                "id": pair.id,
                "source": pair.source,
                "reference": pair.target,
                "hypothesis": text,
                "score": score,
            }
            for pair, (text, score) in zip(pairs, found, strict=True)
        ]
        _write(records, out, f"{Path(args.data).resolve().stem}-{split}" if args.data else split)
        references, tokenize = [pair.target for pair in pairs], trained.recipe.score.tokenize
        sizes = {"split": split, "sentences": len(pairs), "rejected": store.rejected.get(split, 0)}
        results[split] = sizes | score_sentences(references, [one.text for one in found], tokenize)
        if results[split]["bleu"] is None:
            warn(NO_BLEU)
        if not args.json:
            _print(records, results[split])
    if args.json:
        print_json(results[split] if len(results) == 1 else {"splits": results})


def _write(records: list[dict[str, Any]], folder: Path, name: str) -> None:
    try:
        write_json_lines(folder / f"{name}.jsonl", records)
        for key, ending in _FILES.items():
            write_text(folder / f"{name}.{ending}", "".join(f"{record[key]}\n" for record in records))
        say(f"Hypotheses: {folder / name}.jsonl")
    except KospeechError as error:
        warn(f"{error} Choose a folder for the hypotheses with --out.")


def _print(records: list[dict[str, Any]], result: dict[str, Any]) -> None:
    """In the lines of fairseq-generate."""
    for number, record in enumerate(records):
        print(f"S-{number}\t{record['source']}\nT-{number}\t{record['reference']}")
        print(f"H-{number}\t{record['score']:.4f}\t{record['hypothesis']}")
    partial = f" ({result['rejected']:,} rejected, so the score is partial)" if result["rejected"] else ""
    print(f"{result['split']}: {result['sentences']:,} sentences{partial}")
    print(f"Exact match {result['exact_match']:.2f}%, CER {result['cer']:.2f}% with spaces and punctuation")
    if result["bleu"] is not None:
        print(f"BLEU {result['bleu']:.2f} ({result['bleu_signature']})")
