"""Documents that are far from their neighbours and from every topic."""

from collections.abc import Set

import numpy as np

from store.algorithms.outliers import strangeness
from store.algorithms.topics.space import NO_TOPIC, Space
from store.analyses.base import Analysis, Job, NoSettings, Outcome
from store.analyses.topics import placement
from store.db import changes, collections, statistics, tables, vectors
from store.db.changes import Changes
from store.db.collections import Collection
from store.db.stored_results import StoredResult
from store.db.transaction import Transaction
from store.errors import EmptyError
from store.results import Outlier
from store.support.arrays import Array, spans
from store.support.workers import Threads

_REFERENCE = 16_000  # texts among which neighbours are sought, so that time grows linearly
# Each vector's id, score and nearest topic.
Scored = list[tuple[int, float, int]]


class Outliers(Analysis[NoSettings, Scored]):
    kind = command = "outliers"
    settings_type = NoSettings
    result_tables = (tables.outliers,)

    def depends_on(self, settings: NoSettings) -> Set[str]:
        return changes.CONTENT | {placement.KIND}

    def check(self, job: Job[NoSettings]) -> None:
        if len(vectors.in_use(job.snapshot, job.collection)[0]) < 3:
            raise EmptyError("It takes at least three different texts for one to stand out.")

    def compute(self, job: Job[NoSettings]) -> Outcome[Scored]:
        ids, _ = vectors.in_use(job.snapshot, job.collection)
        with job.context.progress.task("Scoring"):
            scores, topics = _score_all(job.snapshot, job.collection, ids)
        return Outcome(list(zip(ids.tolist(), scores.tolist(), topics.tolist(), strict=True)), {})

    def publish(
        self, transaction: Transaction, collection: Collection, result: Scored, run_id: int
    ) -> None:
        collections.clear(transaction, collection, tables.outliers)
        transaction.copy(
            tables.outliers,
            ((collection.id, id_, score, topic or None) for id_, score, topic in result),
        )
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
           where collection = %(name)s order by score desc, document_id limit %(k)s""",
        name=collection.name,
        k=k,
    )
    return [Outlier(**row) for row in rows]


def _score_all(transaction: Transaction, collection: Collection, ids: Array) -> tuple[Array, Array]:
    sample = vectors.read(
        transaction, collection, ids[vectors.hash_order(transaction, collection, ids)[:_REFERENCE]]
    )
    centres = placement.load_centres(transaction, collection)
    space = centres.space if centres else Space.fit(sample, [])
    reference = space.project(sample)
    scores, topics = np.empty(len(ids)), np.full(len(ids), NO_TOPIC)

    def score(chunk: Array, span: slice) -> tuple[Array, Array]:
        return strangeness(chunk[span], space, sample, reference, centres)

    for rows, chunk in vectors.read_chunks(transaction, collection, ids):
        blocks = Threads().map(score, chunk, spans(len(chunk), 256))
        scores[rows], topics[rows] = map(np.concatenate, zip(*blocks, strict=True))
    return scores, topics
