"""The search index of a large collection: a short sketch of each vector, in a table that is sorted into cells.

The SQL function `nearest_vectors` serves every search from it. For the nearest neighbours it reads the most
promising cells, and for a threshold every sketch. It then scores the candidates exactly, with the vectors
that are newer than the index. Sketches take seconds to compute, where an HNSW graph took longer than all
the rest of a job. The table gets no inserts, so it never slows a load, and a rebuild blocks nobody.
"""

import os
from collections.abc import Set
from dataclasses import dataclass, replace
from functools import partial

import msgspec
import numpy as np
from sqlalchemy import select

from store.analysis.base import Analysis, Job, NoSettings, Outcome
from store.db import changes, collections, tables, vectors
from store.db.changes import Changes
from store.db.collections import Collection
from store.db.stored_results import StoredResult
from store.db.transaction import Transaction, array
from store.errors import UsageError
from store.search.algorithms.layout import AXES_SAMPLE, find_cells, fit_axes
from store.support.arrays import Array, evenly_spaced, spans
from store.support.sketches import sketch

INDEX_FROM = 20_000  # distinct vectors; below this an exact scan is quick enough
# The share of vectors added or deleted before a rebuild. A fixed share keeps the total cost linear.
_MAX_DRIFT = 0.1
_ROWS_PER_COPY = 50_000  # so that sorting the sketches needs no second copy of them


def _index_from() -> int:
    setting = os.environ.get("STORE_INDEX_FROM") or str(INDEX_FROM)
    if not setting.isdecimal():
        raise UsageError(f"STORE_INDEX_FROM is a number of vectors, not '{setting}'.")
    return max(1, int(setting))


def _counts(transaction: Transaction, collection: Collection) -> tuple[int, int]:
    """Returns the number of the collection's vectors, and how many of them are in its index."""
    (row,) = transaction.rows(
        """select count(*) as total, count(*) filter (where vector_id <= %(last)s) as covered
           from vectors where (collection_id, space) = (%(c)s, %(space)s)""",
        c=collection.id,
        space=collection.space,
        last=collection.indexed_up_to or 0,
    )
    return row["total"], row["covered"]


@dataclass(frozen=True)
class Sketched:
    mean: Array
    axes: Array
    directions: Array
    vector_ids: Array
    cells: Array
    # Each row is a `halfvec` in PostgreSQL's binary form: its width, two unused bytes, then its numbers.
    sketches: Array


def _sketch_all(snapshot: Transaction, collection: Collection) -> Sketched:
    row = tables.vectors.c
    (ids,) = snapshot.integers(
        select(row.vector_id).where(collection.owns(tables.vectors), row.space == collection.space)
    )
    ids.sort()
    mean, axes = fit_axes(
        vectors.read(snapshot, collection, ids[evenly_spaced(len(ids), AXES_SAMPLE)])
    )
    width = axes.shape[1] + 1
    sketches = np.zeros((len(ids), 2 + width), ">f2")
    sketches.view(">u2")[:, 0] = width
    for rows, chunk in vectors.map_chunks(
        snapshot, collection, ids, partial(sketch, mean=mean, axes=axes)
    ):
        sketches[rows, 2:] = chunk
    directions, cells = find_cells(sketches[:, 2:-1])
    return Sketched(mean, axes, directions, ids, cells.astype(np.int16), sketches)


def _as_literals(rows: Array) -> list[str]:
    return [msgspec.json.encode(row).decode() for row in rows.tolist()]


def discard(transaction: Transaction, collection: Collection) -> None:
    """Drops the collection's index, if it has one. The caller must hold the collection's lock."""
    if collection.index_table:
        transaction.execute(f"drop table if exists {collection.index_table}")
        collections.clear(transaction, collection, tables.search_layouts)
        collections.update(transaction, collection, indexed_up_to=None)


class SearchIndex(Analysis[NoSettings, Sketched]):
    kind = command = "index"
    settings_type = NoSettings

    def depends_on(self, settings: NoSettings) -> Set[str]:
        # No single change invalidates the index, since search scans the vectors that it lacks.
        return frozenset()

    def is_current(
        self, transaction: Transaction, collection: Collection, stored: StoredResult | None
    ) -> bool:
        """Returns False if the collection is large enough for an index, and has none or has drifted from it."""
        count, covered = _counts(transaction, collection)
        has_halfvec = transaction.value("select to_regtype('halfvec') is not null")
        if count < _index_from() or not has_halfvec:
            return True
        if not stored or not collection.indexed_up_to:
            return False
        return bool((count - covered) + (stored.facts["vectors"] - covered) <= _MAX_DRIFT * count)

    def compute(self, job: Job[NoSettings]) -> Outcome[Sketched]:
        with job.context.progress.task("Building the search index"):
            sketched = _sketch_all(job.snapshot, job.collection)
        return Outcome(sketched, {"vectors": len(sketched.vector_ids)})

    def stage(self, transaction: Transaction, collection: Collection, result: Sketched) -> None:
        table = f"store.search_build_{collection.id}"
        transaction.execute(
            f"create table {table} (vector_id bigint, cell smallint, sketch halfvec)"
        )
        by_cell = np.argsort(result.cells, kind="stable")
        for rows in (by_cell[span] for span in spans(len(by_cell), _ROWS_PER_COPY)):
            transaction.copy_arrays(
                table, result.vector_ids[rows], result.cells[rows], result.sketches[rows]
            )
        # Without a key, a table that is published for replication refuses deletes.
        transaction.execute(f"alter table {table} add primary key (vector_id)")
        transaction.execute(f"create index on {table} (cell)")
        transaction.execute(f"analyze {table} (vector_id, cell)")

    def publish(
        self, transaction: Transaction, collection: Collection, result: Sketched, run_id: int
    ) -> None:
        built = replace(collection, indexed_up_to=int(result.vector_ids.max()))
        discard(transaction, collection)
        transaction.execute(
            f"alter table search_build_{collection.id} rename to {built.index_table}"
        )
        transaction.execute(
            """insert into search_layouts
               values (%(c)s, %(mean)b::real[], %(axes)s::text[]::vector[], %(directions)s::text[]::vector[])""",
            c=collection.id,
            mean=result.mean.tolist(),
            axes=_as_literals(result.axes.T),
            directions=_as_literals(result.directions),
        )
        collections.update(transaction, collection, indexed_up_to=built.indexed_up_to)

    def follow(
        self,
        transaction: Transaction,
        collection: Collection,
        stored: StoredResult | None,
        changed: Changes,
    ) -> None:
        if changed.has(changes.MODEL):
            discard(transaction, collection)
        elif collection.index_table and changed.has(changes.UNUSED_VECTOR):
            transaction.execute(
                f"delete from {collection.index_table} where vector_id = any(%(ids)s::bigint[])",
                ids=array(changed.of(changes.UNUSED_VECTOR)),
            )


INDEX = SearchIndex()
