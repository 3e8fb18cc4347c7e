import numpy as np
import pytest

from kospeech.scoring import compare, score
from kospeech.scoring.uncertainty import difference_test, rate_interval

RATE, GAIN = 0.15, 0.03


def drawn_set(draw, speakers, lines, rate=RATE):
    """Voices differ in their rate and in what a better system gains on them, and errors come in runs."""
    voices = np.repeat(np.arange(speakers), draw.integers(lines // 2 + 1, 3 * lines // 2 + 1, speakers))
    lengths = draw.integers(5, 40, len(voices))
    rates = rate * draw.gamma(6, 1 / 6, speakers)[voices] * draw.gamma(2, 1 / 2, len(voices))
    errors = draw.poisson(lengths * rates)
    gains = GAIN * draw.gamma(2, 1 / 2, speakers)[voices]
    differences = draw.poisson(lengths * (0.03 + gains)) - draw.poisson(lengths * 0.03)
    return np.column_stack([errors, lengths]), np.column_stack([differences, lengths]), list(map(str, voices))


@pytest.mark.parametrize(("speakers", "lines"), [(1, 1), (2, 40), (4, 40), (20, 5)])
def test_intervals_hold_the_true_rate_and_the_true_difference_about_as_often_as_they_say(speakers, lines):
    draw, held = np.random.default_rng(0), []
    for _ in range(300):
        errors, differences, voices = drawn_set(draw, speakers, lines)
        (low, high), ((least, most), _) = rate_interval(errors, voices), difference_test(differences, voices)
        held.append((low < 100 * RATE < high, least < 100 * GAIN < most))
    assert all(0.9 < share <= (0.98 if speakers > 4 else 1) for share in np.mean(held, 0))


@pytest.mark.parametrize("hypothesis", ["오늘은 날씨가 참 좋습니다", "오늘은 날씨가 좋습니다", ""])
def test_the_interval_of_one_line_has_a_width(hypothesis):
    result = score({"a": "오늘은 날씨가 참 좋습니다"}, {"a": hypothesis})
    assert result.interval[0] <= result.cer < result.interval[1] - 20


def test_a_gain_on_one_voice_of_three_may_be_chance():
    references = {f"{name}/{number}.wav": "맞아" for name in "abc" for number in range(40)}
    worse = references | {f"a/{number}.wav": "맞어" for number in range(30)}
    assert "by 3 speakers" in score(references, worse).summary()
    assert not compare(score(references, references), score(references, worse)).significant
    apart = {"speakers": {key: key for key in references}}
    assert compare(score(references, references, **apart), score(references, worse, **apart)).significant
