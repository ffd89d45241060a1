"""Reads the rows that queued changes stand for into a spool, as an ingest would read them."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

from psycopg import errors, sql

from store.db.links import LinkedTable
from store.db.queue import PUT, SQL_SOURCE, Entry, Queue
from store.db.transaction import Row, Transaction
from store.errors import NotAllowed, StoreError
from store.ingest.origin import Origin
from store.ingest.spool import Spool
from store.readers.columns import Columns
from store.readers.dates import DateColumn
from store.readers.options import IngestOptions, listed
from store.readers.query import read_rows
from store.readers.table import Record, Reject, Table

_LOCK_WAIT = "200ms"  # after this, the worker goes on to other tables
_DIGEST = "store row digest"
# `store.add` is documented to replace any document with its id.
ADDED = IngestOptions(text="text", id="id", date="created_at", source=SQL_SOURCE, replace=True)


class UnreadableTable(NotAllowed):
    """The table cannot be read as a whole, until a person changes something."""


@dataclass
class Rows:
    """The rows that were read."""

    # The document id of each line of the spool.
    ids: dict[int, str] = field(default_factory=dict)
    # By id: the digest of a table's row, and why a row did not reach the spool.
    digests: dict[str, int] = field(default_factory=dict)
    unusable: dict[str, str] = field(default_factory=dict)


@contextmanager
def reading_table(transaction: Transaction) -> Iterator[None]:
    """Sets up a read-only savepoint for reading a followed table.

    It is rolled back at the end, which releases the table's lock, so that no ALTER waits for our
    commit.
    """
    try:
        with transaction.driver.transaction(force_rollback=True):
            transaction.execute(
                """set local search_path to default;
                   set local transaction_read_only = on"""  # both are for the condition of --only
            )
            transaction.set("lock_timeout", _LOCK_WAIT)
            transaction.set("row_security", "off")  # or hidden rows would look deleted
            yield
    except errors.ProgrammingError as error:  # these name columns and rights, but quote no value
        raise UnreadableTable(
            f"The table cannot be read: {error.diag.message_primary}.",
            "Check --only. The role needs SELECT, and BYPASSRLS if the table has row security.",
        ) from error
    except errors.DataError as error:  # its message may quote a row
        raise UnreadableTable(
            f"The condition of --only fails with {type(error).__name__}.", "Correct it."
        ) from error


def condition(options: IngestOptions) -> sql.SQL:
    return sql.SQL(f"({options.only or 'true'}\n)")  # it may end in a comment


def select_from(
    linked: LinkedTable, values: Iterable[sql.Composable], where: sql.Composable
) -> sql.Composed:
    assert linked.table
    return sql.SQL("select {} from {} where {} and {}").format(
        sql.SQL(", ").join(values), linked.table.identifier, where, condition(linked.link.options)
    )


def key(linked: LinkedTable) -> sql.Composed:
    """SQL for a row's id, without the prefix."""
    assert linked.table
    return linked.table.key(linked.id_column)


def digest(linked: LinkedTable) -> sql.Composed:
    """SQL for a 64-bit hash of all that a row's document is made from, the options included."""
    options = linked.link.options
    roles = (listed(options.text), options.id, options.date, options.label, options.vector)
    reading = (
        listed(options.exclude),
        listed(options.keep),
        options.id_prefix,
        options.date_format,
    )
    values = [
        # Spelling out a vector's numbers would take most of a comparison's time.
        sql.SQL("sha256(record_send(row({})))" if name == options.vector else "{}").format(
            sql.Identifier(column)
        )
        for name, column in sorted(linked.columns.items())
    ]
    return sql.SQL('hashtextextended(concat({}, row({})) collate "C", 0)').format(
        repr((roles, reading, sorted(linked.columns))), sql.SQL(", ").join(values)
    )


def document_id(linked: LinkedTable | None, queued_id: str) -> str:
    """Returns the document id for a queued id.

    A key is queued as the table has it, so surrounding spaces are stripped here, as an ingest does.
    """
    prefix = linked.link.prefix if linked and queued_id.startswith(linked.link.prefix) else ""
    return prefix + (queued_id.removeprefix(prefix).strip() or queued_id.removeprefix(prefix))


def _keys(linked: LinkedTable, entries: Sequence[Entry]) -> set[str]:
    """The keys of the rows that these entries' documents may come from."""
    prefix = linked.link.prefix
    ids = {id_ for entry in entries for id_ in (entry.id, document_id(linked, entry.id))}
    return {id_.removeprefix(prefix) for id_ in ids if id_.startswith(prefix)}


