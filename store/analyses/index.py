"""The HNSW index of a large collection.

It is built on a half-precision copy of the vectors, in a table of its own that gets no inserts.
So loads never wait for it, a rebuild blocks nobody, and it never needs the vacuum that corrupts
HNSW indexes before pgvector 0.8.3. Vectors newer than the copy are scanned exactly.
"""

import os

from psycopg import errors

from store.context import Context
from store.db import collections, runs
from store.db.collections import Collection
from store.db.transaction import Transaction
from store.errors import UsageError

INDEX_FROM = 100_000  # distinct vectors
_WIDEST = 4000
_DRIFT = 0.1


def keep_current(context: Context) -> bool:
    """Builds the index if the collection has outgrown scans, or has drifted by a tenth."""
    with context.database.read() as transaction:
        if not _is_due(transaction, collections.require(transaction, context.collection)):
            return False
    with runs.exclusive(context, "the search index") as run:
        with context.reading() as (transaction, seen):
            if not _is_due(transaction, seen):
                return False
            count, last = _extent(transaction, seen)
        run.begin("index", {"vectors": count})
        context.progress.message(
            f"Building the search index over {count:,} vectors. The documents are stored and "
            "searchable already; stopping now loses nothing."
        )
        with context.progress.task("Indexing"), context.database.write() as transaction:
            table = _build(transaction, seen, count, last)
            now = collections.lock_unchanged(transaction, seen)
            discard(transaction, now)
            transaction.execute(f"alter table {table} rename to search_index_{now.id}_{last}")
            transaction.execute(
                "update collections set indexed_up_to = %(last)s where collection_id = %(c)s",
                c=now.id,
                last=last,
            )
            collections.save_analysis(
                transaction, now, "index", collections.Analysis(now.version, {}, {"vectors": count})
            )
            if now.rewritten_version != seen.rewritten_version:
                transaction.execute(
                    f"""delete from search_index_{now.id}_{last} i where not exists (
                            select from vectors v
                            where (v.collection_id, v.vector_id) = (i.collection_id, i.vector_id))"""
                )
    return True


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


def _is_due(transaction: Transaction, collection: Collection) -> bool:
    count, _ = _extent(transaction, collection)
    has_half_precision = transaction.value("select to_regtype('halfvec') is not null")
    if count < _index_from() or (collection.dimensions or 0) > _WIDEST or not has_half_precision:
        return False
    built = collections.last_analysis(transaction, collection, "index")
    if not built or not collection.indexed_up_to:
        return True
    covered, _ = _extent(transaction, collection, collection.indexed_up_to)
    return bool((count - covered) + (built.facts["vectors"] - covered) > _DRIFT * count)


def _build(transaction: Transaction, collection: Collection, count: int, last: int) -> str:
    table, width = f"search_build_{collection.id}", collection.dimensions or 0
    transaction.set("statement_timeout", "0")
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
    return table


def discard(transaction: Transaction, collection: Collection) -> None:
    """The caller holds the collection's lock."""
    if collection.index_table:
        transaction.execute(f"drop table if exists {collection.index_table}")
        transaction.execute(
            "update collections set indexed_up_to = null where collection_id = %(c)s",
            c=collection.id,
        )
