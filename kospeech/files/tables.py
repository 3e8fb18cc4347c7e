"""CSV, TSV and xlsx tables as people save them: any separator, any header case, a title on top."""

import csv
import io
import itertools
import re
import unicodedata
import warnings
import zipfile
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from kospeech.errors import KospeechError
from kospeech.files.text import MAX_TEXT_BYTES, check_size, decode_text, read_bytes, split_lines

Aliases = Mapping[str, Sequence[str]]
"""The headers that each wanted column may have, the preferred one first."""

MAX_TITLE_ROWS = 50

_SEPARATORS = "\t,;|"
_Cells = tuple[int, list[str]]


class MissingColumns(KospeechError):
    """No row near the top of a table has all the required headers."""


class Row(NamedTuple):
    """`overflows` marks more cells than the header has: most likely, text with an unquoted separator."""

    line: int
    cells: dict[str, str]
    overflows: bool


def read_table(
    path: Path, columns: Aliases, required: Collection[str] | None = None
) -> Iterator[tuple[int, dict[str, str]]]:
    """Yield each row's line number, and its stripped cells under the keys of `columns`.

    All columns are `required` unless that says otherwise. An absent column is absent from the rows.
    """
    for row in parse_table(read_bytes(path), str(path), columns, columns if required is None else required):
        if row.overflows:
            raise KospeechError(
                f"{path}, line {row.line}: the row has more cells than the header. "
                "Put quotes around a cell that holds the separator."
            )
        yield row.line, row.cells


def parse_table(data: bytes, name: str, columns: Aliases, required: Collection[str]) -> Iterator[Row]:
    """Find the header at once, raising `MissingColumns` without one, and then give the rows below it."""
    top: list[list[str]] = []
    for rows in (
        _sheets(data, name) if data.startswith(b"PK\3\4") else _readings(data, name, columns, required)
    ):
        for line, header in itertools.islice(rows, MAX_TITLE_ROWS):
            top.append(header)
            positions = match_headers(header, columns)
            if positions.keys() >= set(required):
                _refuse_repeated_headers(header, positions, f"{name}, line {line}")
                return _rows_below(header, positions, rows)
    wanted = " and ".join(f"{column} ({', '.join(filter(None, columns[column][:4]))})" for column in required)
    widest: list[str] = max(top, key=len) if top else ["nothing"]
    found = ", ".join(widest)[:200]
    raise MissingColumns(f"{name} has no header row with columns for {wanted}. It starts with: {found}.")


def match_headers(headers: Sequence[str], columns: Aliases) -> dict[str, int]:
    """The position of each column that `headers` has, whatever their case, spacing and bracketed units."""
    keys = [_key(header) for header in headers]
    positions: dict[str, int] = {}
    for column, aliases in columns.items():
        found = (keys.index(key) for key in map(_key, aliases) if key in keys)
        if (position := next((each for each in found if each not in positions.values()), None)) is not None:
            positions[column] = position
    return positions


def _key(header: str) -> str:
    header = unicodedata.normalize("NFKC", header).casefold()
    return re.sub(r"[(\[](?:s|sec|seconds|초)[)\]]|[\W_]", "", header)


def _refuse_repeated_headers(header: list[str], positions: dict[str, int], where: str) -> None:
    keys = [_key(cell) for cell in header]
    for position in positions.values():
        if keys[position] and keys.count(keys[position]) > 1:
            raise KospeechError(f"{where}: two columns are named '{header[position]}'. Rename one.")


def _rows_below(header: list[str], positions: dict[str, int], rows: Iterable[_Cells]) -> Iterator[Row]:
    width = max(position for position, cell in enumerate(header) if cell) + 1
    for line, cells in rows:
        if cells != header:  # Tables that were joined repeat it.
            found = {column: cells[at] if at < len(cells) else "" for column, at in positions.items()}
            yield Row(line, found, any(cells[width:]))


def _readings(data: bytes, name: str, columns: Aliases, required: Collection[str]) -> list[Iterator[_Cells]]:
    """The rows under the separator that shows the header, or else under the commonest one."""
    text = decode_text(data, name)
    top = [line for _, line in itertools.islice(split_lines(text, name), MAX_TITLE_ROWS)]

    def fit(separator: str) -> tuple[bool, int]:
        headers = (match_headers(_split_line(line, separator), columns) for line in top)
        has_header = any(positions.keys() >= set(required) for positions in headers)
        return has_header, sum(line.count(separator) for line in top)

    return [_tidy_rows(_split_text(text, name, max(_SEPARATORS, key=fit)))]


def _split_text(text: str, name: str, separator: str) -> list[_Cells]:
    """Quoted cells may span lines, unless a stray quote, as in Common Voice, would swallow other rows."""
    lines = text.split("\n")
    numbers = [number for number, _ in split_lines(text, name)]
    with suppress(csv.Error):
        reader = csv.reader((f"{line}\n" for line in lines), **_dialect(separator))
        rows, start = [], 1
        for cells in reader:
            rows.append((start, cells))
            start = reader.line_num + 1
        if not any("\n" in cell and _holds_rows(cell, separator) for _, cells in rows for cell in cells):
            return rows
    return [(number, _split_line(lines[number - 1], separator)) for number in numbers]


def _holds_rows(cell: str, separator: str) -> bool:
    """Prose has no tabs, and puts a space after a comma."""
    return re.search(rf"\t|\n.*{re.escape(separator)}\S", cell) is not None


def _split_line(line: str, separator: str) -> list[str]:
    try:
        return next(csv.reader([line], **_dialect(separator)))
    except csv.Error:
        return line.split(separator)


def _dialect(separator: str) -> dict:
    return {"delimiter": separator, "skipinitialspace": True, "strict": True}


def _sheets(data: bytes, name: str) -> list[Iterator[_Cells]]:
    import openpyxl

    try:
        with zipfile.ZipFile(io.BytesIO(data)) as package, warnings.catch_warnings():
            warnings.simplefilter("ignore")  # They are about styles.
            check_size(
                sum(part.file_size for part in package.infolist()), MAX_TEXT_BYTES, f"{name}, unpacked,"
            )
            book = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)
            sheets = []
            for sheet in sorted(book.worksheets, key=lambda sheet: sheet.sheet_state != "visible"):
                sheet.reset_dimensions()  # Some programs declare them wrongly.
                sheets.append([[_cell_text(value) for value in row] for row in sheet.values])
    except KospeechError:
        raise
    except Exception as error:  # openpyxl lets through whatever its parsers raise.
        raise KospeechError(
            f"Cannot read {name} as a workbook ({error}). Save it again, or as CSV."
        ) from error
    return [_tidy_rows(enumerate(rows, start=1)) for rows in sheets]


def _cell_text(value: object) -> str:
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return "" if value is None else unicodedata.normalize("NFC", str(value).replace("_x000D_", ""))


def _tidy_rows(rows: Iterable[_Cells]) -> Iterator[_Cells]:
    for line, cells in rows:
        if any(stripped := [cell.strip() for cell in cells]):
            yield line, stripped
