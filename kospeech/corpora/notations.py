"""Deciding for each source whether it is in AI Hub's notation, and which side of a pair it writes first."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from kospeech.corpora.records import Utterance, WrittenIn
from kospeech.text.notation import NotationSettings, guess_pair_order, is_in_notation

_ENOUGH_TRANSCRIPTS = 20_000
_LEAST_SHARE_WITH_DIGITS = 0.1
"""Of the pairs. A few numbers must not turn round all those of a dialect set."""


def decide_notations(utterances: list[Utterance], asked: NotationSettings) -> list[str]:
    """Fill in `written_in` wherever `asked` says `auto` and no reader knows. Returns what was decided."""
    groups: dict[tuple[str, str, WrittenIn], list[int]] = defaultdict(list)
    for place, one in enumerate(utterances):
        groups[one.source, one.layout, one.written_in or WrittenIn(None, None)].append(place)
    notes = []
    for (source, layout, known), places in groups.items():
        decided, reasons = _decide([utterances[place] for place in places], known, asked)
        name = source if sum(key[0] == source for key in groups) == 1 else f"{source} ({layout})"
        notes += [f"Notation of {name}: {reason}" for reason in reasons]
        if decided != known:
            for place in places:
                utterances[place] = replace(utterances[place], written_in=decided)
    return notes


def _decide(
    group: Sequence[Utterance], known: WrittenIn, asked: NotationSettings
) -> tuple[WrittenIn, list[str]]:
    (notation, order), texts, reasons = known, [one.raw_text for one in group], []
    if notation is None and asked.notation == "auto" and not group[0].pronunciation_only:
        if order or group[0].layout == "ksponspeech" or is_in_notation(texts):
            reasons.append("AI Hub's marks, of which the spelling side is kept.")
        else:
            notation = "plain"
            reasons.append("ordinary writing, so its brackets and signs are kept.")
    is_open = order is None and asked.pair_order == "auto" and "plain" not in (notation, asked.notation)
    some = texts[:: len(texts) // _ENOUGH_TRANSCRIPTS + 1]
    if is_open and guess_pair_order(some, _LEAST_SHARE_WITH_DIGITS) == "pronunciation_first":
        order = "pronunciation_first"
        reasons.append("by their digits, its pairs have the pronunciation first.")
    return WrittenIn(notation, order), reasons
