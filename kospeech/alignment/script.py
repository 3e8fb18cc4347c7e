"""A script, as the sentences that may have been said."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from kospeech.files.text import decode_text, read_bytes, split_lines
from kospeech.text.hangul import to_jamo
from kospeech.text.notation import NotationSettings, strip_notation
from kospeech.text.numbers import read_aloud

MAX_SCRIPT_BYTES = 16 << 20
MAX_WORDS = 30
"""A longer sentence is matched in parts, so that one slip does not cost all of it."""

_TIME = r"[\[(]?\d{1,3}:\d\d(?::\d\d)?(?:[.,]\d+)?[\])]?"
_NAME = r"[^\s:：.?!]{1,12}(?: [^\s:：.?!]{1,12}){0,2}\s?[:：](?!\d)"
_OPENING = re.compile(rf"^(?:{_TIME}(?=\s|$)|{_NAME}|\d{{1,3}}[.)](?=\s)|[-–—](?!\d)|[•*#>○◯●▶■□◆◇※]+|\s)+")
# Brackets that a particle touches hold a title, which is spoken.
_ASIDE = re.compile(
    r"(?:\[[^\[\]]*\]|<[^<>]*>|【[^【】]*】)(?![가-힣])|(?<![/)])\((?![A-Z]{2}:)[^()]*\)(?![/(])"
)
_TITLE_MARKS = re.compile(r"[][<>【】]")
_SENTENCE_END = re.compile(r"(?<=[가-힣][.?!])\s+|(?<=[가-힣][.?!][\"'”’])\s+")
_WORD = re.compile(r"(?:\([^()]*\)|\S)+")
_SPOKEN = NotationSettings()


class Sentence(NamedTuple):
    line: int
    words: list[str]

    @property
    def text(self) -> str:
        return " ".join(self.words)


def read_script(path: Path, encoding: str | None = None) -> list[Sentence]:
    """Without the times, speakers' names and bullets that open a line, and without asides in brackets."""
    text = decode_text(read_bytes(path, MAX_SCRIPT_BYTES), str(path), encoding)
    return [
        Sentence(number, words)
        for number, line in split_lines(text, str(path))
        for words in _sentences(_TITLE_MARKS.sub("", _OPENING.sub("", _ASIDE.sub("", line))))
    ]


def sound_of(word: str) -> str:
    """A spelling in which words that sound alike are alike."""
    return to_jamo("".join(filter(str.isalnum, read_aloud(strip_notation(word, _SPOKEN)))).lower())


def _sentences(line: str) -> Iterator[list[str]]:
    for sentence in _SENTENCE_END.split(line):
        words = _WORD.findall(sentence) if sound_of(sentence) else []
        parts = -(-len(words) // MAX_WORDS)
        yield from (
            words[part * len(words) // parts : (part + 1) * len(words) // parts] for part in range(parts)
        )
