"""The row that each stored analysis has in `analyses`."""

from dataclasses import dataclass
from typing import Any

from sqlalchemy import ColumnElement, select
from sqlalchemy.dialects.postgresql import insert

from store.db.collections import Collection
from store.db.tables import analyses
from store.db.transaction import Transaction


@dataclass(frozen=True)
class StoredResult:
    # The version of the collection that it was computed from.
    version: int
    settings: dict[str, Any]
    # What the next run needs to know. Anything large is in the row's `state`.
    facts: dict[str, Any]


def _of_kind(collection: Collection, kind: str) -> ColumnElement[bool]:
    return collection.owns(analyses) & (analyses.c.kind == kind)


def by_kind(transaction: Transaction, collection: Collection) -> dict[str, StoredResult]:
    query = select(*analyses.c["kind", "version", "settings", "facts"]).where(
        collection.owns(analyses)
    )
    return {row.pop("kind"): StoredResult(**row) for row in transaction.rows(query)}


def find(transaction: Transaction, collection: Collection, kind: str) -> StoredResult | None:
    return by_kind(transaction, collection).get(kind)


def state(transaction: Transaction, collection: Collection, kind: str) -> bytes:
    return transaction.packed(select(analyses.c.state).where(_of_kind(collection, kind)))


def row_version(transaction: Transaction, collection: Collection, kind: str) -> str | None:
    """A token that changes whenever the result's row is written. None if there is no such result."""
    version: str | None = transaction.value(
        "select xmin::text from analyses where (collection_id, kind) = (%(c)s, %(kind)s)",
        c=collection.id,
        kind=kind,
    )
    return version


def save(
    transaction: Transaction,
    collection: Collection,
    kind: str,
    result: StoredResult,
    state: bytes | None,
) -> None:
    values = vars(result) | {"state": state}
    row = insert(analyses).values(collection_id=collection.id, kind=kind, **values)
    transaction.execute(
        row.on_conflict_do_update(
            constraint=analyses.primary_key, set_={name: row.excluded[name] for name in values}
        )
    )


def update(transaction: Transaction, collection: Collection, kind: str, **values: object) -> None:
    transaction.execute(analyses.update().where(_of_kind(collection, kind)).values(values))


def remove(transaction: Transaction, collection: Collection, kind: str) -> None:
    transaction.execute(analyses.delete().where(_of_kind(collection, kind)))
