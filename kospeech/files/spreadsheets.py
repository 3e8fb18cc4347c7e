"""Writing results as an xlsx workbook, in which text stays text."""

import io
import re
import zipfile
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from kospeech.errors import KospeechError
from kospeech.files.outputs import OutputGuard
from kospeech.files.writing import atomic_write

MAX_ROWS = 1_048_575
"""Of one sheet, below its header. Further rows go on another."""

_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_WIDTHS = {"id": 24, "path": 44, "text": 60, "reference": 50, "hypothesis": 50, "baseline": 50, "error": 40}


def claim_spreadsheet(guard: OutputGuard, path: Path) -> None:
    guard.claim(path, "a spreadsheet")
    if path.suffix.lower() != ".xlsx":
        raise KospeechError(
            f"{path} should end in .xlsx. In a CSV file, text can turn into formulas or dates."
        )


def write_spreadsheet(path: Path, columns: Sequence[str], rows: Iterable[Mapping[str, Any]]) -> None:
    from openpyxl import Workbook
    from openpyxl.writer.excel import ExcelWriter

    book = Workbook(write_only=True)
    sheet = _add_sheet(book, columns)
    for number, row in enumerate(rows):
        if number and not number % MAX_ROWS:
            sheet = _add_sheet(book, columns)
        sheet.append([_cell(sheet, row.get(column)) for column in columns])
    with _Package(content := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as package:
        ExcelWriter(book, package).write_data()
    with atomic_write(path) as file:
        file.write(content.getbuffer())


class _Package(zipfile.ZipFile):
    """It takes sheets from memory. On a full disk, openpyxl's temporary files are cut short with no error."""

    def write(self, sheet: io.BytesIO, name: str) -> None:  # type: ignore[override]
        self.writestr(name, sheet.getvalue())


def _add_sheet(book: Any, columns: Sequence[str]) -> Any:
    from openpyxl.utils import get_column_letter
    from openpyxl.worksheet._writer import WorksheetWriter

    sheet = book.create_sheet()
    sheet.freeze_panes = "A2"
    for number, column in enumerate(columns, 1):
        sheet.column_dimensions[get_column_letter(number)].width = _WIDTHS.get(column, 16)
    sheet._writer = WorksheetWriter(sheet, io.BytesIO())
    sheet._writer.cleanup = lambda: None  # There is no file to remove.
    sheet._writer.write_top()
    sheet.append(list(columns))
    return sheet


def _cell(sheet: Any, value: Any) -> Any:
    from openpyxl.cell import WriteOnlyCell

    if not isinstance(value, str):
        return value
    cell = WriteOnlyCell(sheet, _NOT_IN_XML.sub(lambda match: ascii(match[0])[1:-1], value))
    cell.data_type, cell.number_format = "s", "@"  # Not a formula, now or when the cell is edited.
    return cell
