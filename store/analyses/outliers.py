"""Documents that are far from their neighbours and from every topic."""

import numpy as np

from store.algorithms.topics.space import NO_TOPIC, Centres, Space
from store.analyses.topics import placement
from store.context import Context
from store.db import collections, runs, statistics, vectors
from store.db.collections import Analysis, Collection
from store.db.transaction import Transaction
from store.errors import EmptyError
from store.results import Outlier
from store.support.arrays import Array, spans
from store.support.workers import Threads

KIND = "outliers"
_REFERENCE = 16_000
_NEIGHBOURS = 5
_NEAR_COPIES = 5
_NEAR_COPY = 0.95
_TOPIC_WEIGHT = 0.25


def find_outliers(context: Context, k: int, *, dry_run: bool = False) -> list[Outlier]:
    with runs.exclusive(context, KIND) as run, context.reading() as (snapshot, seen):
        facts = topic_facts(snapshot, seen)
        last = collections.last_analysis(snapshot, seen, KIND)
        if last and last.version >= seen.vectors_version and last.facts == facts:
            return read_outliers(snapshot, seen, k)
        ids, _ = vectors.in_use(snapshot, seen)
        if len(ids) < 3:
            raise EmptyError("It takes at least three different texts for one to stand out.")
        if not dry_run:
            run.begin("outliers", {})
        with context.progress.task("Scoring"):
            scores, topics = _score_all(snapshot, seen, ids)
        with context.database.write(commit=not dry_run) as transaction:
            now = collections.lock_unchanged(transaction, seen)
            kept = np.isin(ids, vectors.in_use(transaction, now)[0])
            rows = zip(
                ids[kept].tolist(), scores[kept].tolist(), topics[kept].tolist(), strict=True
            )
            collections.clear(transaction, now, "outlier_rows")
            transaction.copy(
                "outlier_rows",
                {
                    "collection_id": "integer",
                    "vector_id": "bigint",
                    "score": "real",
                    "nearest_topic_id": "integer",
                },
                ((now.id, id_, score, topic or None) for id_, score, topic in rows),
            )
            statistics.refresh(transaction, now.id, "outlier_rows")
            collections.save_analysis(transaction, now, KIND, Analysis(seen.version, {}, facts))
            return read_outliers(transaction, now, k)


def topic_facts(transaction: Transaction, collection: Collection) -> dict[str, int | None]:
    """Scores are out of date once this changes."""
    last_run = transaction.value(
        """select max(run_id) from run_rows
           where collection_id = %(c)s and status = 'done' and kind in ('cluster', 'merge-topics')""",
        c=collection.id,
    )
    return {"topics_run": last_run}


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
    space = centres.space if centres else Space.fit(sample, np.zeros(len(sample)))
    reference = space.project(sample)
    scores, topics = np.empty(len(ids)), np.full(len(ids), NO_TOPIC)

    def score(chunk: Array, span: slice) -> tuple[Array, Array]:
        return _strangeness(chunk[span], space, sample, reference, centres)

    for rows, chunk in vectors.read_chunks(transaction, collection, ids):
        blocks = Threads().map(score, chunk, spans(len(chunk), 256))
        scores[rows], topics[rows] = map(np.concatenate, zip(*blocks, strict=True))
    return scores, topics


def _strangeness(
    raw: Array, space: Space, sample: Array, reference: Array, centres: Centres | None
) -> tuple[Array, Array]:
    points = space.project(raw)
    closeness = points @ reference.T
    count = min(1 + _NEAR_COPIES + _NEIGHBOURS, len(reference))
    near = np.argpartition(closeness, -count, axis=1)[:, -count:]
    plain = np.einsum("ij,ikj->ik", raw, sample[near])
    order = np.argsort(-plain, axis=1)
    plain = np.take_along_axis(plain, order, axis=1)
    both = (
        plain + np.take_along_axis(closeness, np.take_along_axis(near, order, axis=1), axis=1)
    ) / 2
    # Itself and a few near-copies do not count as company, or five reports of one oddity would hide it.
    skipped = np.minimum((plain >= _NEAR_COPY).sum(axis=1), min(1 + _NEAR_COPIES, count - 1))[
        :, None
    ]
    counted = (np.arange(count) >= skipped) & (np.arange(count) < skipped + _NEIGHBOURS)
    distance = 1 - (both * counted).sum(axis=1) / counted.sum(axis=1)
    if centres is None:
        return distance, np.full(len(raw), NO_TOPIC)
    topics, fit, _ = centres.nearest(points)
    return (1 - _TOPIC_WEIGHT) * distance + _TOPIC_WEIGHT * (1 - fit), topics
