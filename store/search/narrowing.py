"""Finds the vectors that a narrow filter may let through, without testing every document for each search.

The answer may have too many, since the database applies the filter again. It never lacks one.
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
_ANY_LIST = 0  # in place of the hash of a list, which may hold any value
_SPARE_ROWS = 1000  # edits add rows, so a copy is read afresh beyond twice its first size and these


class _ResidentColumn:
    """A number for each document, kept in this process. An edited document is there with its old number too."""

    def __init__(self, number: ColumnElement[float]) -> None:
        self._number, self._lock = number, threading.Lock()
        self._vector_ids = self._numbers = np.empty(0, np.int64)
        self._version, self._limit = -1, 0

    def between(
        self, transaction: Transaction, collection: Collection, low: float, high: float
    ) -> Array:
        """The vector ids of the documents whose number is from `low` to `high`."""
        with self._lock:
            if collection.version > self._version:
                self._catch_up(transaction, collection)
            vector_ids, numbers = self._vector_ids, self._numbers
        return np.extract((numbers >= low) & (numbers <= high), vector_ids)

    def _catch_up(self, transaction: Transaction, collection: Collection) -> None:
        is_afresh = len(self._numbers) >= self._limit
        vector_ids, numbers = transaction.integers(
            select(_DOCUMENT.vector_id, self._number.label("number")).where(
                collection.owns(tables.documents),
                _DOCUMENT.version > (-1 if is_afresh else self._version),
                _DOCUMENT.vector_id.is_not(None),
                self._number.is_not(None),
            )
        )
        if is_afresh:
            self._limit = 2 * len(numbers) + _SPARE_ROWS
        else:
            vector_ids = np.concatenate([self._vector_ids, vector_ids])
            numbers = np.concatenate([self._numbers, numbers])
        self._vector_ids, self._numbers, self._version = vector_ids, numbers, collection.version


def possible_vectors(
    context: Context, transaction: Transaction, collection: Collection, chosen: Filter
) -> Array | None:
    """By topic, metadata and date. None if the filter asks for none of these."""

    def between(name: str, number: ColumnElement[float], low: float, high: float) -> Array:
        column = context.keep(collection, f"column {name}", None, partial(_ResidentColumn, number))
        return column.between(transaction, collection, low, high)

    found = []
    if (topic_ids := chosen.topic_ids(transaction, collection)) and WITHOUT_TOPIC not in topic_ids:
        row = tables.assignments.c
        members = select(row.vector_id).where(
            collection.owns(tables.assignments), row.topic_id.in_(topic_ids)
        )
        found += transaction.integers(members)
    for test in chosen.comparisons(transaction, collection):
        if test.field.is_metadata and test.sign == "=" and all(test.values):
            number = case((test.field.is_list, _ANY_LIST), else_=func.hashtext(test.field.value))
            hashes = transaction.column(
                "select hashtext(unnest(%(values)s::text[]))", values=list(test.values)
            )
            each = [between(test.field.aspect, number, own, own) for own in (*hashes, _ANY_LIST)]
            found.append(np.concatenate(each))
    since, until = chosen.given.get("since"), chosen.given.get("until")
    if since or until:
        # Seconds are rounded, so each end gets one more.
        low = moment("--since", since).timestamp() - 1 if since else -np.inf
        high = moment("--until", until).timestamp() + 1 if until else np.inf
        found.append(between("date", func.date_part("epoch", _DOCUMENT.created_at), low, high))
    return reduce(np.intersect1d, found) if found else None
