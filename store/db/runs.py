"""The run log, which users read as `store.runs`."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from typing import Any

from sqlalchemy import func

from store.db.collections import Collection
from store.db.connection import Database
from store.db.tables import runs
from store.db.transaction import Transaction
from store.errors import StoreError


@dataclass(frozen=True)
class Editor:
    """Who is making changes. Without an author, it is whoever runs the command or the program."""

    author: str | None = None
    # The last run that the author's page knew of.
    seen: int | None = None


def record(
    transaction: Transaction,
    collection: Collection,
    kind: str,
    parameters: dict[str, Any],
    **columns: Any,
) -> int:
    """Adds a run and returns its id. By default it is logged as done, for work within this transaction."""
    values = {"status": "done", "finished_at": func.clock_timestamp()} | columns
    row = runs.insert().values(
        collection_id=collection.id, kind=kind, parameters=parameters, **values
    )
    return int(transaction.value(row.returning(runs.c.run_id)))


def record_failure(
    transaction: Transaction, collection: Collection, kind: str, error: Exception
) -> None:
    record(transaction, collection, kind, {}, status="failed", error=without_documents(error))


@contextmanager
def logged(
    database: Database,
    collection: Collection,
    kind: str,
    parameters: dict[str, Any],
    **columns: Any,
) -> Iterator[int]:
    """Logs a run that spans several transactions. It shows as running only while its process lives."""

    def end(status: str, error: str | None = None) -> None:
        with database.write() as transaction:
            ended = runs.update().values(status=status, error=error, finished_at=func.now())
            transaction.execute(ended.where(runs.c.run_id == run_id))

    with ExitStack() as stack:
        with database.write() as transaction:
            run_id = record(
                transaction,
                collection,
                kind,
                parameters,
                status="running",
                finished_at=None,
                **columns,
            )
            stack.enter_context(database.leases.hold(collection.id, f"run {run_id}"))
        try:
            yield run_id
        except BaseException as error:
            with suppress(StoreError):  # the database itself may be what failed
                if isinstance(error, Exception):
                    end("failed", without_documents(error))
                else:
                    end("interrupted")
            raise
        end("done")


def is_any_running(transaction: Transaction, collection: Collection, kinds: list[str]) -> bool:
    return bool(
        transaction.value(
            """select count(*) from run_rows r
               where collection_id = %(c)s and status = 'running' and kind = any(%(kinds)s)
                 and exists (select from live_leases where subject = 'run ' || r.run_id)""",
            c=collection.id,
            kinds=kinds,
        )
    )


def without_documents(error: Exception) -> str:
    """Describes the error without quoting any document.

    The log outlives deleted documents, and the message of an unknown error may quote one.
    """
    return error.for_log if isinstance(error, StoreError) else type(error).__name__
