"""Reads the map."""

import numpy as np
from sqlalchemy import func, select

from store.db import tables
from store.db.collections import Collection
from store.db.filters import Filter
from store.db.transaction import Transaction, is_among
from store.map.results import Map
from store.support.arrays import Array

_POINT, _DOCUMENT = tables.map_points.c, tables.documents.c


def shuffled(seqs: Array) -> Array:
    """Returns `seqs` in a fixed pseudo-random order, so that a sample stays stable as the collection grows."""
    ordered: Array = seqs[np.argsort(seqs.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15))]
    return ordered


def read_map(transaction: Transaction, collection: Collection, chosen: Filter, k: int) -> Map:
    in_collection = collection.owns(tables.map_points)
    placed = select(_POINT.seq).where(in_collection)
    if chosen:
        placed = placed.join(
            tables.documents, tables.same(tables.documents, tables.map_points, "seq")
        ).where(chosen.condition(transaction, collection))
    (seqs,) = transaction.integers(placed)
    sample = np.sort(shuffled(seqs)[:k])
    columns = _DOCUMENT.id, _POINT.x, _POINT.y, func.coalesce(tables.topics.c.topic_id, 0)
    joined = tables.documents_with_topics.join(
        tables.map_points, tables.same(tables.documents, tables.map_points, "seq")
    )
    (row,) = transaction.rows(
        select(*(func.array_agg(column).label(f"column{n}") for n, column in enumerate(columns)))
        .select_from(joined)
        .where(in_collection, is_among(_POINT.seq, sample), is_among(_DOCUMENT.seq, sample))
    )
    ids, x, y, topics = (values or [] for values in row.values())
    (bounds,) = transaction.rows(
        select(*(end(axis) for end in (func.min, func.max) for axis in (_POINT.x, _POINT.y))).where(
            in_collection
        )
    )
    return Map(ids, x, y, topics, len(seqs), [end or 0 for end in bounds.values()])
