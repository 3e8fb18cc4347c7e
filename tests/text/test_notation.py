import time
import unicodedata
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kospeech.errors import UnusableUtterance
from kospeech.text.notation import (
    NotationSettings,
    guess_pair_order,
    leftover_marks,
    normalize,
    strip_notation,
)

SPELLING = NotationSettings()
PRONUNCIATION = NotationSettings(notation="pronunciation")
PUNCTUATED = NotationSettings(keep_punctuation=True)

TABLE = Path(__file__).with_name("transcripts.tsv").read_text(encoding="utf-8")
CASES = [line.split("\t") for line in TABLE.splitlines()[1:]]
MORE_CASES = [
    ("/(noise) 그래 /(bgm)", "그래", "그래"),
    ("/(noise)(3개)/(세 개)/(bgm) 줘", "3개 줘", "세 개 줘"),
    ("@목청 네 @박수 @노래", "네", "네"),
    ("(NO:(3개)/(세 개) 샀어)", "3개 샀어", "세 개 샀어"),
    ("(NO:(FP:어) 그래) (3개)/((SP:세) 개)", "어 그래 3개", "어 그래 세 개"),
    ("(진짜) (2번)/(두 번)", "진짜 2번", "진짜 두 번"),
    ("(제)(2번)/(이 번)", "제2번", "제이 번"),
    ("(3)/(삼)+(3층)/(삼 층)", "3 3층", "삼 삼 층"),
    ("(그러니까)/(그니까*)는", "그러니까는", "그니까는"),
    ("b/n/(TV)/(티비)l/ 봐", "TV 봐", "티비 봐"),
    ("(O/X)/(오 엑스) (B)/(비)/", "O/X B", "오 엑스 비"),
    ("(1+1)/(원 플러스 원) C++ R&B", "1+1 C++ R&B", "원 플러스 원 C++ R&B"),
    ("\ufeff（3시）／（세 시）\u3000맞\u200b아…？", "3시 맞아", "세 시 맞아"),
    ("3...5", "3 5", "3 5"),
]


def outcome(raw, notation):
    try:
        return normalize(raw, notation)
    except UnusableUtterance:
        return "REJECT"


@pytest.mark.parametrize(("raw", "spelling", "pronunciation"), CASES + MORE_CASES)
def test_each_form_gives_its_words(raw, spelling, pronunciation):
    assert (outcome(raw, SPELLING), outcome(raw, PRONUNCIATION)) == (spelling, pronunciation)


@pytest.mark.parametrize(
    ("reason", "transcripts"),
    [
        (
            "words hidden for privacy",
            ["#이름# 씨", "#@주소#에", "&company-name2&에서", "저는@상호명1", "@name"],
        ),
        ("broken brackets", ["(2개/(두 개)", "2개)/(두 개)", "2개/(두 개)", "(2개)/두 개", ")네(", "(NO:네"]),
        ("empty transcript", ["", " ", "u/.", "(SN:)", "@웃음 ?"]),
    ],
)
@pytest.mark.parametrize("notation", [SPELLING, PUNCTUATED])
def test_a_rejection_gives_its_reason(reason, transcripts, notation):
    for raw in transcripts:
        with pytest.raises(UnusableUtterance) as rejection:
            normalize(raw, notation)
        assert rejection.value.reason == reason, raw


def test_pairs_may_be_written_the_other_way_round():
    raw = "(노이즈)/(noise) (세 개)/(3개)"
    assert normalize(raw, NotationSettings(pair_order="pronunciation_first")) == "noise 3개"
    assert normalize(raw, NotationSettings(pair_order="pronunciation_first", notation="pronunciation")) == (
        "노이즈 세 개"
    )


def test_digits_show_the_order_of_pairs():
    assert guess_pair_order(["(3개)/(세 개)", "네"]) == "spelling_first"
    assert guess_pair_order(["(세 개)/(3개)", "(티비)/(TV)"]) == "pronunciation_first"
    assert guess_pair_order(["3개 (그니까)/(그러니까)", "(NO:네)(SP:3개)"]) is None


def test_kept_punctuation_stays_with_its_word():
    assert normalize("n/. 어/, (3.5)/(삼 점 오)야? 잤어 b/.", PUNCTUATED) == "어, 3.5야? 잤어."


def test_unintelligible_speech_can_leave_a_token():
    assert normalize("그 u/ b/ 맞아", SPELLING, unintelligible="□") == "그 □ 맞아"


def test_leftover_marks_show_an_unknown_notation():
    assert leftover_marks(normalize("[laughing] 어/ 그래^ 30%", SPELLING)) == {"[", "]", "^"}


@pytest.mark.parametrize(
    "piece",
    ["(", "(NO:", "(NO:(가)", "(가)", "(가) ", ") ", " ", ".", " .", "1.", "&가", "#", "@", "b/", "/", "가"],
)
def test_a_huge_line_takes_no_longer_than_its_length(piece):
    started = time.process_time()
    outcome("(가)" + piece * 30_000 + "(가", SPELLING)
    strip_notation("1" + piece * 30_000 + "가", PUNCTUATED)
    assert time.process_time() - started < 2


seeded = settings(derandomize=True, max_examples=100, deadline=None, database=None)
words = st.text("가나값왜똠", min_size=1, max_size=3)


@st.composite
def annotated_words(draw):
    """A word in some notation, its spelling and its pronunciation."""
    word, other = draw(words), draw(words)
    single = st.sampled_from(["{}", "{}/", "{}+", "{}*", "{}?", "b/ {}", "{}.n/", "(FP:{})", "@웃음 {}"])
    if draw(st.booleans()):
        return draw(single).format(word), word, word
    between = draw(st.sampled_from(["/", "", " / ", "//", "?/"]))
    return draw(single).format(f"({word}){between}({other})"), word, other


@seeded
@given(st.lists(annotated_words(), min_size=1, max_size=6), st.sampled_from(["NFC", "NFD"]))
def test_annotating_words_never_changes_them(sentence, form):
    raw, spelling, pronunciation = map(" ".join, zip(*sentence, strict=True))
    raw = unicodedata.normalize(form, raw)
    assert normalize(raw, SPELLING) == normalize(spelling, SPELLING) == spelling
    assert normalize(raw, PRONUNCIATION) == pronunciation


@seeded
@given(st.text("()/+*.,?@&#: \tbuNO1가") | st.text())
def test_any_text_is_rejected_or_comes_out_tidy(raw):
    lenient = strip_notation(raw, SPELLING)
    assert outcome(raw, SPELLING) in ("REJECT", lenient)
    assert lenient == " ".join(lenient.split())
    assert not set(lenient) & set("()?!")
