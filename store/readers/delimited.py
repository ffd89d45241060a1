"""Reads CSV and TSV. Rows are parsed by RFC 4180, and only a row that breaks it is parsed again leniently."""

import csv
import re
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice
from typing import IO

from store.readers import grid
from store.readers.column_names import role_of
from store.readers.decoding import UNDECODABLE, UNDECODABLE_REASON
from store.readers.lines import bounded_lines
from store.readers.options import LONGEST_TEXT, MAX_COLUMNS, IngestOptions
from store.readers.table import Reject, Table, reject

_DELIMITERS = ",;\t|"
_ONE_COLUMN = "\udfff"  # a delimiter that no decoded text contains
_SAMPLE_CHARACTERS = 20_000  # clevercsv scores these in a few milliseconds
_EXCEL_HINT = re.compile(r"sep=(.)\s*")
_BACKSLASHED = re.compile(r'\\(["\\])')
_LONGEST_ROW = 2 * LONGEST_TEXT  # characters: a text and its metadata
_WIDTH_BEFORE_HEADER = 100  # columns to assume until the header has been read


@dataclass(frozen=True)
class _Layout:
    delimiter: str
    first_line: int = 1
    width: int = 0
    # As in "id, text", where the header too has a space after each delimiter.
    is_spaced: bool = False
    # Whether short rows are normal, as some programs leave out empty cells at the end. Otherwise a short row
    # is rejected as broken.
    is_ragged: bool = True
    # Quotes are escaped as \", as MySQL and Spark write them.
    has_backslashes: bool = False


def read_delimited(text: IO[str], options: IngestOptions) -> Table:
    csv.field_size_limit(max(csv.field_size_limit(), LONGEST_TEXT))
    sample = text.read(_SAMPLE_CHARACTERS)
    hint = _EXCEL_HINT.fullmatch(sample.partition("\n")[0])
    layout = _Layout(hint[1], first_line=2) if hint else _Layout(_delimiter(text, sample))
    layout = _with_escapes(text, layout)
    top = list(islice(_Rows(text, layout), grid.ROWS_TO_FIND_HEADER))
    readable = [row for row in top if not isinstance(row, Reject)]
    if not readable:
        return Table([], (row for row in top if isinstance(row, Reject)))
    header_index = grid.header_position([cells for _, cells in readable], options)
    (line, header), below = readable[header_index], readable[header_index + 1 :]
    layout = replace(
        layout,
        # If there is only one column, commas are part of the text.
        delimiter=layout.delimiter if len(header) > 1 else _ONE_COLUMN,
        first_line=line,
        width=len(header),
        is_spaced=len(header) > 1 and all(cell.startswith(" ") for cell in header[1:]),
        is_ragged=5 * sum(len(cells) < len(header) for _, cells in below) > len(below),
    )
    rows = iter(_Rows(text, layout))
    reread = next(rows)
    table = grid.table_of_cells(
        header if isinstance(reread, Reject) else reread[1],
        line,
        rows,
        options,
        has_title=header_index > 0,
    )
    if len(header) == 1 and table.has_header and role_of(header[0], options) != "text":
        table.note = f"took line {line} as a header; if it is a document, give --no-header"
    return table


def _delimiter(text: IO[str], sample: str) -> str:
    """Returns a delimiter with which the first rows form a valid table, or else the most consistent one."""
    for delimiter in _DELIMITERS:
        rows = list(islice(_Rows(text, _Layout(delimiter)), grid.ROWS_TO_FIND_HEADER))
        widths = {0 if isinstance(row, Reject) else len(row[1]) for row in rows}
        header_counts = (sample.partition("\n")[0].count(other) for other in _DELIMITERS)
        if len(widths) == 1 and min(widths) > max(1, *header_counts):
            return delimiter
    from clevercsv.consistency import ConsistencyDetector
    from clevercsv.dialect import SimpleDialect

    dialects = [SimpleDialect(delimiter, '"', "") for delimiter in _DELIMITERS]
    scores = ConsistencyDetector(skip=False).compute_consistency_scores(
        sample.replace("\0", " "), dialects
    )
    return str(max(dialects, key=lambda dialect: scores[dialect].Q or 0).delimiter)


