"""A script, as the sentences that may have been said."""

import re
from pathlib import Path
from typing import NamedTuple

from kospeech.alignment.turns import read_turns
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
    sentences = [
        Sentence(turn.line, _WORD.findall(sentence), turn.speaker)
        for turn in read_turns(text.split("\n"))
        for sentence in _SENTENCE_END.split(_TITLE_MARKS.sub("", _ASIDE.sub("", turn.text)))
        if sound_of(sentence)
    ]
    if not sentences:
        raise KospeechError(f"{path} holds no sentence. Put the text of the recording in it.")
    return sentences


def sound_of(word: str) -> str:
    """A spelling in which words that sound alike are alike."""
    return to_jamo("".join(filter(str.isalnum, read_aloud(strip_notation(word, _SPOKEN)))).lower())
