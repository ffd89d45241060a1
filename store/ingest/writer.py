"""Writes one batch of documents, with their vectors, in one transaction."""

from collections.abc import Iterable, Iterator
from functools import partial

from store.context import Context
from store.db import loads, vectors
from store.db.collections import Collection
from store.db.documents import DocumentRow
from store.documents.registry import writing
from store.ingest.results import IngestResult
from store.ingest.spool import Incoming
from store.text.folding import is_blank
from store.text.search_terms import search_terms

_BATCH_ROWS = 4000  # enough to make the cost of a commit small
_BATCH_CHARACTERS = 250_000  # some seconds of embedding: all that an interruption can lose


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


class Batch:
    """Rows, with everything that can be computed for them without the database or the model."""

    def __init__(self, collection: Collection, rows: list[Incoming]) -> None:
        self.rows, self.rules = rows, collection.preparation
        self.vectors = vectors.VectorBatch(
            collection, [row.vector or self.rules.prepare(row.text) for row in rows]
        )
        self.documents = list(map(as_document, rows))


def write_batch(
    context: Context, collection: Collection, batch: Batch, result: IngestResult, run_id: int
) -> Collection:
    """Embeds and writes the batch, and returns the collection as it is now.

    Another ingest may have changed its preparation rules, and the batch is then prepared again.
    """
    vector_ids = None
    while vector_ids is None:
        if batch.rules != collection.preparation:
            batch = Batch(collection, batch.rows)
        result.embedded += batch.vectors.embed(
            context.database, partial(context.encoder_of, collection)
        )
        with writing(context, collection) as writer:
            collection = writer.collection
            if collection.preparation == batch.rules:
                vector_ids = batch.vectors.save(writer.transaction)
            if vector_ids is not None:
                added = writer.put(batch.documents, vector_ids)
                loads.note_batch(writer.transaction, run_id, len(batch.rows), added)
    result.without_vector += sum(
        not vector_id and not is_blank(row.text)
        for row, vector_id in zip(batch.rows, vector_ids, strict=True)
    )
    return collection


def as_document(row: Incoming) -> DocumentRow:
    return DocumentRow(
        row.id,
        row.created_at,
        row.source,
        row.label,
        row.text_hash,
        row.content_hash,
        row.row_hash,
        row.path,
        None,
        None,
        row.text,
        row.metadata,
        " ".join(search_terms(row.text)),
    )
