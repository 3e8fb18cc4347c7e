"""Whether one system is really better than another on the same utterances."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from kospeech.errors import KospeechError
from kospeech.scoring.totals import Score, tally
from kospeech.scoring.uncertainty import difference_test, growth_needed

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
    significant: bool

    def to_json(self) -> dict[str, Any]:
        return asdict(self) | {"interval": list(self.interval)}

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
    interval, p_value = difference_test(_differences(first, second), first.voices)
    by_id = {utterance.id: utterance for utterance in second.utterances}
    wins = sum(one.errors < by_id[one.id].errors for one in first.utterances)
    losses = sum(one.errors > by_id[one.id].errors for one in first.utterances)
    ties = len(by_id) - wins - losses
    return Comparison(first.cer - second.cer, interval, p_value, wins, losses, ties, p_value < SIGNIFICANCE)


def times_needed(first: Score, second: Score) -> float:
    """How many times as much speech would probably tell their difference from chance."""
    return growth_needed(_differences(first, second), first.voices)


def _differences(first: Score, second: Score) -> np.ndarray:
    references = [{one.id: one.reference for one in score.utterances} for score in (first, second)]
    if first.rule != second.rule or references[0] != references[1]:
        raise KospeechError("A paired test needs two scores of the same references under the same rule.")
    by_id = {utterance.id: utterance for utterance in second.utterances}
    units = tally(first.utterances)
    units[:, 0] -= tally([by_id[one.id] for one in first.utterances])[:, 0]
    return units
