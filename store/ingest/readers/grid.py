"""Finds the header of a CSV file or a sheet, and names the cells below it."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import zip_longest

from store.ingest.columns import is_column_name
from store.ingest.options import IngestOptions
from store.ingest.readers.table import Record, Reject, Table, reject

ROWS_TO_FIND_HEADER = 40
Cells = tuple[int, list[str]]


def is_filled(cells: Sequence[str]) -> bool:
    return any(cell.strip() for cell in cells)


def header_position(rows: Sequence[Sequence[str]], options: IngestOptions) -> int:
    """Exports put titles and notes above the header. `rows` has no blank row."""
    filled = [sum(bool(cell.strip()) for cell in row) for row in rows]
    named = [sum(is_column_name(cell, options) for cell in row) for row in rows]
    usual = Counter(reversed(filled)).most_common(1)[0][0]
    wide = [at for at in range(len(rows)) if filled[at] >= max(2, usual / 2)]
    with_names = [at for at in wide if named[at]]
    if with_names:
        # A note such as "Date,2026-01-31" has a known name too, but is narrower than the header.
        first = with_names[0]
        better = (
            at for at in with_names if filled[at] >= filled[first] and named[at] > named[first]
        )
        return next(better, first)
    lone_name = next((at for at in range(min(5, len(rows))) if named[at]), None)
    if lone_name is not None:
        return lone_name
    return next(at for at in range(len(rows)) if filled[at] >= usual)


def column_names(header: Sequence[str]) -> list[str]:
    names: dict[str, None] = {}
    for place, cell in enumerate(header, 1):
        base = name = " ".join(cell.split()) or f"column {place}"
        repeat = 1
        while name in names:
            repeat += 1
            name = f"{base} ({repeat})"
        names[name] = None
    return list(names)


def table_of_cells(header: Sequence[str], rows: Iterable[Cells | Reject]) -> Table:
    names = column_names(header)
    unnamed = [name for name, cell in zip(names, header, strict=True) if not cell.strip()]

    def records() -> Iterator[Record | Reject]:
        for row in rows:
            if isinstance(row, Reject):
                yield row
                continue
            line, cells = row
            if is_filled(cells[len(names) :]):
                reason = (
                    f"has {len(cells)} cells, but the header has {len(names)} (unquoted delimiter?)"
                )
                yield reject(line, reason, ",".join(cells))
            elif cells != header:  # joined exports repeat it
                values = dict(zip_longest(names, cells[: len(names)], fillvalue=""))
                for name in unnamed:
                    if not values[name]:
                        del values[name]
                yield Record(line, values)

    return Table([name for name in names if name not in unnamed] or names, records())
