"""Files that list one utterance a line, as recognisers and corpora write them, and pairing two of them."""

import csv
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from functools import partial
from pathlib import Path
from statistics import mode
from typing import NamedTuple

from kospeech.audio.io.formats import AUDIO_SUFFIXES, VIDEO_SUFFIXES
from kospeech.errors import KospeechError
from kospeech.files.text import read_text, split_lines

_SUFFIXES = sorted(AUDIO_SUFFIXES | VIDEO_SUFFIXES | {".wavp", ".txt"})
_FILE_SUFFIX = re.compile(f"(?:{'|'.join(map(re.escape, _SUFFIXES))})$", re.IGNORECASE)

_COMMENT = re.compile(r"#\s|;;")
_KEY_NAME = re.compile(r"(?i:(?:utt(?:erance)?[_ ]?)?id|key|path|audio|file(?:[_ ]?name)?|파일명?|경로)")
_TEXT_NAME = re.compile(
    r"(?i:text|transcript(?:ion)?|sentence|ref(?:erence)?|hyp(?:othesis)?|전사|문장|텍스트)"
)
_HEADER = re.compile(rf"{_KEY_NAME.pattern}\s+{_TEXT_NAME.pattern}")
_COLONS = re.compile(r"(?!::)(?P<key>.+?)::(?P<text>.*)")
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

Split = Callable[[str], Sequence[str]]
"""Gives the key and the text of a line, or raises `ValueError`."""


class Listing(NamedTuple):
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
    listing, number = Listing(path, {}, {}), min(lines)
    try:
        split = by_header or _choose_form(lines.values())
        for number, line in lines.items():
            key, text = map(str.strip, split(rows[number - 1] if by_header else line))
            if key in listing.lines:
                raise KospeechError(
                    f"{path}, line {number}: '{key}' is also on line {listing.lines[key]}. "
                    "List each utterance once, under an id of its own."
                )
            listing.texts[key], listing.lines[key] = text, number
    except ValueError as problem:
        raise KospeechError(f"{path}, line {number}: {problem}. {_FORMS}") from None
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
        keys = [place for place, name in enumerate(names) if _KEY_NAME.fullmatch(name)]
        texts = [place for place, name in enumerate(names) if _TEXT_NAME.fullmatch(name)]
        if keys and len(texts) == 1:
            return partial(_split_table, separator, len(names), keys[0], texts[0])
    return None


def _choose_form(lines: Collection[str]) -> Split:
    """Choose for the whole file, since one line can mislead: a transcript, too, may end in brackets."""
    telling = [line for line in lines if not _is_key_alone(line)] or lines

    def most(looks_so: Callable[[str], object]) -> bool:
        return 2 * sum(bool(looks_so(line)) for line in telling) > len(telling)

    if most(lambda line: "::" in line):
        return partial(_split_by, _COLONS, "start with 'PATH ::'")
    if most(_looks_like_sclite):
        return partial(_split_by, _SCLITE, "end in '(ID)'")
    if most(lambda line: "\t" in line):
        return partial(_split_at_tab, most(_KEY_LAST.fullmatch))
    if most(_KOREAN_WORD.match):
        raise ValueError(
            "it starts with a Korean word, not an id (put a tab after an id of that kind, or add --plain to "
            "score the whole text as one)"
        )
    if most(_OTHER_SEPARATOR.match):
        separator = mode(found[1] for found in map(_OTHER_SEPARATOR.match, telling) if found)
        return partial(_split_table, separator, 2, 0, 1)
    return lambda line: (line, "") if _is_key_alone(line) else line.split(maxsplit=1)


def _is_key_alone(line: str) -> bool:
    return len(line.split()) == 1 or ("\t" not in line and bool(_FILE_SUFFIX.search(line)))


def _looks_like_sclite(line: str) -> bool:
    match = _SCLITE.fullmatch(line)
    if not match or _NOTATION_AT_END.search(line):
        return False
    # In `utt1 좋아 (진짜)` the id is in front: it has a number, and the brackets have none.
    return bool(_DIGIT.search(match["key"])) or not _DIGIT.search(line.split()[0])


def _split_by(form: re.Pattern[str], described: str, line: str) -> tuple[str, str]:
    if not (match := form.fullmatch(line)):
        raise ValueError(f"the other lines {described}, and this one does not")
    return match["key"], match["text"]


def _split_at_tab(key_last: bool, line: str) -> tuple[str, str]:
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


def match_hypotheses(references: Listing, hypotheses: Listing) -> dict[str, str]:
    """The hypotheses under the keys of their references. One that has no reference keeps its own key.

    Keys match by their stem. Where a stem is shared, they match by as many folders as it takes.
    """
    by_ending = defaultdict(list)
    for reference in references.texts:
        for ending in _endings(reference):
            by_ending[ending].append(reference)

    claims = defaultdict(list)
    for key in hypotheses.texts:
        if key in references.texts:
            claims[key].append((float("inf"), key))
        elif shared := next((ending for ending in _endings(key) if ending in by_ending), None):
            reference, *others = by_ending[shared]
            if others:
                raise _ambiguity(hypotheses, key, references, reference, others[0])
            claims[reference].append((len(shared), key))

    renamed = {}
    for reference, claimants in claims.items():
        closest = max(closeness for closeness, _ in claimants)
        key, *rivals = (key for closeness, key in claimants if closeness == closest)
        if rivals:
            raise _ambiguity(references, reference, hypotheses, key, rivals[0])
        renamed[key] = reference
    if not renamed:
        raise KospeechError(
            f"No id in {hypotheses.path} (such as '{next(iter(hypotheses.texts))}') is in {references.path} "
            f"(such as '{next(iter(references.texts))}'). Give both files the same ids or file names."
        )
    return {renamed.get(key, key): text for key, text in hypotheses.texts.items()}


def _endings(key: str) -> list[str]:
    """`a/b/c.wav` ends in `a/b/c`, `b/c` and `c`. Case is ignored, as on Windows."""
    parts = _FILE_SUFFIX.sub("", key).lower().replace("\\", "/").split("/")[-32:]  # No real tree is deeper.
    return ["/".join(parts[start:]) for start in range(len(parts))]


def _ambiguity(listing: Listing, key: str, other: Listing, first: str, second: str) -> KospeechError:
    return KospeechError(
        f"{listing.path}, line {listing.lines[key]}: '{key}' could be '{first}' (line {other.lines[first]}) "
        f"or '{second}' (line {other.lines[second]}) in {other.path}. "
        "Name the utterances alike in both files, with the folders that tell them apart."
    )
