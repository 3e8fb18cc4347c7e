"""Numbers in digits, and the ways that they are read in Korean."""

import re
from collections.abc import Iterator
from decimal import Decimal
from itertools import islice, product

from kospeech.text.hangul import is_syllable

MAX_DIGITS = 20
MAX_READINGS = 400

_SINO = "영일이삼사오육칠팔구"
_UNITS = {"십": 10, "백": 100, "천": 1000}
_MYRIADS = {"만": 10**4, "억": 10**8, "조": 10**12, "경": 10**16}
_NATIVE_TENS = ["", "열", "스물", "서른", "마흔", "쉰", "예순", "일흔", "여든", "아흔"]
_NATIVE_ONES = [[""], ["하나", "한"], ["둘", "두"], ["셋", "세", "석", "서"], ["넷", "네", "넉", "너"]]
_NATIVE_ONES += [["다섯", "닷"], ["여섯", "엿"], ["일곱"], ["여덟"], ["아홉"]]
_BEFORE = {("6", "월"): "유", ("10", "월"): "시", ("1", "번"): "첫", ("1", "째"): "첫"}
"""Readings that a number has only before a certain syllable."""

_DIGITS = r"(?:[0-9]{1,3}(?:,[0-9]{3})++(?![0-9])|[0-9]++)(?:\.[0-9]++)?"
_TERM = re.compile(rf"{_DIGITS}[십백천만억조]*+")
_NUMBER = re.compile(
    rf"(?P<telephone>0[0-9]{{1,3}}(?:[ -][0-9]{{3,4}}){{1,2}}(?![0-9]))"
    rf"|(?:(?<![가-힣])[천만] ?(?={_DIGITS}[십백천]))?{_TERM.pattern}(?:(?<![0-9]) ?{_TERM.pattern})*+"
)

_COUNTERS = (
    "년 월 일 시 분 초 주 달 박 세 살 개 명 인 마리 사람 가지 번 째 회 차 등 위 급 호 층 동 반 학년 학기 "
    "교시 기 대 권 장 쪽 페이지 편 부 절 곡 잔 병 그릇 통 벌 켤레 송이 군데 곳 칸 줄 배 점 승 "
    "패 표 건 종 단계 평 도 원 달러 엔 유로 위안 프로 퍼센트 킬로 미터 센티 밀리 그램 "
    "리터 톤 바퀴 걸음 끼 여"
)
_COUNTER = re.compile(rf" ?(?:{'|'.join(_COUNTERS.split())})")
_PARTICLE = re.compile(
    r"(?:[은는이가을를과와의에로만씩쯤]|으로|에서|부터|까지|보다|밖에|입니다|이[다고며나면야요]|예요){1,2}(?![가-힣])"
)
_JOINED = re.compile(r"(?:(?<![가-힣])제|[0-9][가-힣]{1,2})$")
"""What a number may follow within a word, as in 제3 and 3대1."""
_ALSO_IN_WORDS = re.compile(r"[^십둘셋넷0-9]|하나|[^0-9][만조]")


def with_readings(text: str, other: str = "") -> Iterator[list[str]]:
    """The text in parts, each with the ways to write it. The first way is the text's own.

    A reading is left out if the `other` text has it there as part of a word, as 만나러 has 만.
    """
    done = 0
    for found in _NUMBER.finditer(text):
        # Units that do not fall, as in 100만 200만, are those of several numbers.
        is_one = found["telephone"] or _value(re.sub("[, ]", "", found[0])) is not None
        for number in [found] if is_one else _TERM.finditer(text, *found.span()):
            if between := text[done : number.start()]:
                yield [" " if done and between in ("~", "-") else between]
            written, done = re.sub("[ -]", "", number[0]) if found["telephone"] else number[0], number.end()
            before, after = text[max(number.start() - 4, 0) : number.start()], text[done : done + 8]
            ways = dict.fromkeys([written, *_of_number(written, after.lstrip()[:1])])
            yield [way for way in ways if way == written or not _is_in_word(before, way, after, other)]
    if text[done:]:
        yield [text[done:]]


