"""The table of records that every reader returns."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import chain, islice
from typing import Any, NamedTuple

from store.readers.conversations import turns_of
from store.readers.options import DEEPEST_NESTING

_MAX_RAW_CHARACTERS = 10_000  # of a rejected row's content
_RECORDS_TO_NAME_COLUMNS = 200


class Record(NamedTuple):
    line: int
    values: dict[str, Any]
    # The absolute path of a record that is a whole file.
    path: str | None = None


class Reject(NamedTuple):
    line: int
    reason: str
    raw: str


def reject(line: int, reason: str, raw: object) -> Reject:
    return Reject(line, reason, str(raw)[:_MAX_RAW_CHARACTERS].rstrip("\r\n"))


@dataclass
class Table:
    columns: list[str]
    records: Iterator[Record | Reject]
    # False where later records may have more fields, as in JSON.
    has_fixed_columns: bool = True
    # True where the names were taken from a row of cells, which may have been data.
    has_header: bool = False
    # True for objects that a program passed, whose fields may differ from one to the next.
    is_from_program: bool = False
    # True for a file, whose writer may have encoded its UTF-8 twice.
    may_be_garbled: bool = False
    # For a workbook: the sheet that this is, and all that are visible.
    sheet: str | None = None
    sheets: list[str] = field(default_factory=list)
    # A choice that the reader made, for the user to check.
    note: str | None = None
    # By column: the zone of its dates, where the file states one.
    time_zones: dict[str, str | None] = field(default_factory=dict)
    # For a reader that names the columns itself: the text, id and date options that go with them.
    roles: dict[str, Any] = field(default_factory=dict)

    def peek(self, count: int) -> list[Record | Reject]:
        first = list(islice(self.records, count))
        self.records = chain(first, self.records)
        return first


def table_of_objects(objects: Iterable[tuple[int, Any] | Reject]) -> Table:
    """Builds a table from numbered dicts or strings. Nested fields are named with dots."""
    records = (item if isinstance(item, Reject) else _record(*item) for item in objects)
    first = list(islice(records, _RECORDS_TO_NAME_COLUMNS))
    fields = (
        item for record in first if isinstance(record, Record) for item in record.values.items()
    )
    # A list of objects other than a conversation is metadata, whatever it is called.
    names = (
        name
        for name, value in fields
        if "." in name or not is_list_of_objects(value) or turns_of(value)
    )
    return Table(list(dict.fromkeys(names)), chain(first, records), has_fixed_columns=False)


def is_list_of_objects(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and isinstance(value[0], dict)


def _is_rich_text(value: Any) -> bool:
    """Whether a value is formatted text as chat exports such as Telegram's give it: strings and typed spans."""
    return (
        isinstance(value, list)
        and any(isinstance(span, dict) for span in value)
        and all(
            isinstance(span, str)
            or (isinstance(span, dict) and "type" in span and isinstance(span.get("text"), str))
            for span in value
        )
    )


def _record(line: int, value: Any) -> Record | Reject:
    if isinstance(value, str):
        return Record(line, {"text": value})
    if isinstance(value, list) and turns_of(value):
        return Record(line, {"messages": value})
    if not isinstance(value, Mapping):
        return reject(
            line, "not an object or a text", "null" if value is None else type(value).__name__
        )
    flat: dict[str, Any] = {}
    try:
        _flatten(value, "", flat, 0)
    except ValueError as error:
        return reject(line, str(error), ", ".join(map(str, value)))
    return Record(line, flat)


def _flatten(nested: Mapping[Any, Any], prefix: str, flat: dict[str, Any], depth: int) -> None:
    if depth >= DEEPEST_NESTING:
        raise ValueError(f"nested more than {DEEPEST_NESTING} deep")
    for key, value in nested.items():
        name = f"{prefix}{key}"
        if isinstance(value, dict) and value:
            _flatten(value, f"{name}.", flat, depth + 1)
        elif name in flat:
            raise ValueError(f"two fields are both named {name}")
        elif key == "text" and _is_rich_text(value):
            flat[name] = "".join(span if isinstance(span, str) else span["text"] for span in value)
        else:
            flat[name] = value
