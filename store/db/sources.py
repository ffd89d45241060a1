"""What is stored about each source of a collection: its location, options and header."""

from dataclasses import dataclass
from typing import Any

from sqlalchemy import select
from sqlalchemy.dialects.postgresql import insert

from store.db.collections import Collection
from store.db.tables import documents, sources
from store.db.transaction import Transaction


@dataclass(frozen=True)
class StoredSource:
    name: str
    # The absolute path of its file or folder, if it has one and that is known.
    location: str | None
    # The options that it was last read with. None for a source that format 1 stored.
    options: dict[str, Any] | None
    header: list[str] | None


def by_name(transaction: Transaction, collection: Collection) -> dict[str, StoredSource]:
    rows = transaction.rows(
        select(*list(sources.c)[1:]).where(collection.owns(sources)).order_by(sources.c.name)
    )
    return {row["name"]: StoredSource(**row) for row in rows}


def save(transaction: Transaction, collection: Collection, source: StoredSource) -> None:
    """Inserts or updates the source. A location belongs to one source, so it is cleared on any other."""
    if source.location:
        others = sources.update().where(
            collection.owns(sources), sources.c.location == source.location
        )
        transaction.execute(others.where(sources.c.name != source.name).values(location=None))
    row = insert(sources).values(collection_id=collection.id, **vars(source))
    transaction.execute(
        row.on_conflict_do_update(constraint=sources.primary_key, set_=vars(source))
    )


def metadata_keys(transaction: Transaction, collection: Collection, name: str) -> set[str]:
    """The columns that a source keeps as metadata.

    An undated document may have its unreadable date in the metadata, so only dated documents are
    read if there are any.
    """
    return set(
        transaction.column(
            """with stored as (select metadata, created_at from document_rows
                               where (collection_id, source) = (%(c)s, %(name)s))
               select distinct jsonb_object_keys(metadata) from stored
               where created_at is not null or not exists (select from stored where created_at is not null)""",
            c=collection.id,
            name=name,
        )
    )


def first_ids(transaction: Transaction, collection: Collection, name: str) -> list[str]:
    """The ids of the source's oldest 1,000 documents."""
    query = select(documents.c.id).where(collection.owns(documents), documents.c.source == name)
    return transaction.column(query.order_by(documents.c.seq).limit(1000))
