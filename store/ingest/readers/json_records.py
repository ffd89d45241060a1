"""JSON Lines and JSON arrays."""

import json
import re
from collections.abc import Iterator
from typing import IO, Any

from store.errors import StoreError
from store.ingest.columns import is_text_name
from store.ingest.options import DEEPEST_NESTING, IngestOptions
from store.ingest.readers.decoding import UNDECODABLE
from store.ingest.readers.lines import LONGEST_LINE, numbered_lines
from store.ingest.readers.table import Reject, Table, reject, table_of_objects
from store.ingest.values import Number

_DECODER = json.JSONDecoder(parse_float=Number, strict=False)
_BETWEEN_ITEMS = re.compile(r"[\s,]*")
_CHUNK = 1 << 20
_TOO_DEEP = f"nested more than {DEEPEST_NESTING} deep"


def read_json(text: IO[str], name: str, options: IngestOptions, *, by_line: bool) -> Table:
    """Goes by the content, since either kind is saved under either extension."""
    start = text.read(_CHUNK).lstrip()
    text.seek(0)
    first, _, rest = (part.strip() for part in start.partition("\n"))
    is_one_of_many = first.endswith(("}", "]", '"')) and rest[:1] in ("{", "[", '"') and bool(rest)
    if start.startswith("[") and not (by_line and is_one_of_many):
        return table_of_objects(enumerate(_values(text, name, in_array=True), 1))
    if first == "{" or not (by_line or is_one_of_many):
        values = _values(text, name, in_array=False)
        return table_of_objects(enumerate(_unwrapped(values, options), 1))
    return table_of_objects(_line_objects(text))


def _line_objects(text: IO[str]) -> Iterator[tuple[int, Any] | Reject]:
    for line in numbered_lines(text):
        if isinstance(line, Reject):
            yield line
            continue
        number, raw = line
        try:
            yield number, _DECODER.decode(raw.lstrip("\ufeff"))
        except RecursionError:
            yield reject(number, _TOO_DEEP, raw)
        except ValueError as error:
            yield reject(number, f"is not valid JSON: {str(error).partition(': line')[0]}", raw)


def _unwrapped(values: Iterator[Any], options: IngestOptions) -> Iterator[Any]:
    """APIs wrap their records: {"tickets": [...], "next_page": null}."""
    for value in values:
        fields = value if isinstance(value, dict) else {}
        lists = [v for v in fields.values() if isinstance(v, list) and v and isinstance(v[0], dict)]
        has_text = any(isinstance(v, str) and is_text_name(k, options) for k, v in fields.items())
        yield from lists[0] if len(lists) == 1 and not has_text else [value]


def _values(text: IO[str], name: str, *, in_array: bool) -> Iterator[Any]:
    """One value at a time. Unlike with lines, there is no way to go on after an error."""

    def unreadable(reason: str, position: int) -> StoreError:
        line = lines_before + buffer.count("\n", 0, position) + 1
        return StoreError(f"{name} cannot be read at line {line}: {reason}. Nothing was stored.")

    buffer, lines_before = text.read(_CHUNK), 0
    at = buffer.index("[") + 1 if in_array else 0
    while True:
        at = _BETWEEN_ITEMS.match(buffer, at).end()  # type: ignore[union-attr]
        if in_array and buffer.startswith("]", at):
            if (buffer[at + 1 :] + text.read(_CHUNK)).strip():
                raise unreadable("more follows the end of the array", at)
            return
        try:
            value, end = _DECODER.raw_decode(buffer, at)
        except RecursionError:
            raise unreadable(_TOO_DEEP, at) from None
        except ValueError as error:
            if len(buffer) - at > LONGEST_LINE:
                raise unreadable("it is not valid JSON, or one value is over 40 MB", at) from None
            more = text.read(max(_CHUNK, len(buffer) - at))
            if not more and at == len(buffer) and not in_array:
                return
            if not more:
                reason = f"it is not valid JSON ({str(error).partition(': line')[0]})"
                raise unreadable(reason, getattr(error, "pos", at)) from None
            lines_before += buffer.count("\n", 0, at)
            buffer, at = buffer[at:] + more, 0
            continue
        if UNDECODABLE.search(buffer, at, end):
            raise unreadable("its bytes do not fit the encoding (name it with --encoding)", at)
        at = end
        yield value
