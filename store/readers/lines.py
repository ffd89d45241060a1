"""Reads plain text, with a document per line."""

from collections.abc import Iterator
from typing import IO

from store.readers.decoding import UNDECODABLE, UNDECODABLE_REASON
from store.readers.options import LONGEST_TEXT
from store.readers.table import Record, Reject, Table, reject

LONGEST_LINE = 8 * LONGEST_TEXT  # characters; a JSON escape takes up to six for one


def bounded_lines(text: IO[str], limit: int = LONGEST_LINE) -> Iterator[str]:
    """Yields lines cut to `limit` characters, so that an endless line is never held in memory.

    Every reader rejects a line of that length.
    """
    while line := text.readline(limit):
        rest = line
        while len(rest) == limit and not rest.endswith(("\n", "\r")):
            rest = text.readline(limit)
        yield line


def numbered_lines(text: IO[str]) -> Iterator[tuple[int, str] | Reject]:
    for number, line in enumerate(bounded_lines(text), 1):
        # Commas are limited too, because each item of a JSON line would become a Python object.
        if len(line) == LONGEST_LINE or (
            len(line) > LONGEST_TEXT and line.count(",") > LONGEST_TEXT // 2
        ):
            yield reject(number, f"is over the limit of {LONGEST_TEXT:,} characters", line)
        elif not line.isascii() and UNDECODABLE.search(line):
            yield reject(number, UNDECODABLE_REASON, line)
        elif not line.isspace():
            yield number, line.rstrip("\r\n")


def read_lines(text: IO[str]) -> Table:
    records = (
        line if isinstance(line, Reject) else Record(line[0], {"text": line[1]})
        for line in numbered_lines(text)
    )
    return Table(["text"], records)
