"""Finds the stored texts that are about a subject, for `search --all` and for tags."""

from collections.abc import Sequence, Set
from functools import cached_property

import numpy as np
from pgvector.sqlalchemy import VECTOR
from sqlalchemy import ARRAY, REAL, cast, select
from sqlalchemy.dialects.postgresql import TSQUERY

from store.context import Context
from store.db import tables, vectors
from store.db.collections import SUPPLIED, Collection
from store.db.transaction import Transaction
from store.search.algorithms.relevance import Background, stems_of
from store.search.algorithms.unrelated import UNRELATED
from store.support.arrays import Array, evenly_spaced
from store.text.search_terms import forms_of

_SAMPLE = 2000  # texts that show what is usual in the pile
_CHARACTERS_READ = 1000
_PRECISION = 100_000  # scores are read as integers, which is several times as fast
_DOCUMENT, _VECTOR = tables.documents.c, tables.vectors.c


def embed_wordings(context: Context, collection: Collection, wordings: Sequence[str]) -> Array:
    """Returns the vectors of a subject's wordings, and after them those of the unrelated phrases."""
    if collection.model == SUPPLIED:
        return np.zeros((len(wordings) + 1, collection.dimensions or 0), np.float32)
    model = collection.fingerprint, collection.model_options, collection.preparation
    unrelated = context.keep(
        collection, "unrelated", model, lambda: context.embed(collection, UNRELATED, queries=True)
    )
    return np.concatenate([context.embed(collection, wordings, queries=True), unrelated])


class StoredPile:
    """A collection's distinct texts, by ascending vector id. It reads no vector but a sample's."""

    def __init__(self, context: Context, snapshot: Transaction, collection: Collection) -> None:
        self._context, self._snapshot, self._collection = context, snapshot, collection
        # `weights` are the documents that have each text.
        self.ids, self.weights = vectors.in_use(snapshot, collection)

    @cached_property
    def background(self) -> Background:
        # The sample stays the same until the pile has grown or shrunk by a few percent.
        step = 2 ** max(0, len(self.ids).bit_length() - 6) if len(self.ids) > _SAMPLE else 1
        rows = evenly_spaced(len(self.ids) // step * step, _SAMPLE)
        key = self._collection.preparation, self.ids[rows].tobytes()
        return self._context.keep(
            self._collection, "background", key, lambda: Background.fit(*self.read(rows))
        )

    def products(self, direction: Array) -> Array:
        length = float(np.linalg.norm(direction))
        if not length:
            return np.zeros(len(self.ids))
        similarity = 1 - _VECTOR.embedding.cosine_distance(
            cast(direction.tolist(), ARRAY(REAL)).cast(VECTOR)
        )
        stored, scores = self._snapshot.integers(
            select(_VECTOR.vector_id, (similarity * _PRECISION).label("score")).where(
                self._collection.owns(tables.vectors), _VECTOR.space == self._collection.space
            )
        )
        by_id = np.zeros(stored.max() - stored.min() + 1, np.float32)
        by_id[stored - stored.min()] = scores * (length / _PRECISION)
        products: Array = by_id[self.ids - stored.min()]
        return products

    def having(self, stem: str) -> Array:
        any_form = " | ".join(f"'{form}'" for form in forms_of(stem))
        (ids,) = self._snapshot.integers(
            select(_DOCUMENT.vector_id).where(
                # As a sum, so that the planner uses the index of terms alone.
                _DOCUMENT.collection_id + 0 == self._collection.id,
                _DOCUMENT.terms.bool_op("@@")(cast(any_form, TSQUERY)),
                _DOCUMENT.vector_id.is_not(None),
            )
        )
        return np.isin(self.ids, ids)

    def read(self, rows: Array) -> tuple[Array, Sequence[Set[str]]]:
        texts = vectors.texts_of(self._snapshot, self._collection, self.ids[rows], _CHARACTERS_READ)
        return vectors.read(self._snapshot, self._collection, self.ids[rows]), list(
            map(stems_of, texts)
        )
