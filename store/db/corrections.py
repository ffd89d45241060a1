"""The log of people's corrections and answers, which `undo` takes back, the newest first."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from sqlalchemy import select

from store.db import collections, runs, tables
from store.db.collections import Collection
from store.db.connection import Database
from store.db.transaction import Row, Transaction

_LOG = tables.corrections.c


def record(
    transaction: Transaction,
    collection: Collection,
    run_id: int,
    earlier: dict[str, Any],
    wording: dict[str, Any] | None = None,
) -> None:
    """For a change that moves no document between topics. `wording` is erased when any document is."""
    values = {"run_id": run_id, "earlier": earlier, "seqs": [], "topic_ids": [], "newest_seq": 0}
    values |= {"wording": wording} if wording else {}
    transaction.execute(tables.corrections.insert().values(collection_id=collection.id, **values))


def last(transaction: Transaction, collection: Collection) -> Row | None:
    """The newest correction that has not been undone, with its run's kind and parameters."""
    return transaction.row(
        select(tables.corrections, *tables.runs.c["kind", "parameters"])
        .join(tables.runs, tables.same(tables.corrections, tables.runs, "run_id"))
        .where(collection.owns(tables.corrections))
        .order_by(_LOG.run_id.desc())
        .limit(1)
    )


def forget(transaction: Transaction, collection: Collection, run_id: int) -> None:
    transaction.execute(
        tables.corrections.delete().where(
            collection.owns(tables.corrections), _LOG.run_id == run_id
        )
    )


@contextmanager
def undoing(
    database: Database, name: str, correction: Row
) -> Iterator[tuple[Transaction, Collection]]:
    with database.write() as transaction:
        collection = collections.require(transaction, name, lock=True)
        runs.record(transaction, collection, "undo", {"run_id": correction["run_id"]})
        forget(transaction, collection, correction["run_id"])
        yield transaction, collection
