"""Writes one batch of documents, with their vectors, in one transaction."""

from collections.abc import Callable, Iterable, Iterator

import numpy as np

from store.analyses.topics import placement
from store.context import Context
from store.db import collections, vectors
from store.db.collections import Collection
from store.db.transaction import Row, Transaction
from store.encoders.models import Encoder
from store.operations.deletion import forget_results
from store.operations.ingest.spool import Incoming
from store.results import IngestResult
from store.text.preparation import is_blank
from store.text.search_terms import search_terms

_BATCH_ROWS = 4000
_BATCH_CHARACTERS = 250_000  # some seconds of embedding: all that an interruption can lose
_STAGED = {
    "position": "bigint",
    "id": "text",
    "vector_id": "bigint",
    "created_at": "timestamptz",
    "source": "text",
    "label": "text",
    "text_hash": "bytea",
    "content_hash": "bytea",
    "metadata": "text",
    "text": "text",
    "terms": "text",
}
_CHANGES = """
    select b.id, d.seq, d.vector_id as old_vector, b.vector_id as new_vector,
           d.vector_id is distinct from b.vector_id as vector,
           d.content_hash <> b.content_hash as content, d.text_hash <> b.text_hash as text,
           d.label is distinct from coalesce(b.label, d.label) as label,
           (d.text_hash, d.vector_id, d.created_at, d.metadata -> %(within)s::text) is distinct from
           (b.text_hash, b.vector_id, b.created_at, b.metadata::jsonb -> %(within)s::text) as grouping
    from batch b
    left join lateral (select * from document_rows where (collection_id, id) = (%(c)s, b.id) limit 1) d
      on true
"""
_UPSERT = """
    insert into document_rows as d (collection_id, version, id, vector_id, created_at, source, label,
                                    text_hash, content_hash, metadata, text, terms)
    select %(c)s, %(version)s, id, vector_id, created_at, source, label, text_hash, content_hash,
           metadata::jsonb, text, array_to_tsvector(string_to_array(terms, ' '))
    from batch order by position
    on conflict (collection_id, id) do update
    set version = case when d.content_hash = excluded.content_hash then d.version else %(version)s end,
        vector_id = excluded.vector_id, created_at = excluded.created_at, source = excluded.source,
        label = coalesce(excluded.label, d.label), text_hash = excluded.text_hash,
        content_hash = excluded.content_hash, metadata = excluded.metadata, text = excluded.text,
        terms = excluded.terms
"""


def in_batches(rows: Iterable[Incoming]) -> Iterator[list[Incoming]]:
    batch: list[Incoming] = []
    size = 0
    for row in rows:
        batch.append(row)
        size += len(row.text) + (len(row.metadata) + len(row.vector or b"")) // 100
        if len(batch) == _BATCH_ROWS or size >= _BATCH_CHARACTERS:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def write_batch(
    context: Context,
    collection: Collection,
    rows: list[Incoming],
    load: Callable[[], Encoder],
    result: IngestResult,
) -> Collection:
    """Returns the collection as it is now: another ingest may have taught it a footer."""
    with context.database.write() as transaction:
        batch = _vectors_for(collection, rows)
        batch.embed(transaction, load)
        now = collections.lock_unchanged(transaction, collection)
        if now.preparation != collection.preparation:
            batch = _vectors_for(now, rows)
        vector_ids = batch.save(transaction, load)
        staged = (
            (
                *(row.position, row.id, vector_id, row.created_at, row.source, row.label),
                *(row.text_hash, row.content_hash, row.metadata, row.text),
                " ".join(search_terms(row.text)),
            )
            for row, vector_id in zip(rows, vector_ids, strict=True)
        )
        transaction.stage("batch", _STAGED, staged)
        placement.place_new(transaction, now, np.unique([id_ for id_ in vector_ids if id_]))
        _apply(transaction, now)
    result.embedded += batch.embedded
    result.without_vector += sum(
        not vector_id and not is_blank(row.text)
        for row, vector_id in zip(rows, vector_ids, strict=True)
    )
    return now


def _vectors_for(collection: Collection, rows: list[Incoming]) -> vectors.VectorBatch:
    prepare = collection.preparation.prepare
    return vectors.VectorBatch(collection, [row.vector or prepare(row.text) for row in rows])


def _apply(transaction: Transaction, collection: Collection) -> None:
    # An id may have been blocked since the plan was made.
    blocked = transaction.column(
        """delete from batch using blocked_ids
           where (collection_id, id_hash) = (%(c)s, sha256(convert_to(id, 'UTF8'))) returning vector_id""",
        c=collection.id,
    )
    duplicates = collections.last_analysis(transaction, collection, "duplicates")
    within = duplicates.settings["within"] if duplicates else None
    changes = transaction.rows(_CHANGES, c=collection.id, within=within)
    transaction.execute(_UPSERT, c=collection.id, version=collection.version + 1)

    edits = [change for change in changes if change["seq"]]
    regrouped = [edit["seq"] for edit in edits if edit["grouping"] or _is_moved(edit, within)]
    forget_results(transaction, collection, np.array(regrouped))
    old, new = (
        [edit[side] for edit in edits if edit["vector"]] for side in ("old_vector", "new_vector")
    )
    if old:
        placement.follow_edits(transaction, collection, old, new)
    vectors.drop_unused(transaction, collection, np.array([id_ for id_ in old + blocked if id_]))
    if regrouped or len(edits) < len(changes) or any(edit["content"] for edit in edits):
        has_new_vectors = any(change["vector"] or change["text"] for change in changes)
        collections.record_change(
            transaction, collection, vectors=has_new_vectors, rewritten=bool(regrouped)
        )
    if any(change["label"] for change in changes):
        collections.record_new_labels(transaction, collection)


def _is_moved(edit: Row, within: str | None) -> bool:
    """`--within` also takes a document's own source or label."""
    return within == "source" or (within == "label" and edit["label"])