def ids_in_table(
    transaction: Transaction, linked: LinkedTable, entries: Sequence[Entry]
) -> set[str]:
    """Returns the ids of the entries' documents that have a row in the table."""
    assert linked.table
    wanted = linked.table.has_key(linked.id_column, _keys(linked, entries))
    try:
        with reading_table(transaction):
            cursor = transaction.driver.execute(select_from(linked, [key(linked)], wanted))
            return {document_id(linked, linked.link.prefix + row_key) for (row_key,) in cursor}
    except UnreadableTable:
        if not linked.link.options.only:
            raise
        return ids_in_table(transaction, linked.without_condition, entries)


def from_table(
    transaction: Transaction, linked: LinkedTable, entries: Sequence[Entry], spool: Spool
) -> Rows:
    assert linked.table
    link, keys = linked.link, _keys(linked, entries)
    values: dict[str, sql.Composable] = {
        **{name: sql.Identifier(column) for name, column in linked.columns.items()},
        str(link.options.id): key(linked),
        _DIGEST: digest(linked),
    }
    query = select_from(
        linked,
        (sql.SQL("{} as {}").format(value, sql.Identifier(name)) for name, value in values.items()),
        linked.table.has_key(linked.id_column, keys),
    )
    table_rows = []
    with reading_table(transaction), read_rows(transaction.driver, query) as table:
        for record in table.records:
            if isinstance(record, Reject):
                raise StoreError(record.reason)
            if record.values[str(link.options.id)] in keys:
                table_rows.append(record.values)
    order = {entry.id.removeprefix(link.prefix): index for index, entry in enumerate(entries)}
    table_rows.sort(key=lambda row: order.get(row[str(link.options.id)], -1))
    return _spooled(link.source, link.options, table_rows, spool)


def from_sql(queue: Queue, entries: Sequence[Entry], spool: Spool) -> Rows:
    last = {document_id(None, entry.id): entry for entry in entries}
    payloads = queue.payloads([entry for entry in last.values() if entry.action == PUT])
    return _spooled(SQL_SOURCE, ADDED, payloads, spool)


def _spooled(source: str, options: IngestOptions, source_rows: list[Row], spool: Spool) -> Rows:
    keys, prefix = [row[str(options.id)] for row in source_rows], options.id_prefix or ""
    rows, records = Rows(), []
    exact_counts, counts = Counter(keys), Counter(row_key.strip() for row_key in keys)
    for line, (row_key, row) in enumerate(zip(keys, source_rows, strict=True)):
        # Of "a" and "a ", the first is stored, and the second is set aside under its own spelling.
        collides = row_key != row_key.strip() and counts[row_key.strip()] > 1
        rows.ids[line] = id_ = prefix + (row_key if collides else row_key.strip() or row_key)
        if _DIGEST in row:
            rows.digests[id_] = row.pop(_DIGEST)
        if not row_key.strip():
            rows.unusable[id_] = "its id is blank, so its changes could not be followed"
        elif collides or exact_counts[row_key] > 1:
            rows.unusable[id_] = "several rows have its id"
        elif objects := [name for name in listed(options.text) if _is_object(row, name)]:
            rows.unusable[id_] = (
                f"its text '{objects[0]}' is a JSON object; name a field with --text"
            )
        else:
            records.append(Record(line, row))
    spool.add(_origin(source, options), Table([], iter(records)), lambda _: None)
    return rows


def _is_object(row: Row, name: str) -> bool:
    """Whether the column held a JSON object, whose fields are read as columns named "name.field"."""
    return name not in row and any(column.startswith(f"{name}.") for column in row)


def _origin(source: str, options: IngestOptions) -> Origin:
    roles = (options.id, options.date or None, options.label or None, options.vector or None)
    columns = Columns(
        listed(options.text),
        *roles,
        listed(options.exclude),
        is_export=options is ADDED,  # its metadata is one JSON value, as in an exported file
        may_lack={*roles, *listed(options.exclude)},
        date_candidates=(),
    )
    return Origin(
        source,
        source,
        None,
        is_whole=False,
        options=options,
        columns=columns,
        header=[],
        dates=DateColumn(f"The column '{options.date}'", options.date_format),
        earlier={},
        earlier_header=None,
        former_text=(),
        never_guessed=frozenset(),
        keeps_guesses=False,
        is_followed_table=options is not ADDED,
    )
