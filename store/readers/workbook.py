"""Excel workbooks. Cells become the text that the same sheet saved as CSV would have."""

import re
import warnings
from collections.abc import Iterator
from datetime import datetime, time
from itertools import chain, islice
from typing import IO, Any

from openpyxl import load_workbook

from store.errors import StoreError
from store.progress import Progress
from store.readers import grid
from store.readers.columns import role_of
from store.readers.options import IngestOptions
from store.readers.table import Table

_ESCAPED_CHARACTER = re.compile("_x(00[01][0-9A-F])_")


def read_workbook(file: IO[bytes], name: str, options: IngestOptions, progress: Progress) -> Table:
    warnings.filterwarnings("ignore", module="openpyxl")  # about styles and extensions
    sheets = load_workbook(file, read_only=True, data_only=True).worksheets
    tables = {
        sheet.title: table
        for sheet in sheets
        if (sheet.title == options.sheet if options.sheet else sheet.sheet_state == "visible")
        and (table := _table(sheet, options))
    }
    with_text = {
        title: table
        for title, table in tables.items()
        if any(role_of(column, options) == "text" for column in table.columns)
    }
    candidates = with_text or tables
    if len(candidates) != 1 and (candidates or options.sheet):
        titles = ", ".join(sheet.title for sheet in sheets)
        raise StoreError(f"Choose a sheet of {name} that has rows with --sheet: {titles}.")
    for title, table in candidates.items():
        if len(tables) > 1:
            progress.message(f"{name}: reading only the sheet '{title}' (choose with --sheet).")
        return table
    return Table([], iter(()))


def _table(sheet: Any, options: IngestOptions) -> Table | None:
    rows = _rows(sheet)
    top = list(islice(rows, grid.ROWS_TO_FIND_HEADER))
    if not top:
        return None
    at = grid.header_position([cells for _, cells in top], options)
    header = top[at][1]
    header += [""] * (max(len(cells) for _, cells in top) - len(header))
    return grid.table_of_cells(header, top[at][0], chain(top[at + 1 :], rows))


def _rows(sheet: Any) -> Iterator[grid.Cells]:
    sheet.reset_dimensions()  # some programs record a wrong size, which would hide rows
    for number, row in enumerate(sheet.iter_rows(), 1):
        cells = [_shown(cell) for cell in row]
        if grid.is_filled(cells):
            yield number, cells


def _shown(cell: Any) -> str:
    value = cell.value
    if value is None:
        return ""
    if isinstance(value, str):
        return _ESCAPED_CHARACTER.sub(lambda escape: chr(int(escape[1], 16)), value)
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, datetime):
        return value.date().isoformat() if value.time() == time() else value.isoformat(" ")
    if isinstance(value, int | float) and value == int(value):
        is_padded = set(cell.number_format) == {"0"}  # a postcode shown as 01234
        return str(int(value)).zfill(len(cell.number_format) if is_padded else 0)
    return f"{value:.15g}" if isinstance(value, float) else str(value)
