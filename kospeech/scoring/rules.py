"""What each toolkit counts when it publishes a CER for KsponSpeech, and what a reader would count."""

import re
from dataclasses import dataclass, replace
from functools import cache

from kospeech.errors import KospeechError, suggest
from kospeech.scoring.fair import closest_forms
from kospeech.text.notation import (
    Notation,
    NotationSettings,
    PairOrder,
    PublishedNotation,
    normalize,
    strip_notation,
)

UNINTELLIGIBLE = "□"  # One character, so that it counts as one token.
_UNKNOWN_TOKEN = re.compile(r"\[unk\]|<unk>", re.IGNORECASE)

Texts = tuple[str, str]
"""A reference and its hypothesis."""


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

    def read(self, reference: str, hypothesis: str, order: PairOrder) -> tuple[Texts, Texts]:
        """Two raw texts as readable ones, and as the forms of those that are compared.

        Raises `UnusableUtterance` for a reference that cannot be scored, but takes any hypothesis.
        """
        settings, unknown = _notation_settings(self, order), UNINTELLIGIBLE * self.counts_unintelligible
        if unknown:
            hypothesis = _UNKNOWN_TOKEN.sub(f" {unknown} ", hypothesis)
        said = self._finish(normalize(reference, settings, unknown))
        heard = self._finish(strip_notation(hypothesis, settings, unknown))
        has_choice = self.forgives_readings and heard
        return (said, heard), closest_forms(reference, hypothesis, settings) if has_choice else (said, heard)

    def for_plain_text(self) -> "Rule":
        """This rule for ordinary writing, in which brackets and signs are not marks."""
        description = self.description.replace(f"{self.notation} side", "plain text")
        return replace(self, notation="plain", description=description)

    def characters(self, text: str) -> str:
        """The part of readable text that the CER counts."""
        return text if self.counts_spaces else text.replace(" ", "")

    def _finish(self, text: str) -> str:
        for character in self.ignored_characters:
            text = " ".join(text.replace(character, "").split())
        return text.lower() if self.lower_case else text


@cache
def _notation_settings(rule: Rule, order: PairOrder) -> NotationSettings:
    kind = NotationSettings if rule.forgives_readings else PublishedNotation
    return kind(notation=rule.notation, pair_order=order, keep_punctuation=rule.counts_punctuation)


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


def get_rule(name: str) -> Rule:
    """The rule called `name`, in any case."""
    key = "espnet" if name.lower() == "espnet2" else name.lower()
    if key not in RULES:
        raise KospeechError(f"Unknown scoring rule '{name}'. {suggest(key, RULES)}")
    return RULES[key]
