"""Leases keep two processes from doing the same job, and show whether a run is still alive.

A lease is a row that its holder renews. It needs no open transaction, which would hold back vacuum,
and no session lock, which would leak through a transaction pooler. It ends as soon as the holder's
connection does, or behind a pooler when it is no longer renewed.
"""

import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass, field
from uuid import UUID, uuid4

import psycopg
from sqlalchemy import exists, select

from store.db import tables
from store.db.transaction import Transaction, translated_errors
from store.errors import StoreError
from store.support.periodic import Repeater

VECTORS = "vectors"  # the subject of the lease for embedding stored documents again
_RENEW_SECONDS = 5  # often enough to survive a few missed renewals
_POLL_SECONDS = 0.1  # a wait that nobody notices, at little cost to the server
# Many times the renewal interval, so that a process that is merely busy keeps its lease.
_EXPIRY = "clock_timestamp() + interval '60 seconds'"
_CLEAR_DEAD = """
    delete from store.leases
    where collection_id = %(collection_id)s and (subject = %(subject)s or subject ~ '^(run|queue) ')
      and holder not in (select holder from store.live_leases)
"""
_TAKE = f"""
    insert into store.leases
    values (%(collection_id)s, %(subject)s, %(holder)s, pg_backend_pid(), {_EXPIRY})
    on conflict do nothing
"""
_RENEW = f"""
    update store.leases set backend = pg_backend_pid(), expires_at = {_EXPIRY} where holder = %s
"""


@dataclass(frozen=True)
class Lease:
    collection_id: int
    subject: str
    holder: UUID = field(default_factory=uuid4)

    def require_held(self, transaction: Transaction) -> None:
        """Fails if the lease was lost. Call it before publishing: a suspended process may have been replaced."""
        if not transaction.value(select(exists().where(tables.leases.c.holder == self.holder))):
            raise StoreError(
                f"Another command took over the work on {self.subject} while this one was paused.",
                "Run it again.",
            )


def is_any_taken(transaction: Transaction, collection_id: int, subjects: Iterable[str]) -> bool:
    leases = tables.leases.c
    taken = exists().where(
        leases.collection_id == collection_id, leases.subject.in_(list(subjects))
    )
    return bool(transaction.value(select(taken)))


class Leases:
    """The leases of one process. They share a connection, which is open while any is held or awaited."""

    def __init__(
        self, connect: Callable[[], psycopg.Connection], *, read_only: bool = False
    ) -> None:
        self._connect, self._is_read_only = connect, read_only
        self._lock = threading.Lock()
        self._holders: set[UUID] = set()
        self._connection: psycopg.Connection | None = None

    @contextmanager
    def hold(
        self, collection_id: int, subject: str, on_wait: Callable[[], None] = lambda: None
    ) -> Iterator[Lease]:
        """Holds the lease on this subject of the collection, after waiting for any other holder."""
        lease = Lease(collection_id, subject)
        with self._lock:
            self._holders.add(lease.holder)
        renewer = Repeater(_RENEW_SECONDS, lambda: self._execute(_RENEW, [lease.holder]))
        try:
            if not self._take(lease):
                on_wait()
                while not self._take(lease):
                    time.sleep(_POLL_SECONDS)
            yield lease
        finally:
            renewer.stop()
            self._release(lease)

    def _take(self, lease: Lease) -> bool:
        self._execute(_CLEAR_DEAD, vars(lease))
        return bool(self._execute(_TAKE, vars(lease)))

    def _release(self, lease: Lease) -> None:
        with suppress(StoreError):  # if the connection is lost, so is the lease
            self._execute("delete from store.leases where holder = %s", [lease.holder])
        with self._lock:
            self._holders.remove(lease.holder)
            if self._connection and not self._holders:
                self._connection.close()

    def _execute(self, statement: str, parameters: psycopg.abc.Params) -> int:
        with self._lock, translated_errors():
            if self._connection is None or self._connection.closed:
                self._connection = self._connect()
                self._connection.autocommit = True
                self._connection.read_only = self._is_read_only or None
            with self._connection.transaction() if self._is_read_only else nullcontext():
                return self._connection.execute(statement, parameters).rowcount
