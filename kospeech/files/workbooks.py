"""The sheets of an xlsx workbook, as rows of text."""

import io
import re
import unicodedata
import warnings
import zipfile
from typing import Any, NamedTuple

from kospeech.errors import KospeechError
from kospeech.files.text import MAX_TEXT_BYTES, check_size

_MERGED = re.compile(rb"""mergeCell\s+ref=["']([A-Z]{1,3})(\d{1,7}):[A-Z]{1,3}(\d{1,7})["']""")
_LOCAL_FORMATS = {*range(27, 37), *range(50, 82)}


class Formatted(str):
    """The value that a cell stores, where its sheet may show something else: 0.3 for `30%`."""


class Merged(str):
    """The value of the cell above, with which this one is merged."""


class Sheet(NamedTuple):
    name: str | None
    is_hidden: bool
    rows: list[tuple[int, list[str]]]
    """Those that are not empty, each with its number."""


def read_sheets(data: bytes, name: str) -> list[Sheet]:
    """Cells are stripped, and one that is merged down the sheet is in each of its rows."""
    import openpyxl

    try:
        with zipfile.ZipFile(io.BytesIO(data)) as package, warnings.catch_warnings(action="ignore"):
            unpacked = sum(part.file_size for part in package.infolist())
            check_size(unpacked, MAX_TEXT_BYTES, f"{name}, unpacked,")
            book = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)
            return [_read_sheet(sheet, package) for sheet in book.worksheets]
    except KospeechError:
        raise
    except Exception as error:  # openpyxl lets through whatever its parsers raise.
        raise KospeechError(
            f"Cannot read {name} as a workbook ({error}). Save it again, or as CSV."
        ) from error


def _read_sheet(sheet: Any, package: zipfile.ZipFile) -> Sheet:
    from openpyxl.utils import column_index_from_string

    sheet.reset_dimensions()  # Some programs declare them wrongly.
    rows = [list(map(_text_of, row)) for row in sheet.rows]
    # openpyxl knows of merged cells only when it holds an object for every cell, which a large sheet forbids.
    for letters, first, last in _MERGED.findall(package.read(sheet._worksheet_path)):
        column, merged = column_index_from_string(letters.decode()) - 1, rows[int(first) - 1 : int(last)]
        if merged and column < len(merged[0]):
            for row in filter(any, merged[1:]):
                row += [""] * (column + 1 - len(row))
                row[column] = top if isinstance(top := merged[0][column], Formatted) else Merged(top)
    filled = [(number, row) for number, row in enumerate(rows, start=1) if any(row)]
    return Sheet(_tidy(sheet.title), sheet.sheet_state != "visible", filled)


def _text_of(cell: Any) -> str:
    value = cell.value
    if value is None or isinstance(value, str):
        return _tidy(value or "")
    if isinstance(value, bool):
        return str(value).upper()
    stored = str(int(value) if isinstance(value, float) and value.is_integer() else value)
    if stored.isdecimal() and not cell.number_format.strip("0"):  # Such a format gives an id its zeros.
        return stored.zfill(len(cell.number_format))
    is_plain = isinstance(value, int | float) and cell.number_format in ("General", "@")
    # openpyxl calls the built-in formats that it lacks General, and Korean Excel's dates are among them.
    return stored if is_plain and cell.style_array.numFmtId not in _LOCAL_FORMATS else Formatted(stored)


def _tidy(text: str) -> str:
    return unicodedata.normalize("NFC", text.replace("_x000D_", "")).strip()
