"""Looks at a followed table as a whole: compares all its rows, and holds back a mass delete."""

import numpy as np
from psycopg import sql

from store.db import collections, links, tables
from store.db.collections import Collection
from store.db.links import LinkedTable
from store.db.queue import COMPARE, PUT, REMOVE, Queue
from store.db.transaction import array
from store.operations.live.rows import reading_table

_FEW = 10  # deletions that are routine however small the table is
_COMPARE = """
    insert into store.queue (collection_id, link_id, action, id)
    select {c}, {link}, 'put', {prefix} || {key} from {table} t order by t.{id};
    insert into store.queue (collection_id, link_id, action, id)
    select {c}, {link}, 'delete', d.id from store.document_rows d
    where (d.collection_id, d.source) = ({c}, {source})
      and not exists (select from {table} t where {prefix} || {key} = d.id)
      and not exists (select from store.stalled_changes s
                      where (s.collection_id, s.link_id, s.id) = ({c}, {link}, d.id))
"""
_WOULD_DELETE = """
    select min(q.position) from store.queue q
    join store.document_rows d on (d.collection_id, d.id, d.source) = ({c}, q.id, {source})
    where (q.collection_id, q.link_id) = ({c}, {link}) and q.position = any({positions}::bigint[])
      and not exists (select from {table} t where {prefix} || {key} = q.id)
    group by q.id
"""


def _about(linked: LinkedTable, statement: str, **more: object) -> sql.Composed:
    link, table = linked.link, linked.table
    assert table
    return sql.SQL(statement).format(
        c=link.collection_id,
        link=link.id,
        source=link.source,
        prefix=link.prefix,
        table=table.identifier,
        id=sql.Identifier(linked.id_column),
        key=table.key(linked.id_column, "t"),
        **more,
    )


def compare(queue: Queue, linked: LinkedTable) -> None:
    """Queues every row of the table, and every document that no longer has one. Unchanged rows cost no embedding."""
    transaction, link = queue.transaction, linked.link
    queue.take_out(queue.positions_with(COMPARE))
    queue.forget_failures()
    with reading_table(transaction, keep_changes=True):
        transaction.driver.execute(_about(linked, _COMPARE))
    if linked.shape != link.shape:
        links.save_shape(transaction, linked)


def review_deletions(queue: Queue, collection: Collection, linked: LinkedTable) -> int:
    """Clears pending deletions to go ahead, unless one transaction made too many. Returns how many it held."""
    transaction, batches = queue.transaction, queue.deletions()
    is_own = tables.documents.c.source == linked.link.source
    has_several = any(len(positions) > 1 for positions in batches)
    stored = (
        collections.count(transaction, collection, tables.documents, is_own) if has_several else 0
    )
    held, cleared = 0, [np.empty(0, np.int64)]
    for positions in batches:
        gone = positions
        if _is_mass(min(len(positions), stored), stored):
            with reading_table(transaction):
                found = transaction.driver.execute(
                    _about(linked, _WOULD_DELETE, positions=array(positions))
                )
                gone = np.array([position for (position,) in found], np.int64)
        if _is_mass(min(len(gone), stored), stored):
            queue.hold(gone)
            queue.take_out(gone)
            queue.set_action(positions, PUT)  # the other rows are back in the table
            held += len(gone)
        else:
            cleared.append(positions)
    queue.set_action(np.concatenate(cleared), REMOVE)
    return held


def _is_mass(gone: int, stored: int) -> bool:
    """More than a tenth, as for --prune."""
    return 10 * gone > stored and (gone > _FEW or gone == stored > 1)
