"""Whether one system is really better than another on the same utterances."""

from dataclasses import asdict, dataclass
from typing import Any

from kospeech.errors import KospeechError
from kospeech.scoring.totals import Score
from kospeech.scoring.uncertainty import difference_test, tally, voices_of

SIGNIFICANCE = 0.05


@dataclass(frozen=True)
class Comparison:
    """A paired test of a first system against a second."""

    difference: float
    """The first CER minus the second, in points: negative when the first is better."""
    interval: tuple[float, float]
    """The 95% interval of the difference."""
    p_value: float
    """From a two-sided t-test."""
    wins: int
    """The utterances in which the first system has fewer errors."""
    losses: int
    ties: int

    @property
    def significant(self) -> bool:
        return self.p_value < SIGNIFICANCE

    def to_json(self) -> dict[str, Any]:
        return asdict(self) | {"interval": list(self.interval), "significant": self.significant}

    def summary(self, first: str = "the first", second: str = "the second") -> str:
        """The result as plain text, calling the systems `first` and `second`."""
        low, high = self.interval
        better = first if self.difference < 0 else second
        verdict = f"{better} is better" if self.significant else "the difference may be chance"
        return (
            f"Difference  {self.difference:+.2f} points of CER, {first} minus {second} "
            f"(95% interval {low:+.2f} to {high:+.2f})\n"
            f"Utterances  {first} wins {self.wins:,}, loses {self.losses:,} and ties {self.ties:,}\n"
            f"Verdict     {verdict} (paired t-test, p = {self.p_value:.4f})"
        )


def compare(first: Score, second: Score) -> Comparison:
    """Test two scores of the same references under the same rule."""
    if first.rule != second.rule or _references(first) != _references(second):
        raise KospeechError("A paired test needs two scores of the same references under the same rule.")
    by_id = {utterance.id: utterance for utterance in second.utterances}
    others = [by_id[utterance.id] for utterance in first.utterances]
    differences = [one.errors - other.errors for one, other in zip(first.utterances, others, strict=True)]
    units = tally(first.utterances)
    units[:, 0] -= tally(others)[:, 0]
    interval, p_value = difference_test(units, voices_of(first.utterances, first.speakers))
    return Comparison(
        difference=first.cer - second.cer,
        interval=interval,
        p_value=p_value,
        wins=sum(difference < 0 for difference in differences),
        losses=sum(difference > 0 for difference in differences),
        ties=differences.count(0),
    )


def _references(score: Score) -> dict[str, str]:
    return {utterance.id: utterance.reference for utterance in score.utterances}
