"""A small copy of a collection's vectors in this process, for searches that would otherwise scan the table.

It only proposes candidates. pgvector scores them, so results are the same with and without it.
"""

import threading
from dataclasses import dataclass

import numpy as np
from sqlalchemy import select

from store.context import Context
from store.db import tables, vectors
from store.db.collections import Collection
from store.db.transaction import Transaction
from store.search.algorithms.quantised import Quantised
from store.support.arrays import Array, spans, unit

_SCANS_BEFORE_LOADING = 3  # loading costs about as much as this many scans
_INDEXED_SEARCH = 0.1  # the cost of a search through the index, as a share of a scan
_MAX_BYTES = 2_000_000_000
_BLOCK = 20_000  # vectors
_MOST_SMALL_BLOCKS = 100  # each write adds one; beyond this many they are merged


@dataclass(frozen=True)
class Candidates:
    """Vector ids in ascending order, each with an upper bound on its similarity to the query."""

    ids: Array
    bounds: Array

    def best(self, count: int) -> tuple[Array, float]:
        """Returns up to `count` ids with the highest bounds, and the highest bound among the rest."""
        if count >= len(self.ids):
            return self.ids, -np.inf
        bound_on_rest = float(np.partition(self.bounds, -count - 1)[-count - 1])
        return self.ids[self.bounds > bound_on_rest], bound_on_rest

    def among(self, ids: Array) -> "Candidates":
        """Returns only the candidates with these ids, and possibly a few extra.

        An id that is not a candidate selects an adjacent one instead. That is harmless, since the database
        applies the filter again.
        """
        positions = np.unique(np.searchsorted(self.ids[:-1], ids))
        return Candidates(self.ids[positions], self.bounds[positions])


class ResidentVectors:
    """A collection's quantised vectors, which are loaded once enough searches have run to repay the cost."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._blocks: list[tuple[Array, Quantised]] = []
        self._version = -1
        self._scans = 0.0
        self._limit = 0
        self._is_too_large = False

    @classmethod
    def of(cls, context: Context, collection: Collection) -> "ResidentVectors":
        return context.keep(collection, "vectors", collection.fingerprint, cls)

    def candidates(
        self,
        transaction: Transaction,
        collection: Collection,
        target: Array,
        *,
        has_index: bool = False,
        load: bool = False,
    ) -> Candidates | None:
        """Returns every vector's upper bound for `target`, or None if the database should do the search.

        That is so until loading is worth its cost, and if the vectors are too large to hold. `load` loads
        them at once, for a caller that will run many searches.
        """
        with self._lock:
            self._scans += (
                _SCANS_BEFORE_LOADING + 1 if load else _INDEXED_SEARCH if has_index else 1
            )
            if self._scans <= _SCANS_BEFORE_LOADING or self._is_too_large:
                return None
            if collection.version > self._version:
                self._catch_up(transaction, collection)
            blocks = self._blocks
        if not blocks:
            return None
        query = unit(np.asarray(target, np.float32))
        return Candidates(
            np.concatenate([ids for ids, _ in blocks]),
            np.concatenate([block.upper_bounds(query) for _, block in blocks]),
        )

    def _catch_up(self, transaction: Transaction, collection: Collection) -> None:
        """Loads the vectors that were added since the last call.

        Ids are assigned under the collection's lock, so a new vector has a higher id than any that is loaded.
        """
        blocks = list(self._blocks)
        loaded = sum(len(ids) for ids, _ in blocks)
        if loaded > self._limit:  # many may have been deleted by now
            blocks, loaded = [], 0
        if sum(len(ids) < _BLOCK for ids, _ in blocks) > _MOST_SMALL_BLOCKS:
            while blocks and len(blocks[-1][0]) < _BLOCK:
                loaded -= len(blocks.pop()[0])
        row = tables.vectors.c
        (new,) = transaction.integers(
            select(row.vector_id).where(
                collection.owns(tables.vectors),
                row.space == collection.space,
                row.vector_id > (int(blocks[-1][0][-1]) if blocks else 0),
            )
        )
        new.sort()
        if not loaded:
            self._limit = 2 * len(new) + _BLOCK
        self._is_too_large = (loaded + len(new)) * (collection.dimensions or 0) > _MAX_BYTES
        for span in () if self._is_too_large else spans(len(new), _BLOCK):
            blocks.append(
                (new[span], Quantised.of(vectors.read(transaction, collection, new[span])))
            )
        self._blocks, self._version = [] if self._is_too_large else blocks, collection.version
