"""`kospeech score`: any recogniser's output against references."""

import argparse
import json
import sys
from pathlib import Path
from typing import Any, get_args

from kospeech.cli.whole_texts import are_whole_texts, read_whole_text
from kospeech.scoring import DEFAULT_RULE, RULES, Score, compare, get_rule, score
from kospeech.scoring.listing import match_hypotheses, read_listing
from kospeech.text.notation import PairOrder, guess_pair_order, is_in_notation


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = (
        "A file holds 'ID TEXT', 'PATH :: TEXT', 'PATH<TAB>TEXT' or 'TEXT (ID)' lines, or subtitles."
    )
    parser.add_argument("references", metavar="REF", type=Path, help="transcripts, raw or normalised")
    parser.add_argument("hypotheses", metavar="HYP", type=Path, help="a recogniser's output")
    parser.add_argument(
        "--rule",
        metavar="NAME",
        default=DEFAULT_RULE.name,
        help=f"{', '.join(RULES)}, or all (default: %(default)s)",
    )
    parser.add_argument("--against", metavar="HYP2", type=Path, help="a second system, for a paired test")
    parser.add_argument(
        "--pair-order",
        choices=get_args(PairOrder),
        default="spelling_first",
        help="how the references write a pair such as (3시)/(세 시) (default: %(default)s)",
    )
    parser.add_argument(
        "--plain", action="store_true", help="read no marks, and allow a whole text with no ids"
    )
    parser.add_argument("--json", action="store_true", help="print one JSON object")


def run(args: argparse.Namespace) -> None:
    every_rule = args.rule.lower() == "all"
    rules = list(RULES.values()) if every_rule else [get_rule(args.rule)]
    paths = [args.hypotheses, args.against] if args.against else [args.hypotheses]
    if are_whole_texts([args.references, *paths], args.plain):
        references, *systems = (
            {args.references.name: read_whole_text(one)} for one in (args.references, *paths)
        )
    else:
        references = (listing := read_listing(args.references)).texts
        systems = [match_hypotheses(listing, read_listing(path)) for path in paths]

    if args.plain or not any(is_in_notation([*texts.values()]) for texts in (references, *systems)):
        rules = [rule.for_plain_text() for rule in rules]

    likely_order = guess_pair_order(references.values())
    if likely_order not in (None, args.pair_order):
        print(
            f"Warning: most pairs in {args.references} have their digits on the side read as pronunciation. "
            f"Try --pair-order {likely_order}.",
            file=sys.stderr,
        )

    results = {
        rule.name: [score(references, system, rule, args.pair_order) for system in systems] for rule in rules
    }
    if args.json:
        by_rule = {name: _as_json(*scores) for name, scores in results.items()}
        print(json.dumps(by_rule if every_rule else by_rule[rules[0].name], ensure_ascii=False))
    else:
        print("\n\n".join(_as_text(scores, paths) for scores in results.values()))


def _as_json(first: Score, second: Score | None = None) -> dict[str, Any]:
    if second is None:
        return first.to_json()
    return first.to_json() | {"against": second.to_json(), "comparison": compare(first, second).to_json()}


def _as_text(scores: list[Score], paths: list[Path]) -> str:
    if len(scores) == 1:
        return scores[0].summary()
    systems = [f"{path}\n{each.summary()}" for path, each in zip(paths, scores, strict=True)]
    return "\n\n".join([*systems, compare(*scores).summary(*map(str, paths))])
