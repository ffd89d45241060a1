"""`find-dupes --likely`: stores each document's most likely older originals."""

from collections.abc import Set
from dataclasses import dataclass

import numpy as np
from sqlalchemy import func, select

from store.analysis.base import Analysis, Job, Outcome
from store.db import changes, collections, statistics, tables, vectors
from store.db.changes import Changes
from store.db.collections import Collection
from store.db.stored_results import StoredResult
from store.db.transaction import Transaction, is_among, staging_table
from store.duplicates import documents as docs
from store.duplicates.algorithms.likely import CHARACTERS_READ, ORIGINALS, Ranker
from store.duplicates.results import DuplicateSettings
from store.duplicates.weights import sample_weights
from store.support.arrays import Array, spans

_GROWTH = 1.25  # after growth by this factor, term weights have drifted, so all are ranked again
_PAIRS = staging_table("likely_pairs", *list(tables.likely.c)[1:])
_ROW, _DECISION = tables.likely.c, tables.decisions.c


@dataclass(frozen=True)
class Settings:
    within: str | None = None
    within_days: float | None = None


@dataclass(frozen=True)
class Ranking:
    # The documents that were ranked, by `seq`; None for all.
    ranked: Array | None
    pairs: list[tuple[int, int, float]]


class LikelyDuplicates(Analysis[Settings, Ranking]):
    kind = "likely"
    command = "find-dupes --likely"
    settings_type = Settings

    def depends_on(self, settings: Settings) -> Set[str]:
        return docs.aspects(settings.within) | {changes.DECIDED}

    def compute(self, job: Job[Settings]) -> Outcome[Ranking]:
        snapshot, collection = job.snapshot, job.collection
        documents = docs.read_documents(
            snapshot, collection, DuplicateSettings(**vars(job.settings))
        )
        documents = documents[np.argsort(documents["key"], kind="stable")]
        if len(documents) < 2:
            return Outcome(Ranking(None, []), {"ranked_among": 0})
        seqs, (starts, ends) = documents["seq"], _ranges(documents, job.settings)
        among = job.last.facts["ranked_among"] if job.last and job.continues else 0
        is_whole = len(documents) > _GROWTH * among or job.changed.has(changes.MODEL)
        with job.context.progress.task("Ranking"):
            ranker = _ranker(job, documents, starts, ends)
            rows = np.arange(len(seqs)) if is_whole else _out_of_date(job, ranker, seqs, starts)
            row_of = dict(zip(seqs.tolist(), range(len(seqs)), strict=True))
            different = snapshot.rows(
                select(_DECISION.seq, _DECISION.other_seq).where(
                    collection.owns(tables.decisions), ~_DECISION.same
                )
            )
            pairs = [[row_of.get(seq, -1) for seq in row.values()] for row in different]
            newer, older, scores = ranker.originals(
                rows,
                ranker.matches(rows),
                [(max(pair), min(pair)) for pair in pairs if min(pair) >= 0],
            )
        scored_pairs = list(
            zip(seqs[newer].tolist(), seqs[older].tolist(), scores.tolist(), strict=True)
        )
        return Outcome(
            Ranking(None if is_whole else seqs[rows], scored_pairs),
            {"ranked_among": len(seqs) if is_whole else among},
        )

    def stage(self, transaction: Transaction, collection: Collection, result: Ranking) -> None:
        transaction.stage(_PAIRS, result.pairs)

    def publish(
        self, transaction: Transaction, collection: Collection, result: Ranking, run_id: int
    ) -> None:
        if result.ranked is None:
            collections.clear(transaction, collection, tables.likely)
        else:
            transaction.execute(
                tables.likely.delete().where(
                    collection.owns(tables.likely), is_among(_ROW.seq, result.ranked)
                )
            )
        transaction.execute(
            "insert into likely_rows select %(c)s, * from likely_pairs", c=collection.id
        )
        statistics.refresh(transaction, collection.id, tables.likely)

    def follow(
        self,
        transaction: Transaction,
        collection: Collection,
        stored: StoredResult | None,
        changed: Changes,
    ) -> None:
        if stored is None:
            return
        seqs = changed.of_earlier(*docs.aspects(stored.settings["within"]))
        if len(seqs):
            has_changed = is_among(_ROW.seq, seqs) | is_among(_ROW.original_seq, seqs)
            transaction.execute(
                tables.likely.delete().where(collection.owns(tables.likely), has_changed)
            )
        if changed.has(changes.DECIDED):
            forget_different(transaction, collection)


LIKELY = LikelyDuplicates()


def forget_different(transaction: Transaction, collection: Collection) -> None:
    transaction.execute(
        """delete from likely_rows l using decision_rows m
           where l.collection_id = %(c)s and m.collection_id = %(c)s and not m.same
             and (l.seq, l.original_seq) in ((m.seq, m.other_seq), (m.other_seq, m.seq))""",
        c=collection.id,
    )


def _ranges(documents: Array, settings: Settings) -> tuple[Array, Array]:
    """Returns the start and the exclusive end of the rows that each document may pair with.

    `documents` must be sorted by key and then by age.
    """
    starts, ends = (
        np.searchsorted(documents["key"], documents["key"], side) for side in ("left", "right")
    )
    if settings.within_days is not None:
        window = int(settings.within_days * docs.MICROSECONDS_PER_DAY)
        for start in np.unique(starts).tolist():
            group = slice(start, int(ends[start]))
            times = documents["time"][group]
            starts[group] = start + np.searchsorted(times, times - window)
            ends[group] = start + np.searchsorted(times, times + window, "right")
    return starts, ends


def _ranker(job: Job[Settings], documents: Array, starts: Array, ends: Array) -> Ranker:
    snapshot, collection, ids = job.snapshot, job.collection, documents["vector_id"]
    weights = sample_weights(snapshot, collection)
    points, words = vectors.read(snapshot, collection, ids), []
    for span in spans(len(ids), 10_000):
        points[span] = weights.centre(points[span])
        texts = vectors.texts_of(snapshot, collection, ids[span], CHARACTERS_READ)
        words.append(weights.words(texts))
    return Ranker(points, words, starts, ends)


def _out_of_date(job: Job[Settings], ranker: Ranker, seqs: Array, starts: Array) -> Array:
    """Returns the rows to rank again.

    These changed, lost an original, or are close to an older changed row that may now be their
    original.
    """
    changed = np.flatnonzero(
        np.isin(seqs, job.changed.of(*docs.aspects(job.settings.within), changes.DECIDED))
    )
    stored, counts = job.snapshot.integers(
        select(_ROW.seq, func.count()).where(job.collection.owns(tables.likely)).group_by(_ROW.seq)
    )
    original_counts = np.zeros(len(seqs), np.int64)
    _, rows, stored_rows = np.intersect1d(seqs, stored, return_indices=True)
    original_counts[rows] = counts[stored_rows]
    lacking = np.flatnonzero(original_counts < np.minimum(ORIGINALS, np.arange(len(seqs)) - starts))
    near = ranker.matches(changed).anywhere
    return np.unique(np.concatenate([changed, lacking, near[near > changed[:, None]]]))
