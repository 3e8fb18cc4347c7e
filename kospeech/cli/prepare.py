import argparse
import json
from collections import Counter
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

from kospeech.cli.arguments import add_json, print_json, print_table, split_overrides
from kospeech.files.writing import write_json_lines

if TYPE_CHECKING:
    from kospeech.data.audit import Audit

SHOWN = 12


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "sources", nargs="+", metavar="SOURCE", help="a folder, zip or list; or a KEY=VALUE setting"
    )
    parser.add_argument("--out", required=True, type=Path, metavar="DIR")
    parser.add_argument(
        "--config", metavar="FILE", help="a recipe, for its unit, features and reading settings"
    )
    add_json(parser)


def run(args: argparse.Namespace) -> None:
    from kospeech.audio.features import build_front_end
    from kospeech.data.arrays import ensure_features, ensure_labels
    from kospeech.data.audit import audit
    from kospeech.data.opening import open_corpus
    from kospeech.data.store import FLAGGED
    from kospeech.training.recipe import load_recipe

    sources, overrides = split_overrides(args.sources)
    recipe = load_recipe(args.config, [*overrides, f"data.corpus={json.dumps(sources, ensure_ascii=False)}"])
    if recipe.task == "translation":
        _prepare_pairs(recipe, args)
        return
    front_end = build_front_end(recipe.features)
    store = open_corpus(recipe.data, recipe.audio, recipe.text, front_end, args.out.expanduser().resolve())
    if recipe.data.store_features:
        ensure_features(store, front_end, recipe.data.threads)
    found = audit(store, ensure_labels(store, recipe.text)[0] if "train" in store.splits else None)
    write_json_lines(store.folder / FLAGGED, (flag._asdict() for flag in found.flags))
    flags = Counter(flag.flag for flag in found.flags)
    if args.json:
        print_json(asdict(found) | {"flags": flags, "out": store.folder})
    else:
        _print(found, flags, args.out)


def _prepare_pairs(recipe: Any, args: argparse.Namespace) -> None:
    from kospeech.pairs.prepare import open_pairs

    store, ids = open_pairs(recipe.data, recipe.text, args.out.expanduser().resolve()), {}
    if "train" in store.sizes:
        source, target = store.training_sides(recipe.text, recipe.data.threads)
        ids = {"source": len(source.tokenizer), "target": len(target.tokenizer)}
    if args.json:
        print_json({"splits": store.sizes, "rejected": store.rejected, "ids": ids, "out": store.folder})
        return
    print(f"Pairs: {_in_line(store.sizes)}\nIds in the dictionaries: {_in_line(ids)}")
    _print_reasons("Rejected", store.rejected, args.out / "rejected.jsonl")
    print(f"\nPrepared. Train on it with data.corpus={args.out}")


def _print(found: "Audit", flags: Mapping[str, int], out: Path) -> None:
    print(f"Layout: {', '.join(found.layouts)}", *found.notes, sep="\n")
    rows = [
        (
            name,
            f"{split['clips']:,}",
            f"{split['hours']:,.2f}",
            f"{split['speakers'] or 'unknown'}",
            " / ".join(f"{seconds:.1f}" for seconds in split["seconds"]),
            " / ".join(f"{characters:.0f}" for characters in split["characters"]),
        )
        for name, split in found.splits.items()
    ]
    print_table(("Split", "Clips", "Hours", "Speakers", "Seconds*", "Characters*"), rows)
    print("* shortest / median / longest\n\nTranscripts")
    for raw, text in found.samples:
        print(f"  before  {raw}\n  after   {text}")
    print(f"\nLeftover marks: {_in_line(found.leftover_marks)}")
    print(f"Characters outside the vocabulary: {_in_line(found.outside_vocabulary)}")
    shared = {split: len(speakers) for split, speakers in found.shared_speakers.items()}
    print(f"Speakers shared with train: {_in_line(shared)}")
    _print_reasons("Rejected", found.rejections, out / "rejected.jsonl")
    _print_reasons("Flagged, and kept", flags, out / "flagged.jsonl")
    print(f"\nPrepared. Train on it with data.corpus={out}")


def _print_reasons(title: str, counts: Mapping[str, int], listing: Path) -> None:
    print(f"\n{title}: {sum(counts.values()):,}, listed in {listing}" if counts else f"\n{title}: none")
    for reason, count in counts.items():
        print(f"{count:>8,}  {reason}")


def _in_line(counts: Mapping[str, int]) -> str:
    shown = ", ".join(f"{name} ({count:,})" for name, count in list(counts.items())[:SHOWN])
    return (shown or "none") + (f", and {len(counts) - SHOWN:,} more" if len(counts) > SHOWN else "")
