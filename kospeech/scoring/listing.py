"""Files that list one utterance a line, in the forms that recognisers and corpora write."""

import csv
import re
from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import mode

from kospeech.audio.io.formats import AUDIO_SUFFIXES, VIDEO_SUFFIXES
from kospeech.errors import KospeechError
from kospeech.files.text import read_text, split_lines

_SUFFIXES = sorted(AUDIO_SUFFIXES | VIDEO_SUFFIXES | {".wavp", ".txt"})
FILE_SUFFIX = re.compile(f"(?:{'|'.join(map(re.escape, _SUFFIXES))})$", re.IGNORECASE)

_COMMENT = re.compile(r"#\s|;;")
_KEY_NAME = re.compile(r"(?i:(?:utt(?:erance)?[_ ]?)?id|key|path|audio|file(?:[_ ]?name)?|파일명?|경로)")
_TEXT_NAME = re.compile(
    r"(?i:text|transcript(?:ion)?|sentence|ref(?:erence)?|hyp(?:othesis)?|전사|문장|텍스트)"
)
_HEADER = re.compile(rf"{_KEY_NAME.pattern}\s+{_TEXT_NAME.pattern}")
_SCLITE = re.compile(r"(?P<text>.*)\((?P<key>[^()]+)\)")
_NOTATION_AT_END = re.compile(r"(?:\)(?:\s*+/++\s*+)?\(|/\(|\([A-Z]{2}:)[^()]*+\)$")
_QUOTED = re.compile(r'"((?:[^"]|"")*+)"')
_DIGIT = re.compile(r"\d")
_OTHER_SEPARATOR = re.compile(r'(?:\S*?|.*?\.[a-z]{3,4}"?)([,;|])')
_KOREAN_WORD = re.compile(r"[가-힣]+[.,?!]*(?:\s|$)")
_KEY = re.compile(r"[^\t:]++\t|.*?::|[^\s:]*[0-9A-Za-z](?:[ ,;|]|$)|.*\([^()]*[0-9A-Za-z]\)$")
_KEY_LAST = re.compile(r"[^\t]*[가-힣][.?!]?\t(?=.*[A-Za-z])(?=.*[0-9])[!-~]+")
_SURE_KEY = re.compile(r"(?:[^\t:]++\t|.*?::|(?=\S*[A-Za-z])(?=\S*[0-9._/])\S*[0-9A-Za-z](?: |$))")
_FORMS = "Write lines as 'ID TEXT', 'PATH :: TEXT', 'PATH<TAB>TEXT' or 'TEXT (ID)'."

Split = Callable[[str], tuple[str, str]]


@dataclass(frozen=True)
class Listing:
    """The texts of a file by their id or path, and the line that each is on."""

    path: Path
    texts: dict[str, str]
    lines: dict[str, int]


def read_listing(path: Path) -> Listing:
    """Read a file in any of the four forms. A line with a key alone has an empty text."""
    rows = (content := read_text(path)).split("\n")
    lines = {
        number: line
        for number, line in split_lines(content, str(path))
        if line.strip('",;\t') and not _COMMENT.match(line)
    }
    first = rows[min(lines) - 1] if lines else ""  # As it was written, because its first cell may be empty.
    if (by_header := _form_of_header(first)) or _HEADER.fullmatch(first.replace('"', "").strip()):
        del lines[min(lines)]
    if not lines:
        raise KospeechError(f"{path} lists no utterances. {_FORMS}")
    split = by_header or _choose_form(lines.values())
    listing = Listing(path, {}, {})
    for number, line in lines.items():
        try:
            key, text = map(str.strip, split(rows[number - 1] if by_header else line))
        except ValueError as problem:
            raise KospeechError(f"{path}, line {number}: {problem}. {_FORMS}") from None
        if key in listing.lines:
            raise KospeechError(
                f"{path}, line {number}: '{key}' is also on line {listing.lines[key]}. "
                "List each utterance once, under an id of its own."
            )
        listing.texts[key], listing.lines[key] = text, number
    return listing


def is_prose(text: str) -> bool:
    """Whether most of its lines have no id or path."""
    lines = [line.strip() for line in text.split("\n") if line.strip()]
    keyed = sum(bool(_KEY.match(line)) for line in lines)
    return 2 * keyed < len(lines) and not _form_of_header(lines[0])


def without_key(line: str) -> str:
    """A lone line may as well begin with a word such as AI, so only a clear id or path is taken off."""
    return line[key.end() :] if (key := _SURE_KEY.match(line)) else line


def _form_of_header(line: str) -> Split | None:
    """For a table whose header names a column of ids and one of texts, among any others."""
    for separator in "\t,;":
        names = [name.strip() for name in _cells(line, separator)]
        keys, texts = (
            [n for n, name in enumerate(names) if kind.fullmatch(name)] for kind in (_KEY_NAME, _TEXT_NAME)
        )
        if keys and len(texts) == 1:
            return partial(_split_table, separator, len(names), keys[0], texts[0])
    return None


def _choose_form(lines: Collection[str]) -> Split:
    """Choose for the whole file, since one line can mislead: a transcript, too, may end in brackets."""
    telling = [line for line in lines if not _is_key_alone(line)] or lines

    def most(looks_so: Callable[[str], object]) -> bool:
        return 2 * sum(bool(looks_so(line)) for line in telling) > len(telling)

    if most(lambda line: "::" in line):
        return _split_at_colons
    if most(_looks_like_sclite):
        return _split_sclite
    if most(lambda line: "\t" in line):
        return (
            (lambda line: _split_at_tab(line, key_last=True)) if most(_KEY_LAST.fullmatch) else _split_at_tab
        )
    if most(_KOREAN_WORD.match):
        return partial(
            _refuse,
            "it starts with a Korean word, not an id (put a tab after an id of that kind, or add --plain to "
            "score the whole text as one)",
        )
    if most(_OTHER_SEPARATOR.match):
        separator = mode(found[1] for found in map(_OTHER_SEPARATOR.match, telling) if found)
        return partial(_split_table, separator, 2, 0, 1)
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


def _split_at_tab(line: str, key_last: bool = False) -> tuple[str, str]:
    key, *columns = (_unquote(column) for column in line.split("\t") if column.strip())
    if len(columns) > 1:
        raise ValueError(f"it has {len(columns) + 1} tab-separated columns, so the text could be any of them")
    return (columns[0], key) if key_last and columns else (key, "".join(columns))


def _split_table(separator: str, width: int, key: int, text: int, line: str) -> tuple[str, str]:
    cells = [*_cells(line, separator), *[""] * width]
    if any(map(str.strip, cells[width:])):
        raise ValueError(f"it has more than {width} columns; quote a text that holds {separator!r}")
    return cells[key], cells[text]


def _cells(line: str, separator: str) -> list[str]:
    if separator == "\t":
        return list(map(_unquote, line.split("\t")))
    return next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])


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
