"""Generated sentences with numbers, as they are spoken and as they are written.

Each number belongs to one split, so a model is scored on numbers that it has never seen.
"""

import random
import zlib

from kospeech.translation.store import PairCorpus, SentencePair

NAME = "generated:numbers"
VERSION = 1
"""Raise it with any change to the sentences, so that a cache of the old ones is not reused."""
SENTENCES = {"train": 60_000, "dev": 300, "test": 1000}

_DIGITS = ["", *"일이삼사오육칠팔구"]
_NATIVE_ONES = ["", "한", "두", "세", "네", "다섯", "여섯", "일곱", "여덟", "아홉"]
_NATIVE_TENS = ["", "열", "스물", "서른", "마흔", "쉰", "예순", "일흔", "여든", "아흔"]

# What may come before the number, its largest value, its spoken and written unit, and what may come after.
_SINO = [
    ("가격은|요금이|월세가|잔액은|모두|표 값이", 999_999, "원", "원", "입니다|이에요|이래|이었어"),
    ("물가가|매출이|금리가|이익이|점유율이", 300, "프로", "%", " 올랐어| 내렸어요| 늘었대|나 줄었다"),
    ("거리는|집까지|오늘 벌써|전체 길이가", 9999, "킬로미터", "km", "야|입니다| 남았어|쯤 돼요"),
    ("그때가|창립은|이 건물은|사건은", 2099, "년", "년", "이었지|입니다|에 시작됐어|의 일이다"),
    ("버스는|대기 순서가|정답은|제 자리는", 9999, "번", "번", "이에요|입니다|이야| 맞아요"),
    ("앞으로|걸어서|회의가|수업이", 200, "분", "분", " 남았어요| 걸려| 늦어졌대|이면 끝나"),
]
_NATIVE = [
    ("사과가|상자가|의자가|오이가", 99, "개", "개", " 있어요| 남았어| 필요합니다|나 왔어"),
    ("학생이|손님이|직원이|일행은", 99, "명", "명", " 왔어요|입니다| 모였대|쯤 돼"),
    ("삼촌은|이모가|사장님이|그 사람은", 99, "살", "살", "이에요|이래|이었어|입니다"),
]
_OPENINGS = ["", "", "", "아 ", "음 ", "그러니까 ", "사실 ", "일단 ", "아마 ", "제 생각에 "]
_LINKS = ["그리고", "그런데", "또", "참"]


def generate_number_pairs() -> PairCorpus:
    rng, corpus = random.Random(0), PairCorpus()
    for split, count in SENTENCES.items():
        sentences = (_sentence(rng, split) for _ in range(count))
        corpus.splits[split] = [SentencePair(f"{split}-{n}", *both) for n, both in enumerate(sentences, 1)]
    return corpus


def read_sino(number: int) -> str:
    """Below a hundred million, with a space after 만 as the spelling rules have it."""

    def group(value: int) -> str:
        places = zip(map(int, f"{value:04}"), [*"천백십", ""], strict=True)
        return "".join(
            unit if digit == 1 and unit else _DIGITS[digit] + unit for digit, unit in places if digit
        )

    high, low = divmod(number, 10_000)
    return f"{'' if high == 1 else group(high)}{'만 ' if high else ''}{group(low)}".strip()


def read_native(number: int) -> str:
    """Below a hundred, as it is read before a counter."""
    return "스무" if number == 20 else _NATIVE_TENS[number // 10] + _NATIVE_ONES[number % 10]


def _split_of(number: int) -> str:
    """Numbers that are a single word stay in train, as nothing else could teach them."""
    if len(str(number).rstrip("0")) == 1:
        return "train"
    return {0: "test", 1: "dev"}.get(zlib.crc32(str(number).encode()) % 10, "train")


def _sentence(rng: random.Random, split: str) -> tuple[str, str]:
    opening, (spoken, written) = rng.choice(_OPENINGS), _clause(rng, split)
    if rng.random() < 0.2:
        link, (more_spoken, more_written) = rng.choice(_LINKS), _clause(rng, split)
        spoken, written = f"{spoken} {link} {more_spoken}", f"{written} {link} {more_written}"
    return opening + spoken, opening + written


def _clause(rng: random.Random, split: str) -> tuple[str, str]:
    template = rng.choice([*_SINO, *_SINO[:1] * 3, *_NATIVE])
    subjects, largest, spoken_unit, written_unit, endings = template
    number = 0
    while not 0 < number <= largest or _split_of(number) != split:
        digits = rng.randint(1, len(str(largest)))  # Real numbers have more zeros than random ones.
        number = int("".join(rng.choices("000123456789", k=digits)))
    reading = read_native(number) if template in _NATIVE else read_sino(number)
    subject, ending = rng.choice(subjects.split("|")), rng.choice(endings.split("|"))
    return f"{subject} {reading} {spoken_unit}{ending}", f"{subject} {number}{written_unit}{ending}"
