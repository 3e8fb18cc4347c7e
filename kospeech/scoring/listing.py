"""Files that list one utterance a line, in the forms that recognisers and corpora write."""

import re
from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from kospeech.errors import KospeechError
from kospeech.files.text import read_lines

FILE_SUFFIX = re.compile(r"\.(?:pcm|raw|wavp?|flac|ogg|opus|mp3|m4a|aac|sph|webm|mp4|txt)$", re.IGNORECASE)

_COMMENT = re.compile(r"#\s|;;")
_HEADER = re.compile(
    r"(?:(?:utt(?:erance)?[_ ]?)?id|key|path|audio|file(?:[_ ]?name)?|파일명?|경로)\s+"
    r"(?:text|transcript(?:ion)?|sentence|ref(?:erence)?|hyp(?:othesis)?|전사|문장|텍스트)",
    re.IGNORECASE,
)
_SCLITE = re.compile(r"(?P<text>.*)\((?P<key>[^()]+)\)")
_NOTATION_AT_END = re.compile(r"(?:\)(?:\s*+/++\s*+)?\(|/\(|\([A-Z]{2}:)[^()]*+\)$")
_QUOTED = re.compile(r'"((?:[^"]|"")*+)"')
_DIGIT = re.compile(r"\d")
_OTHER_SEPARATOR = re.compile(r"(?:\S*?|.*?\.[a-z]{3,4})[,;|]")
_KOREAN_WORD = re.compile(r"[가-힣]+[.,?!]*(?:\s|$)")
_FORMS = "Write lines as 'ID TEXT', 'PATH :: TEXT', 'PATH<TAB>TEXT' or 'TEXT (ID)'."


@dataclass(frozen=True)
class Listing:
    """The texts of a file by their id or path, and the line that each is on."""

    path: Path
    texts: dict[str, str]
    lines: dict[str, int]


def read_listing(path: Path) -> Listing:
    """Read a file in any of the four forms. A line with a key alone has an empty text."""
    lines = {number: line for number, line in read_lines(path) if not _COMMENT.match(line)}
    if lines and _HEADER.fullmatch(lines[min(lines)].replace('"', "")):
        del lines[min(lines)]
    if not lines:
        raise KospeechError(f"{path} lists no utterances. {_FORMS}")
    split = _choose_form(lines.values())
    listing = Listing(path, {}, {})
    for number, line in lines.items():
        try:
            key, text = map(str.strip, split(line))
        except ValueError as problem:
            raise KospeechError(f"{path}, line {number}: {problem}. {_FORMS}") from None
        if key in listing.lines:
            raise KospeechError(
                f"{path}, line {number}: '{key}' is also on line {listing.lines[key]}. "
                "List each utterance once, under an id of its own."
            )
        listing.texts[key], listing.lines[key] = text, number
    return listing


def _choose_form(lines: Collection[str]) -> Callable[[str], tuple[str, str]]:
    """Choose for the whole file, since one line can mislead: a transcript, too, may end in brackets."""
    telling = [line for line in lines if not _is_key_alone(line)] or lines

    def most(looks_so: Callable[[str], object]) -> bool:
        return 2 * sum(bool(looks_so(line)) for line in telling) > len(telling)

    if most(lambda line: "::" in line):
        return _split_at_colons
    if most(_looks_like_sclite):
        return _split_sclite
    if most(lambda line: "\t" in line):
        return _split_at_tab
    if most(_KOREAN_WORD.match):
        return partial(
            _refuse, "it starts with a Korean word, not an id (put a tab after an id of that kind)"
        )
    if most(_OTHER_SEPARATOR.match):
        return partial(_refuse, "the columns are separated by commas, semicolons or bars")
    return _split_at_space


def _is_key_alone(line: str) -> bool:
    return len(line.split()) == 1 or ("\t" not in line and bool(FILE_SUFFIX.search(line)))


def _looks_like_sclite(line: str) -> bool:
    match = _SCLITE.fullmatch(line)
    if not match or _NOTATION_AT_END.search(line):
        return False
    # In `utt1 좋아 (진짜)` the id is in front: it has a number, and the brackets have none.
    return bool(_DIGIT.search(match["key"])) or not _DIGIT.search(line.split()[0])


def _split_at_colons(line: str) -> tuple[str, str]:
    key, colons, text = line.partition("::")
    if not (key and colons):
        raise ValueError("the other lines start with 'PATH ::', and this one does not")
    return key, text


def _split_sclite(line: str) -> tuple[str, str]:
    if not (match := _SCLITE.fullmatch(line)):
        raise ValueError("the other lines end in '(ID)', and this one does not")
    return match["key"], match["text"]


def _split_at_tab(line: str) -> tuple[str, str]:
    key, *columns = (_unquote(column) for column in line.split("\t") if column.strip())
    if len(columns) > 1:
        raise ValueError(f"it has {len(columns) + 1} tab-separated columns, so the text could be any of them")
    return key, "".join(columns)


def _unquote(column: str) -> str:
    """Undo a spreadsheet's quoting. A CSV reader would also swallow the lone quotes of a transcript."""
    quoted = _QUOTED.fullmatch(column)
    return quoted[1].replace('""', '"') if quoted else column


def _split_at_space(line: str) -> tuple[str, str]:
    if _is_key_alone(line):
        return line, ""
    key, text = line.split(maxsplit=1)
    return key, text


def _refuse(problem: str, line: str) -> tuple[str, str]:
    raise ValueError(problem)
