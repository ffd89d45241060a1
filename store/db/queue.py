"""The queue of changes, which triggers, `store.add` and `store.remove` fill and workers empty."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple
from uuid import UUID

import numpy as np
from sqlalchemy import ColumnElement, Table, func, select

from store.db import tables
from store.db.collections import Collection
from store.db.transaction import Row, Transaction, array, is_among, staging_table
from store.support.arrays import Array

FROM_SQL = 0  # in place of a link's id
SQL_SOURCE = "sql"
PUT = "put"
# What triggers and SQL calls queue. For a table, each only says that the row has to be read again.
CHANGES = (PUT, "delete", "remove")
# Rows that a comparison with the table found new or changed. They are applied after all CHANGES.
LOADS = ("load",)
COMPARE = "compare"
_QUEUED = tables.queue.c
_ADDED = staging_table("added", *_QUEUED["position", "id"])
_IN_QUEUE = "(collection_id, link_id) = (%(c)s, %(link)s)"
_CLAIM = f"""
    update queue set holder = %(holder)s
    where ctid = any(array(
        select ctid from queue
        where {_IN_QUEUE} and action = any(%(actions)s)
          and (holder is null or holder not in (select holder from live_leases))
        {{order}} limit %(limit)s for update skip locked))
    returning position, action, id, holder
"""
# Matches given entries. A position alone does not identify one: it is the time at which the entry
# was queued, and several may share it.
_IS_GIVEN_ENTRY = f"""
    {_IN_QUEUE} and action = any(%(actions)s) and position = any(%(positions)s::bigint[])
    and holder = %(holder)s and id = any(%(ids)s::text[])
