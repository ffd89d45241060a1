"""Gives documents a topic between runs, from the centres that the last run stored."""

from collections.abc import Iterable

import numpy as np

from store.algorithms.topics.space import NO_TOPIC, Centres, Space, script_of
from store.db import collections, vectors
from store.db.collections import Collection
from store.db.transaction import Transaction, array
from store.support.arrays import Array, evenly_spaced

KIND = "topics"
_STILL_THE_SAME = 0.9
_REFIT_SAMPLE = 20_000


def load_centres(transaction: Transaction, collection: Collection) -> Centres | None:
    state = collections.analysis_state(transaction, collection, KIND)
    return Centres.from_bytes(state) if state else None


def save_centres(transaction: Transaction, collection: Collection, centres: Centres | None) -> None:
    transaction.execute(
        "update analyses set state = %(state)s where (collection_id, kind) = (%(c)s, %(kind)s)",
        c=collection.id,
        kind=KIND,
        state=centres.to_bytes() if centres else None,
    )


def read_assignments(
    transaction: Transaction, collection: Collection, ids: Array
) -> tuple[Array, Array, Array]:
    """The topic, whether a run settled it, and the score, for each of the ascending `ids`."""
    stored, *columns = transaction.integers(
        ["vector_id", f"coalesce(topic_id, {NO_TOPIC})", "is_settled::int", "score * 10000"],
        "from assignment_rows where collection_id = %(c)s",
        c=collection.id,
    )
    _, wanted, found = np.intersect1d(ids, stored, assume_unique=True, return_indices=True)
    topics, is_settled, scores = np.zeros((3, len(ids)), np.int64)
    topics[wanted], is_settled[wanted], scores[wanted] = (column[found] for column in columns)
    return topics, is_settled.astype(bool), scores / 10_000


def write_assignments(
    transaction: Transaction,
    collection: Collection,
    ids: Array,
    topics: Array,
    scores: Array,
    *,
    is_settled: bool,
) -> None:
    rows: Iterable[tuple[int, int, float]] = zip(
        ids.tolist(), topics.tolist(), scores.tolist(), strict=True
    )
    transaction.copy(
        "assignment_rows",
        {
            "collection_id": "integer",
            "vector_id": "bigint",
            "topic_id": "integer",
            "score": "real",
            "is_settled": "boolean",
        },
        ((collection.id, id_, topic or None, score, is_settled) for id_, topic, score in rows),
    )


def place_new(transaction: Transaction, collection: Collection, ids: Array) -> None:
    """Those of `ids` that have no topic yet. The caller holds the collection's lock."""
    centres = load_centres(transaction, collection)
    if centres is None or not len(ids):
        return
    (new,) = transaction.integers(
        ["vector_id"],
        """from vectors v where collection_id = %(c)s and vector_id = any(%(ids)s::bigint[])
           and not exists (select from assignment_rows a
                           where (a.collection_id, a.vector_id) = (v.collection_id, v.vector_id))""",
        c=collection.id,
        ids=array(ids),
    )
    for rows, chunk in vectors.read_chunks(transaction, collection, new):
        topics, scores = centres.place(centres.space.project(chunk))
        write_assignments(transaction, collection, new[rows], topics, scores, is_settled=False)


def follow_edits(
    transaction: Transaction, collection: Collection, old: list[int], new: list[int]
) -> None:
    """An edited text that still says much the same stays in its topic, as a settled member."""
    transaction.execute(
        """update assignment_rows a set topic_id = was.topic_id, is_settled = true
           from unnest(%(old)s::bigint[], %(new)s::bigint[]) edit (old, new), assignment_rows was
           where (a.collection_id, a.vector_id) = (%(c)s, edit.new) and not a.is_settled
             and (was.collection_id, was.vector_id) = (%(c)s, edit.old) and was.is_settled
             and was.topic_id is not null
             and (a.topic_id = was.topic_id or 1 - %(least)s >=
                  (select embedding from vectors where (collection_id, vector_id) = (%(c)s, edit.old))
                  <=>
                  (select embedding from vectors where (collection_id, vector_id) = (%(c)s, edit.new)))""",
        c=collection.id,
        old=old,
        new=new,
        least=_STILL_THE_SAME,
    )


def refit(transaction: Transaction, collection: Collection) -> None:
    """After `reembed`: the same topics' centres among the new vectors."""
    if not collections.last_analysis(transaction, collection, KIND):
        return
    ids, _ = vectors.in_use(transaction, collection)
    rows = evenly_spaced(len(ids), _REFIT_SAMPLE)
    centres = None
    if len(rows):
        sample = vectors.read(transaction, collection, ids[rows])
        texts = vectors.texts_of(transaction, collection, ids[rows], 200)
        space = Space.fit(sample, np.array([script_of(text) for text in texts]))
        centres = Centres.fit(
            space, space.project(sample), read_assignments(transaction, collection, ids)[0][rows]
        )
    save_centres(transaction, collection, centres)
    place_new(transaction, collection, ids)
