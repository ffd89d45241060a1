"""Reads JSON Lines and JSON arrays."""

import json
import re
from collections.abc import Iterator
from itertools import chain, islice
from typing import IO, Any

from store.errors import StoreError
from store.readers.column_names import role_of
from store.readers.conversations import turns_of
from store.readers.decoding import UNDECODABLE
from store.readers.lines import LONGEST_LINE, numbered_lines
from store.readers.options import DEEPEST_NESTING, LONGEST_TEXT, IngestOptions
from store.readers.table import Reject, Table, is_list_of_objects, reject, table_of_objects
from store.readers.values import Number
from store.text.speakers import CUSTOMERS

_DECODER = json.JSONDecoder(parse_float=Number, strict=False)
_BETWEEN_ITEMS = re.compile(r"[\s,]*")
_CHUNK = 1 << 20  # characters read at a time
_TOO_LARGE = "it is not valid JSON, or one value is over the limit of 40 MB or 2,500,000 items"
_TOO_DEEP = f"nested more than {DEEPEST_NESTING} deep"


def read_json(text: IO[str], name: str, options: IngestOptions, *, by_line: bool) -> Table:
    """Reads JSON or JSON Lines. The content decides which, since either is saved under either extension."""
    start = text.read(_CHUNK).lstrip()
    text.seek(0)
    first, _, rest = (part.strip() for part in start.partition("\n"))
    is_one_of_many = first.endswith(("}", "]", '"')) and rest[:1] in ("{", "[", '"') and bool(rest)
    if start.startswith("[") and not (by_line and is_one_of_many):
        return table_of_objects(enumerate(_values(text, name, in_array=True), 1))
    if first == "{" or not (by_line or is_one_of_many):
        return _table_of_values(_values(text, name, in_array=False), name, options)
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


def _table_of_values(values: Iterator[Any], name: str, options: IngestOptions) -> Table:
    """Builds a table from top-level values, or from the list of records that a single object wraps.

    APIs wrap their records like this: {"status": "ok", "data": {"tickets": [...]}}.
    """
    first = list(islice(values, 2))
    outer = first[0] if len(first) == 1 and isinstance(first[0], dict) else {}
    lists = dict(_lists_of_objects(outer, "", 0))
    # An object with an id and a text of its own is one document, whatever lists it has.
    roles = {role_of(key, options) for key, value in outer.items() if isinstance(value, str | int)}
    is_document = "text" in roles and ("id" in roles or bool(options.text))
    # A messenger's export is one long chat between people, whose messages are the documents.
    turns = [turn for items in lists.values() for turn in turns_of(items)]
    is_conversation = any(options.speaker or turn.is_among(CUSTOMERS) for turn in turns)
    if is_document or is_conversation or not lists:
        return table_of_objects(enumerate(chain(first, values), 1))
    with_text = [
        key
        for key, items in lists.items()
        if any(role_of(field, options) == "text" for field in items[0])
    ]
    key, *others = with_text or lists
    if others:
        raise StoreError(
            f"{name} has several lists ({key}, {', '.join(others)}).",
            "Save the one you mean as a file of its own.",
        )
    table = table_of_objects(enumerate(lists[key], 1))
    table.note = f"reading the list under '{key}'"
    return table


def _lists_of_objects(
    fields: dict[str, Any], prefix: str, depth: int
) -> Iterator[tuple[str, list[Any]]]:
    for key, value in fields.items():
        if is_list_of_objects(value):
            yield prefix + key, value
        elif isinstance(value, dict) and depth < 3:
            yield from _lists_of_objects(value, f"{prefix}{key}.", depth + 1)


def _values(text: IO[str], name: str, *, in_array: bool) -> Iterator[Any]:
    """Yields one JSON value at a time. Unlike with JSON Lines, reading cannot go on after an error."""

    def unreadable(reason: str, position: int) -> StoreError:
        line = lines_before + buffer.count("\n", 0, position) + 1
        return StoreError(f"{name} cannot be read at line {line}: {reason}. Nothing was stored.")

    buffer, lines_before = text.read(_CHUNK), 0
    offset = buffer.index("[") + 1 if in_array else 0
    while True:
        offset = _BETWEEN_ITEMS.match(buffer, offset).end()  # type: ignore[union-attr]
        if in_array and buffer.startswith("]", offset):
            if (buffer[offset + 1 :] + text.read(_CHUNK)).strip():
                raise unreadable("more follows the end of the array", offset)
            return
        # Commas are limited because each item becomes a Python object. The buffer grows this large only for a
        # single long value.
        if (
            len(buffer) - offset > LONGEST_TEXT
            and offset == 0
            and buffer.count(",") > LONGEST_TEXT // 2
        ):
            raise unreadable(_TOO_LARGE, offset)
        try:
            value, end = _DECODER.raw_decode(buffer, offset)
        except RecursionError:
            raise unreadable(_TOO_DEEP, offset) from None
        except ValueError as error:
            if len(buffer) - offset > LONGEST_LINE:
                raise unreadable(_TOO_LARGE, offset) from None
            more = text.read(max(_CHUNK, len(buffer) - offset))
            if not more and offset == len(buffer) and not in_array:
                return
            if not more:
                reason = f"it is not valid JSON ({str(error).partition(': line')[0]})"
                raise unreadable(reason, getattr(error, "pos", offset)) from None
            lines_before += buffer.count("\n", 0, offset)
            buffer, offset = buffer[offset:] + more, 0
            continue
        if UNDECODABLE.search(buffer, offset, end):
            raise unreadable("its bytes do not fit the encoding (name it with --encoding)", offset)
        offset = end
        yield value
