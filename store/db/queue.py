"""The queue of changes, which triggers, `store.add` and `store.remove` fill and workers empty."""

from collections.abc import Collection as Ids
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple
from uuid import UUID

import numpy as np
from sqlalchemy import ColumnElement, Table, func, select

from store.db import tables
from store.db.collections import Collection
from store.db.transaction import Row, Transaction, array, is_among
from store.support.arrays import Array, positions_by_value

FROM_SQL = 0  # in place of a link's id
SQL_SOURCE = "sql"
PUT, REMOVE, DELETE, COMPARE = "put", "remove", "delete", "compare"
_QUEUED, _STALLED = tables.queue.c, tables.stalled.c
_OWN = "(collection_id, link_id) = (%(c)s, %(link)s)"
_CLAIM = f"""
    update queue set holder = %(holder)s
    where {_OWN} and position = any(array(
        select position from queue
        where {_OWN} and (holder is null or holder not in (select holder from live_leases))
        order by position limit %(most)s for update skip locked))
    returning position, action, id
"""


class Entry(NamedTuple):
    position: int
    action: str
    id: str


def positions_of(entries: Sequence[Entry]) -> Array:
    return np.array([entry.position for entry in entries], np.int64)


@dataclass(frozen=True)
class Queue:
    """The changes of one followed table, or those that SQL has queued for one collection.

    A worker claims entries under a lease, so no transaction stays open while it embeds them. An entry
    leaves in the transaction that applies it. Whatever takes entries out holds the collection's lock.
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

    def extent(self) -> tuple[int, int] | None:
        """The first and the last position that is pending."""
        ends = select(func.min(_QUEUED.position), func.max(_QUEUED.position)).where(
            self._owns(tables.queue)
        )
        first, last = self.transaction.rows(ends)[0].values()
        return None if first is None else (first, last)

    def claim(self, holder: UUID, most: int) -> list[Entry]:
        """The oldest entries that no living worker has."""
        return sorted(Entry(**row) for row in self._rows(_CLAIM, holder=holder, most=most))

    def remaining(self, entries: Sequence[Entry]) -> list[Entry]:
        """Those that no other worker has applied or overtaken meanwhile."""
        query = select(_QUEUED.position).where(
            self._owns(tables.queue), is_among(_QUEUED.position, positions_of(entries))
        )
        left = set(self.transaction.column(query))
        return [entry for entry in entries if entry.position in left]

    def payloads(self, entries: Sequence[Entry]) -> list[Row]:
        return self._rows(
            f"""select id, text, metadata::text, created_at::text from queue
                where {_OWN} and position = any(%(positions)s::bigint[]) order by position""",
            positions=array(positions_of(entries)),
        )

    def finish(
        self, entries: Sequence[Entry], settled: Ids[str], failed: Mapping[str, str]
    ) -> None:
        """Takes the entries out. `settled` are the ids that now match, and `failed` has the reasons for others."""
        last = {entry.id: entry.position for entry in entries}
        self._execute(
            f"""delete from stalled_changes where {_OWN} and id = any(%(ids)s::text[])
                and (reason is not null or id = any(%(settled)s::text[]))""",
            ids=list(last),
            settled=[*settled, *failed],
        )
        if failed:
            self._execute(
                f"""insert into stalled_changes
                    select collection_id, link_id, position, id, reason, text, metadata, created_at
                    from queue join unnest(%(positions)s::bigint[], %(reasons)s::text[]) failed (position, reason)
                    using (position) where {_OWN}""",
                positions=[last[id_] for id_ in failed],
                reasons=list(failed.values()),
            )
        self.take_out(positions_of(entries))
        if self.link_id == FROM_SQL:  # a slower worker must not apply an older text after this one
            self._execute(
                """delete from queue q using unnest(%(ids)s::text[], %(positions)s::bigint[]) done (id, position)
                   where (collection_id, link_id, q.id) = (%(c)s, 0, done.id) and q.position < done.position""",
                ids=list(last),
                positions=list(last.values()),
            )

    def take_out(self, positions: Array) -> None:
        self.transaction.execute(
            tables.queue.delete().where(
                self._owns(tables.queue), is_among(_QUEUED.position, positions)
            )
        )

    def positions_with(self, action: str) -> Array:
        query = select(_QUEUED.position).where(self._owns(tables.queue), _QUEUED.action == action)
        return self.transaction.integers(query)[0]

    def deletions(self) -> list[Array]:
        """The positions of those that await review, by the transaction that made them."""
        positions, transactions = self.transaction.integers(
            select(*_QUEUED["position", "transaction_id"]).where(
                self._owns(tables.queue), _QUEUED.action == DELETE
            )
        )
        return [positions[rows] for rows in positions_by_value(transactions).values()]

    def failures(self) -> list[Row]:
        """The id and reason of each row that is set aside."""
        return self._rows(
            f"select id, reason from stalled_changes where {_OWN} and reason is not null order by position"
        )

    def set_action(self, positions: Array, action: str) -> None:
        chosen = tables.queue.update().where(
            self._owns(tables.queue), is_among(_QUEUED.position, positions)
        )
        self.transaction.execute(chosen.values(action=action, holder=None))

    def ask_for_comparison(self) -> None:
        self._execute(
            "insert into queue (collection_id, link_id, action) values (%(c)s, %(link)s, 'compare')"
        )

    def hold(self, positions: Array) -> None:
        """Copies these deletions to where they wait for confirmation."""
        self._execute(
            f"""insert into stalled_changes (collection_id, link_id, position, id)
                select collection_id, link_id, min(position), id from queue q
                where {_OWN} and position = any(%(positions)s::bigint[])
                  and not exists (select from stalled_changes s where {_OWN} and s.id = q.id and reason is null)
                group by 1, 2, 4""",
            positions=array(positions),
        )

    def release_held(self) -> None:
        self._execute(
            f"""with held as (delete from stalled_changes where {_OWN} and reason is null returning id)
                insert into queue (collection_id, link_id, action, id) select %(c)s, %(link)s, 'remove', id from held"""
        )

    def count_held(self) -> int:
        held = select(func.count()).where(self._owns(tables.stalled), _STALLED.reason.is_(None))
        return int(self.transaction.value(held))

    def forget_failures(self) -> None:
        self._execute(f"delete from stalled_changes where {_OWN} and reason is not null")

    def discard(self) -> int:
        """Empties it, and returns how many changes were pending or held."""
        self.forget_failures()
        return sum(
            self.transaction.execute(table.delete().where(self._owns(table)))
            for table in (tables.queue, tables.stalled)
        )


def withdraw_added(transaction: Transaction, collection: Collection, seqs: Array) -> None:
    """Texts that `store.add` has queued for these documents would bring them back after a delete."""
    ids = select(tables.documents.c.id).where(
        collection.owns(tables.documents), is_among(tables.documents.c.seq, seqs)
    )
    for table in (tables.queue, tables.stalled):
        transaction.execute(
            table.delete().where(
                collection.owns(table), table.c.link_id == FROM_SQL, table.c.id.in_(ids)
            )
        )


def retry_failures(transaction: Transaction, collection: Collection) -> None:
    """They keep their positions, so a later change of the same id still wins."""
    transaction.execute(
        """with failed as (delete from stalled_changes where collection_id = %(c)s and reason is not null returning *)
           insert into queue (collection_id, link_id, position, action, id, text, metadata, created_at)
           select collection_id, link_id, position, 'put', id, text, metadata, created_at from failed""",
        c=collection.id,
    )


def is_long(
    transaction: Transaction, collection: Collection, link_ids: list[int], most: int
) -> bool:
    """Whether these links have more than `most` entries pending."""
    beyond = (
        select(_QUEUED.position)
        .where(collection.owns(tables.queue), _QUEUED.link_id.in_(link_ids))
        .offset(most)
    )
    return bool(transaction.value(select(beyond.exists())))


def sweep(transaction: Transaction) -> None:
    """A transaction may commit `store.add` after its collection was dropped."""
    transaction.execute(
        "delete from queue where collection_id not in (select collection_id from collections)"
    )
