"""CSV that is safe to open in a spreadsheet."""

import csv
import re
from collections.abc import Iterable, Sequence
from datetime import date
from typing import Any, Protocol

import msgspec

_ENCODER = msgspec.json.Encoder(enc_hook=str, decimal_format="number")
_FORMULA = re.compile(r"\s*[=+\-@＝＋－＠]|[\t\r]")
_NUMBER = re.compile(r"[+-]?\d+(\.\d+)?([eE][+-]?\d+)?")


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


def _inert(value: Any) -> str:
    """An apostrophe in front makes a spreadsheet show a formula instead of running it."""
    cell = as_cell(value)
    return f"'{cell}" if _FORMULA.match(cell) and not _NUMBER.fullmatch(cell) else cell


class _Lines:
    def __init__(self, file: Writable, newline: str) -> None:
        self._file, self._newline = file, newline

    def write(self, line: str) -> None:
        self._file.write(line[:-2] + self._newline)
