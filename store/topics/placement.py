"""Gives documents a topic between runs, from the centres that the last run stored."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from sqlalchemy import Integer, cast, exists, func, select

from store.db import stored_results, tables, vectors
from store.db.collections import Collection
from store.db.transaction import Transaction, is_among
from store.support.arrays import Array, evenly_spaced
from store.topics.algorithms.examples import with_examples
from store.topics.algorithms.space import NO_TOPIC, Centres, Space

KIND = "topics"
_STILL_THE_SAME = 0.9  # two reports of one problem score about this
_REFIT_SAMPLE = 20_000  # enough for a hundred texts in each of 200 topics
_MAX_MOVES = 500  # the newest moved texts, which teach
_MOVED = """
    select a.vector_id, a.topic_id
    from corrections m join run_rows r using (collection_id, run_id), unnest(m.seqs) moved (seq),
         lateral (select vector_id from document_rows d where (d.collection_id, d.seq) = (%(c)s, moved.seq)) d
         join assignment_rows a on (a.collection_id, a.vector_id) = (%(c)s, d.vector_id)
    where m.collection_id = %(c)s and r.kind = 'move' and a.topic_id = (r.parameters ->> 'topic_id')::int
    group by 1, 2 order by max(m.run_id) desc, 1 limit %(limit)s
"""


@dataclass(frozen=True)
class Texts:
    """The collection's distinct texts, by ascending vector id."""

    ids: Array
    weights: Array
    topics: Array
    is_settled: Array
    scores: Array

    def sizes_of(self, topics: Array) -> dict[int, int]:
        """The documents in each topic, if the texts had these topics."""
        return dict(enumerate(np.bincount(topics, self.weights).astype(int).tolist()))


def read_texts(transaction: Transaction, collection: Collection) -> Texts:
    ids, weights = vectors.in_use(transaction, collection)
    return Texts(ids, weights, *read_assignments(transaction, collection, ids))


def load_centres(transaction: Transaction, collection: Collection) -> Centres | None:
    state = stored_results.state(transaction, collection, KIND)
    return Centres.from_bytes(state) if state else None


def centres_for_new_texts(transaction: Transaction, collection: Collection) -> Centres | None:
    """The stored centres, and more for the texts that people moved, so that texts like them go the same way."""
    centres = load_centres(transaction, collection)
    moved = transaction.rows(_MOVED, c=collection.id, limit=_MAX_MOVES) if centres else []
    if centres is None or not moved:
        return centres
    ids, topics = (np.array([row[key] for row in moved]) for key in ("vector_id", "topic_id"))
    return with_examples(
        centres, centres.space.project(vectors.read(transaction, collection, ids)), topics
    )


def save_centres(transaction: Transaction, collection: Collection, centres: Centres | None) -> None:
    stored_results.update(
        transaction, collection, KIND, state=centres.to_bytes() if centres else None
    )


def read_assignments(
    transaction: Transaction, collection: Collection, ids: Array
) -> tuple[Array, Array, Array]:
    """The topic, whether a run settled it, and the score, for each of the ascending `ids`."""
    row = tables.assignments.c
    stored, *columns = transaction.integers(
        select(
            row.vector_id,
            func.coalesce(row.topic_id, NO_TOPIC),
            cast(row.is_settled, Integer).label("settled"),
            row.score * 10_000,
        ).where(collection.owns(tables.assignments))
    )
    _, wanted, found = np.intersect1d(ids, stored, assume_unique=True, return_indices=True)
    topics, is_settled, scores = np.zeros((3, len(ids)), np.int64)
    topics[wanted], is_settled[wanted], scores[wanted] = (column[found] for column in columns)
    return topics, is_settled.astype(bool), scores / 10_000


def topics_of(transaction: Transaction, collection: Collection, vector_ids: Array) -> Array:
    """For ids in any order. Joining here takes half the time of a join in the database."""
    row = tables.assignments.c
    ids, topics = transaction.integers(
        select(row.vector_id, row.topic_id).where(
            collection.owns(tables.assignments), row.topic_id.is_not(None)
        )
    )
    if not len(ids):
        return np.full(len(vector_ids), NO_TOPIC)
    order = np.argsort(ids)
    found = order[np.minimum(np.searchsorted(ids[order], vector_ids), len(ids) - 1)]
    return np.where(ids[found] == vector_ids, topics[found], NO_TOPIC)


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
        tables.assignments,
        ((collection.id, id_, topic or None, score, is_settled) for id_, topic, score in rows),
    )


def place_new(transaction: Transaction, collection: Collection, seqs: Array) -> None:
    """Those of these documents whose vector has no topic yet get the nearest."""
    centres = centres_for_new_texts(transaction, collection) if len(seqs) else None
    if centres is None:
        return
    documents = tables.documents
    is_placed = exists().where(tables.same(tables.assignments, documents, "vector_id"))
    (new,) = transaction.integers(
        select(documents.c.vector_id)
        .where(collection.owns(documents), is_among(documents.c.seq, seqs))
        .where(documents.c.vector_id.is_not(None), ~is_placed)
        .distinct()
    )
    for rows, chunk in vectors.read_chunks(transaction, collection, new):
        topics, scores = centres.place(centres.space.project(chunk))
        write_assignments(transaction, collection, new[rows], topics, scores, is_settled=False)


def carry_over(
    transaction: Transaction, collection: Collection, old: list[int], new: list[int]
) -> None:
    """After `reembed`, documents take their topics along to their new vectors."""
    transaction.execute(
        """insert into assignment_rows
           select %(c)s, new, topic_id, score, is_settled
           from unnest(%(old)s::bigint[], %(new)s::bigint[]) with ordinality move (old, new, ordinal)
           join assignment_rows on (collection_id, vector_id) = (%(c)s, old)
           order by ordinal
           on conflict do nothing""",
        c=collection.id,
        old=old,
        new=new,
    )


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
             and (a.topic_id = was.topic_id or 1 - %(minimum)s >=
                  (select embedding from vectors where (collection_id, vector_id) = (%(c)s, edit.old))
                  <=>
                  (select embedding from vectors where (collection_id, vector_id) = (%(c)s, edit.new)))""",
        c=collection.id,
        old=old,
        new=new,
        minimum=_STILL_THE_SAME,
    )


def refit(transaction: Transaction, collection: Collection) -> None:
    """After `reembed`: the same topics' centres among the new vectors."""
    ids, _ = vectors.in_use(transaction, collection)
    rows = evenly_spaced(len(ids), _REFIT_SAMPLE)
    centres = None
    if len(rows):
        sample = vectors.read(transaction, collection, ids[rows])
        texts = vectors.texts_of(transaction, collection, ids[rows], 200)
        space = Space.fit(sample, texts)
        centres = Centres.fit(
            space, space.project(sample), read_assignments(transaction, collection, ids)[0][rows]
        )
    save_centres(transaction, collection, centres)
