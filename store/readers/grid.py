"""Finds the header of a CSV file or a sheet, and names the cells below it."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice, zip_longest

from store.readers.column_names import role_of
from store.readers.options import IngestOptions
from store.readers.table import Record, Reject, Table, reject

ROWS_TO_FIND_HEADER = 40
_QUALTRICS_ZONE = re.compile(r'"timeZone":"([^"]+)"')
# A row's line number and its cells.
Cells = tuple[int, list[str]]


def is_filled(cells: Sequence[str]) -> bool:
    return any(cell.strip() for cell in cells)


def header_position(rows: Sequence[Sequence[str]], options: IngestOptions) -> int:
    """Returns the index of the header in `rows`, which must have no blank row.

    Exports put titles and notes above the header. A cell that reads "Question" may as well be data, so a
    column name alone is never a reason to skip a full row.
    """
    if options.no_header:
        return 0
    filled = [sum(bool(cell.strip()) for cell in row) for row in rows]
    has_text = [any(role_of(cell, options) == "text" for cell in row) for row in rows]
    usual_filled = Counter(reversed(filled)).most_common(1)[0][0]
    first_full = next(index for index in range(len(rows)) if filled[index] >= usual_filled)
    if has_text[first_full]:
        return first_full
    is_grid = len({len(row) for row in rows[first_full:]}) == 1 and usual_filled > 2
    for index in filter(has_text.__getitem__, range(len(rows))):
        has_key = any(role_of(cell, options) in ("id", "date") for cell in rows[index])
        # Above the first full row: a header with a blank cell, or a lone one over texts with commas.
        is_narrow_header = index < first_full and (
            filled[index] >= max(2, usual_filled - 1)
            or not is_grid
            or list(rows[index]) == ["text"]
        )
        if options.text or has_key or is_narrow_header:
            return index
    above = first_full - 1
    has_blank_corner = (
        above >= 0 and not rows[above][0].strip() and filled[above] == usual_filled - 1
    )
    return above if has_blank_corner else first_full


def column_names(header: Sequence[str]) -> list[str]:
    """Returns a distinct name for each header cell. Blank and repeated ones are numbered."""
    names: dict[str, None] = {}
    for number, cell in enumerate(header, 1):
        base = name = " ".join(cell.split()) or f"column {number}"
        repeat = 1
        while name in names:
            repeat += 1
            name = f"{base} ({repeat})"
        names[name] = None
    return list(names)


def table_of_cells(
    header: list[str],
    line: int,
    rows: Iterable[Cells | Reject],
    options: IngestOptions,
    *,
    has_title: bool,
) -> Table:
    if options.no_header:
        rows, header = (
            chain([(line, header)], rows),
            [str(number + 1) for number in range(len(header))],
        )
    rest = iter(rows)
    top = list(islice(rest, 2))
    extra, zones = _extra_header_rows(header, top)
    rows = chain(top[extra:], rest)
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
            elif cells != header or options.no_header:  # joined exports repeat it
                values = dict(zip_longest(names, cells[: len(names)], fillvalue=""))
                for name in unnamed:
                    if not values[name]:
                        del values[name]
                yield Record(line, values)

    notes = [f"took line {line} as the header, and left out what is above it"] if has_title else []
    notes += [f"left out {extra} more header row{'s' if extra > 1 else ''}"] if extra else []
    columns = [name for name in names if name not in unnamed] or names
    return Table(
        columns,
        records(),
        has_header=not options.no_header,
        note="; ".join(notes) or None,
        time_zones=dict(zip(names, zones, strict=False)),
    )


def _extra_header_rows(
    header: Sequence[str], top: list[Cells | Reject]
) -> tuple[int, list[str | None]]:
    """Returns how many extra header rows a survey tool has added, and the time zone that each column states."""
    first, second = (
        [] if isinstance(row, Reject) else row[1] for row in [*top, (0, []), (0, [])][:2]
    )
    for count, cells in enumerate((first, second), 1):
        if cells and cells[0].startswith('{"ImportId"'):  # Qualtrics
            return count, [zone and zone[1] for zone in map(_QUALTRICS_ZONE.search, cells)]
    # Without that row, Qualtrics still spells out names such as "StartDate" as "Start Date".
    respelled = sum(
        name != cell and name.lower() == cell.replace(" ", "").lower()
        for name, cell in zip(header, first, strict=False)
    )
    is_surveymonkey = (
        bool(first)
        and not first[0].strip()
        and not {"Response", "Open-Ended Response"}.isdisjoint(first)
    )
    return int(respelled >= 2 or is_surveymonkey), []
