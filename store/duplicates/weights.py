"""Estimates from a sample which terms are rare in a collection, and what its mean vector is."""

import numpy as np
from sqlalchemy import func, select

from store.context import Context
from store.db import tables, vectors
from store.db.collections import Collection
from store.db.transaction import Transaction
from store.duplicates.algorithms.likely import Weights

_SAMPLE = 5000  # documents
_SAMPLED = """
    select terms, vector_id from store.document_rows
    where collection_id = {c} and vector_id is not null and length(terms) < 2000
    order by text_hash limit {limit}
"""


def sample_weights(transaction: Transaction, collection: Collection) -> Weights:
    sampled = _SAMPLED.format(c=collection.id, limit=_SAMPLE)
    ids = np.array(transaction.column(f"select vector_id from ({sampled}) s"), np.int64)
    counts = transaction.rows(
        "select word, ndoc from ts_stat(%(terms)s)", terms=f"select terms from ({sampled}) s"
    )
    mean = vectors.read(transaction, collection, ids).sum(axis=0) / (len(ids) + 1)
    return Weights.of(mean, len(ids), {row["word"]: row["ndoc"] for row in counts})


def cached_weights(context: Context, transaction: Transaction, collection: Collection) -> Weights:
    """Returns the collection's weights from the process's cache.

    They are sampled again whenever the collection has doubled, until it is several times the size of the
    sample.
    """

    def magnitude() -> int:
        capped = (
            select(tables.documents.c.seq)
            .where(collection.owns(tables.documents))
            .limit(4 * _SAMPLE)
        )
        return int(
            transaction.value(select(func.count()).select_from(capped.subquery()))
        ).bit_length()

    size = context.keep(collection, "size", collection.version, magnitude)
    return context.keep(
        collection,
        "weights",
        (collection.fingerprint, size),
        lambda: sample_weights(transaction, collection),
    )