def _with_escapes(text: IO[str], layout: _Layout) -> _Layout:
    """Returns the layout, with `has_backslashes` set if that gives fewer invalid rows."""
    text.seek(0)
    if not any('\\"' in block for block in iter(lambda: text.read(1 << 20), "")):
        return layout

    def invalid_rows(candidate: _Layout) -> int:
        rows = _Rows(text, candidate)
        deque(rows, maxlen=0)
        return rows.invalid

    return min(layout, replace(layout, has_backslashes=True), key=invalid_rows)


class _Rows:
    """Iterates over rows with their line numbers. After an unclosed quote, reading resumes on the next line."""

    def __init__(self, text: IO[str], layout: _Layout) -> None:
        text.seek(0)
        self._lines = islice(
            enumerate(bounded_lines(text, _LONGEST_ROW), 1), layout.first_line - 1, None
        )
        self._layout = layout
        self._lines_to_retry: deque[tuple[int, str]] = deque()
        self._row_lines: list[tuple[int, str]] = []
        self.invalid = 0

    def __iter__(self) -> Iterator[grid.Cells | Reject]:
        width, is_recovering = self._layout.width, False
        while True:
            self._row_lines = []
            try:
                cells = self._parse()
            except StopIteration:
                return
            except ValueError as error:
                self._lines_to_retry.extendleft(reversed(self._row_lines[1:]))
                is_recovering = True
                yield reject(self._row_lines[0][0], str(error), self._row_lines[0][1])
                continue
            number, raw = self._row_lines[0][0], "".join(line for _, line in self._row_lines)
            if not grid.is_filled(cells):
                continue
            is_cut_off = not raw.endswith(("\n", "\r"))
            may_be_short = (
                self._layout.is_ragged and len(cells) > 1 and not (is_recovering or is_cut_off)
            )
            if UNDECODABLE.search(raw):
                yield reject(number, UNDECODABLE_REASON, raw)
            elif width and len(cells) < width and not may_be_short:
                yield reject(number, f"has {len(cells)} of the header's {width} cells", raw)
            else:
                is_recovering = False
                yield number, cells

    def _feed(self) -> Iterator[str]:
        """Yields lines to the CSV parser, and records them in `_row_lines`."""
        # A cell has at most two enclosing quotes. If more lines than that have a quote, they are separate
        # rows, and scanning further is pointless.
        quote_budget, length = 2 * (self._layout.width or _WIDTH_BEFORE_HEADER), 0
        while quote_budget >= 0 and (
            numbered := self._lines_to_retry.popleft()
            if self._lines_to_retry
            else next(self._lines, None)
        ):
            self._row_lines.append(numbered)
            line = numbered[1]
            length += len(line)
            if length >= _LONGEST_ROW:
                raise csv.Error("limit")
            if self._layout.has_backslashes:
                line = _BACKSLASHED.sub(lambda escape: escape[1].replace('"', '""'), line)
            yield line
            if '"' in line.replace('""', ""):
                quote_budget -= 1

    def _parse(self) -> list[str]:
        """Returns the next row's cells, or raises ValueError with the reason to reject the row."""
        layout = self._layout
        try:
            cells = next(
                csv.reader(
                    self._feed(),
                    delimiter=layout.delimiter,
                    skipinitialspace=layout.is_spaced,
                    strict=True,
                )
            )
        except csv.Error as error:
            self.invalid += 1
            if "limit" in str(error) and len(self._row_lines) == 1:
                raise ValueError(f"is over the limit of {LONGEST_TEXT:,} characters") from None
            # Unquoted exports have cells such as `"Best" shop ever`, whose quotes are text.
            cells = self._row_lines[0][1].rstrip("\r\n").split(layout.delimiter)
            is_whole = len(self._row_lines) == 1 and layout.width in (0, len(cells))
            if not is_whole or any(cell.count('"') % 2 for cell in cells):
                raise ValueError("has a quote that is never closed") from None
        if len(cells) > MAX_COLUMNS:
            raise ValueError(f"is over the limit of {MAX_COLUMNS:,} columns")
        return cells
