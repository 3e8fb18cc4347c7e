"""`kospeech score`: any recogniser's output against references."""

import argparse
import re
from pathlib import Path
from typing import Any, get_args

from kospeech.cli.arguments import add_json, print_json
from kospeech.console import warn
from kospeech.errors import KospeechError
from kospeech.files.subtitles import SUBTITLE_SUFFIXES, Cue, parse_cues
from kospeech.files.text import read_text
from kospeech.scoring import DEFAULT_RULE, RULES, Score, compare, get_rule, score
from kospeech.scoring.listing import is_prose, match_hypotheses, read_listing, without_key
from kospeech.text.notation import PairOrder, guess_pair_order, is_in_notation

_CHANNEL = re.compile(r"(?<!\S)\[[0-9]{1,2}\](?!\S)")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = (
        "A file holds 'ID TEXT', 'PATH :: TEXT', 'PATH<TAB>TEXT' or 'TEXT (ID)' lines, or subtitles."
    )
    parser.add_argument("references", metavar="REF", type=Path, help="transcripts, raw or normalised")
    parser.add_argument("hypotheses", metavar="HYP", type=Path, help="a recogniser's output")
    rules = f"{', '.join(RULES)}, or all (default: %(default)s)"
    parser.add_argument("--rule", metavar="NAME", default=DEFAULT_RULE.name, help=rules)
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
    add_json(parser)


def run(args: argparse.Namespace) -> None:
    every_rule = args.rule.lower() == "all"
    rules = list(RULES.values()) if every_rule else [get_rule(args.rule)]
    paths = [args.hypotheses, args.against] if args.against else [args.hypotheses]
    files = [args.references, *paths]
    # Without --plain, lines with no ids are more likely a list that has lost them.
    is_whole = args.plain and any(path.is_file() and is_prose(read_text(path)) for path in files)
    if is_whole or any(path.suffix.lower() in SUBTITLE_SUFFIXES for path in files):
        references, *systems = ({args.references.name: _read_whole_text(path)} for path in files)
    else:
        references = (listing := read_listing(args.references)).texts
        systems = [match_hypotheses(listing, read_listing(path)) for path in paths]

    if args.plain or not any(is_in_notation([*texts.values()]) for texts in (references, *systems)):
        rules = [rule.for_plain_text() for rule in rules]

    likely_order = guess_pair_order(references.values())
    if likely_order not in (None, args.pair_order):
        warn(
            f"most pairs in {args.references} have their digits on the side read as pronunciation. "
            f"Try --pair-order {likely_order}."
        )

    results = {
        rule.name: [score(references, system, rule, args.pair_order) for system in systems] for rule in rules
    }
    if args.json:
        by_rule = {name: _as_json(*scores) for name, scores in results.items()}
        print_json(by_rule if every_rule else by_rule[rules[0].name])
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


def _read_whole_text(path: Path) -> str:
    """What was said, with no times, speakers' names or numbers of channels."""
    from kospeech.corpora.captions import take_names, unroll

    text, suffix = read_text(path), path.suffix.lower()
    if suffix in SUBTITLE_SUFFIXES:
        cues = unroll(parse_cues(text, suffix, str(path)))
    elif len(lines := [line for line in text.split("\n") if line.strip()]) < 2 or is_prose(text):
        said = lines if lines[1:] else map(without_key, lines)
        cues = [Cue(0, None, line) for line in said if line.strip()]
    else:
        raise KospeechError(
            f"{path} seems to list utterances, and the other file is one whole text. Give the text of one "
            "recording in each, or give both files the same ids."
        )
    return _CHANNEL.sub(" ", " ".join(line for cue in take_names(cues) for line in cue.lines))
