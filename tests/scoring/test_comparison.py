import pytest

from kospeech.errors import KospeechError
from kospeech.scoring import RULES, compare, score

REFERENCES = {f"u{index}": "맞아" for index in range(100)}


def wrong_in(indices):
    return score(REFERENCES, REFERENCES | {f"u{index}": "맞어" for index in indices})


def test_a_small_but_steady_gain_is_significant_though_the_intervals_overlap():
    better, worse = wrong_in(range(40)), wrong_in(range(50))
    comparison = compare(better, worse)
    assert better.interval[1] > worse.interval[0]
    assert (comparison.difference, comparison.wins, comparison.losses, comparison.ties) == (-5, 10, 0, 90)
    assert comparison.interval[0] < -5 < comparison.interval[1] < 0
    assert "new is better" in comparison.summary("new", "old")
    assert "new is better" in compare(worse, better).summary("old", "new")


def test_eight_wins_to_two_may_be_chance():
    comparison = compare(wrong_in(range(2)), wrong_in(range(2, 10)))
    assert comparison.p_value == pytest.approx(0.073, abs=0.002)  # t = 6 / √11
    assert "may be chance" in comparison.summary()


def test_a_system_does_not_differ_from_itself():
    comparison = compare(wrong_in(range(9)), wrong_in(range(9)))
    assert (comparison.difference, sum(comparison.interval), comparison.p_value) == (0, 0, 1)


@pytest.mark.parametrize("other", [score({"u0": "맞아"}, {}), score(REFERENCES, {}, RULES["espnet"])])
def test_only_scores_of_the_same_references_and_rule_are_compared(other):
    with pytest.raises(KospeechError, match="same references under the same rule"):
        compare(wrong_in([]), other)
