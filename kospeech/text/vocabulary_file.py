"""The vocabulary files that KoSpeech users hold, with their ids kept."""

from pathlib import Path
from typing import NamedTuple

from kospeech.errors import KospeechError
from kospeech.files.tables import MissingColumns, Row, parse_table
from kospeech.files.text import decode_text, read_bytes
from kospeech.text.hangul import MEDIALS, is_syllable

MAX_VOCABULARY_BYTES = 16 << 20

_COLUMNS = {
    "token": ["char", "character", "grapheme", "grpm", "token"],
    "id": ["id", "index", "", "Unnamed: 0"],
}
_START, _END, _PAD, _UNKNOWN = ("<s>", "<sos>"), ("</s>", "<eos>"), ("<pad>", "_"), ("<unk>",)
_LONGEST_BARE_TOKEN = 8


class VocabularyFile(NamedTuple):
    """`tokens` is indexed by id. The other fields are the ids of the special tokens."""

    tokens: list[str]
    start: int
    end: int
    pad: int
    unknown: int | None


def read_vocabulary(path: Path) -> VocabularyFile:
    """Read a table of `id,char,freq`, or a list with a character on each line."""
    return parse_vocabulary(read_bytes(path, MAX_VOCABULARY_BYTES), str(path))


def parse_vocabulary(data: bytes, name: str) -> VocabularyFile:
    """Special tokens are found by name. A missing start, end or pad token is appended."""
    try:
        tokens = _tokens_by_id(parse_table(data, name, _COLUMNS, ["token"]), name)
    except MissingColumns:
        tokens = [line.strip() or " " for line in decode_text(data, name).strip("\n").split("\n")]
        if any(len(token) > _LONGEST_BARE_TOKEN or "," in token[1:] for token in tokens):
            raise
    if len(tokens) < 2:
        raise KospeechError(f"{name} holds no vocabulary. Give a CSV file with the columns id and char.")
    if is_of_jamo(tokens) and "|" in tokens:  # KoSpeech's graphemes have a bar between words.
        tokens = [{"|": " ", " ": ""}.get(token, token) for token in tokens]
    for spellings in (_START, _END, _PAD):
        if _find(tokens, spellings) is None:
            tokens.append(spellings[0])
    start, end, pad = (_find(tokens, spellings) or 0 for spellings in (_START, _END, _PAD))
    return VocabularyFile(tokens, start, end, pad, _find(tokens, _UNKNOWN))


def is_of_jamo(tokens: list[str]) -> bool:
    return not set(MEDIALS).isdisjoint(tokens) and not any(map(is_syllable, tokens))


def _tokens_by_id(rows: list[Row], name: str) -> list[str]:
    tokens: dict[int, str] = {}
    for position, row in enumerate(rows):
        where = f"{name}, line {row.line}"
        written = row.cells.get("id", str(position)).removesuffix(".0")
        if row.overflows:
            raise KospeechError(f'{where}: there are more cells than headers. Write a comma token as ",".')
        if not (written.isdecimal() and len(written) < 10 and int(written) < len(rows)):
            raise KospeechError(f"{where}: ids must run from 0 to {len(rows) - 1}, but one is '{written}'.")
        if int(written) in tokens:
            raise KospeechError(f"{where}: the id {written} is used twice. Give each token its own.")
        tokens[int(written)] = row.cells["token"] or " "  # The space is written bare, so it looks empty.
    return [tokens[index] for index in range(len(tokens))]


def _find(tokens: list[str], spellings: tuple[str, ...]) -> int | None:
    lowered = [token.lower() for token in tokens]
    return next((lowered.index(spelling) for spelling in spellings if spelling in lowered), None)
