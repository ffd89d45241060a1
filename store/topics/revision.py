"""Applies a change that a person or a namer makes to the stored topics, between two runs."""

from collections.abc import Mapping, Set
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from store.context import Context
from store.db import tables, vectors
from store.db.collections import Collection
from store.db.transaction import Transaction, array
from store.support.arrays import Array
from store.topics import placement, storage
from store.topics.algorithms.describe import examples_of, with_wording
from store.topics.algorithms.record import TopicRecord
from store.topics.algorithms.sample import TEXTS_PER_TOPIC, Sample
from store.topics.algorithms.space import NO_TOPIC, Centres, members_of
from store.topics.algorithms.tone import Embed
from store.topics.results import Event
from store.topics.texts import PhraseEmbedder, read_prepared, sample_of

_TEXTS_PER_RESHAPED = 1000  # of a topic that needs a new centre


def _nothing() -> Array:
    return np.empty(0, np.int64)


@dataclass(frozen=True)
class Revision:
    # The topics that change, as they are to be. One that is not live has ended.
    records: Mapping[int, TopicRecord]
    events: list[Event] = field(default_factory=list)
    # The vectors that move, ascending, and their new topics.
    ids: Array = field(default_factory=_nothing)
    topics: Array = field(default_factory=_nothing)
    # The topics that need a new centre and examples, and a name unless they have a `named_size`.
    reshaped: Set[int] = frozenset()
    # `completed` fills these in, but keeps the examples and scores that are given. Examples are vector ids.
    centres: Centres | None = None
    examples: Mapping[int, list[int]] = field(default_factory=dict)
    scores: Array = field(default_factory=_nothing)


class Stored:
    """The topics as one snapshot has them."""

    def __init__(self, context: Context, snapshot: Transaction, collection: Collection) -> None:
        self.context, self.snapshot, self.collection = context, snapshot, collection
        self.records = storage.read_records(snapshot, collection)
        self.centres = placement.load_centres(snapshot, collection)

    @cached_property
    def texts(self) -> placement.Texts:
        return placement.read_texts(self.snapshot, self.collection)

    def points(self, ids: Array) -> Array:
        assert self.centres  # there are topics, or the command would have been refused
        return self.centres.space.project(vectors.read(self.snapshot, self.collection, ids))

    def nearest(self, centres: Centres, ids: Array) -> Array:
        topics = np.empty(len(ids), np.int64)
        for rows, chunk in vectors.read_chunks(self.snapshot, self.collection, ids):
            topics[rows] = centres.nearest(centres.space.project(chunk))[0]
        return topics

    def some_of(self, rows: Array, limit: int) -> Array:
        """Some of these ascending rows of `texts`, chosen by hash."""
        return rows[
            vectors.hash_order(self.snapshot, self.collection, self.texts.ids[rows])[:limit]
        ]

    @cached_property
    def embed(self) -> Embed:
        """Gives phrases their points in the space of the topics."""
        return (
            PhraseEmbedder(self.context, self.collection).into(self.centres.space)
            if self.centres
            else lambda _: None
        )

    def sample(self, topics: Array, reshaped: Set[int] = frozenset()) -> Sample:
        """Some texts of each topic, and more of the `reshaped` ones. `topics` has one for each of `texts`."""
        order = self.some_of(np.arange(len(topics)), len(topics))
        parts = [
            rows[: _TEXTS_PER_RESHAPED if topic in reshaped else TEXTS_PER_TOPIC]
            for topic, rows in members_of(topics[order]).items()
        ]
        rows = order[np.concatenate([_nothing(), *parts])]
        ids, sizes = self.texts.ids[rows], self.texts.sizes_of(topics)
        texts = read_prepared(self.snapshot, self.collection, ids)
        return sample_of(
            self.snapshot,
            self.collection,
            ids,
            texts,
            self.points(ids),
            topics[rows],
            sizes,
            self.embed,
        )


def completed(stored: Stored, revision: Revision) -> Revision:
    """With the centres, names, examples and scores that follow from it."""
    if stored.centres is None or not (len(revision.ids) or revision.reshaped):
        return revision
    owners = stored.centres.topic_ids.copy()
    for event in revision.events:
        if event.event == "merged":
            owners[owners == event.topic_id] = event.other_topic_id
    centres = replace(stored.centres, topic_ids=owners)
    if revision.reshaped:
        revision, centres = _described(stored, revision, centres)
    scores = np.empty(len(revision.ids))
    for rows, chunk in vectors.read_chunks(stored.snapshot, stored.collection, revision.ids):
        scores[rows] = centres.scores_in(centres.space.project(chunk), revision.topics[rows])
    if len(revision.scores):
        scores = np.where(np.isnan(revision.scores), scores, revision.scores)
    return replace(revision, centres=centres, scores=scores)


def _described(stored: Stored, revision: Revision, centres: Centres) -> tuple[Revision, Centres]:
    texts, topics = stored.texts, stored.texts.topics.copy()
    topics[np.searchsorted(texts.ids, revision.ids)] = revision.topics
    reshaped = revision.reshaped & set(topics.tolist())
    if not reshaped:
        return revision, centres
    sample, records = stored.sample(topics, reshaped), stored.records | dict(revision.records)
    described = with_wording(sample, records, reshaped)
    examples = {
        topic: sample.vector_ids[rows].tolist()
        for topic, rows in examples_of(sample, reshaped).items()
    }
    in_reshaped = np.where(np.isin(sample.topics, list(reshaped)), sample.topics, NO_TOPIC)
    return (
        replace(
            revision,
            records={**revision.records, **described},
            examples={**examples, **revision.examples},
        ),
        centres.updated(Centres.fit(centres.space, sample.points, in_reshaped)),
    )


def apply(
    transaction: Transaction, collection: Collection, revision: Revision, run_id: int
) -> None:
    for topic, before in storage.read_records(transaction, collection).items():
        if topic in revision.records and revision.records[topic].label != before.label:
            storage.rename_in_theme(
                transaction, collection, before, revision.records[topic].label or before.label
            )
    storage.save_records(transaction, collection, revision.records.values())
    storage.record_events(transaction, collection, run_id, revision.events)
    transaction.execute(
        """update assignment_rows a set topic_id = nullif(moved.topic, 0), score = moved.score, is_settled = true
           from unnest(%(ids)s::bigint[], %(topics)s::int[], %(scores)s::real[]) moved (id, topic, score)
           where (a.collection_id, a.vector_id) = (%(c)s, moved.id)""",
        c=collection.id,
        ids=array(revision.ids),
        topics=array(revision.topics),
        scores=revision.scores.tolist(),
    )
    row = tables.assignments.c
    for event in revision.events:
        if event.event == "merged":  # documents may have been placed in it since the snapshot
            is_left = collection.owns(tables.assignments) & (row.topic_id == event.topic_id)
            transaction.execute(
                tables.assignments.update().where(is_left).values(topic_id=event.other_topic_id)
            )
    storage.retire(
        transaction,
        collection,
        [topic for topic, record in revision.records.items() if not record.is_live],
    )
    storage.write_examples(transaction, collection, revision.examples)
    if len(revision.ids):
        storage.forget_examples(transaction, collection, None)
    if revision.centres:
        placement.save_centres(transaction, collection, revision.centres)
    storage.name_themes_of_one(transaction, collection)
