"""Finds the vectors that may pass a narrow filter, without testing every document for each search.

The result may include vectors that do not pass, since the database applies the filter again. It never omits
one that does.
"""

import threading
from functools import partial, reduce

import numpy as np
from sqlalchemy import ColumnElement, case, func, select

from store.context import Context
from store.db import tables
from store.db.collections import Collection
from store.db.filters import WITHOUT_TOPIC, Filter, moment
from store.db.transaction import Transaction
from store.support.arrays import Array

_DOCUMENT = tables.documents.c
_ANY_LIST = 0  # used as the hash of any list, since a list may hold any value
# Edits add rows to a cached column, so it is reloaded once it has twice its first size plus this many.
_SPARE_ROWS = 1000


class _ResidentColumn:
    """An in-process cache of one number per document. An edited document has both its old and new number."""

    def __init__(self, number: ColumnElement[float]) -> None:
        self._number, self._lock = number, threading.Lock()
        self._vector_ids = self._numbers = np.empty(0, np.int64)
        self._version, self._limit = -1, 0

    def between(
        self, transaction: Transaction, collection: Collection, low: float, high: float
    ) -> Array:
        """Returns the vector ids of the documents whose number is from `low` to `high`."""
        with self._lock:
            if collection.version > self._version:
                self._catch_up(transaction, collection)
            vector_ids, numbers = self._vector_ids, self._numbers
        return np.extract((numbers >= low) & (numbers <= high), vector_ids)

    def _catch_up(self, transaction: Transaction, collection: Collection) -> None:
        """Appends the documents that changed since the last call, or reloads all if the cache has grown too large."""
        is_reload = len(self._numbers) >= self._limit
        vector_ids, numbers = transaction.integers(
            select(_DOCUMENT.vector_id, self._number.label("number")).where(
                collection.owns(tables.documents),
                _DOCUMENT.version > (-1 if is_reload else self._version),
                _DOCUMENT.vector_id.is_not(None),
                self._number.is_not(None),
            )
        )
        if is_reload:
            self._limit = 2 * len(numbers) + _SPARE_ROWS
        else:
            vector_ids = np.concatenate([self._vector_ids, vector_ids])
            numbers = np.concatenate([self._numbers, numbers])
        self._vector_ids, self._numbers, self._version = vector_ids, numbers, collection.version


def possible_vectors(
    context: Context, transaction: Transaction, collection: Collection, chosen: Filter
) -> Array | None:
    """Returns the ids of the vectors that may pass the filter's conditions on topic, metadata and date.

    Returns None if the filter has no such condition.
    """

    def between(name: str, number: ColumnElement[float], low: float, high: float) -> Array:
        column = context.keep(collection, f"column {name}", None, partial(_ResidentColumn, number))
        return column.between(transaction, collection, low, high)

    id_sets = []
    if (topic_ids := chosen.topic_ids(transaction, collection)) and WITHOUT_TOPIC not in topic_ids:
        row = tables.assignments.c
        members = select(row.vector_id).where(
            collection.owns(tables.assignments), row.topic_id.in_(topic_ids)
        )
        id_sets += transaction.integers(members)
    for comparison in chosen.comparisons(transaction, collection):
        if comparison.field.is_metadata and comparison.sign == "=" and all(comparison.values):
            number = case(
                (comparison.field.is_list, _ANY_LIST), else_=func.hashtext(comparison.field.value)
            )
            hashes = transaction.column(
                "select hashtext(unnest(%(values)s::text[]))", values=list(comparison.values)
            )
            ids_per_value = [
                between(comparison.field.aspect, number, hashed, hashed)
                for hashed in (*hashes, _ANY_LIST)
            ]
            id_sets.append(np.concatenate(ids_per_value))
    since, until = chosen.given.get("since"), chosen.given.get("until")
    if since or until:
        # The cached times are rounded to seconds, so the range is widened by a second at each end.
        low = moment("--since", since).timestamp() - 1 if since else -np.inf
        high = moment("--until", until).timestamp() + 1 if until else np.inf
        id_sets.append(between("date", func.date_part("epoch", _DOCUMENT.created_at), low, high))
    return reduce(np.intersect1d, id_sets) if id_sets else None
