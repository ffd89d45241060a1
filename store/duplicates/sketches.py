"""Stores the sketches of a run, so that the next run need not read every vector."""

import numpy as np
from sqlalchemy import select

from store.db import tables
from store.db.collections import Collection
from store.db.transaction import Transaction
from store.duplicates.algorithms.sketch import Basis
from store.support.arrays import Array, spans

_ROWS_PER_PART = 2000  # erasing one sketch rewrites its part, which is about half a megabyte
_FEWEST_SAVED = 500  # sketches; fewer are quick to compute again, and would make many small parts
# Coordinates lie within ±2, so they fit in 16 bits when multiplied by this.
_SCALE = 16_000
_PART = tables.sketches.c


def _layout(width: int) -> np.dtype[np.void]:
    return np.dtype([("id", "<i8"), ("sketch", "<i2", width)])


def load(transaction: Transaction, collection: Collection, ids: Array, out: Array) -> Array:
    """Fills the rows of `out` whose vectors have a stored sketch. Returns the other rows."""
    order = np.argsort(ids, kind="stable")
    ascending, is_missing = ids[order], np.ones(len(ids), bool)
    for data in transaction.packed_rows(select(_PART.data).where(collection.owns(tables.sketches))):
        part = np.frombuffer(data, _layout(out.shape[1]))
        first, last = np.searchsorted(ascending, [part["id"][0], part["id"][-1] + 1])
        rows = order[first:last]
        positions = np.searchsorted(part["id"], ids[rows])
        is_stored = part["id"][positions] == ids[rows]
        out[rows[is_stored]] = part["sketch"][positions[is_stored]] * np.float32(1 / _SCALE)
        is_missing[rows[is_stored]] = False
    return np.flatnonzero(is_missing)


def save(
    transaction: Transaction, collection: Collection, ids: Array, sketches: Array, rows: Array
) -> None:
    """Stores the sketches in these rows, one for each vector, unless there are too few to be worth it."""
    rows = rows[np.unique(ids[rows], return_index=True)[1]]
    for span in spans(len(rows), _ROWS_PER_PART) if len(rows) >= _FEWEST_SAVED else ():
        part = np.empty(len(rows[span]), _layout(sketches.shape[1]))
        part["id"], part["sketch"] = ids[rows[span]], np.rint(sketches[rows[span]] * _SCALE)
        _insert(transaction, collection, part)


def erase(transaction: Transaction, collection: Collection, basis: Basis, ids: Array) -> None:
    """Deletes the sketches of these vectors, because a sketch reveals much of its vector. `ids` must be sorted."""
    in_collection = collection.owns(tables.sketches)
    firsts, lasts = transaction.integers(select(_PART.first_id, _PART.last_id).where(in_collection))
    has_any = np.searchsorted(ids, firsts) < np.searchsorted(ids, lasts, "right")
    for first in firsts[has_any].tolist():
        is_part = in_collection & (_PART.first_id == first)
        data = transaction.packed(select(_PART.data).where(is_part))
        part = np.frombuffer(data, _layout(basis.width))
        transaction.execute(tables.sketches.delete().where(is_part))
        if len(rest := part[~np.isin(part["id"], ids)]):
            _insert(transaction, collection, rest)


def _insert(transaction: Transaction, collection: Collection, part: Array) -> None:
    first, last = part["id"][[0, -1]].tolist()
    transaction.copy(tables.sketches, [(collection.id, first, last, part.tobytes())])
