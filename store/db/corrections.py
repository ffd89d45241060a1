"""The log of people's corrections and answers, which `undo` takes back.

Each one names what it `writes`, such as "name 3", and what it `needs` to stay as it is, such as "topic 3". Two
collide if one writes what the other writes or needs. So a correction from an outdated page is refused, and any
correction can be undone that no later one collides with.
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from sqlalchemy import ColumnElement, Select, exists, select

from store.db import collections, runs, tables
from store.db.collections import Collection
from store.db.connection import Database
from store.db.runs import Editor
from store.db.transaction import Row, Transaction
from store.errors import StoreError

UNDO = "undo"
_LOG, _RUN = tables.corrections.c, tables.runs.c


def _collides(writes: list[str], needs: list[str]) -> ColumnElement[bool]:
    return _RUN.writes.bool_op("&&")(writes + needs) | _RUN.needs.bool_op("&&")(writes)


def begin(
    transaction: Transaction,
    collection: Collection,
    editor: Editor,
    kind: str,
    parameters: dict[str, Any],
    writes: Iterable[str],
    needs: Iterable[str] = (),
) -> int:
    """Logs a correction's run, and returns its id. The caller holds the collection's lock."""
    writes, needs = sorted(writes), sorted(needs)
    if editor.seen is not None and transaction.value(
        select(
            exists().where(
                collection.owns(tables.runs),
                _RUN.writes.is_not(None),
                _RUN.run_id > editor.seen,
                _collides(writes, needs),
            )
        )
    ):
        raise StoreError("That has changed since the page was opened.")
    return runs.record(
        transaction, collection, kind, parameters, author=editor.author, writes=writes, needs=needs
    )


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


def _in_force(collection: Collection) -> Select[Any]:
    return (
        select(_LOG.run_id)
        .join(tables.runs, tables.same(tables.corrections, tables.runs, "run_id"))
        .where(collection.owns(tables.corrections))
        .order_by(_LOG.run_id.desc())
    )


def last_id(transaction: Transaction, collection: Collection, author: str | None) -> int | None:
    """The newest correction that has not been undone: of this author, or without one, of anybody."""
    query = _in_force(collection).where(_RUN.author == author) if author else _in_force(collection)
    run_id: int | None = transaction.value(query.limit(1))
    return run_id


def find(transaction: Transaction, collection: Collection, run_id: int) -> Row | None:
    """The correction with its run's columns, unless it has been undone."""
    columns = *tables.corrections.c, *_RUN["kind", "parameters", "author", "writes", "needs"]
    return transaction.row(
        _in_force(collection).with_only_columns(*columns).where(_LOG.run_id == run_id)
    )


def first_in_the_way(
    transaction: Transaction, collection: Collection, correction: Row
) -> int | None:
    """A later correction that has to be undone before this one. For one of an earlier release, that is any."""
    later = _in_force(collection).where(_LOG.run_id > correction["run_id"])
    if correction["writes"] is not None:
        later = later.where(_collides(correction["writes"], correction["needs"]))
    run_id: int | None = transaction.value(later.limit(1))
    return run_id


def later_of_kind(
    transaction: Transaction, collection: Collection, correction: Row
) -> list[dict[str, Any]]:
    """The parameters of the later corrections of the same kind that are in force."""
    later = _in_force(collection).where(
        _LOG.run_id > correction["run_id"], _RUN.kind == correction["kind"]
    )
    return transaction.column(later.with_only_columns(_RUN.parameters))


def take_back(
    transaction: Transaction, collection: Collection, editor: Editor, correction: Row
) -> int:
    """Logs the undoing of a correction, and forgets it. The caller holds the collection's lock."""
    if first_in_the_way(transaction, collection, correction) or not forget(
        transaction, collection, correction["run_id"]
    ):
        raise StoreError("That has just been changed by someone else.")
    claims = {name: correction[name] or [] for name in ("writes", "needs")}
    return runs.record(
        transaction,
        collection,
        UNDO,
        {"run_id": correction["run_id"]},
        author=editor.author,
        **claims,
    )


def forget(transaction: Transaction, collection: Collection, run_id: int) -> int:
    return transaction.execute(
        tables.corrections.delete().where(
            collection.owns(tables.corrections), _LOG.run_id == run_id
        )
    )


@contextmanager
def undoing(
    database: Database, name: str, editor: Editor, correction: Row
) -> Iterator[tuple[Transaction, Collection]]:
    with database.write() as transaction:
        collection = collections.require(transaction, name, lock=True)
        take_back(transaction, collection, editor, correction)
        yield transaction, collection