"""


class Entry(NamedTuple):
    position: int
    action: str
    id: str
    holder: UUID


def _entry_parameters(entries: Sequence[Entry]) -> dict[str, Any]:
    """The parameters of `_IS_GIVEN_ENTRY`."""
    return {
        "actions": list({entry.action for entry in entries}),
        "positions": array(np.array([entry.position for entry in entries], np.int64)),
        "holder": entries[0].holder if entries else None,
        "ids": [entry.id for entry in entries],
    }


@dataclass(frozen=True)
class Queue:
    """The changes of one followed table, or those that SQL has queued for one collection.

    A worker claims entries under a lease, so no transaction stays open while it embeds them. An
    entry is deleted in the transaction that applies it. Whatever deletes entries holds the
    collection's lock.
    """

    transaction: Transaction
    collection_id: int
    link_id: int

    def _owns(self, table: Table) -> ColumnElement[bool]:
        return (table.c.collection_id == self.collection_id) & (table.c.link_id == self.link_id)

    def _rows(self, statement: str, **parameters: Any) -> list[Row]:
        return self.transaction.rows(
            statement, c=self.collection_id, link=self.link_id, **parameters
        )

    def _execute(self, statement: str, **parameters: Any) -> int:
        return self.transaction.execute(
            statement, c=self.collection_id, link=self.link_id, **parameters
        )

    def last_position(self) -> int:
        last = select(func.max(_QUEUED.position)).where(self._owns(tables.queue))
        return int(self.transaction.value(last) or 0)

    def has(self, actions: Sequence[str], *, more_than: int = 0, up_to: int | None = None) -> bool:
        """Whether over `more_than` entries with these actions are pending, up to the position `up_to`."""
        query = select(_QUEUED.position).where(
            self._owns(tables.queue), _QUEUED.action.in_(actions)
        )
        query = query if up_to is None else query.where(_QUEUED.position <= up_to)
        # In the order of the index, so that the dead rows of an earlier load are not scanned.
        query = query.order_by(_QUEUED.action, _QUEUED.position).offset(more_than).limit(1)
        return self.transaction.value(query) is not None

    def claim(self, holder: UUID, actions: Sequence[str], limit: int) -> list[Entry]:
        """Claims and returns up to `limit` of the oldest entries that no live worker holds."""
        order = "order by position" if self.link_id == FROM_SQL else "order by action, position"
        claimed = self._rows(
            _CLAIM.format(order=order), holder=holder, actions=list(actions), limit=limit
        )
        return sorted(Entry(**row) for row in claimed)

    def remaining(self, entries: Sequence[Entry]) -> list[Entry]:
        """Those of the entries that no other worker has applied or superseded meanwhile."""
        rows = self._rows(
            f"select position, action, id, holder from queue where {_IS_GIVEN_ENTRY}",
            **_entry_parameters(entries),
        )
        return sorted(Entry(**row) for row in rows)

    def payloads(self, entries: Sequence[Entry]) -> list[Row]:
        return self._rows(
            f"select id, text, metadata::text, created_at::text from queue where {_IS_GIVEN_ENTRY} order by position",
            **_entry_parameters(entries),
        )

    def finish(self, entries: Sequence[Entry], failed: Mapping[str, str]) -> None:
        """Deletes the entries. `failed` has the reason for each id that could not be stored."""
        last_by_id = {entry.id: entry for entry in entries}
        self._execute(
            f"delete from stalled_changes where {_IN_QUEUE} and id = any(%(ids)s::text[])",
            ids=list(last_by_id),
        )
        if failures := [entry for id_, entry in last_by_id.items() if id_ in failed]:
            self._execute(
                f"""insert into stalled_changes
                    select collection_id, link_id, position, id, reason, text, metadata, created_at
                    from queue join unnest(%(ids)s::text[], %(reasons)s::text[]) failed (id, reason)
                    using (id) where {_IS_GIVEN_ENTRY}""",
                reasons=[failed[entry.id] for entry in failures],
                **_entry_parameters(failures),
            )
        self._execute(f"delete from queue where {_IS_GIVEN_ENTRY}", **_entry_parameters(entries))
        if self.link_id == FROM_SQL:  # a slower worker must not apply an older text after this one
            self._execute(
                """delete from queue q using unnest(%(ids)s::text[], %(positions)s::bigint[]) done (id, position)
                   where (collection_id, link_id, q.id) = (%(c)s, 0, done.id) and q.position < done.position""",
                ids=list(last_by_id),
                positions=[entry.position for entry in last_by_id.values()],
            )

    def defer(self, entries: Sequence[Entry]) -> None:
        """Turns these changes into loads and releases them, so that other changes are applied first."""
        self._execute(
            f"update queue set action = 'load', holder = null where {_IS_GIVEN_ENTRY}",
            **_entry_parameters(entries),
        )

    def add(self, action: str, ids: Iterable[str]) -> int:
        """Queues the ids in this order, except blocked or already queued ones. Returns how many are blocked."""
        self.transaction.stage(_ADDED, enumerate(ids))
        blocked = self._execute(
            """delete from added using blocked_ids
               where (collection_id, id_hash) = (%(c)s, sha256(convert_to(id, 'UTF8')))"""
        )
        self._execute(
            f"""insert into queue (collection_id, link_id, position, action, id)
                select %(c)s, %(link)s, (date_part('epoch', now()) * 1e6)::bigint + position, %(action)s, id
                from (select min(position) as position, id
                      from (select position, id, false from added
                            union all
                            select 0, id, true from queue where {_IN_QUEUE} and action = any(%(equivalent)s)
                      ) both_ (position, id, is_queued)
                      group by id having not bool_or(is_queued)) new
                order by position""",
            action=action,
            equivalent=[action, *CHANGES],
        )
        return blocked

    def requests_to_compare(self) -> Array:
        query = select(_QUEUED.position).where(self._owns(tables.queue), _QUEUED.action == COMPARE)
        return self.transaction.integers(query)[0]

    def ask_for_comparison(self) -> None:
        if not self.has([COMPARE]):
            self._execute(
                "insert into queue (collection_id, link_id, action) values (%(c)s, %(link)s, 'compare')"
            )

    def finish_requests(self, positions: Array) -> None:
        self.transaction.execute(
            tables.queue.delete().where(
                self._owns(tables.queue),
                _QUEUED.action == COMPARE,
                is_among(_QUEUED.position, positions),
            )
        )

    def failures(self) -> list[Row]:
        """The id and reason of each row that is set aside."""
        return self._rows(
            f"select id, reason from stalled_changes where {_IN_QUEUE} order by position"
        )

    def retry_failures(self) -> None:
        """Queues the failed changes again, at their old positions, so a later change of an id still wins."""
        self._execute(
            f"""with failed as (delete from stalled_changes where {_IN_QUEUE} returning *)
                insert into queue (collection_id, link_id, position, action, id, text, metadata, created_at)
                select collection_id, link_id, position, 'put', id, text, metadata, created_at from failed"""
        )

    def count_changes(self) -> int:
        pending = select(func.count()).where(self._owns(tables.queue), _QUEUED.action != COMPARE)
        return int(self.transaction.value(pending))

    def drop_loads_of_new_rows(self) -> int:
        """Deletes the loads of rows that have no document yet, and returns how many there were."""
        return self._execute(
            f"""delete from queue q where {_IN_QUEUE} and action = 'load' and not exists (
                    select from document_rows d where (d.collection_id, d.id) = (%(c)s, q.id))"""
        )

    def discard(self) -> int:
        """Empties the queue, and returns how many changes were pending."""
        pending = self.count_changes()
        for table in (tables.queue, tables.stalled):
            self.transaction.execute(table.delete().where(self._owns(table)))
        return pending


def withdraw_added(transaction: Transaction, collection: Collection, seqs: Array) -> None:
    """Deletes what `store.add` has queued for these documents, which would undo their deletion."""
    ids = select(tables.documents.c.id).where(
        collection.owns(tables.documents), is_among(tables.documents.c.seq, seqs)
    )
    for table in (tables.queue, tables.stalled):
        transaction.execute(
            table.delete().where(
                collection.owns(table), table.c.link_id == FROM_SQL, table.c.id.in_(ids)
            )
        )


def sweep(transaction: Transaction) -> None:
    """Deletes the entries of dropped collections. A `store.add` may commit after the drop."""
    transaction.execute(
        "delete from queue where collection_id not in (select collection_id from collections)"
    )
