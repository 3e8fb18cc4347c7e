"""A script, as the sentences that may have been said, each with the speaker that its marks name."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from kospeech.corpora.captions import PLACEHOLDER, may_be_name
from kospeech.errors import KospeechError
from kospeech.files.text import decode_text, read_bytes
from kospeech.text.hangul import to_jamo
from kospeech.text.notation import NotationSettings, strip_notation
from kospeech.text.numbers import read_aloud

MAX_SCRIPT_BYTES = 16 << 20

# Brackets that a particle touches hold a title, which is spoken.
_ASIDE = re.compile(
    r"(?:\[[^\[\]]*\]|<[^<>]*>|【[^【】]*】)(?![가-힣])|(?<![/)])\((?![A-Z]{2}:)[^()]*\)(?![/(])"
)
_TITLE_MARKS = re.compile(r"[][<>【】]")
_SENTENCE_END = re.compile(r"(?<=[가-힣][.?!])(?:\s+|(?=[가-힣]))|(?<=[가-힣][.?!][\"'”’])\s+")
_WORD = re.compile(r"(?:\([^()]*\)|\S)+")
_SPOKEN = NotationSettings()

_TIME = r"[\[(]?\d{1,3}:\d\d(?::\d\d)?(?:[.,]\d+)?[\])]?"
_OPENING = re.compile(rf"(?:{_TIME}(?=\s|$)|\d{{1,3}}[.)](?=\s)|[-–—~](?!\d)|[•*#>○◯●▶■□◆◇※]|\s)*")

_PART = r"[^\s:：.?!\[\]()]{1,12}"
_NAME = rf"{_PART}(?: {_PART}){{0,2}}(?<!니다)"
_NUMBERED = PLACEHOLDER.pattern
_COLON = r"\s?[:：](?!\d|//)"

_BEFORE_COLON = re.compile(rf"({_NAME})(?:\s*{_TIME}|\s?\([^()]*\))?{_COLON}")
_IN_BRACKETS = re.compile(rf"[\[【]({_NAME})[\]】](?![가-힣])(?:{_COLON})?")
_NUMBERED_HEADER = re.compile(rf"({_NUMBERED})(?:\s+{_TIME}(?=\s|$)|$)")
_HEADER = re.compile(rf"({_NAME})\s+{_TIME}$")
_WITHIN_A_LINE = re.compile(
    rf"(?<!\S)(?P<sure>{_NUMBERED}(?:\s+{_TIME}|{_COLON}))"
    rf"|(?<=[.?!] ){_NAME}{_COLON}|(?<!\S)(?:{_PART}{_COLON}|\[{_NAME}\])"
)

_NOBODY = re.compile(
    r"참석자|작성자|출처|제? ?\d+ ?[장부화편회절막].*"
    r"|.*(?:웃음|박수|음악|소리|소음|잡음|효과음|침묵|기침|한숨|환호)|(?i:music|applause|laughter|noise|inaudible)"
)
_ANYBODY = re.compile(
    rf"{_NUMBERED}|.*\d|[A-Za-z]|상담원|상담사|고객|진행자|사회자|발표자|연사|질문자|답변자|면접관|지원자"
    r"|강사|교사|선생님|학생|의사|환자|기자|앵커|남자?|여자?"
)


class Sentence(NamedTuple):
    line: int
    words: list[str]
    speaker: str | None = None

    @property
    def text(self) -> str:
        return " ".join(self.words)


def read_script(path: Path, encoding: str | None = None) -> list[Sentence]:
    """Without the times, speakers' names and bullets that open a line, and without asides in brackets."""
    text = decode_text(read_bytes(path, MAX_SCRIPT_BYTES), str(path), encoding)
    turns = list(_split_before_names(text.split("\n")))
    marks, speaker, sentences = _marks_of([turn for _, turn in turns]), None, []
    for line, turn in turns:
        if named := next(filter(None, (mark.match(turn) for mark in marks)), None):
            speaker = named[1] if _is_somebody(named[1]) else speaker  # A name holds until the next one.
            turn = _without_opening(turn[named.end() :])
        for sentence in filter(sound_of, _SENTENCE_END.split(_TITLE_MARKS.sub("", _ASIDE.sub("", turn)))):
            sentences.append(Sentence(line, _WORD.findall(sentence), speaker))
    if not sentences:
        raise KospeechError(f"{path} holds no sentence. Put the text of the recording in it.")
    return sentences


def sound_of(word: str) -> str:
    """A spelling in which words that sound alike are alike."""
    return to_jamo("".join(filter(str.isalnum, read_aloud(strip_notation(word, _SPOKEN)))).lower())


def names_a_role(speaker: str) -> bool:
    """Whether it stands for someone else in each recording, as `참석자 1` and `고객` do."""
    return _ANYBODY.fullmatch(speaker) is not None


def _split_before_names(lines: Sequence[str]) -> Iterator[tuple[int, str]]:
    """A line may hold many turns. There, only a name that comes again is taken for one."""
    lines = list(map(_without_opening, lines))
    whole = "\n".join(lines)
    counts = {mark: whole.count(mark) for mark in {found[0] for found in _WITHIN_A_LINE.finditer(whole)}}
    for number, line in enumerate(lines, 1):
        start, first = 0, _BEFORE_COLON.match(line)
        for found in _WITHIN_A_LINE.finditer(line, first.end() if first else 1):
            if found["sure"] or counts.get(found[0], 0) > 1:
                yield number, line[start : found.start()].strip()
                start = found.start()
        yield number, line[start:].strip()


def _marks_of(texts: list[str]) -> list[re.Pattern[str]]:
    """Brackets also hold asides, and speech may end in a time, so these count only as the script's habit."""
    uses = Counter(
        mark
        for text in texts
        for mark in (_BEFORE_COLON, _NUMBERED_HEADER, _IN_BRACKETS, _HEADER)
        if (named := mark.match(text)) and _is_somebody(named[1])
    )
    others = max(uses[_BEFORE_COLON], uses[_NUMBERED_HEADER])
    habits = {_IN_BRACKETS: uses[_IN_BRACKETS] > max(others, uses[_HEADER]), _HEADER: uses[_HEADER] > 1}
    return [_BEFORE_COLON, _NUMBERED_HEADER, *(mark for mark, is_habit in habits.items() if is_habit)]


def _is_somebody(name: str) -> bool:
    return may_be_name(name) and not _NOBODY.fullmatch(name)


def _without_opening(text: str) -> str:
    """Any kind of space becomes a plain one, as text from a web page or a word processor needs."""
    return _OPENING.sub("", " ".join(text.split()), count=1)
