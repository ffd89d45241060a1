"""Reads the rows that queued changes stand for, as an ingest would read them."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field

from psycopg import sql

from store.db.collections import Collection
from store.db.links import LinkedTable
from store.db.queue import PUT, SQL_SOURCE, Entry, Queue
from store.db.transaction import Transaction
from store.errors import StoreError
from store.operations.ingest.origin import Origin
from store.operations.ingest.spool import Incoming, Spool
from store.readers.columns import Columns
from store.readers.dates import DateColumn
from store.readers.options import IngestOptions, listed
from store.readers.query import read_rows
from store.readers.table import Record, Reject, Table
from store.results import IngestResult

_LOCK_WAIT = "200ms"  # then other tables get their turn
_ADDED = IngestOptions(text="text", id="id", date="created_at", source=SQL_SOURCE)


@dataclass
class Rows:
    """By document id. An id that is in neither has no row."""

    found: dict[str, Incoming] = field(default_factory=dict)
    # Why it cannot be stored.
    failed: dict[str, str] = field(default_factory=dict)


@contextmanager
def reading_table(transaction: Transaction, *, keep_changes: bool = False) -> Iterator[None]:
    """For reading a followed table.

    Without `keep_changes` it lets go of the table at the end, so that a TRUNCATE or ALTER need not
    wait for our commit.
    """
    with transaction.driver.transaction(force_rollback=not keep_changes):
        transaction.set("lock_timeout", _LOCK_WAIT)
        transaction.set("row_security", "off")  # rows that a policy hides must not pass for deleted
        yield


def selection(linked: LinkedTable) -> sql.Composed:
    """A SELECT of the link's columns from its table, which is called `t`."""
    assert linked.table
    values = (
        sql.SQL("{} as {}").format(
            linked.table.key(column, "t")
            if name == linked.link.options.id
            else sql.Identifier(column),
            sql.Identifier(name),
        )
        for name, column in linked.columns.items()
    )
    return sql.SQL("select {} from {} t").format(
        sql.SQL(", ").join(values), linked.table.identifier
    )


def from_table(
    transaction: Transaction, collection: Collection, linked: LinkedTable, entries: Sequence[Entry]
) -> Rows:
    assert linked.table
    link = linked.link
    keys = {
        entry.id.removeprefix(link.prefix) for entry in entries if entry.id.startswith(link.prefix)
    }
    query = sql.SQL("{} where {}").format(
        selection(linked), linked.table.has_key(linked.id_column, keys)
    )
    records = []
    with reading_table(transaction), read_rows(transaction.driver, query) as table:
        for record in table.records:
            if isinstance(record, Reject):
                raise StoreError(record.reason)
            if record.values[str(link.options.id)] in keys:
                records.append(record)
    return _converted(collection, link.source, link.options, records)


def from_sql(queue: Queue, collection: Collection, entries: Sequence[Entry]) -> Rows:
    last = {entry.id: entry for entry in entries}
    payloads = queue.payloads([entry for entry in last.values() if entry.action == PUT])
    records = [Record(line, values) for line, values in enumerate(payloads)]
    return _converted(collection, SQL_SOURCE, _ADDED, records)


def _converted(
    collection: Collection, source: str, options: IngestOptions, records: list[Record]
) -> Rows:
    keys = {record.line: record.values[str(options.id)] for record in records}
    ids = {line: (options.id_prefix or "") + key for line, key in keys.items()}
    rows, counts = Rows(), Counter(keys.values())
    for line, key in keys.items():
        if not key or key != key.strip():
            rows.failed[ids[line]] = "its id is blank, or has spaces around it"
        elif counts[key] > 1:
            rows.failed[ids[line]] = "several rows have its id"
    usable = (record for record in records if ids[record.line] not in rows.failed)
    with closing(Spool(IngestResult(collection.name), collection.dimensions)) as spool:
        spool.add(_origin(source, options), Table([], usable), lambda _: None)
        rows.found = {ids[row.line]: row for row in spool.rows()}
        rows.failed |= {ids[line]: reason for _, line, reason, _ in spool.rejects()}
    return rows


def _origin(source: str, options: IngestOptions) -> Origin:
    roles = (options.id, options.date or None, options.label or None, options.vector or None)
    columns = Columns(
        listed(options.text),
        *roles,
        listed(options.exclude),
        is_export=options is _ADDED,  # its metadata is one JSON value, as in an exported file
        may_lack={*roles, *listed(options.exclude)},
        date_candidates=(),
    )
    return Origin(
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
    )
