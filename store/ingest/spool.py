"""Reads every source to its end into a temporary file, so that refusals come before any change."""

import hashlib
import marshal
import tempfile
from array import array
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from copy import deepcopy
from datetime import datetime
from itertools import batched, repeat
from typing import Any, NamedTuple

import msgspec
import numpy as np

from store.db.vectors import rows_to_wire, to_wire
from store.errors import StoreError
from store.ingest.origin import Origin
from store.ingest.results import IngestResult
from store.progress import Advance
from store.readers.column_names import is_secret
from store.readers.columns import unknown_column
from store.readers.conversations import customer_text, turns_of
from store.readers.options import DEEPEST_NESTING, LONGEST_ID, LONGEST_TEXT, listed
from store.readers.table import Record, Reject, Table, is_list_of_objects, reject
from store.readers.values import JsonCleaner, as_matrix, as_text, as_vector, parse_json
from store.text.storable import storable

_ROWS_TO_FIND_WIDTH = _VECTORS_AT_A_TIME = 100


class Incoming(NamedTuple):
    position: int
    # The index of its source in `Spool.inputs`.
    input: int
    line: int
    source: str
    # For a row without an id, one is made from its contents. The plan later appends the number of
    # its occurrence, or replaces it with the id of a matching stored document.
    id: str
    is_id_made: bool
    text: str
    created_at: datetime | None
    # The date as the source spells it.
    typed_date: str
    label: str | None
    metadata: str
    vector: bytes | None
    text_hash: bytes
    # The hash of the text under the source's former text columns.
    former_text_hash: bytes | None
    # The hash of the row's cells, whichever role each column has, or of a file's path. None where
    # the row has an id of its own.
    row_hash: bytes | None
    path: str | None
    # Made ids that the row has under other options, or had in format 1. One of them may be blocked.
    other_ids: list[str] | None

    @property
    def content_hash(self) -> bytes:
        content = f"{self.created_at}\0{self.metadata}\0".encode() + (self.vector or b"")
        return _hash(self.text_hash + content)


def _hash(content: bytes) -> bytes:
    return hashlib.blake2b(content, digest_size=16).digest()


