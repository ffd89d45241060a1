"""CSV and TSV."""

import csv
import re
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, islice
from typing import IO

from clevercsv.consistency import ConsistencyDetector
from clevercsv.dialect import SimpleDialect

from store.readers import grid
from store.readers.columns import role_of
from store.readers.decoding import UNDECODABLE, UNDECODABLE_REASON
from store.readers.lines import bounded_lines
from store.readers.options import LONGEST_TEXT, IngestOptions
from store.readers.table import Reject, Table, reject

_DELIMITERS = ",;\t|"
_ONE_COLUMN = "\udfff"  # a character that no decoded text contains
_SAMPLE_CHARACTERS = 20_000
_EXCEL_HINT = re.compile(r"sep=(.)\s*")
_WIDTH_BEFORE_HEADER = 100


@dataclass(frozen=True)
class _Layout:
    delimiter: str
    first_line: int = 1
    width: int = 0
    # As in "id, text", where the header too has a space after each delimiter.
    is_spaced: bool = False
    # Some programs leave out empty cells at the end. Elsewhere a short row is a broken one.
    is_ragged: bool = True


def read_delimited(text: IO[str], options: IngestOptions) -> Table:
    csv.field_size_limit(max(csv.field_size_limit(), LONGEST_TEXT))
    delimiter = _delimiter(text.read(_SAMPLE_CHARACTERS))
    text.seek(0)
    top = list(islice(_Rows(text, _Layout(delimiter)), grid.ROWS_TO_FIND_HEADER))
    readable = [row for row in top if not isinstance(row, Reject)]
    if not readable:
        return Table([], (row for row in top if isinstance(row, Reject)))
    at = grid.header_position([cells for _, cells in readable], options)
    (line, header), below = readable[at], readable[at + 1 :]
    layout = _Layout(
        delimiter if len(header) > 1 else _ONE_COLUMN,  # under a lone header, commas are text
        first_line=line,
        width=len(header),
        is_spaced=len(header) > 1 and all(cell.startswith(" ") for cell in header[1:]),
        is_ragged=5 * sum(len(cells) < len(header) for _, cells in below) > len(below),
    )
    text.seek(0)
    rows = iter(_Rows(text, layout))
    reread = next(rows)
    table = grid.table_of_cells(header if isinstance(reread, Reject) else reread[1], line, rows)
    if len(header) == 1 and role_of(header[0], options) != "text":
        table.note = f"took line {line} as a header; if it is a document, use --input-format txt"
    return table


def _delimiter(sample: str) -> str:
    if hint := _EXCEL_HINT.fullmatch(sample.partition("\n")[0]):
        return hint[1]
    dialects = [SimpleDialect(delimiter, '"', "") for delimiter in _DELIMITERS]
    detector = ConsistencyDetector(skip=False)
    scores = detector.compute_consistency_scores(sample.replace("\0", " "), dialects)
    return str(max(dialects, key=lambda dialect: scores[dialect].Q or 0).delimiter)


class _Rows:
    """Rows with their lines. After a broken quote, reading resumes on the very next line."""

    def __init__(self, text: IO[str], layout: _Layout) -> None:
        self._lines = islice(enumerate(bounded_lines(text), 1), layout.first_line - 1, None)
        self._layout = layout
        self._again: deque[tuple[int, str]] = deque()
        self._taken: list[tuple[int, str]] = []

    def __iter__(self) -> Iterator[grid.Cells | Reject]:
        width, is_recovering = self._layout.width, False
        while True:
            self._taken = []
            try:
                cells = self._parse()
            except StopIteration:
                return
            except csv.Error as error:
                number, line = self._taken[0]
                self._again.extendleft(reversed(self._taken[1:]))
                is_recovering = True
                too_long = "limit" in str(error) and len(self._taken) == 1
                reason = f"has a cell of over {LONGEST_TEXT:,} characters"
                yield reject(
                    number, reason if too_long else "has a quote that is never closed", line
                )
                continue
            number, raw = self._taken[0][0], "".join(line for _, line in self._taken)
            if not grid.is_filled(cells):
                continue
            is_cut_off = not raw.endswith(("\n", "\r"))
            may_be_short = (
                self._layout.is_ragged and len(cells) > 1 and not (is_recovering or is_cut_off)
            )
            if UNDECODABLE.search(raw):
                yield reject(number, UNDECODABLE_REASON, raw)
            elif len(cells) < width and not may_be_short:
                yield reject(number, f"has {len(cells)} of the header's {width} cells", raw)
            else:
                is_recovering = False
                yield number, cells

    def _feed(self) -> Iterator[str]:
        # A cell opens and closes once. More such lines than that are rows, and not worth scanning.
        allowed = 2 * (self._layout.width or _WIDTH_BEFORE_HEADER)
        while allowed >= 0 and (
            line := self._again.popleft() if self._again else next(self._lines, None)
        ):
            self._taken.append(line)
            yield line[1]
            allowed -= '"' in line[1].replace('""', "")

    def _parse(self) -> list[str]:
        layout, feed = self._layout, self._feed()
        first = next(feed)
        lines = chain([first], feed)
        try:
            cells = next(
                csv.reader(
                    lines,
                    delimiter=layout.delimiter,
                    skipinitialspace=layout.is_spaced,
                    strict=True,
                )
            )
        except csv.Error:
            # Unquoted exports have cells such as `"Best" shop ever`, whose quotes are text.
            cells = first.rstrip("\r\n").split(layout.delimiter)
            is_whole = len(self._taken) == 1 and layout.width in (0, len(cells))
            if (
                is_whole
                and len(first) < LONGEST_TEXT
                and all(cell.count('"') % 2 == 0 for cell in cells)
            ):
                return cells
            raise
        if len(self._taken) > 1 and layout.width > 1 and self._swallowed_rows(cells):
            raise csv.Error
        return cells

    def _swallowed_rows(self, cells: list[str]) -> bool:
        """Whether a cell's later lines are rows, because a stray quote closed an unclosed one."""
        width, delimiter = self._layout.width, self._layout.delimiter
        later = [line.split(delimiter) for _, line in self._taken[1:] if line.strip()]
        shape = re.sub(r"\d+", "0", cells[0])
        if "0" in shape and len(shape) < 40:
            return bool(later) and all(
                len(row) >= width and re.sub(r"\d+", "0", row[0]) == shape for row in later
            )
        # Prose has a space after its commas, and not the same number of them on every line.
        return len(later) > 1 and all(
            len(row) == width and not any(cell[:1].isspace() for cell in row) for row in later
        )
