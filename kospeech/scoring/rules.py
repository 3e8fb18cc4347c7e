"""What each toolkit counts when it publishes a CER for KsponSpeech, and what a reader would count."""

import re
import unicodedata
from dataclasses import dataclass, replace
from functools import cache

from kospeech.errors import KospeechError, suggest
from kospeech.text.notation import (
    Notation,
    NotationSettings,
    PairOrder,
    PublishedNotation,
    normalize,
    strip_notation,
    with_both_sides,
)

UNINTELLIGIBLE = "□"  # One character, so that it counts as one token.
_UNKNOWN_TOKEN = re.compile(r"\[unk\]|<unk>", re.IGNORECASE)


@dataclass(frozen=True)
class Rule:
    """One way to turn a reference and a hypothesis into the characters that are compared."""

    name: str
    description: str
    notation: Notation = "spelling"
    counts_spaces: bool = False
    counts_punctuation: bool = False
    counts_unintelligible: bool = False
    lower_case: bool = False
    ignored_characters: str = ""
    forgives_readings: bool = False
    """Whether either side of a pair, and any right reading of a number, is as good as another."""

    def reference(self, raw: str, pair_order: PairOrder = "spelling_first") -> str:
        """Readable text from a raw transcript. Raises `UnusableUtterance` for one that cannot be scored."""
        return self._finish(normalize(raw, *self._reading(pair_order)))

    def hypothesis(self, raw: str, pair_order: PairOrder = "spelling_first") -> str:
        """Readable text from a recogniser's output, whatever it holds."""
        if self.counts_unintelligible:
            raw = _UNKNOWN_TOKEN.sub(f" {UNINTELLIGIBLE} ", raw)
        return self._finish(strip_notation(raw, *self._reading(pair_order)))

    def closest_forms(self, reference: str, hypothesis: str, pair_order: PairOrder) -> tuple[str, str] | None:
        """Of two raw texts, the forms that are compared, if this rule has a choice of them."""
        if not self.forgives_readings:
            return None
        from kospeech.scoring.fair import closest_forms

        parts = with_both_sides(_folded(reference), self._reading(pair_order)[0])
        return closest_forms(
            [tuple(map(str.lower, sides)) for sides in parts],
            self.hypothesis(_folded(hypothesis), pair_order),
        )

    def for_plain_text(self) -> "Rule":
        """This rule for ordinary writing, in which brackets and signs are not marks."""
        description = self.description.replace(f"{self.notation} side", "plain text")
        return replace(self, notation="plain", description=description)

    def characters(self, text: str) -> str:
        """The part of readable text that the CER counts."""
        return text if self.counts_spaces else text.replace(" ", "")

    def _reading(self, pair_order: PairOrder) -> tuple[NotationSettings, str]:
        settings = _notation_settings(
            self.notation, pair_order, self.counts_punctuation, self.forgives_readings
        )
        return settings, UNINTELLIGIBLE if self.counts_unintelligible else ""

    def _finish(self, text: str) -> str:
        for character in self.ignored_characters:
            text = " ".join(text.replace(character, "").split())
        return text.lower() if self.lower_case else text


def _folded(text: str) -> str:
    """With no full-width forms and no tilde that only draws a word out."""
    return re.sub(r"(?<![0-9])~+", "", unicodedata.normalize("NFKC", text))


@cache
def _notation_settings(
    notation: Notation, pair_order: PairOrder, keep_punctuation: bool, is_fair: bool
) -> NotationSettings:
    kind = NotationSettings if is_fair else PublishedNotation
    return kind(notation=notation, pair_order=pair_order, keep_punctuation=keep_punctuation)


RULES = {
    rule.name: rule
    for rule in [
        Rule("speechbrain", "spelling side; spaces and punctuation ignored"),
        Rule(
            "espnet",
            "spelling side, lower-cased, u/ kept; spaces counted; punctuation, % and # ignored",
            counts_spaces=True,
            counts_unintelligible=True,
            lower_case=True,
            ignored_characters="%#",
        ),
        Rule(
            "icefall", "spelling side; spaces ignored; punctuation . , ? ! counted", counts_punctuation=True
        ),
        Rule(
            "kospeech",
            "pronunciation side; spaces ignored; punctuation . ? ! counted",
            notation="pronunciation",
            counts_punctuation=True,
            ignored_characters=",",
        ),
        Rule(
            "fair",
            "either side of a pair, and any right reading of a number; spaces, case and punctuation ignored",
            lower_case=True,
            forgives_readings=True,
        ),
    ]
}
DEFAULT_RULE = RULES["speechbrain"]
_ALIASES = {"espnet2": "espnet"}


def get_rule(name: str) -> Rule:
    """The rule called `name`, in any case."""
    key = _ALIASES.get(name.lower(), name.lower())
    if key not in RULES:
        raise KospeechError(f"Unknown scoring rule '{name}'. {suggest(key, RULES)}")
    return RULES[key]
