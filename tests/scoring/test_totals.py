import random
from dataclasses import replace

import jiwer
import pytest

from kospeech.errors import KospeechError
from kospeech.scoring import RULES, score


def random_sentences(seed, count=200):
    rng = random.Random(seed)
    words = ["가", "나는", "학교", "학교에", "간다", "갔다"]
    return {f"u{index}": " ".join(rng.choices(words, k=rng.randint(1, 9))) for index in range(count)}


def one(reference, hypothesis):
    return score({"a": reference}, {"a": hypothesis})


@pytest.mark.parametrize(("rule", "space"), [("speechbrain", ""), ("espnet", " ")])
def test_cer_and_wer_agree_with_jiwer(rule, space):
    references, hypotheses = random_sentences(1), random_sentences(2) | {"u0": ""}
    result = score(references, hypotheses, RULES[rule])
    texts = list(references.values()), list(hypotheses.values())
    theirs = jiwer.process_characters(*([text.replace(" ", space) for text in side] for side in texts))
    assert result.cer == pytest.approx(100 * theirs.cer)
    assert result.wer == pytest.approx(100 * jiwer.wer(*texts))
    assert result.edits == {
        name: getattr(theirs, name) for name in ("substitutions", "deletions", "insertions")
    }


def test_an_alignment_spells_both_sides_and_holds_every_error():
    for utterance in score(random_sentences(1), random_sentences(2)).utterances:
        operations, said, heard = zip(*utterance.alignment(), strict=True)
        assert ("".join(said), "".join(heard)) == utterance.characters
        assert len(operations) - operations.count("equal") == utterance.errors


def test_an_alignment_names_each_operation():
    alignment = one("아 학교에 간다", "학교에 갔다요").utterances[0].alignment()
    assert alignment[:2] == [("delete", "아", ""), ("equal", "학", "학")]
    assert alignment[-3:] == [("substitute", "간", "갔"), ("equal", "다", "다"), ("insert", "", "요")]


@pytest.mark.parametrize(
    ("hypothesis", "wer", "swer"),
    [("할수 있 다고", 100, 0), ("할수 있다구", 100, 100 / 3), ("할수없다고", 100, 200 / 3), ("", 100, 100)],
)
def test_swer_forgives_spacing_only_at_matched_characters(hypothesis, wer, swer):
    result = one("할 수 있다고", hypothesis)
    assert (result.wer, result.swer) == pytest.approx((wer, swer))


def test_a_near_miss_costs_a_whole_syllable_but_one_jamo():
    result = one("간다", "갔다")
    assert (result.cer, result.jamo_error_rate) == (50, 20)


@pytest.mark.parametrize(("hypothesis", "errors"), [("b/", 2), ("(네네", 0), ("네네 @이름", 3)])
def test_a_hypothesis_is_scored_whatever_it_holds(hypothesis, errors):
    result = one("네네", hypothesis)
    assert (result.errors, result.rejected) == (errors, 0)


def test_missing_rejected_and_unmatched_utterances_are_all_reported():
    result = score({"a": "맞아", "b": "그렇지", "c": "&name& 씨"}, {"a": "맞아", "c": "씨", "d": "네"})
    expected = {"cer": 60, "errors": 3, "reference_length": 5, "utterances": 2, "rejected": 1}
    assert result.to_json().items() >= expected.items()
    assert (result.missing, result.unmatched, result.edits["deletions"]) == (["b"], ["d"], 3)
    for phrase in ["partial: c (words hidden for privacy)", "counted as wrong: b", "ignored: d"]:
        assert phrase in result.summary()


def test_clips_rejected_earlier_make_the_score_partial():
    whole = one("맞아", "맞아")
    assert "partial" not in whole.summary()
    assert "3 left out, so the score is partial" in replace(whole, rejected=3).summary()


def test_no_usable_reference_is_an_error_and_not_a_perfect_score():
    with pytest.raises(KospeechError, match="empty transcript"):
        one("b/ n/", "")


def test_the_interval_is_as_wide_as_theory_says_in_any_order():
    references = {f"u{index}": "네" for index in range(2500)}
    hypotheses = dict(list(references.items())[500:])
    interval = score(references, hypotheses).interval
    margin = 100 * 1.96 * (0.2 * 0.8 / 2500) ** 0.5
    assert interval == pytest.approx((20 - margin, 20 + margin), abs=0.15)
    assert score(dict(reversed(references.items())), hypotheses).interval == interval
