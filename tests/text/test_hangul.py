import unicodedata

import pytest

from kospeech.text.hangul import FINALS, INITIALS, MEDIALS, from_jamo, is_syllable, letters, to_jamo

SYLLABLES = "".join(map(chr, range(0xAC00, 0xD7A4)))


def test_the_alphabet_holds_exactly_the_jamo_that_syllables_use():
    assert (len(INITIALS), len(MEDIALS), len(FINALS)) == (19, 21, 27)
    assert set(to_jamo(SYLLABLES)) == set(INITIALS + MEDIALS + FINALS)


def test_every_syllable_decomposes_as_unicode_says_and_composes_again():
    assert to_jamo(SYLLABLES) == unicodedata.normalize("NFD", SYLLABLES)
    assert from_jamo(to_jamo(SYLLABLES)) == SYLLABLES


@pytest.mark.parametrize("text", ["café 30%", "cafe\u0301", "ㅋㅋ ㅠ", "\uf900"])
def test_other_characters_are_untouched(text):
    assert to_jamo(text) == from_jamo(text) == text


def test_jamo_that_form_no_syllable_are_dropped():
    assert from_jamo(MEDIALS[0] + INITIALS[3] + to_jamo("한") + FINALS[0] + " " + to_jamo("글")) == "한 글"


def test_only_one_composed_character_is_a_syllable():
    assert all(map(is_syllable, SYLLABLES))
    assert not any(map(is_syllable, ["", "가나", "ㄱ", "a", to_jamo("가"), "\ud7a4"]))


def test_letters_display_alone():
    assert letters("값") == ("ㄱ", "ㅏ", "ㅄ")
    assert letters("왜") == ("ㅇ", "ㅙ", "")
    shown = {letter for syllable in SYLLABLES for letter in letters(syllable)}
    assert shown == {"", *map(chr, range(ord("ㄱ"), ord("ㅣ") + 1))}


def test_letters_refuses_what_is_not_a_syllable():
    with pytest.raises(ValueError, match="not one Hangul syllable"):
        letters("a")
