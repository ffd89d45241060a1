"""The search index of a large collection: a short binary code of each vector, in a table of its own.

The SQL function `nearest_vectors` scans the codes, scores the most promising vectors exactly, and scans those
that are newer than the index. Codes take seconds to compute, where an HNSW graph took longer than all the
rest of a job. The table gets no inserts, so it never slows a load, and a rebuild blocks nobody.
"""

import os
from collections.abc import Set
from dataclasses import dataclass, replace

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
from store.search.algorithms.hyperplanes import BITS, Hyperplanes
from store.support.arrays import Array, evenly_spaced

INDEX_FROM = 100_000  # distinct vectors; below this an exact scan is quick enough
_CENTRE_SAMPLE = 2000  # vectors
# The share of vectors added or deleted before a rebuild. A fixed share keeps the total cost linear.
_MAX_DRIFT = 0.1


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
class Codes:
    planes: Hyperplanes
    # In ascending order.
    vector_ids: Array
    # Each vector's distance from the centre of the planes.
    lengths: Array
    # Each row is a `bit` value in PostgreSQL's binary form: the number of bits, then the bits.
    bits: Array


def _encode(snapshot: Transaction, collection: Collection) -> Codes:
    row = tables.vectors.c
    (ids,) = snapshot.integers(
        select(row.vector_id).where(collection.owns(tables.vectors), row.space == collection.space)
    )
    ids.sort()
    planes = Hyperplanes.fit(
        vectors.read(snapshot, collection, ids[evenly_spaced(len(ids), _CENTRE_SAMPLE)])
    )
    lengths, bits = np.empty(len(ids)), np.empty((len(ids), 4 + BITS // 8), np.uint8)
    bits[:, :4] = list(BITS.to_bytes(4))
    for rows, encoded in vectors.map_chunks(snapshot, collection, ids, planes.encode):
        lengths[rows], bits[rows, 4:] = encoded
    return Codes(planes, ids, lengths, bits)


def discard(transaction: Transaction, collection: Collection) -> None:
    """Drops the collection's index, if it has one. The caller must hold the collection's lock."""
    if collection.index_table:
        transaction.execute(f"drop table if exists {collection.index_table}")
        collections.clear(transaction, collection, tables.search_planes)
        collections.update(transaction, collection, indexed_up_to=None)


class SearchIndex(Analysis[NoSettings, Codes]):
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
        has_hamming_distance = transaction.value(
            "select to_regoperator('<~>(bit, bit)') is not null"
        )
        if count < _index_from() or not has_hamming_distance:
            return True
        if not stored or not collection.indexed_up_to:
            return False
        return bool((count - covered) + (stored.facts["vectors"] - covered) <= _MAX_DRIFT * count)

    def compute(self, job: Job[NoSettings]) -> Outcome[Codes]:
        with job.context.progress.task("Building the search index"):
            codes = _encode(job.snapshot, job.collection)
        return Outcome(codes, {"vectors": len(codes.vector_ids)})

    def stage(self, transaction: Transaction, collection: Collection, result: Codes) -> None:
        table = f"store.search_build_{collection.id}"
        transaction.execute(
            f"create table {table} (vector_id bigint, length double precision, code bit({BITS}))"
        )
        transaction.copy_arrays(table, result.vector_ids, result.lengths, result.bits)
        # Without a key, a table that is published for replication refuses deletes.
        transaction.execute(f"alter table {table} add primary key (vector_id)")
        transaction.execute(f"analyze {table} (vector_id)")

    def publish(
        self, transaction: Transaction, collection: Collection, result: Codes, run_id: int
    ) -> None:
        built = replace(collection, indexed_up_to=int(result.vector_ids[-1]))
        discard(transaction, collection)
        transaction.execute(
            f"alter table search_build_{collection.id} rename to {built.index_table}"
        )
        transaction.execute(
            "insert into search_planes values (%(c)s, %(centre)b::real[], %(normals)s::text[]::vector[])",
            c=collection.id,
            centre=result.planes.centre.tolist(),
            normals=[
                msgspec.json.encode(normal).decode() for normal in result.planes.normals.tolist()
            ],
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
