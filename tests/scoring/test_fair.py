import random
from itertools import chain

import pytest

from kospeech.scoring import compare, fair, get_rule, score

FAIR = get_rule("fair")
DIGITS = ["", *"일이삼사오육칠팔구"]
ONES = ["", "한", "두", "세", "네", "다섯", "여섯", "일곱", "여덟", "아홉"]
TENS = ["", "열", "스물", "서른", "마흔", "쉰", "예순", "일흔", "여든", "아흔"]


def errors(reference, hypothesis):
    return score({"a": reference}, {"a": hypothesis}, FAIR).errors


def sino(number):
    for size, name in ((10**8, "억 "), (10**4, "만 "), (1000, "천"), (100, "백"), (10, "십")):
        if number >= size:
            return (
                ("" if number // size == 1 and size < 10**8 else sino(number // size))
                + name
                + sino(number % size)
            )
    return DIGITS[number]


def writings(number):
    native = [] if number > 99 else ["스무" if number == 20 else TENS[number // 10] + ONES[number % 10]]
    mixed = [f"{number // 10**4}만 {number % 10**4}"] if number > 10**4 and number % 10**4 > 99 else []
    return [str(number), f"{number:,}", *mixed], [sino(number), *native]


def test_every_right_reading_of_a_number_is_free_and_every_other_number_costs():
    draw = random.Random(0)
    for _ in range(200):
        number, counter = (
            draw.randint(1, 10 ** draw.choice([1, 2, 2, 3, 5, 9])),
            draw.choice([*"명개시원일살번", "마리"]),
        )
        other = draw.choice(
            [number + 1, number * 10, number + 10, int(str(number)[::-1]), draw.randint(1, 99)]
        )
        digits, readings = writings(number)
        text = f"그때 {draw.choice(digits)}{counter}쯤 왔다"
        for way in digits + readings:
            said = f"그때 {way} {counter}쯤 왔다"
            assert errors(text, said) == errors(said, text) == 0, (text, said)
        for way in chain(*writings(other)) if other != number else ():
            said = f"그때 {way} {counter}쯤 왔다"
            assert errors(text, said) and errors(said, text), (text, said)


@pytest.mark.parametrize(
    ("reference", "hypothesis"),
    [
        ("{laughing} 음~ 네 맞아요", "음 네 맞아요"),
        ("그래 알았어", '"그래" 알았어~'),
        ("오월 십칠일에 이십명이 왔다", "5월 17일에 20명이 왔다"),
        ("(16000원)/(만 육천 원) 냈어", "16,000원 냈어"),
        ("(TV)/(티비) 봤어", "tv 봤어"),
        ("(TV)/(티비) (3시)/(세 시)에 봐", "티비 3시에 봐"),
        ("3시에 봐", "３시에 봐"),
        ("6월 10월 1번째", "유월 시월 첫 번째"),
        ("1만 6천 원과 3.50", "16000원과 삼 점 오 영"),
        ("010-1234-5678", "공일공 일이삼사 오육칠팔"),
        ("(3)/(세), (4)/(네) 개", "3, 4개"),
        ("100만 200만 원", "백만 이백만 원"),
        ("(3)/(삼)만 (5천)/(오천) 원", "35,000원"),
        ("만 5천 원과 1만 50원", "15,000원과 10,050원"),
        ("1, 2, 3, 4, 5, 6", "하나 둘 셋 넷 다섯 여섯"),
        ("02-123-4567", "021234567"),
        ("3~4개 중 2개", "삼사 개 중 두 개"),
        ("그때3명이 4차산업을", "그때세명이 사차산업을"),
        ("제3의 길에서 3대1로", "제삼의 길에서 삼대일로"),
        ("5는 12제자와 7 공주", "오는 열두제자와 칠 공주"),
    ],
)
def test_what_a_reader_calls_equal_has_no_error(reference, hypothesis):
    assert errors(reference, hypothesis) == 0


@pytest.mark.parametrize(
    "pair",
    [
        ("1 2", "12"),
        ("(2)/(두) (3)/(세) 개", "23개"),
        ("3.5", "35"),
        ("3~4", "34"),
        ("6명", "유명"),
        ("11", "10일"),
        ("12", "10 2"),
    ],
)
def test_digits_that_look_or_sound_alike_are_still_another_number(pair):
    assert errors(*pair) and errors(*reversed(pair))


@pytest.mark.parametrize(
    "pair",
    [
        ("만나러 가", "10000나러 가"),
        ("만나러", "10000 나러"),
        ("만 원 들고 만나러", "10000원 들고 10000나러"),
        ("오늘", "5늘"),
        ("회사에 가", "회4에 가"),
        ("하지만", "하지10000"),
        ("하나님", "1님"),
        ("백화점", "100화점"),
    ],
)
def test_a_syllable_of_a_word_is_not_a_number(pair):
    assert errors(*pair) and errors(*reversed(pair))


def test_a_long_line_is_searched_in_short_sections_and_gets_the_same_score(monkeypatch):
    draw, said, heard = random.Random(0), [], []
    for _ in range(150):
        words = ["".join(draw.choices("가나다라마바자차카타", k=draw.randint(2, 5))) for _ in range(3)]
        digits, readings = writings(draw.randint(1, 10 ** draw.choice([1, 2, 5])))
        said += *words, f"{draw.choice(digits + readings)}명"
        heard += *(word for word in words if draw.random() > 0.15), f"{draw.choice(digits + readings)}명"
    sizes, search = [], fair._closest_in
    monkeypatch.setattr(fair, "_closest_in", lambda *given: sizes.append(len(given[1])) or search(*given))
    in_sections = errors(" ".join(said), " ".join(heard))
    assert max(sizes) < 500
    monkeypatch.setattr(fair, "_SECTION_CHARACTERS", 10**6)
    assert in_sections == errors(" ".join(said), " ".join(heard))


def test_the_length_does_not_depend_on_the_hypothesis_so_systems_can_be_compared():
    scores = [
        score({"a": "(3시)/(세 시)에 1000명"}, {"a": text}, FAIR)
        for text in ("세 시에 천 명", "4시에 1000명")
    ]
    assert [one.reference_length for one in scores] == [8, 8]
    assert compare(*scores).wins == 1
    assert score({"a": "5월"}, {"a": "오월"}).errors == 1
    assert score({"a": "그래"}, {"a": '"그래"'}).errors == 2