class _File:
    """Plain tuples in a temporary file. It has no name, so it disappears when the process ends."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile(buffering=1 << 16)
        self._ends = array("q", [0])

    def __len__(self) -> int:
        return len(self._ends) - 1

    def add(self, row: tuple[Any, ...]) -> None:
        self._ends.append(self._ends[-1] + self._file.write(marshal.dumps(row)))

    def read(self, wanted: Iterable[int]) -> Iterator[tuple[int, Any]]:
        file, ends = self._file, self._ends
        for position in wanted:
            start = file.seek(ends[position])
            yield position, marshal.loads(file.read(ends[position + 1] - start))

    def mark(self) -> Callable[[], None]:
        """Returns a function that removes every row added after this call."""
        count = len(self._ends)

        def undo() -> None:
            del self._ends[count:]
            self._file.truncate(self._file.seek(self._ends[-1]))

        return undo

    def close(self) -> None:
        self._file.close()


class Spool:
    def __init__(self, result: IngestResult, width: int | None) -> None:
        self._result = result
        self._rows, self._rejects = _File(), _File()
        self._cleaner = JsonCleaner()
        self._text_hashes = bytearray()
        self.inputs: list[Origin] = []
        # The positions of each input's rows.
        self.ranges: list[range] = []
        # The sources that this ingest covers, including tables that were removed from a folder.
        self.source_names: list[str] = []
        self.width = width  # of supplied vectors

    def __len__(self) -> int:
        return len(self._rows)

    def close(self) -> None:
        self._rows.close()
        self._rejects.close()

    @contextmanager
    def whole_or_nothing(self) -> Iterator[None]:
        """Rolls the spool and the result back if reading an input fails partway."""
        undo_steps, input_count, saved_result = (
            (self._rows.mark(), self._rejects.mark()),
            len(self.inputs),
            deepcopy(self._result),
        )
        saved_width = self.width
        try:
            yield
        except StoreError:
            for step in undo_steps:
                step()
            del self.inputs[input_count:], self._text_hashes[16 * len(self) :]
            vars(self._result).update(vars(saved_result))
            self.width = saved_width
            raise

    def add(self, origin: Origin, table: Table, advance: Advance) -> None:
        number, columns, first = len(self.inputs), origin.columns, len(self)
        self.inputs.append(origin)
        self._cleaner.repairs_encoding = table.may_be_garbled and not columns.is_export
        if columns.vector and self.width is None:
            self.width = _usual_width(table.peek(_ROWS_TO_FIND_WIDTH), columns.vector)

        # Columns that the options name but the header lacks. Some row has to have each.
        unseen = {columns.id, columns.date, columns.label, columns.vector} - {None, *table.columns}
        unseen |= {name for name in columns.excluded if not _covers(name, table.columns)}
        unseen -= columns.may_lack
        has_secrets = bool(origin.secrets_among(table.columns))
        for record, wire in _with_encoded_vectors(table.records, columns.vector, self.width):
            if isinstance(record, Record):
                unseen = unseen and {name for name in unseen if not _covers(name, record.values)}
                try:
                    self._rows.add(self._row(record, wire))
                except ValueError as error:
                    self._reject(number, reject(record.line, str(error), _raw(record, origin)))
            # A broken row's excluded values cannot be located, so none of it is kept.
            elif columns.excluded or has_secrets:
                self._reject(number, record._replace(raw="(left out with an excluded column)"))
            else:
                self._reject(number, record)
            self._result.read += 1
            advance(1)
        if unseen:
            raise unknown_column(origin.name, min(map(str, unseen)), table.columns)
        origin.dates.decide()
        self.ranges.append(range(first, len(self)))
        self._result.replaced_characters = self._cleaner.replaced
        self._result.repaired_values = self._cleaner.repaired

    def set_aside(self, reasons: Mapping[int, str]) -> None:
        """Rejects rows that were read but must not be stored. `reasons` is keyed by position."""
        for row in self.rows(sorted(reasons)):
            origin = self.inputs[row.input]
            cells = {
                origin.columns.id or "id": row.id.removeprefix(origin.id_prefix),
                "text": row.text,
            }
            raw = _raw(Record(row.line, cells), origin)
            self._reject(row.input, reject(row.line, reasons[row.position], raw))

    def set_aside_files(self, names: Sequence[str]) -> None:
        """Records the files of the last input, a folder or an archive, that could not be read at all."""
        for name in names:
            self._rejects.add(
                (
                    len(self.inputs) - 1,
                    0,
                    f"{name} cannot be read; ingest it alone to see why",
                    name,
                )
            )
        self._result.unreadable_files += names

    def _reject(self, number: int, row: Reject) -> None:
        self._rejects.add((number, row.line, storable(row.reason)[0], storable(row.raw)[0]))
        self._result.set_aside += 1
        if len(self._result.first_rejects) < 3:
            name = self.inputs[number].shown
            self._result.first_rejects.append(f"{name}, line {row.line}: {row.reason}")

    def _row(self, record: Record, wire: bytes | None) -> tuple[Any, ...]:
        """The tuple that is spooled for a record. Raises ValueError if the record cannot be stored."""
        origin, values = self.inputs[-1], record.values
        columns, cell = origin.columns_of(values), self._cell
        conversations = {
            name: turns for name in columns.text if (turns := turns_of(values.get(name)))
        }
        spoken = {
            name: customer_text(turns, origin.options.speakers)
            for name, turns in conversations.items()
        }
        text = _joined([cell(spoken if name in spoken else values, name) for name in columns.text])
        given_id, date = cell(values, columns.id).strip(), cell(values, columns.date).strip()
        label = cell(values, columns.label).strip()
        if len(text) > LONGEST_TEXT:
            raise ValueError(f"its text is over the limit of {LONGEST_TEXT:,} characters")
        if len((origin.id_prefix + given_id).encode()) > LONGEST_ID:
            raise ValueError(f"its id is over the limit of {LONGEST_ID:,} bytes")
        if columns.vector and not wire:
            wire = self._vector(values.get(columns.vector))

        former_hash = cells_hash = None
        if origin.former_text:
            parts = [storable(as_text(values.get(name)))[0] for name in origin.former_text]
            former_hash = _hash(_joined(parts).encode())
        if not given_id:
            included = _without(values, (*columns.excluded, *listed(columns.vector)))
            cells_hash = _hash(JsonCleaner().encode(included).encode() + (wire or b""))
        source = ""
        if columns.is_export:
            source = origin.options.source or cell(values, "source")
            values = _exported_metadata(values)
        else:
            used = (*columns.text, columns.id, columns.date, columns.label, columns.vector)
            values = {
                key: value for key, value in values.items() if key not in used or key in spoken
            }
        metadata = self._cleaner.encode(self._without_secrets(_without(values, columns.excluded)))
        if len(metadata) > LONGEST_TEXT:
            raise ValueError(f"its metadata is over the limit of {LONGEST_TEXT:,} characters")
        if date:
            origin.dates.observe(record.line, date)
        text_hash = _hash(text.encode())
        self._text_hashes += text_hash
        return (
            len(self.inputs) - 1, record.line, source, given_id, text, text_hash, columns.date, date,
            label, metadata, wire, former_hash, cells_hash, record.path if columns.id else None,
        )  # fmt: skip

    def _without_secrets(self, values: dict[str, Any], prefix: str = "") -> dict[str, Any]:
        """Drops the fields named like passwords or keys, also inside lists of objects, which are not columns."""
        if any(map(is_secret, values)):
            secrets = self.inputs[-1].secrets_among(prefix + name for name in values)
            values = {name: value for name, value in values.items() if prefix + name not in secrets}
            left_out = self._result.left_out
            left_out += [name for name in secrets if name not in left_out][: 20 - len(left_out)]
        is_flat = {dict, list}.isdisjoint(map(type, values.values()))
        if is_flat or prefix.count(".") > DEEPEST_NESTING:
            return values
        return {
            name: self._without_nested_secrets(value, f"{prefix}{name}.")
            for name, value in values.items()
        }

    def _without_nested_secrets(self, value: Any, prefix: str) -> Any:
        if isinstance(value, dict) and all(isinstance(name, str) for name in value):
            return self._without_secrets(value, prefix)
        return (
            [self._without_nested_secrets(item, prefix) for item in value]
            if is_list_of_objects(value)
            else value
        )

    def _cell(self, values: dict[str, Any], name: str | None) -> str:
        return self._cleaner.text(as_text(values.get(name))) if name else ""

    def _vector(self, value: Any) -> bytes:
        vector = as_vector(value)
        self.width = self.width or len(vector)
        if len(vector) != self.width:
            raise ValueError(
                f"its vector has {len(vector)} numbers, but the others have {self.width}"
            )
        return to_wire(vector)

    def sample(self, limit: int) -> Iterator[str]:
        """Up to `limit` texts, those with the lowest hashes, so that the order of the rows does not matter."""
        hashes = np.frombuffer(bytes(self._text_hashes), "S16")
        lowest = np.sort(np.argsort(hashes, kind="stable")[:limit])
        return (row.text for row in self.rows(lowest.tolist()))

    def rows(self, positions: Iterable[int] | None = None) -> Iterator[Incoming]:
        for position, row in self._rows.read(range(len(self)) if positions is None else positions):
            (
                number, line, source, id_, text, text_hash, date_column, date,
                label, metadata, vector, former_hash, cells_hash, path,
            ) = row  # fmt: skip
            origin = self.inputs[number]
            source = source or origin.name
            created_at = origin.dates.parse(date) if date else None
            # A row with an unreadable date is stored undated, with that value in its metadata.
            if date and created_at is None:
                metadata = JsonCleaner().encode(parse_json(metadata) | {date_column: date})
            is_id_made, row_hash, other_ids = not id_, None, None
            if is_id_made:
                row_hash = _hash(source.encode() + cells_hash)
                basis = f"{source}\0{created_at or date}\0".encode() + text_hash
                undated = [
                    f"{source}\0\0".encode() + digest
                    for digest in (text_hash, former_hash)
                    if digest
                ]
                other_ids = [
                    origin.id_prefix + _hash(content).hex()[:16] for content in {basis, *undated}
                ]
                # Rows that only add to a source are told apart by all of their cells.
                if not origin.is_whole and (metadata != "{}" or vector):
                    basis += row_hash
                id_ = _hash(basis).hex()[:16]
            elif path:
                row_hash = _hash(path.encode())
            id_ = origin.file_ids.get(path) or origin.id_prefix + id_
            yield Incoming(
                position, number, line, source, id_, is_id_made, text, created_at, date,
                label or None, metadata, vector, text_hash, former_hash, row_hash, path, other_ids,
            )  # fmt: skip

    def rejects(self) -> Iterator[tuple[str, int, str, str]]:
        for _, (number, line, reason, raw) in self._rejects.read(range(len(self._rejects))):
            yield self.inputs[number].name, line, reason, raw


def _joined(parts: list[str]) -> str:
    return parts[0] if len(parts) == 1 else "\n".join(part for part in parts if part.strip())


def _covers(name: str | None, columns: Any) -> bool:
    """Whether `name` is one of the columns, or the parent of one, as `user` is of `user.email`."""
    return any(column == name or column.startswith(f"{name}.") for column in columns)


def _without(values: dict[str, Any], excluded: Sequence[str]) -> dict[str, Any]:
    """The values without the excluded columns. Excluding `user` also excludes `user.email`."""
    if not excluded:
        return values
    return {
        key: value for key, value in values.items() if not any(_covers(n, [key]) for n in excluded)
    }


def _raw(record: Record, origin: Origin) -> str:
    """A rejected record as JSON, without excluded columns, secrets and lists."""
    included = _without(
        record.values, (*origin.columns.excluded, *origin.secrets_among(record.values))
    )
    shown = {
        key: as_text(value)[:2000]
        for key, value in included.items()
        if not isinstance(value, list | np.ndarray)
    }
    return msgspec.json.encode(JsonCleaner().clean(shown)).decode()


def _exported_metadata(values: dict[str, Any]) -> dict[str, Any]:
    if isinstance(values.get("metadata"), str):  # Parquet holds it as JSON text
        parsed = parse_json(values["metadata"] or "{}")
        return parsed if isinstance(parsed, dict) else {"metadata": parsed}
    prefix = "metadata."
    return {
        key.removeprefix(prefix): value for key, value in values.items() if key.startswith(prefix)
    }


def _with_encoded_vectors(
    records: Iterable[Record | Reject], column: str | None, width: int | None
) -> Iterator[tuple[Record | Reject, bytes | None]]:
    """Checks and encodes vectors many at a time. If one is faulty, each of those is left to be tried alone."""
    if not (column and width):
        yield from zip(records, repeat(None))
        return
    for batch in batched(records, _VECTORS_AT_A_TIME):
        matrix = as_matrix(
            [row.values.get(column) if isinstance(row, Record) else None for row in batch], width
        )
        yield from zip(
            batch, repeat(None) if matrix is None else rows_to_wire(matrix), strict=False
        )


def _usual_width(records: list[Record | Reject], column: str) -> int | None:
    """The commonest length of the vectors. The first row alone will not do, as it may be faulty."""
    widths: Counter[int] = Counter()
    for record in records:
        if isinstance(record, Record):
            with suppress(ValueError):
                widths[len(as_vector(record.values.get(column)))] += 1
    return widths.most_common(1)[0][0] if widths else None
