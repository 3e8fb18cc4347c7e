"""Where a score's errors are: by group of utterances, and by what was mistaken for what."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

from kospeech.scoring.totals import UtteranceScore
from kospeech.text.hangul import is_syllable, letters

JAMO_PLACES = ("Initials", "Medials", "Finals")


def rates_by(utterances: Sequence[UtteranceScore], groups: Any) -> list[dict[str, Any]]:
    """The `name`, `utterances`, `characters` and `cer` of each group. `groups` has that of each utterance."""
    import pandas as pd

    counts = [(1, one.reference_length, one.errors) for one in utterances]
    table = pd.DataFrame(counts, columns=["utterances", "characters", "errors"]).assign(name=groups)
    table = table.groupby("name", observed=True, as_index=False).sum()
    table["cer"] = 100 * table.pop("errors") / table["characters"].clip(lower=1)
    return table.to_dict("records")


def confusions(utterances: Iterable[UtteranceScore]) -> dict[str, Counter[tuple[str, str]]]:
    """How often each was written for each other, among syllables and at each place within them."""
    found: dict[str, Counter[tuple[str, str]]] = {name: Counter() for name in ("Syllables", *JAMO_PLACES)}
    for utterance in utterances:
        for operation, said, written in utterance.alignment():
            if operation != "substitute":
                continue
            found["Syllables"][said, written] += 1
            if is_syllable(said) and is_syllable(written):
                for place, one, other in zip(JAMO_PLACES, letters(said), letters(written), strict=True):
                    if one != other:
                        found[place][one, other] += 1
    return found
