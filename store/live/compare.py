"""Compares a followed table with the store, and queues the rows that differ.

Triggers miss some changes, so it is this comparison that makes the two equal. Each document has a
digest of the row that it was read from, and only digests are compared. The result is only a list of
rows to read again, so a row that changes during the scan does no harm.
"""

import json
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import compress

import numpy as np
from psycopg import sql
from sqlalchemy import func, select

from store.context import Context
from store.db import collections, links, retention, statistics, tables, triggers, user_tables
from store.db.collections import Collection
from store.db.links import LinkedTable
from store.db.queue import LOADS, PUT, Queue
from store.db.transaction import Transaction, is_among
from store.errors import NotAllowed, Unavailable
from store.live import rows
from store.support.arrays import Array

# The longest that the scan should block an ALTER TABLE, and the statements queued behind it.
_SECONDS_PER_CHUNK = 0.1
_FIRST_CHUNK_BLOCKS, _MAX_CHUNK_BLOCKS = 32, 4096
_SECONDS_TO_GET_LOCK = 2
_DOCUMENT = tables.documents.c


@dataclass
class _Difference:
    # The ids of the rows that are new or changed, and of the documents that have no row.
    changed: list[str] = field(default_factory=list)
    deleted: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Compared:
    # What could not be repaired.
    problem: str | None
    # Rows that stay out because they are blocked.
    blocked: int = 0
    is_paused: bool = False


def compare(context: Context, link_id: int, *, renew_triggers: bool = True) -> Compared:
    """Queues the rows that differ. If another table has replaced the followed one, it gets the triggers."""
    with context.database.write() as transaction:
        collection = collections.require(transaction, context.collection)
        linked = links.inspect(transaction, collection, link_id)
        if not renew_triggers or (linked.shape == linked.link.shape and not linked.link.problem):
            return _compare(transaction, collection, linked, None)
    refusal = None if linked.is_paused else _renew_triggers(context, collection, link_id)
    with context.database.write() as transaction:
        linked = links.inspect(transaction, collection, link_id)
        return _compare(transaction, collection, linked, refusal)


def _renew_triggers(context: Context, collection: Collection, link_id: int) -> str | None:
    """Renews the link's triggers. Returns None, or why that failed."""
    try:
        with context.database.write() as transaction:
            collections.lock_unchanged(transaction, collection)
            linked = links.inspect(transaction, collection, link_id)
            if not linked.is_paused:
                triggers.renew(transaction, linked, enable=False, seconds=_SECONDS_TO_GET_LOCK)
    except (NotAllowed, Unavailable) as error:
        return error.cause
    return None


def _compare(
    transaction: Transaction, collection: Collection, linked: LinkedTable, refusal: str | None
) -> Compared:
    queue = Queue(transaction, collection.id, linked.link.id)
    requests = queue.requests_to_compare()
    is_paused, difference = linked.is_paused, _Difference()
    problem = linked.lost if is_paused else triggers.problem(transaction, linked)
    if problem and refusal:
        problem = f"{problem} {refusal}"
    try:
        if linked.has_ids:
            difference = _difference(transaction, collection, linked)
    except rows.UnreadableTable as error:
        is_paused, problem = True, error.cause
        with suppress(rows.UnreadableTable):
            difference = _difference(transaction, collection, linked.without_condition)

    collections.lock_unchanged(transaction, collection)
    now = links.inspect(transaction, collection, linked.link.id).link
    if (now.options, now.columns) != (linked.link.options, linked.link.columns):
        return Compared(None)  # `follow` ran again meanwhile, and makes its own comparison
    blocked = 0
    if difference.deleted:
        queue.add(PUT, difference.deleted)
    if not is_paused:
        queue.retry_failures()
        blocked = queue.add(*LOADS, difference.changed) if difference.changed else 0
    if problem:  # so that the backlog shows it, and a worker tries again
        queue.ask_for_comparison()
    else:
        queue.finish_requests(requests)
    links.record_comparison(transaction, linked, problem, is_paused=is_paused)
    retention.erase(transaction, collection, retention.KEPT_FOR)
    statistics.refresh(transaction, collection.id, tables.queue)
    lead = "Changes to {} are paused." if is_paused else "{} is not fully followed."
    return Compared(problem and f"{lead.format(linked.link.source)} {problem}", blocked, is_paused)


def _difference(
    transaction: Transaction, collection: Collection, linked: LinkedTable
) -> _Difference:
    assert linked.table
    is_from_table = collection.owns(tables.documents) & (_DOCUMENT.source == linked.link.source)
    seqs, stored_digests = transaction.integers(
        select(_DOCUMENT.seq, func.coalesce(_DOCUMENT.row_digest, 0)).where(is_from_table)
    )
    order = np.argsort(stored_digests)
    seqs, stored_digests, has_row = seqs[order], stored_digests[order], np.zeros(len(order), bool)
    keys: list[str] = []
    for digests, keys_json in _scan(transaction, linked):
        indices = np.searchsorted(stored_digests, digests)
        is_known = indices < len(stored_digests)
        is_known[is_known] = stored_digests[indices[is_known]] == digests[is_known]
        has_row[indices[is_known]] = True
        if not is_known.all():
            keys += compress(json.loads(keys_json), ~is_known)
    # New rows are stored in the order of their ids. Numbers are spelled without leading zeros.
    keys.sort(
        key=(lambda key: (len(key), key)) if linked.table.is_number(linked.id_column) else None
    )
    changed = [linked.link.prefix + key for key in keys]
    unmatched = transaction.column(
        select(_DOCUMENT.id).where(
            collection.owns(tables.documents), is_among(_DOCUMENT.seq, seqs[~has_row])
        )
    )
    with_row = {rows.document_id(linked, id_) for id_ in changed}
    return _Difference(changed, list(set(unmatched) - with_row))


def _scan(transaction: Transaction, linked: LinkedTable) -> Iterator[tuple[Array, str]]:
    """The rows' digests, with their ids as a JSON array, a few blocks of the table at a time."""
    assert linked.table
    values = [
        sql.SQL("string_agg(int8send({}), '')").format(rows.digest(linked)),
        sql.SQL("json_agg({})::text").format(rows.key(linked)),
    ]
    with rows.reading_table(transaction):
        blocks = user_tables.count_blocks(transaction, linked.table)
    first, size = 0, _FIRST_CHUNK_BLOCKS
    while first <= blocks:
        started = time.monotonic()
        in_chunk = sql.SQL("ctid >= {}::tid and ctid < {}::tid").format(
            f"({first},0)", f"({min(first + size, blocks + 1)},0)"
        )
        with rows.reading_table(transaction), transaction.driver.cursor(binary=True) as cursor:
            ((digests, keys),) = cursor.execute(rows.select_from(linked, values, in_chunk))
        if digests:
            yield np.frombuffer(digests, ">i8").astype(np.int64), keys
        first += size
        size_for_time_limit = int(size * _SECONDS_PER_CHUNK / (time.monotonic() - started))
        size = max(1, min(size_for_time_limit, 2 * size, _MAX_CHUNK_BLOCKS))
