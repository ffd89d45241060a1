"""Reads and writes the row that each collection has in the table `collections`."""

import hashlib
import shlex
from dataclasses import asdict, dataclass, field

from sqlalchemy import ColumnElement, Table, func, literal_column, select
from sqlalchemy.dialects.postgresql import insert

from store.db import tables
from store.db.transaction import Query, Transaction
from store.encoders.options import ModelOptions
from store.errors import NoCollection, StoreError
from store.text.preparation import Preparation

SUPPLIED = "supplied vectors"
SUPPLIED_FINGERPRINT = hashlib.sha256(SUPPLIED.encode()).hexdigest()
LOST = "0" * 64  # the fingerprint of a collection whose vectors were dropped with pgvector
_ROW = tables.collections.c


@dataclass(frozen=True)
class Collection:
    id: int
    name: str
    model: str
    fingerprint: str
    dimensions: int | None
    preparation: Preparation
    model_options: ModelOptions = field(default_factory=ModelOptions)
    # Goes up by one with each write. The table `changes` has what each write changed.
    version: int = 0
    # The highest vector id in the search index. None if there is no index.
    indexed_up_to: int | None = None
    # Identifies this incarnation of the collection for caches. A restored backup has the same id, but not this.
    instance: str = ""

    @property
    def space(self) -> int:
        """The model's number in the table of vectors. During `reembed`, that table also has another model's."""
        return int(self.fingerprint[:15], 16)

    @property
    def index_table(self) -> str | None:
        return f"search_index_{self.id}_{self.indexed_up_to}" if self.indexed_up_to else None

    def owns(self, table: Table) -> ColumnElement[bool]:
        """The condition for this collection's rows of a table."""
        return table.c.collection_id == self.id

    def require_vectors(self) -> None:
        if self.fingerprint == LOST:
            raise StoreError(
                f"The vectors of '{self.name}' were lost when the pgvector extension was dropped.",
                f"Run `{shlex.join(['store', 'reembed', '-c', self.name])}`.",
            )

    def require_same_model(self, now: Collection) -> None:
        if (now.instance, now.fingerprint) != (self.instance, self.fingerprint):
            raise StoreError(
                f"The collection '{self.name}' was replaced or changed its model meanwhile.",
                "Run this again.",
            )


_ALL = select(
    _ROW.collection_id.label("id"),
    *_ROW["name", "model", "fingerprint", "dimensions", "preparation", "version", "indexed_up_to"],
    _ROW.model_options,
    func.concat(_ROW.instance, literal_column("tableoid")).label("instance"),
)


def _read(transaction: Transaction, query: Query) -> list[Collection]:
    return [
        Collection(
            preparation=Preparation.from_json(row.pop("preparation")),
            model_options=ModelOptions(**row.pop("model_options")),
            **row,
        )
        for row in transaction.rows(query)
    ]


def all_collections(transaction: Transaction) -> list[Collection]:
    return _read(transaction, _ALL.order_by(_ROW.name))


def find(transaction: Transaction, name: str, *, lock: bool = False) -> Collection | None:
    """The named collection, or None. With `lock`, its other writers wait until the transaction ends."""
    query = _ALL.where(_ROW.name == name)
    matches = _read(transaction, query.with_for_update(key_share=True) if lock else query)
    return matches[0] if matches else None


def require(transaction: Transaction, name: str, *, lock: bool = False) -> Collection:
    collection = find(transaction, name, lock=lock)
    if collection:
        return collection
    others = ", ".join(other.name for other in all_collections(transaction))
    advice = (
        f"Choose one with -c: {others}." if others else "Add documents with `store ingest FILE`."
    )
    raise NoCollection(f"There is no collection '{name}' yet.", advice)


def lock_unchanged(transaction: Transaction, seen: Collection) -> Collection:
    """Locks the collection and returns it as it is now. Fails if it was replaced or has another model."""
    now = require(transaction, seen.name, lock=True)
    seen.require_same_model(now)
    return now


def _model_columns(collection: Collection) -> dict[str, object]:
    return {
        "model": collection.model,
        "fingerprint": collection.fingerprint,
        "dimensions": collection.dimensions,
        "model_options": asdict(collection.model_options),
        "preparation": collection.preparation.to_json(),
    }


def create(transaction: Transaction, wanted: Collection, model_state: bytes | None) -> Collection:
    """Inserts the collection and returns it as stored. Another process may have created it first."""
    row = insert(tables.collections).values(
        name=wanted.name, model_state=model_state, **_model_columns(wanted)
    )
    transaction.execute(row.on_conflict_do_nothing())
    return require(transaction, wanted.name)


def update(transaction: Transaction, collection: Collection, **values: object) -> None:
    transaction.execute(
        tables.collections.update().where(collection.owns(tables.collections)).values(values)
    )


def save_model(transaction: Transaction, collection: Collection) -> None:
    update(transaction, collection, **_model_columns(collection))


def model_state(transaction: Transaction, collection: Collection) -> bytes:
    return transaction.packed(select(_ROW.model_state).where(collection.owns(tables.collections)))


def clear(transaction: Transaction, collection: Collection, *emptied: Table) -> None:
    """Deletes the collection's rows from these tables."""
    for table in emptied:
        transaction.execute(table.delete().where(collection.owns(table)))


def count(
    transaction: Transaction, collection: Collection, table: Table, *conditions: ColumnElement[bool]
) -> int:
    return int(transaction.value(select(func.count()).where(collection.owns(table), *conditions)))
