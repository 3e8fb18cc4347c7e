import pytest

from kospeech.errors import KospeechError
from kospeech.scoring import DEFAULT_RULE, RULES, get_rule, score

RAW = "b/ 어/, (TV)/(티비) u/ (30%)/(삼십 프로) 싸대?"


@pytest.mark.parametrize(
    ("name", "counted"),
    [
        ("speechbrain", "어TV30%싸대"),
        ("espnet", "어 tv □ 30 싸대"),
        ("icefall", "어,TV30%싸대?"),
        ("kospeech", "어티비삼십프로싸대?"),
    ],
)
def test_each_rule_counts_its_own_characters_on_both_sides(name, counted):
    [utterance] = score({"a": RAW}, {"a": RAW}, RULES[name]).utterances
    assert utterance.characters == (counted, counted)


def test_espnets_unknown_token_matches_unintelligible_speech():
    assert score({"a": "그 u/ 맞아"}, {"a": "그 [UNK] 맞아"}, RULES["espnet"]).errors == 0


def test_rules_are_found_as_their_toolkits_spell_them():
    assert get_rule("SpeechBrain") is DEFAULT_RULE
    assert get_rule("ESPnet2") is RULES["espnet"]


def test_an_unknown_rule_gets_a_suggestion():
    with pytest.raises(KospeechError, match="Did you mean 'icefall'"):
        get_rule("icefal")
