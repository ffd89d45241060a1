"""Documents that are far from their neighbours and from every topic."""

import zlib
from collections.abc import Set
from dataclasses import dataclass

import numpy as np
from sqlalchemy import select

from store.analysis import runner
from store.analysis.base import SMALL_CHANGE, Analysis, Job, NoSettings, Outcome
from store.context import Context
from store.db import changes, collections, statistics, tables, vectors
from store.db.changes import Changes
from store.db.collections import Collection
from store.db.stored_results import StoredResult
from store.db.transaction import Transaction
from store.errors import EmptyError
from store.outliers.algorithms import strangeness
from store.outliers.results import Outlier
from store.support.arrays import Array, spans
from store.topics import placement
from store.topics.algorithms.space import NO_TOPIC, Centres, Space

_REFERENCE = 16_000  # texts among which neighbours are sought, so that time grows linearly


@dataclass(frozen=True)
class Scored:
    # Each vector's id, score and nearest topic.
    rows: list[tuple[int, float, int]]
    # True if these replace all stored scores, and False if they are added to them.
    is_whole: bool


class Outliers(Analysis[NoSettings, Scored]):
    kind = command = "outliers"
    settings_type = NoSettings
    result_tables = (tables.outliers,)

    def depends_on(self, settings: NoSettings) -> Set[str]:
        return changes.CONTENT | {placement.KIND}

    def check(self, job: Job[NoSettings]) -> None:
        vector_id = tables.documents.c.vector_id
        vector_ids = select(vector_id).where(
            job.collection.owns(tables.documents), vector_id.is_not(None)
        )
        if len(job.snapshot.column(vector_ids.distinct().order_by(vector_id).limit(3))) < 3:
            raise EmptyError("It takes at least three different texts for one to stand out.")

    def compute(self, job: Job[NoSettings]) -> Outcome[Scored]:
        snapshot, collection = job.snapshot, job.collection
        ids, _ = vectors.in_use(snapshot, collection)
        centres = placement.load_centres(snapshot, collection)
        topics_checksum = centres and zlib.crc32(
            centres.directions.tobytes() + centres.topic_ids.tobytes()
        )
        last = job.last.facts if job.last and job.last.version >= 0 else {}
        changed = last.get("changed", 0) + len(job.changed.of(*changes.CONTENT))
        is_incremental = (
            len(ids) > _REFERENCE
            and changed <= SMALL_CHANGE * len(ids)
            and last.get("topics", 0) == topics_checksum
        )
        wanted = ids
        if is_incremental:
            (scored,) = snapshot.integers(
                select(tables.outliers.c.vector_id).where(collection.owns(tables.outliers))
            )
            wanted = np.setdiff1d(ids, scored, assume_unique=True)
        with job.context.progress.task("Scoring"):
            rows = _score(snapshot, collection, ids, wanted, centres) if len(wanted) else []
        return Outcome(
            Scored(rows, not is_incremental),
            {"topics": topics_checksum, "changed": changed if is_incremental else 0},
        )

    def publish(
        self, transaction: Transaction, collection: Collection, result: Scored, run_id: int
    ) -> None:
        if result.is_whole:
            collections.clear(transaction, collection, tables.outliers)
        transaction.copy(
            tables.outliers,
            ((collection.id, id_, score, topic or None) for id_, score, topic in result.rows),
        )
        if result.is_whole:
            statistics.refresh(transaction, collection.id, tables.outliers)

    def follow(
        self,
        transaction: Transaction,
        collection: Collection,
        stored: StoredResult | None,
        changed: Changes,
    ) -> None:
        vectors.delete_rows(
            transaction, collection, tables.outliers, changed.of(changes.UNUSED_VECTOR)
        )


OUTLIERS = Outliers()


def read_outliers(transaction: Transaction, collection: Collection, k: int) -> list[Outlier]:
    rows = transaction.rows(
        """select document_id, score, nearest_topic_id, nearest_topic, text from outliers
           where collection = %(name)s and score >= (select min(score) from (
               select score from outlier_rows where collection_id = %(c)s order by score desc limit %(k)s) top)
           order by score desc, document_id limit %(k)s""",
        c=collection.id,
        name=collection.name,
        k=k,
    )
    return [Outlier(**row) for row in rows]


def _score(
    transaction: Transaction,
    collection: Collection,
    ids: Array,
    wanted: Array,
    centres: Centres | None,
) -> list[tuple[int, float, int]]:
    """Scores the `wanted` vectors against a sample of `ids`."""
    sample = vectors.read(
        transaction, collection, ids[vectors.hash_order(transaction, collection, ids)[:_REFERENCE]]
    )
    space = centres.space if centres else Space.fit(sample, [])
    reference = space.project(sample)
    scores, topics = np.empty(len(wanted)), np.full(len(wanted), NO_TOPIC)

    def score(chunk: Array) -> list[Array]:
        blocks = (
            strangeness(chunk[span], space, sample, reference, centres)
            for span in spans(len(chunk), 256)
        )
        return list(map(np.concatenate, zip(*blocks, strict=True)))

    for rows, chunk_result in vectors.map_chunks(transaction, collection, wanted, score):
        scores[rows], topics[rows] = chunk_result
    return list(zip(wanted.tolist(), scores.tolist(), topics.tolist(), strict=True))


def find_outliers(context: Context, k: int, *, dry_run: bool = False) -> list[Outlier]:
    return runner.run(
        context,
        OUTLIERS,
        None,
        lambda transaction, collection, _: read_outliers(transaction, collection, k),
        dry_run=dry_run,
    )
