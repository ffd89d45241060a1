"""A collection's own row, and what it remembers of its analyses."""

from dataclasses import dataclass
from typing import Any

from psycopg.types.json import Jsonb

from store.db.transaction import Row, Transaction
from store.errors import EmptyError, StoreError
from store.text.preparation import Preparation

SUPPLIED = "supplied vectors"

_COLUMNS = """collection_id as id, name, model, fingerprint, dimensions, preparation, version,
              vectors_version, rewritten_version, labels_version, indexed_up_to"""


@dataclass(frozen=True)
class Collection:
    id: int
    name: str
    model: str
    fingerprint: str
    dimensions: int | None
    preparation: Preparation
    version: int
    vectors_version: int
    rewritten_version: int
    labels_version: int
    indexed_up_to: int | None

    @property
    def space(self) -> int:
        """Marks this model's vectors among those that `reembed` builds beside them."""
        return int(self.fingerprint[:15], 16)

    @property
    def index_table(self) -> str | None:
        return f"search_index_{self.id}_{self.indexed_up_to}" if self.indexed_up_to else None


@dataclass(frozen=True)
class Analysis:
    """The last stored run of one kind: the version that it saw, and its options."""

    version: int
    settings: dict[str, Any]
    facts: dict[str, Any]


def _collection(row: Row) -> Collection:
    row["preparation"] = Preparation.from_json(row["preparation"])
    return Collection(**row)


def all_collections(transaction: Transaction) -> list[Collection]:
    rows = transaction.rows(f"select {_COLUMNS} from collections order by name")
    return [_collection(row) for row in rows]


def find(transaction: Transaction, name: str, *, lock: bool = False) -> Collection | None:
    """With `lock`, other writers of this collection wait until the transaction ends."""
    row = transaction.row(
        f"select {_COLUMNS} from collections where name = %(name)s {'for update' if lock else ''}",
        name=name,
    )
    return _collection(row) if row else None


def require(transaction: Transaction, name: str, *, lock: bool = False) -> Collection:
    found = find(transaction, name, lock=lock)
    if found:
        return found
    others = ", ".join(collection.name for collection in all_collections(transaction))
    advice = (
        f"Choose one with -c: {others}." if others else "Add documents with `store ingest FILE`."
    )
    raise EmptyError(f"There is no collection '{name}' yet. {advice}")


def lock_unchanged(transaction: Transaction, seen: Collection) -> Collection:
    """Locks the collection for writing, provided that its vectors still mean the same."""
    now = require(transaction, seen.name, lock=True)
    if (now.id, now.fingerprint) != (seen.id, seen.fingerprint):
        raise StoreError(
            f"The collection '{seen.name}' changed its model meanwhile. Run this again."
        )
    return now


def record_change(
    transaction: Transaction, collection: Collection, *, vectors: bool, rewritten: bool
) -> None:
    """`vectors`: a vector or its text changed. `rewritten`: more than an addition."""
    transaction.execute(
        """update collections set version = version + 1,
               vectors_version = case when %(vectors)s then version + 1 else vectors_version end,
               rewritten_version = case when %(rewritten)s then version + 1 else rewritten_version end
           where collection_id = %(c)s""",
        c=collection.id,
        vectors=vectors,
        rewritten=rewritten,
    )


def last_analysis(transaction: Transaction, collection: Collection, kind: str) -> Analysis | None:
    row = transaction.row(
        "select version, settings, facts from analyses where (collection_id, kind) = (%(c)s, %(kind)s)",
        c=collection.id,
        kind=kind,
    )
    return Analysis(**row) if row else None


def analysis_state(transaction: Transaction, collection: Collection, kind: str) -> bytes:
    return transaction.packed(
        "select state from analyses where (collection_id, kind) = (%(c)s, %(kind)s)",
        c=collection.id,
        kind=kind,
    )


def save_analysis(
    transaction: Transaction,
    collection: Collection,
    kind: str,
    analysis: Analysis,
    state: bytes | None = None,
) -> None:
    transaction.execute(
        """insert into analyses values (%(c)s, %(kind)s, %(version)s, %(settings)s, %(facts)s, %(state)s)
           on conflict (collection_id, kind) do update
           set version = excluded.version, settings = excluded.settings, facts = excluded.facts,
               state = excluded.state""",
        c=collection.id,
        kind=kind,
        version=analysis.version,
        settings=Jsonb(analysis.settings),
        facts=Jsonb(analysis.facts),
        state=state,
    )


def clear(transaction: Transaction, collection: Collection, *tables: str) -> None:
    for table in tables:
        transaction.execute(f"delete from {table} where collection_id = %(c)s", c=collection.id)


def require_document(transaction: Transaction, collection: Collection, document_id: str) -> Row:
    row = transaction.row(
        "select seq, vector_id from document_rows where (collection_id, id) = (%(c)s, %(id)s)",
        c=collection.id,
        id=document_id,
    )
    if row is None:
        raise StoreError(
            f"There is no document '{document_id}' in the collection '{collection.name}'. "
            "`store search TEXT` shows ids."
        )
    return row


def document_count(transaction: Transaction, collection: Collection) -> int:
    statement = "select count(*) from document_rows where collection_id = %(c)s"
    return int(transaction.value(statement, c=collection.id))


def record_new_labels(transaction: Transaction, collection: Collection) -> None:
    transaction.execute(
        "update collections set labels_version = labels_version + 1 where collection_id = %(c)s",
        c=collection.id,
    )
