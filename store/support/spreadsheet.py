"""Writes CSV and xlsx files that are safe to open in a spreadsheet."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from datetime import UTC, date, datetime
from itertools import chain
from typing import IO, Any, Protocol

import msgspec

from store.errors import StoreError

_ENCODER = msgspec.json.Encoder(enc_hook=str, decimal_format="number")
_FORMULA = re.compile(r"\s*[=+\-@＝＋－＠]|[\t\r]")
_NUMBER = re.compile(r"[+-]?\d+(\.\d+)?([eE][+-]?\d+)?")


_NOT_IN_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
MOST_SHEET_ROWS = 1_048_575  # below the header
LONGEST_CELL = 32_767  # UTF-16 units
MAX_SHEET_COLUMNS = 16_384


class Writable(Protocol):
    def write(self, text: str, /) -> object: ...


def as_cell(value: Any) -> str:
    if value is None or isinstance(value, str):
        return value or ""
    if isinstance(value, date):
        return value.isoformat()
    encoded = to_json(value)
    return str(value) if encoded.startswith('"') else encoded


def to_json(value: Any) -> str:
    return _ENCODER.encode(value).decode()


def write_csv(
    file: Writable, columns: Sequence[str], rows: Iterable[Iterable[Any]], *, newline: str
) -> None:
    # With "\r\n" the writer quotes cells that hold either character.
    writer = csv.writer(_Lines(file, newline), lineterminator="\r\n")
    writer.writerow(map(_inert, columns))
    writer.writerows(map(_inert, row) for row in rows)


def write_csv_file(file: IO[bytes], columns: Sequence[str], rows: Iterable[Iterable[Any]]) -> None:
    # Without a byte-order mark, Excel reads the file in the local code page.
    text = io.TextIOWrapper(file, "utf-8-sig", newline="")
    write_csv(text, columns, rows, newline="\r\n")
    text.detach()


def write_xlsx(file: IO[bytes], columns: Sequence[str], rows: Iterable[Iterable[Any]]) -> int:
    """Writes a workbook, and returns how many cells were cut for being too long. Text never becomes a formula."""
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell
    from openpyxl.utils import get_column_letter

    if len(columns) > MAX_SHEET_COLUMNS:
        raise StoreError(
            f"A sheet holds {MAX_SHEET_COLUMNS:,} columns.", "Choose fewer, or write CSV."
        )
    book, cut = Workbook(write_only=True), 0
    sheet = book.create_sheet("store")
    sheet.freeze_panes = "A2"
    for number, name in enumerate(columns, 1):
        sheet.column_dimensions[get_column_letter(number)].width = (
            80 if name.endswith("text") else 20
        )

    def cell(value: Any) -> Any:
        nonlocal cut
        if isinstance(value, datetime) and value.year >= 1900:
            return value.astimezone(UTC).replace(tzinfo=None)
        if value is None or isinstance(value, int | float):
            return value
        text = _NOT_IN_XML.sub("\ufffd", as_cell(value))
        if len(units := text.encode("utf-16-le")) > 2 * LONGEST_CELL:
            text, cut = units[: 2 * LONGEST_CELL - 2].decode("utf-16-le", "ignore") + "…", cut + 1
        written = WriteOnlyCell(sheet, text)
        written.data_type = "s"
        return written

    for row in chain([columns], rows):
        sheet.append(list(map(cell, row)))
    book.save(file)
    return cut


def _inert(value: Any) -> str:
    """Returns a cell's text, with an apostrophe in front if a spreadsheet would otherwise run it as a formula."""
    cell = as_cell(value)
    return f"'{cell}" if _FORMULA.match(cell) and not _NUMBER.fullmatch(cell) else cell


class _Lines:
    """Passes the CSV writer's rows on to a file, each with its line ending changed to `newline`."""

    def __init__(self, file: Writable, newline: str) -> None:
        self._file, self._newline = file, newline

    def write(self, line: str) -> None:
        self._file.write(line[:-2] + self._newline)
