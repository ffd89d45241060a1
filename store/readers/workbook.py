"""Reads workbooks. Cells become the text that the same sheet saved as CSV would have."""

import re
import warnings
from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime, time
from itertools import chain, islice
from typing import IO, Any
from zipfile import BadZipFile, ZipFile, is_zipfile

from store.errors import SheetNeeded
from store.progress import Progress
from store.readers import grid
from store.readers.column_names import role_of
from store.readers.guessing import sample_columns
from store.readers.office import refuse_huge_elements
from store.readers.options import IngestOptions
from store.readers.table import Record, Table

_ESCAPED_CHARACTER = re.compile("_x(00[01][0-9A-F])_")
_ROWS_COMPARED = 1000  # of each sheet
_PERCENT = re.compile(r"[#,0]+(?:\.(0+))?\s?%")
# By title: whether the sheet is visible, and its rows, which are read only when asked for.
Sheets = Mapping[str, tuple[bool, Iterable[list[str]]]]


def read_workbook(sheets: Sheets, name: str, options: IngestOptions, progress: Progress) -> Table:
    visible = [title for title, (is_visible, _) in sheets.items() if is_visible]
    tables = {
        title: table
        for title, (_, rows) in sheets.items()
        if title in ([options.sheet] if options.sheet else visible)
        and (table := _table(rows, options))
    }
    candidates = _with_documents(tables, options)
    if len(candidates) != 1 and (candidates or options.sheet):
        raise SheetNeeded(name, list(candidates or sheets), visible)
    for title, table in candidates.items():
        if len(tables) > 1:
            progress.message(f"{name}: reading only the sheet '{title}' (choose with --sheet).")
        table.sheet, table.sheets = title, visible
        return table
    return Table([], iter(()))


def _with_documents(tables: dict[str, Table], options: IngestOptions) -> dict[str, Table]:
    """The sheets with a column that is named as a text, and any that has more rows of free text than those."""
    rows = {
        title: [record for record in table.peek(_ROWS_COMPARED) if isinstance(record, Record)]
        for title, table in tables.items()
    }
    named = [
        title
        for title, table in tables.items()
        if any(role_of(column, options) == "text" for column in table.columns)
    ]
    most_rows = max((len(rows[title]) for title in named), default=0)
    return {
        title: table
        for title, table in tables.items()
        if title in named
        or (
            not options.text
            and len(rows[title]) > most_rows
            and any(column.is_free_text for column in sample_columns(table.columns, rows[title]))
        )
    } or tables


def _table(sheet: Iterable[list[str]], options: IngestOptions) -> Table | None:
    rows = ((number, cells) for number, cells in enumerate(sheet, 1) if grid.is_filled(cells))
    top = list(islice(rows, grid.ROWS_TO_FIND_HEADER))
    if not top:
        return None
    header_index = grid.header_position([cells for _, cells in top], options)
    header = top[header_index][1]
    header += [""] * (max(len(cells) for _, cells in top) - len(header))
    return grid.table_of_cells(
        header,
        top[header_index][0],
        chain(top[header_index + 1 :], rows),
        options,
        has_title=header_index > 0,
    )


def xlsx_sheets(file: IO[bytes]) -> Sheets:
    """Opens an xlsx workbook with openpyxl, because calamine gives neither number formats nor formulas."""
    from openpyxl import load_workbook

    warnings.filterwarnings("ignore", module="openpyxl")  # about styles and extensions
    try:
        refuse_huge_elements(ZipFile(file))
        sheets = load_workbook(file, read_only=True, data_only=True).worksheets
    except (BadZipFile, KeyError) as error:
        raise ValueError("it is not an xlsx workbook, or it has a password") from error
    return {sheet.title: (sheet.sheet_state == "visible", _xlsx_rows(sheet)) for sheet in sheets}


def _xlsx_rows(sheet: Any) -> Iterator[list[str]]:
    """Yields a sheet's rows from openpyxl's internal parser, since its public API pads rows to the last empty cell."""
    from openpyxl.cell.read_only import ReadOnlyCell
    from openpyxl.worksheet._reader import FORMULA_TAG, WorkSheetParser

    book, previous = sheet.parent, 0
    with sheet._get_source() as xml:
        parser = WorkSheetParser(
            xml,
            sheet._shared_strings,
            True,
            book.epoch,
            book._date_formats,
            book._timedelta_formats,
        )
        parse_cell = parser.parse_cell

        def with_formula(element: Any) -> Any:
            # Some programs write any text that starts with "=" as a formula with no value, so use its source.
            cell, formula = parse_cell(element), element.find(FORMULA_TAG)
            if cell["value"] is None and formula is not None and cell["data_type"] != "str":
                cell["value"] = (
                    parser.parse_formula(element)
                    if formula.get("t") == "shared"
                    else f"={formula.text or ''}"
                )
            return cell

        parser.parse_cell = with_formula
        for number, cells in parser.parse():
            yield from [[]] * (number - previous - 1)
            previous = number
            filled = {
                cell["column"]: ReadOnlyCell(sheet, **cell)
                for cell in cells
                if cell["value"] not in (None, "")
            }
            yield [
                _shown(cell.value, cell.number_format) if (cell := filled.get(column)) else ""
                for column in range(1, max(filled, default=0) + 1)
            ]


def calamine_sheets(file: IO[bytes]) -> Sheets:
    """Opens an xls or ods workbook."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    def rows(title: str) -> Iterator[list[str]]:
        for cells in book.get_sheet_by_name(title, load_merged_cells=False).iter_rows():
            yield list(map(_shown, cells))

    if is_zipfile(file):
        refuse_huge_elements(ZipFile(file))
    file.seek(0)
    try:
        book = CalamineWorkbook.from_filelike(file)
    except CalamineError as error:
        raise ValueError("it is not a workbook, or it has a password") from error
    return {
        sheet.name: (sheet.visible == SheetVisibleEnum.Visible, rows(sheet.name))
        for sheet in book.sheets_metadata
    }


def html_sheets(markup: str) -> Sheets:
    """Returns each HTML table as a sheet. Jira and many other web applications export HTML under the name .xls."""
    from selectolax.lexbor import LexborHTMLParser

    page = LexborHTMLParser(markup)
    for line_break in page.css("br"):
        line_break.replace_with("\n")
    return {
        f"table {number}": (
            True,
            [
                [cell.text().strip() for cell in row.iter()]
                for part in table.iter()
                for row in part.iter()
                if row.tag == "tr"
            ],
        )
        for number, table in enumerate(page.css("table"), 1)
    }


def _shown(value: Any, number_format: str = "General") -> str:
    """Returns a cell's value as the text that a spreadsheet shows for it."""
    if isinstance(value, str):
        return _ESCAPED_CHARACTER.sub(lambda escape: chr(int(escape[1], 16)), value)
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, datetime):
        return value.date().isoformat() if value.time() == time() else value.isoformat(" ")
    if not isinstance(value, int | float):
        return str(value)
    if percent := _PERCENT.match(number_format):
        return f"{value:.{len(percent[1] or '')}%}"
    if value == int(value):
        is_padded = set(number_format) == {"0"}  # a postcode shown as 01234
        return str(int(value)).zfill(len(number_format) if is_padded else 0)
    return f"{value:.15g}"
