"""The HNSW index of a large collection.

It is built on a half-precision copy of the vectors, in a table of its own that gets no inserts.
So loads never wait for it, a rebuild blocks nobody, and it never needs the vacuum that corrupts
HNSW indexes before pgvector 0.8.3. Vectors newer than the copy are scanned exactly.
"""

import os
from collections.abc import Set
from dataclasses import replace

from psycopg import errors

from store.analyses.base import Analysis, Job, NoSettings, Outcome
from store.db import changes, collections
from store.db.changes import Changes
from store.db.collections import Collection
from store.db.stored_results import StoredResult
from store.db.transaction import Transaction, array
from store.errors import UsageError

INDEX_FROM = 100_000  # distinct vectors; below this an exact scan is quick enough
_WIDEST = 4000  # pgvector's limit for an HNSW index on halfvec
_DRIFT = 0.1  # rebuilding at each tenth of change keeps the total cost linear


def _index_from() -> int:
    setting = os.environ.get("STORE_INDEX_FROM") or str(INDEX_FROM)
    if not setting.isdecimal():
        raise UsageError(f"STORE_INDEX_FROM is a number of vectors, not '{setting}'.")
    return max(1, int(setting))


def _extent(
    transaction: Transaction, collection: Collection, up_to: int | None = None
) -> tuple[int, int]:
    count, last = transaction.column(
        """select unnest(array[count(*), coalesce(max(vector_id), 0)]) from vectors
           where collection_id = %(c)s and space = %(space)s and vector_id <= %(up_to)s""",
        c=collection.id,
        space=collection.space,
        up_to=up_to or 2**62,
    )
    return count, last


def _build(transaction: Transaction, collection: Collection, count: int, last: int) -> None:
    table, width = f"search_build_{collection.id}", collection.dimensions or 0
    transaction.execute(
        f"""create table store.{table} with (vacuum_index_cleanup = off) as
            select collection_id, vector_id, l2_normalize(embedding)::halfvec({width}) as embedding
            from vectors
            where collection_id = {collection.id} and space = {collection.space} and vector_id <= {last}"""
    )
    # The build is several times slower once the graph outgrows this.
    megabytes = min(2000, 64 + count * (2 * width + 800) // 1_000_000)
    transaction.set("maintenance_work_mem", f"{megabytes}MB")
    build = f"create index on {table} using hnsw (embedding halfvec_ip_ops) with (ef_construction = 100)"
    try:
        with transaction.driver.transaction():
            transaction.driver.execute(build)
    except errors.DiskFull:
        # A parallel build needs that much shared memory, and a container has 64 MB by default.
        transaction.set("max_parallel_maintenance_workers", "0")
        transaction.execute(build)
    transaction.execute(f"create index on {table} (vector_id)")
    transaction.execute(f"analyze {table} (collection_id, vector_id)")


def discard(transaction: Transaction, collection: Collection) -> None:
    """The caller holds the collection's lock."""
    if collection.index_table:
        transaction.execute(f"drop table if exists {collection.index_table}")
        collections.update(transaction, collection, indexed_up_to=None)


class SearchIndex(Analysis[NoSettings, tuple[int, int]]):
    """The result is the number of vectors to index, and the highest of their ids."""

    kind = command = "index"
    settings_type = NoSettings

    def depends_on(self, settings: NoSettings) -> Set[str]:
        return frozenset()  # it serves until it has drifted, since search scans what it lacks

    def is_current(
        self, transaction: Transaction, collection: Collection, stored: StoredResult | None
    ) -> bool:
        """True unless the collection has outgrown scans, or has drifted from its index."""
        count, _ = _extent(transaction, collection)
        has_half_precision = transaction.value("select to_regtype('halfvec') is not null")
        if (
            count < _index_from()
            or (collection.dimensions or 0) > _WIDEST
            or not has_half_precision
        ):
            return True
        if not stored or not collection.indexed_up_to:
            return False
        covered, _ = _extent(transaction, collection, collection.indexed_up_to)
        return bool((count - covered) + (stored.facts["vectors"] - covered) <= _DRIFT * count)

    def compute(self, job: Job[NoSettings]) -> Outcome[tuple[int, int]]:
        count, last = _extent(job.snapshot, job.collection)
        job.context.progress.message(
            f"Building the search index over {count:,} vectors. The documents are stored and "
            "searchable already; stopping now loses nothing."
        )
        return Outcome((count, last), {"vectors": count})

    def stage(
        self, transaction: Transaction, collection: Collection, result: tuple[int, int]
    ) -> None:
        _build(transaction, collection, *result)

    def publish(
        self, transaction: Transaction, collection: Collection, result: tuple[int, int], run_id: int
    ) -> None:
        built = replace(collection, indexed_up_to=result[1])
        discard(transaction, collection)
        transaction.execute(
            f"alter table search_build_{collection.id} rename to {built.index_table}"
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
