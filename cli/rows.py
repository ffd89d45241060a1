"""Prints rows as a table, JSON, JSON Lines or CSV."""

import sys
from collections.abc import Iterable, Sequence
from dataclasses import fields
from enum import StrEnum
from itertools import accumulate, chain, islice
from typing import Any

from rich.cells import cell_len
from rich.table import Table
from rich.text import Text

from store.support.terminal import inert

from .terminal import console, note, one_line

_TABLE_ROWS = 200
_MIN_COLUMN_WIDTH = 12


class Format(StrEnum):
    table = "table"
    json = "json"
    jsonl = "jsonl"
    csv = "csv"


class _Output:
    def __init__(self) -> None:
        self._is_terminal = sys.stdout.isatty()

    def write(self, text: str) -> None:
        sys.stdout.write(inert(text) if self._is_terminal else text)


def print_rows(format: Format, columns: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    from store.support.spreadsheet import to_json, write_csv

    rest = iter(rows)
    # The first row is fetched now, so that a failing query raises before anything is printed.
    rows = chain(list(islice(rest, 1)), rest)
    output = _Output()
    if format is Format.table:
        print_table(columns, rows)
    elif format is Format.csv:
        write_csv(output, columns, rows, newline="\n")
    else:
        objects = (to_json(dict(zip(columns, row, strict=True))) for row in rows)
        if format is Format.jsonl:
            pieces: Iterable[str] = (f"{line}\n" for line in objects)
        else:
            pieces = chain(
                "[", (f",\n {line}" if n else line for n, line in enumerate(objects)), ["]\n"]
            )
        for piece in pieces:
            output.write(piece)


def print_records(format: Format, kind: Any, records: Iterable[Any]) -> None:
    """Prints instances of the dataclass `kind`, with a column for each field."""
    names = [field.name for field in fields(kind)]
    print_rows(format, names, ([getattr(record, name) for name in names] for record in records))


def print_table(
    columns: Sequence[str],
    rows: Iterable[Sequence[Any]],
    *,
    header: bool = True,
    is_summary: bool = False,
    max_rows: int | None = _TABLE_ROWS,
) -> None:
    """Prints a table, with notes on omitted rows and columns. Cut values get a note unless `is_summary`."""
    rest = iter(rows)
    values = list(islice(rest, max_rows))
    cells = [[_cell(value) for value in row] for row in values]
    titles = [Text(one_line(column) if header else "") for column in columns]
    natural = [
        max(cell_len(cell.plain) for cell in column) for column in zip(titles, *cells, strict=True)
    ]
    is_number = [any(_is_number(row[index]) for row in values) for index in range(len(columns))]
    terminal = console()
    widths = _fit_widths(natural, is_number, terminal.width - 2 * (len(columns) - 1))
    fitting = max(
        1, sum(end - 2 <= terminal.width for end in accumulate(width + 2 for width in widths))
    )
    table = Table(box=None, pad_edge=False, header_style="bold", show_header=header)
    for title, width, right in zip(titles[:fitting], widths, is_number, strict=False):
        table.add_column(title, width=width, no_wrap=True, justify="right" if right else "left")
    for row in cells:
        table.add_row(*row[:fitting])
    with terminal.capture() as captured:
        terminal.print(table)
    sys.stdout.write("".join(line.rstrip(" ") + "\n" for line in captured.get().splitlines()))
    if fitting < len(columns):
        note(f"No room for: {', '.join(columns[fitting:])}. --format csv prints all.", "dim")
    if more := sum(1 for _ in rest):
        note(f"{more:,} more rows are not shown. --format csv prints all.", "dim")
    elif widths != natural and not is_summary:
        note("Long values are cut at … here. --format csv prints them whole.", "dim")


def _is_number(value: Any) -> bool:
    return hasattr(value, "as_integer_ratio") and not isinstance(value, bool)


def _cell(value: Any) -> Text:
    from store.support.spreadsheet import as_cell

    if isinstance(value, Text):
        return value
    if isinstance(value, float):
        return Text(f"{value:.3f}" if abs(value) >= 0.001 or not value else f"{value:.2g}")
    if isinstance(value, list) and all(isinstance(item, str) for item in value):
        value = ", ".join(value)
    return Text(one_line(as_cell(value)[:2000]))


def _fit_widths(natural: list[int], is_number: list[bool], available: int) -> list[int]:
    """Narrows the widest columns until all fit. Columns of numbers keep their width."""
    for max_width in range(min(available, max(natural, default=0)), _MIN_COLUMN_WIDTH, -1):
        widths = [
            width if fixed else min(width, max_width)
            for width, fixed in zip(natural, is_number, strict=True)
        ]
        if sum(widths) <= available:
            return widths
    return [
        width if fixed else min(width, _MIN_COLUMN_WIDTH)
        for width, fixed in zip(natural, is_number, strict=True)
    ]


def bar(value: float, maximum: float, width: int = 20) -> Text:
    eighths = max(1, round(8 * width * value / maximum)) if value else 0
    return Text("█" * (eighths // 8) + " ▏▎▍▌▋▊▉"[eighths % 8].strip(), "blue")