def read_aloud(text: str) -> str:
    """With each number in its plainest reading."""
    return "".join(
        next((way for way in ways if not re.search("[0-9]", way)), ways[0]) for ways in with_readings(text)
    )


def _is_in_word(before: str, reading: str, after: str, other: str) -> bool:
    """Many words hold a short reading by chance. Before a counter it is a number, however it is spaced."""
    if not _ALSO_IN_WORDS.fullmatch(reading) or _COUNTER.match(after):
        return False
    last, following = before.rstrip()[-1:], after.lstrip()[:1]
    ends_word = is_syllable(last) and not _JOINED.search(before) and last + reading in other
    return ends_word or (
        is_syllable(following) and not _PARTICLE.match(after) and reading + following in other
    )


def _of_number(written: str, following: str) -> list[str]:
    plain = written.replace(",", "").replace(" ", "")
    if plain.isdecimal() and plain[0] == "0" and len(plain) > 2:
        return _digit_by_digit(plain)
    if len(plain) > MAX_DIGITS or (value := _value(plain)) is None or value >= 10**MAX_DIGITS:
        return _digit_by_digit(plain)
    # A decimal keeps its zeros, and 1.5만 is both 15000 and 일 점 오 만.
    ways = [plain, f"{int(value)}", *_cardinal(int(value))] if value == int(value) else [plain]
    if decimal := re.fullmatch(r"([0-9]+)\.([0-9]+)(\D*)", plain):
        parts = _cardinal(int(decimal[1])), ("점", "쩜"), _digit_by_digit(decimal[2]), [decimal[3]]
        ways = [*(ways if decimal[3] else [plain]), *map("".join, product(*parts))]
    if written.isdecimal() and (len(written) > 2 or written[0] == "0"):
        ways += _digit_by_digit(written)
    if special := _BEFORE.get((plain.lstrip("0"), following)):
        ways.append(special)
    return ways


def _value(plain: str) -> Decimal | None:
    """Of digits with units among them, as in 1만6천. None if the units do not fall, as in 3만2만."""
    total, group, last, ceilings = Decimal(0), Decimal(0), Decimal(0), [10**4, 10**20]
    for piece in re.findall(r"[0-9.]+|.", plain):
        size = _UNITS.get(piece) or _MYRIADS.get(piece)
        if size is None:
            last = Decimal(piece)
        elif size >= ceilings[piece in _MYRIADS]:
            return None
        elif piece in _UNITS:
            group, last, ceilings[0] = group + (last or 1) * size, Decimal(0), size
        else:
            total += (group + last or 1) * size
            group, last, ceilings = Decimal(0), Decimal(0), [10**4, size]
    return total + group + last


def _cardinal(number: int) -> list[str]:
    """Sino-Korean first. The native numbers stop at 99, so they read only the last two digits."""
    if number == 0:
        return ["영", "공", "제로"]
    tens, ones = divmod(number % 100, 10)
    native = [_NATIVE_TENS[tens] + one for one in _NATIVE_ONES[ones]] + ["스무"] * (number % 100 == 20)
    mixed = product(_sino(number - number % 100), native if number % 100 else ())
    return [*_sino(number), *map("".join, mixed)]


def _sino(number: int) -> list[str]:
    """A one before a unit may be said or not, as in 일천 and 천."""
    parts: list[list[str]] = []
    for name, size in [*reversed(_MYRIADS.items()), *reversed(_UNITS.items())]:
        count, number = divmod(number, size)
        if count == 1:
            parts.append([name, f"일{name}"] if size <= 10**4 else [f"일{name}"])
        elif count:
            parts.append([way + name for way in _sino(count)])
    parts.append([_SINO[number] if number else ""])
    return list(map("".join, islice(product(*parts), MAX_READINGS)))


def _digit_by_digit(digits: str) -> list[str]:
    read = digits.translate(str.maketrans("0123456789", _SINO))
    return [read, read.replace("영", "공")]
