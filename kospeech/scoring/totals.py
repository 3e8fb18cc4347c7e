"""Corpus-level error rates: total edits over total reference length."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import islice
from typing import Any

from rapidfuzz.distance import Levenshtein

from kospeech.errors import KospeechError, UnusableUtterance
from kospeech.scoring.rules import DEFAULT_RULE, Rule
from kospeech.scoring.uncertainty import guess_speakers, rate_interval, tally, voices_of
from kospeech.scoring.utterance import UtteranceScore
from kospeech.text.hangul import to_jamo
from kospeech.text.notation import PairOrder


@dataclass(frozen=True)
class Score:
    """One system on one set. Rates are in percent, and each is computed when it is first asked for."""

    rule: Rule
    utterances: list[UtteranceScore]
    missing: list[str]
    """The ids that have no hypothesis. They are scored as all deleted."""
    unmatched: list[str]
    """The ids of hypotheses that have no reference. They are not scored."""
    rejections: dict[str, str]
    """Why each reference that was left out here could not be scored."""
    rejected: int
    """How many utterances were left out, here or earlier."""
    speakers: Mapping[str, str | None] = field(default_factory=dict)
    """By id, where they are known."""

    def with_rejected(self, count: int) -> "Score":
        """This score, also owning up to `count` clips that were rejected before they could be decoded."""
        return replace(self, rejected=self.rejected + count)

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
        return error_rate((each.texts[0].split(), each.texts[1].split()) for each in self.utterances)

    @cached_property
    def swer(self) -> float:
        """The WER once spacing is forgiven (Bang et al., 2020)."""
        return error_rate(
            (each.texts[0].split(), each.respaced_hypothesis().split()) for each in self.utterances
        )

    @cached_property
    def jamo_error_rate(self) -> float:
        pairs = (utterance.characters for utterance in self.utterances)
        return error_rate((to_jamo(reference), to_jamo(hypothesis)) for reference, hypothesis in pairs)

    @cached_property
    def interval(self) -> tuple[float, float]:
        """The 95% interval of the CER."""
        return rate_interval(tally(self.utterances), voices_of(self.utterances, self.speakers))

    @property
    def substitutions(self) -> int:
        return self._edits["replace"]

    @property
    def deletions(self) -> int:
        return self._edits["delete"]

    @property
    def insertions(self) -> int:
        return self._edits["insert"]

    @cached_property
    def _edits(self) -> Counter[str]:
        return Counter(edit.tag for each in self.utterances for edit in Levenshtein.editops(*each.characters))

    def to_json(self) -> dict[str, Any]:
        return {
            "cer": self.cer,
            "errors": self.errors,
            "reference_length": self.reference_length,
            "utterances": len(self.utterances),
            "rejected": self.rejected,
            "rule": self.rule.name,
            "interval": list(self.interval),
            "substitutions": self.substitutions,
            "deletions": self.deletions,
            "insertions": self.insertions,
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
        low, high = self.interval
        voices = len(set(voices_of(self.utterances, self.speakers)))
        rows = {
            "CER": f"{self.cer:.2f}% (95% interval {low:.2f} to {high:.2f})",
            "Rule": f"{self.rule.name}: {self.rule.description}",
            "Errors": f"{self.errors:,} in {self.reference_length:,} reference characters "
            f"({self.substitutions:,} substituted, {self.deletions:,} deleted, {self.insertions:,} inserted)",
            "WER": f"{self.wer:.2f}% of {self.reference_words:,} words "
            f"(sWER, which forgives spacing, {self.swer:.2f}%)",
            "Jamo": f"{self.jamo_error_rate:.2f}%",
            "Utterances": f"{len(self.utterances):,}"
            + (f", taken to be by {voices:,} speakers" if 1 < voices < len(self.utterances) else ""),
        }
        if self.rejected:
            examples = _some([f"{key} ({reason})" for key, reason in self.rejections.items()])
            rows["Rejected"] = f"{self.rejected:,} left out, so the score is partial{examples}"
        if self.missing:
            rows["Missing"] = (
                f"{len(self.missing):,} with no hypothesis, counted as wrong{_some(self.missing)}"
            )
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
            reference = own.reference(raw, pair_order)
        except UnusableUtterance as rejection:
            rejections[key] = rejection.reason
            continue
        hypothesis = own.hypothesis(hypotheses.get(key, ""), pair_order)
        forms = own.closest_forms(raw, hypotheses[key], pair_order) if hypothesis else None
        utterances.append(UtteranceScore(key, reference, hypothesis, rule, forms))
    if not utterances:
        raise KospeechError(
            f"None of the {len(references):,} references can be scored{_some(set(rejections.values()))}. "
            "Check that they hold transcripts."
        )
    missing = [utterance.id for utterance in utterances if utterance.id not in hypotheses]
    unmatched = [key for key in hypotheses if key not in references]
    speakers = speakers if speakers and any(speakers.values()) else guess_speakers(references)
    return Score(rule, utterances, missing, unmatched, rejections, len(rejections), speakers)


def error_rate(pairs: Iterable[tuple[Sequence[str], Sequence[str]]]) -> float:
    errors = length = 0
    for reference, hypothesis in pairs:
        errors += Levenshtein.distance(reference, hypothesis)
        length += len(reference)
    return 100 * errors / length


def _some(items: Collection[str], shown: int = 3) -> str:
    """The first few `items`, to end a sentence with."""
    return f": {', '.join(islice(items, shown))}{' and more' if len(items) > shown else ''}" if items else ""
