"""CSV, TSV and xlsx tables as people save them: any separator, any header case, a title on top."""

import csv
import itertools
import re
import unicodedata
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from kospeech.errors import KospeechError
from kospeech.files.text import decode_text, read_bytes, split_lines
from kospeech.files.workbooks import Sheet, read_sheets

Aliases = Mapping[str, Sequence[str]]
"""The headers that each wanted column may have, the preferred one first."""

MAX_TITLE_ROWS = 50

SEPARATORS = "\t,;|"
_NO_VALUE = re.compile(r"(?:#(?:N/A|DIV/0!|NAME\?|[A-Z]{3,5}!)|(?i:nan|null|n/a)|None|<NA>|\\N|-)?")
_Cells = tuple[int, list[str]]


class _Strict(csv.excel):
    skipinitialspace = strict = True


class MissingColumns(KospeechError):
    """No row near the top of a table has all the required headers."""


class Row(NamedTuple):
    """`overflows` marks more cells than the header has: most likely, text with an unquoted separator."""

    line: int
    cells: dict[str, str]
    overflows: bool


class Table(NamedTuple):
    """A header and the numbered lines below it. A workbook has one on each `sheet`."""

    header: list[str]
    lines: list[_Cells]
    sheet: str | None = None

    def column(self, position: int) -> list[str]:
        return [cells[position] if position < len(cells) else "" for _, cells in self.lines]

    def rows(self, positions: Mapping[str, int]) -> Iterator[Row]:
        width = max(position for position, cell in enumerate(self.header) if cell) + 1
        for line, cells in self.lines:
            found = {column: cells[at] if at < len(cells) else "" for column, at in positions.items()}
            yield Row(line, found, any(cells[width:]))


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


def parse_table(
    data: bytes, name: str, columns: Aliases, required: Collection[str], encoding: str | None = None
) -> list[Row]:
    """The rows of all the tables that `find_tables` gives."""
    tables, _ = find_tables(data, name, columns, required, encoding)
    return [row for table in tables for row in table.rows(match_headers(table.header, columns))]


def find_tables(
    data: bytes, name: str, columns: Aliases, required: Collection[str], encoding: str | None = None
) -> tuple[list[Table], list[str]]:
    """The tables that have the `required` columns, and a sentence on each sheet that is passed over."""
    if data.startswith(b"PK\3\4"):
        sheets = read_sheets(data, name)
    else:
        text = decode_text(data, name, encoding)
        sheets = [Sheet(None, False, split_rows(text, name, _separator(text, name, columns, required)))]
    found = [(sheet, table) for sheet in sheets if (table := _table_in(sheet, name, columns, required))]
    if not found:
        top = [cells for sheet in sheets for _, cells in sheet.rows[:MAX_TITLE_ROWS]]
        wanted = " and ".join(f"{one} ({', '.join(filter(None, columns[one][:4]))})" for one in required)
        widest: list[str] = max(top, key=len) if top else ["nothing"]
        start = ", ".join(widest)[:200]
        raise MissingColumns(f"{name} has no header row with columns for {wanted}. It starts with: {start}.")
    tables = [table for sheet, table in found if not sheet.is_hidden] or [table for _, table in found]
    return tables, [
        f"The sheet '{sheet}' of {name} is not used, as it {'is hidden' if hidden else 'lacks the header'}."
        for sheet, hidden, rows in sheets
        if rows and all(sheet != table.sheet for table in tables)
    ]


def is_blank(cell: str) -> bool:
    """Whether a cell is empty, or has what spreadsheets, pandas and databases write in place of a value."""
    return _NO_VALUE.fullmatch(cell) is not None


def match_headers(headers: Sequence[str], columns: Aliases) -> dict[str, int]:
    """The position of each column that `headers` has, whatever their case, spacing and bracketed units."""
    keys = list(map(header_key, headers))
    positions: dict[str, int] = {}
    for column, aliases in columns.items():
        found = (keys.index(key) for key in map(header_key, aliases) if key in keys)
        if (position := next((each for each in found if each not in positions.values()), None)) is not None:
            positions[column] = position
    return positions


def header_key(header: str) -> str:
    header = unicodedata.normalize("NFKC", header).casefold()
    return re.sub(r"[(\[](?:s|sec|seconds|초)[)\]]|[\W_]", "", header)


def _table_in(sheet: Sheet, name: str, columns: Aliases, required: Collection[str]) -> Table | None:
    for place, (line, header) in enumerate(sheet.rows[:MAX_TITLE_ROWS]):
        positions = match_headers(header, columns)
        if positions.keys() >= set(required):
            keys = list(map(header_key, header))
            for position in positions.values():
                if keys[position] and keys.count(keys[position]) > 1:
                    raise KospeechError(
                        f"{name}, line {line}: two columns are named '{header[position]}'. Rename one."
                    )
            # Tables that were joined repeat their header.
            return Table(header, [row for row in sheet.rows[place + 1 :] if row[1] != header], sheet.name)
    return None


def _separator(text: str, name: str, columns: Aliases, required: Collection[str]) -> str:
    """The one that shows the header, or else the commonest."""
    top = [line for _, line in itertools.islice(split_lines(text, name), MAX_TITLE_ROWS)]

    def fit(separator: str) -> tuple[bool, int]:
        headers = (match_headers(split_line(line, separator), columns) for line in top)
        has_header = any(positions.keys() >= set(required) for positions in headers)
        return has_header, sum(line.count(separator) for line in top)

    return max(SEPARATORS, key=fit)


def split_rows(text: str, name: str, separator: str) -> list[_Cells]:
    """The number of the first line of each row that is not empty, and its stripped cells."""
    lines = text.split("\n")
    numbers = [number for number, _ in split_lines(text, name)]
    rows = _rows_over_lines(lines, separator) or (
        (at, split_line(lines[at - 1], separator)) for at in numbers
    )
    return [(line, stripped) for line, cells in rows if any(stripped := [cell.strip() for cell in cells])]


def _rows_over_lines(lines: list[str], separator: str) -> list[_Cells]:
    """Quoted cells may span lines. Empty if a stray quote, as in Common Voice, would swallow other rows."""
    reader = csv.reader((f"{line}\n" for line in lines), _Strict, delimiter=separator)
    rows, start = [], 1
    with suppress(csv.Error):
        for cells in reader:
            if any("\n" in cell and _holds_rows(cell, separator) for cell in cells):
                return []
            rows.append((start, cells))
            start = reader.line_num + 1
        return rows
    return []


def _holds_rows(cell: str, separator: str) -> bool:
    """Prose has no tabs, and puts a space after a comma."""
    return re.search(rf"\t|\n.*{re.escape(separator)}\S", cell) is not None


def split_line(line: str, separator: str) -> list[str]:
    try:
        return next(csv.reader([line], _Strict, delimiter=separator))
    except csv.Error:
        return line.split(separator)
