"""The edits between one reference and its hypothesis."""

from dataclasses import dataclass
from functools import cached_property
from itertools import zip_longest

from rapidfuzz.distance import Levenshtein

from kospeech.scoring.rules import Rule


@dataclass(frozen=True)
class UtteranceScore:
    """A reference and a hypothesis as `rule` normalised them. They keep their spaces, to stay readable."""

    id: str
    reference: str
    hypothesis: str
    rule: Rule
    forms: tuple[str, str] | None = None
    """Other ways to write the two, which the rule compares instead. The length stays that of `reference`."""

    @property
    def texts(self) -> tuple[str, str]:
        return self.forms or (self.reference, self.hypothesis)

    @property
    def characters(self) -> tuple[str, str]:
        """The reference and the hypothesis as they are compared."""
        reference, hypothesis = map(self.rule.characters, self.texts)
        return reference, hypothesis

    @cached_property
    def errors(self) -> int:
        return Levenshtein.distance(*self.characters)

    @property
    def reference_length(self) -> int:
        return len(self.rule.characters(self.reference))

    def alignment(self) -> list[tuple[str, str, str]]:
        """An `(operation, reference character, hypothesis character)` for each step, with "" for a gap.

        The operations are "equal", "substitute", "delete" and "insert".
        """
        reference, hypothesis = self.characters
        return [
            ("substitute" if run.tag == "replace" else run.tag, said, heard)
            for run in Levenshtein.opcodes(reference, hypothesis)
            for said, heard in zip_longest(
                reference[run.src_start : run.src_end],
                hypothesis[run.dest_start : run.dest_end],
                fillvalue="",
            )
        ]

    def respaced_hypothesis(self) -> str:
        """The hypothesis for sWER: a matched character starts a word only if it does so in the reference."""
        reference, hypothesis = map(_flag_word_starts, self.texts)
        runs = Levenshtein.opcodes(*(text.replace(" ", "") for text in self.texts))
        for run in runs:
            if run.tag == "equal":
                hypothesis[run.dest_start : run.dest_end] = reference[run.src_start : run.src_end]
        return "".join(hypothesis).lstrip()


def _flag_word_starts(text: str) -> list[str]:
    """The characters without spaces, each with a space before it if it starts a word."""
    return [flagged for word in text.split() for flagged in (f" {word[0]}", *word[1:])]
