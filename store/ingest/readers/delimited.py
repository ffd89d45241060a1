"""CSV and TSV."""

import csv
import io
import re
from collections import deque
from collections.abc import Iterator
from itertools import chain, islice
from typing import IO

from clevercsv.consistency import ConsistencyDetector
from clevercsv.dialect import SimpleDialect

from store.ingest.options import LONGEST_TEXT, IngestOptions
from store.ingest.readers import grid
from store.ingest.readers.decoding import UNDECODABLE, UNDECODABLE_REASON
from store.ingest.readers.lines import bounded_lines
from store.ingest.readers.table import Reject, Table, reject

_DELIMITERS = ",;\t|"
_ONE_COLUMN = "\udfff"  # a character that no decoded text contains
_SAMPLE_CHARACTERS = 20_000
_EXCEL_HINT = re.compile(r"sep=(.)\s*")


def read_delimited(text: IO[str], options: IngestOptions) -> Table:
    csv.field_size_limit(max(csv.field_size_limit(), LONGEST_TEXT))
    delimiter = _delimiter(text.read(_SAMPLE_CHARACTERS))
    text.seek(0)
    top = list(islice(_Rows(text, delimiter), grid.ROWS_TO_FIND_HEADER))
    readable = [row for row in top if not isinstance(row, Reject)]
    if not readable:
        return Table([], iter(top))  # type: ignore[arg-type]
    line, header = readable[grid.header_position([cells for _, cells in readable], options)]
    text.seek(0)
    # Under a lone header, commas belong to the text.
    rows = _Rows(
        text, delimiter if len(header) > 1 else _ONE_COLUMN, header_line=line, header=header
    )
    return grid.table_of_cells(header, rows)


def _delimiter(sample: str) -> str:
    if hint := _EXCEL_HINT.fullmatch(sample.partition("\n")[0]):
        return hint[1]
    dialects = [SimpleDialect(delimiter, '"', "") for delimiter in _DELIMITERS]
    scores = ConsistencyDetector(skip=False).compute_consistency_scores(sample, dialects)
    return str(max(dialects, key=lambda dialect: scores[dialect].Q or 0).delimiter)


class _Rows:
    """Rows with their lines. After a broken quote, reading resumes on the very next line."""

    def __init__(
        self, text: IO[str], delimiter: str, header_line: int = 0, header: list[str] | None = None
    ) -> None:
        self._lines = islice(enumerate(bounded_lines(text), 1), header_line - bool(header), None)
        self._delimiter, self._header = delimiter, header
        self._again: deque[tuple[int, str]] = deque()
        self._taken: list[tuple[int, str]] = []

    def _feed(self) -> Iterator[str]:
        while line := self._again.popleft() if self._again else next(self._lines, None):
            self._taken.append(line)
            yield line[1]

    def __iter__(self) -> Iterator[grid.Cells | Reject]:
        is_recovering = False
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
            if UNDECODABLE.search(raw):
                yield reject(number, UNDECODABLE_REASON, raw)
            elif (
                self._header
                and len(cells) < len(self._header)
                and (is_recovering or len(cells) == 1)
            ):
                yield reject(
                    number, f"has {len(cells)} of the header's {len(self._header)} cells", raw
                )
            else:
                is_recovering = False
                yield number, cells

    def _parse(self) -> list[str]:
        feed = self._feed()
        first = next(feed)
        try:
            cells = next(csv.reader(chain([first], feed), delimiter=self._delimiter, strict=True))
        except csv.Error:
            # Unquoted exports have cells such as `"Best" shop ever`, whose quotes are text.
            cells = first.rstrip("\r\n").split(self._delimiter)
            is_whole = len(self._taken) == 1 and len(cells) == len(self._header or cells)
            if (
                is_whole
                and all(cell.count('"') % 2 == 0 for cell in cells)
                and len(first) < LONGEST_TEXT
            ):
                return cells
            raise
        if len(self._taken) > 1 and self._swallowed_rows(cells):
            raise csv.Error
        return cells

    def _swallowed_rows(self, cells: list[str]) -> bool:
        """Whether a cell's later lines are rows, because a stray quote closed an unclosed one."""
        key = re.sub(r"\d+", "0", cells[0])
        if not self._header or len(self._header) < 2 or "0" not in key:
            return False
        later = "".join(line for _, line in self._taken[1:]).replace('"', "")
        rows = list(
            filter(None, csv.reader(io.StringIO(later, newline=""), delimiter=self._delimiter))
        )
        return bool(rows) and all(
            len(row) == len(self._header) and re.sub(r"\d+", "0", row[0]) == key for row in rows
        )
