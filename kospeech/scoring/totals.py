"""The edits in each utterance, and corpus-level error rates: total edits over total reference length."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice, zip_longest
from typing import Any

import numpy as np
from rapidfuzz.distance import Levenshtein

from kospeech.errors import KospeechError, UnusableUtterance
from kospeech.scoring.rules import DEFAULT_RULE, Rule, Texts
from kospeech.scoring.uncertainty import rate_interval
from kospeech.text.hangul import to_jamo
from kospeech.text.notation import PairOrder

_EDITS = {"substitutions": "replace", "deletions": "delete", "insertions": "insert"}
_PIECES, _PIECE_CHARACTERS = 10, 5
_NUMBERED = re.compile(r"(.*)[-_/\\][^-_/\\]*", re.DOTALL)
_FEWEST_GUESSED = 3


class UtteranceScore:
    """A reference and a hypothesis as `rule` normalised them. They keep their spaces, to stay readable.

    `forms` are the ways to write the two that the rule compares. The length stays that of the reference.
    """

    def __init__(self, key: str, rule: Rule, texts: Texts, forms: Texts) -> None:
        self.id, (self.reference, self.hypothesis), self.forms = key, texts, forms
        self.characters = rule.characters(forms[0]), rule.characters(forms[1])
        self.errors = Levenshtein.distance(*self.characters)
        self.reference_length = len(rule.characters(self.reference))

    def alignment(self) -> list[tuple[str, str, str]]:
        """An `(operation, reference character, hypothesis character)` for each step, with "" for a gap.

        The operations are "equal", "substitute", "delete" and "insert".
        """
        reference, hypothesis = self.characters
        return [
            ("substitute" if tag == "replace" else tag, said, heard)
            for tag, start, end, first, last in Levenshtein.opcodes(reference, hypothesis).as_list()
            for said, heard in zip_longest(reference[start:end], hypothesis[first:last], fillvalue="")
        ]

    def respaced_hypothesis(self) -> str:
        """The hypothesis for sWER: a matched character starts a word only if it does so in the reference."""
        # Each character, with a space before it if it starts a word.
        reference, hypothesis = (re.findall(r" ?\S", f" {text}") for text in self.forms)
        for run in Levenshtein.opcodes(*(text.replace(" ", "") for text in self.forms)):
            if run.tag == "equal":
                hypothesis[run.dest_start : run.dest_end] = reference[run.src_start : run.src_end]
        return "".join(hypothesis).lstrip()


@dataclass(frozen=True)
class Score:
    """One system on one set. Rates are in percent, and each is computed when it is first asked for."""

    rule: Rule
    utterances: list[UtteranceScore]
    voices: list[str]
    """Who said each utterance. One whose speaker is not known is a voice of its own."""
    missing: list[str]
    """The ids that have no hypothesis. They are scored as all deleted."""
    unmatched: list[str]
    """The ids of hypotheses that have no reference. They are not scored."""
    rejections: dict[str, str]
    """Why each reference that was left out here could not be scored."""
    rejected: int
    """How many utterances were left out, here or earlier."""

    @property
    def errors(self) -> int:
        return sum(utterance.errors for utterance in self.utterances)

    @property
    def reference_length(self) -> int:
        return sum(utterance.reference_length for utterance in self.utterances)

    @property
    def reference_words(self) -> int:
        return sum(len(utterance.reference.split()) for utterance in self.utterances)

    @property
    def cer(self) -> float:
        return 100 * self.errors / self.reference_length

    @cached_property
    def wer(self) -> float:
        return error_rate((one.forms[0].split(), one.forms[1].split()) for one in self.utterances)

    @cached_property
    def swer(self) -> float:
        """The WER once spacing is forgiven (Bang et al., 2020)."""
        return error_rate(
            (one.forms[0].split(), one.respaced_hypothesis().split()) for one in self.utterances
        )

    @cached_property
    def jamo_error_rate(self) -> float:
        pairs = (utterance.characters for utterance in self.utterances)
        return error_rate((to_jamo(reference), to_jamo(hypothesis)) for reference, hypothesis in pairs)

    @cached_property
    def interval(self) -> tuple[float, float]:
        """The 95% interval of the CER."""
        return rate_interval(tally(self.utterances), self.voices)

    @cached_property
    def edits(self) -> dict[str, int]:
        """The counts of `substitutions`, `deletions` and `insertions`."""
        tags = Counter(edit.tag for one in self.utterances for edit in Levenshtein.editops(*one.characters))
        return {name: tags[tag] for name, tag in _EDITS.items()}

    def to_json(self) -> dict[str, Any]:
        return {
            "cer": self.cer,
            "errors": self.errors,
            "reference_length": self.reference_length,
            "utterances": len(self.utterances),
            "rejected": self.rejected,
            "rule": self.rule.name,
            "interval": list(self.interval),
            **self.edits,
            "wer": self.wer,
            "swer": self.swer,
            "reference_words": self.reference_words,
            "jamo_error_rate": self.jamo_error_rate,
            "missing": self.missing,
            "unmatched": self.unmatched,
            "rejections": self.rejections,
        }

    def summary(self) -> str:
        """The score as plain text, with all that is needed to compare it with another."""
        (low, high), voices = self.interval, len(set(self.voices))
        rows = {
            "CER": f"{self.cer:.2f}% (95% interval {low:.2f} to {high:.2f})",
            "Rule": f"{self.rule.name}: {self.rule.description}",
            "Errors": f"{self.errors:,} in {self.reference_length:,} reference characters "
            + "({:,} substituted, {:,} deleted, {:,} inserted)".format(*self.edits.values()),
            "WER": f"{self.wer:.2f}% of {self.reference_words:,} words "
            f"(sWER, which forgives spacing, {self.swer:.2f}%)",
            "Jamo": f"{self.jamo_error_rate:.2f}%",
            "Utterances": f"{len(self.utterances):,}"
            + (f", taken to be by {voices:,} speakers" if 1 < voices < len(self.utterances) else ""),
        }
        if self.rejected:
            examples = _some([f"{key} ({reason})" for key, reason in self.rejections.items()])
            rows["Rejected"] = f"{self.rejected:,} left out, so the score is partial{examples}"
        if missing := self.missing:
            rows["Missing"] = f"{len(missing):,} with no hypothesis, counted as wrong{_some(missing)}"
        if self.unmatched:
            rows["Unmatched"] = f"{len(self.unmatched):,} with no reference, ignored{_some(self.unmatched)}"
        return "\n".join(f"{label:<12}{value}" for label, value in rows.items())


def score(
    references: Mapping[str, str],
    hypotheses: Mapping[str, str],
    rule: Rule = DEFAULT_RULE,
    pair_order: PairOrder = "spelling_first",
    plain: Collection[str] = (),
    speakers: Mapping[str, str | None] | None = None,
) -> Score:
    """Score `hypotheses` against raw transcripts, both by id. The rule normalises both sides.

    The ids in `plain` are those of ordinary writing, in a corpus that has notation too.
    The interval allows for the `speakers` of the ids. If none is given, they are guessed from the ids.
    """
    utterances, rejections, plain_rule = [], {}, rule.for_plain_text()
    for key, raw in references.items():
        own = plain_rule if key in plain else rule
        try:
            utterances.append(UtteranceScore(key, rule, *own.read(raw, hypotheses.get(key, ""), pair_order)))
        except UnusableUtterance as rejection:
            rejections[key] = rejection.reason
    if not utterances:
        raise KospeechError(
            f"None of the {len(references):,} references can be scored{_some(set(rejections.values()))}. "
            "Check that they hold transcripts."
        )
    missing = [utterance.id for utterance in utterances if utterance.id not in hypotheses]
    unmatched = [key for key in hypotheses if key not in references]
    speakers = speakers if speakers and any(speakers.values()) else _guess_speakers(references)
    voices = [f"+{speakers[one.id]}" if speakers.get(one.id) else f"-{one.id}" for one in utterances]
    return Score(rule, utterances, voices, missing, unmatched, rejections, len(rejections))


def _guess_speakers(ids: Iterable[str]) -> dict[str, str]:
    """Names that differ only in their last part are taken for one voice's, as in `kim/01` or `kim-01`."""
    speakers = {key: found[1] if (found := _NUMBERED.fullmatch(key)) else key for key in ids}
    return speakers if len(set(speakers.values())) >= _FEWEST_GUESSED else {}  # Two are as likely splits.


def tally(utterances: Sequence[UtteranceScore]) -> np.ndarray:
    """[units, 2] of errors and length. The units are the utterances, or the pieces of one that is alone."""
    if len(utterances) > 1:
        return np.array([(one.errors, one.reference_length) for one in utterances], float)
    (only,) = utterances
    count = int(np.clip(only.reference_length // _PIECE_CHARACTERS, 1, _PIECES))
    steps = only.alignment()
    places = np.cumsum([bool(said) for _, said, _ in steps])
    pieces = (places * count // max(places[-1], 1)).clip(max=count - 1)
    errors = np.bincount(pieces, [operation != "equal" for operation, _, _ in steps], count)
    return np.column_stack([errors, np.full(count, only.reference_length / count)])


def error_rate(pairs: Iterable[tuple[Sequence[str], Sequence[str]]]) -> float:
    errors = length = 0
    for reference, hypothesis in pairs:
        errors += Levenshtein.distance(reference, hypothesis)
        length += len(reference)
    return 100 * errors / length


def _some(items: Collection[str], shown: int = 3) -> str:
    """The first few `items`, to end a sentence with."""
    return f": {', '.join(islice(items, shown))}{' and more' if len(items) > shown else ''}" if items else ""
