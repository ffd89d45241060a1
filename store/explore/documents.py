"""Reads pages of documents, and a document's tags, duplicate group and likely originals."""

from sqlalchemy import ColumnElement, FromClause, func, select

from store.db import documents, tables
from store.db.collections import Collection
from store.db.filters import Filter
from store.db.transaction import Transaction
from store.documents.listing import DOCUMENTS
from store.documents.results import Document, Listing
from store.explore.results import Connections

ORDERS = ("newest", "oldest", "typical", "unusual")
_DOCUMENT = tables.documents.c


def browse(
    transaction: Transaction, collection: Collection, chosen: Filter, order: str, k: int, skip: int
) -> Listing:
    condition = chosen.condition(transaction, collection)
    source: FromClause = tables.documents
    keys: list[ColumnElement[object]] = [
        _DOCUMENT.created_at.desc().nulls_last(),
        _DOCUMENT.seq.desc(),
    ]
    if order == "oldest":
        keys = [_DOCUMENT.created_at, _DOCUMENT.seq]
    elif order != "newest":
        scored = tables.assignments if order == "typical" else tables.outliers
        source = source.outerjoin(scored, tables.same(tables.documents, scored, "vector_id"))
        keys = [scored.c.score.desc().nulls_last(), _DOCUMENT.seq]
    seqs = transaction.column(
        select(_DOCUMENT.seq)
        .select_from(source)
        .where(condition)
        .order_by(*chosen.order, *keys)
        .offset(skip)
        .limit(k)
    )
    rows = transaction.rows(
        DOCUMENTS.add_columns(_DOCUMENT.seq).where(
            collection.owns(tables.documents), _DOCUMENT.seq.in_(seqs)
        )
    )
    by_seq = {row.pop("seq"): Document(**row) for row in rows}
    is_last = len(seqs) < k and (seqs or not skip)
    total = (
        skip + len(seqs) if is_last else transaction.value(select(func.count()).where(condition))
    )
    return Listing(total, [by_seq[seq] for seq in seqs])


def connections(transaction: Transaction, collection: Collection, document_id: str) -> Connections:
    parameters = {
        "c": collection.id,
        "seq": documents.require(transaction, collection, document_id)["seq"],
    }
    tags = transaction.rows(
        """select name, answer is true as confirmed from tag_rows t, lateral (
               select answer from tag_members
               where (collection_id, tag_id, seq) = (%(c)s, t.tag_id, %(seq)s) offset 0) m
           where collection_id = %(c)s and answer is not false order by name""",
        **parameters,
    )
    size = transaction.value(
        """select count(*) from duplicate_rows where collection_id = %(c)s
           and keeper_seq = (select keeper_seq from duplicate_rows where (collection_id, seq) = (%(c)s, %(seq)s))""",
        **parameters,
    )
    originals = transaction.column(
        """select (select id from document_rows where (collection_id, seq) = (%(c)s, l.original_seq))
           from likely_rows l where (collection_id, seq) = (%(c)s, %(seq)s) and score > 0 order by score desc""",
        **parameters,
    )
    return Connections({row["name"]: row["confirmed"] for row in tags}, size, originals)
