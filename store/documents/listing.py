"""`list`: documents in the order in which they were stored, a page at a time."""

from sqlalchemy import select

from store.context import Context
from store.db import documents, tables
from store.db.filters import Filter
from store.documents.results import Document
from store.errors import require_positive

_ROW = tables.documents.c
DOCUMENTS = select(
    *_ROW["id", "text", "source", "metadata", "created_at", "label"],
    tables.topics.c.topic_id,
    tables.topics.c.label.label("topic"),
).select_from(tables.documents_with_topics)


def page(context: Context, chosen: Filter, k: int | None, after: str | None) -> list[Document]:
    require_positive("-k", k)
    with context.reading() as (transaction, collection):
        query = DOCUMENTS.where(chosen.condition(transaction, collection)).order_by(_ROW.seq)
        if after is not None:
            query = query.where(_ROW.seq > documents.require(transaction, collection, after)["seq"])
        return [Document(**row) for row in transaction.rows(query.limit(k))]


def get(context: Context, document_id: str) -> Document:
    with context.reading() as (transaction, collection):
        seq = documents.require(transaction, collection, document_id)["seq"]
        (row,) = transaction.rows(
            DOCUMENTS.where(collection.owns(tables.documents), _ROW.seq == seq)
        )
        return Document(**row)
