"""Keeps runs of one kind apart, and records them in `store.runs`.

Both rest on advisory locks in a transaction that stays open for the run. Unlike session locks,
those work behind a transaction pooler; unlike a lease, they end the moment a process dies.
"""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from psycopg.types.json import Jsonb

from store.context import Context
from store.db import collections
from store.db.transaction import Transaction
from store.errors import StoreError

_ALIVE = 1937010546  # the view store.runs looks for this lock


class Run:
    def __init__(self, context: Context, guard: Transaction) -> None:
        self._context, self.guard = context, guard
        self.id: int | None = None

    def begin(self, kind: str, parameters: dict[str, Any]) -> int:
        """Called once there is work to do, so that idle rounds leave no row."""
        run_id: int = self.guard.value(
            "select nextval(pg_get_serial_sequence('run_rows', 'run_id'))"
        )
        self.guard.execute(
            "select pg_advisory_xact_lock(%(a)s::int, %(b)s::int)", a=_ALIVE, b=run_id
        )
        with self._context.database.write() as transaction:
            transaction.execute(
                """insert into run_rows (run_id, collection_id, kind, status, parameters)
                   values (%(run)s, %(c)s, %(kind)s, 'running', %(parameters)s)""",
                run=run_id,
                c=collections.require(transaction, self._context.collection).id,
                kind=kind,
                parameters=Jsonb(parameters),
            )
        self.id = run_id
        return run_id

    def end(self, status: str, error: str | None = None) -> None:
        if self.id is not None:
            with self._context.database.write() as transaction:
                transaction.execute(
                    """update run_rows set status = %(status)s, error = %(error)s, finished_at = now()
                       where run_id = %(run)s""",
                    run=self.id,
                    status=status,
                    error=error,
                )


@contextmanager
def shared(context: Context) -> Iterator[Run]:
    """A run that others of its kind may overlap."""
    with context.database.write() as guard:
        run = Run(context, guard)
        try:
            yield run
        except BaseException as error:
            with suppress(StoreError):  # the database itself may be what failed
                if isinstance(error, Exception):
                    run.end("failed", str(error) or type(error).__name__)
                else:
                    run.end("interrupted")
            raise
        run.end("done")


@contextmanager
def exclusive(context: Context, subject: str) -> Iterator[Run]:
    """Waits until no other process works on this subject of the collection."""
    with shared(context) as run:
        key = f"store {subject} {context.collection}"
        if not run.guard.value(
            "select pg_try_advisory_xact_lock(hashtextextended(%(key)s, 0))", key=key
        ):
            context.progress.message(f"Waiting for another command that is working on {subject}.")
            run.guard.execute("select pg_advisory_xact_lock(hashtextextended(%(key)s, 0))", key=key)
        yield run
