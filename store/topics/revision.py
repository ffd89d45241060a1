"""Applies a change that a person makes to the stored topics, between two runs."""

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
from store.topics.algorithms.describe import Sample, TopicRecord, describe
from store.topics.algorithms.space import NO_TOPIC, Centres, members_of
from store.topics.results import Event
from store.topics.texts import read_documents, read_phrasebook

_TEXTS_PER_TOPIC = 1000  # of a topic that is described again
_BACKGROUND = 3000  # texts of the other topics, which its name has to be unlike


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
    # `completed` fills these in. Examples are vector ids.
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

    def sample_of(self, rows: Array, most: int) -> Array:
        """Some of these ascending rows of `texts`, chosen by hash."""
        return rows[vectors.hash_order(self.snapshot, self.collection, self.texts.ids[rows])[:most]]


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
    return replace(revision, centres=centres, scores=scores)


def _described(stored: Stored, revision: Revision, centres: Centres) -> tuple[Revision, Centres]:
    texts, topics = stored.texts, stored.texts.topics.copy()
    topics[np.searchsorted(texts.ids, revision.ids)] = revision.topics
    order = stored.sample_of(np.arange(len(topics)), len(topics))
    members = members_of(topics[order])
    reshaped = revision.reshaped & members.keys()
    if not reshaped:
        return revision, centres
    most = {
        topic: _TEXTS_PER_TOPIC if topic in reshaped else 1 + _BACKGROUND // len(members)
        for topic in members
    }
    sample = order[np.concatenate([rows[: most[topic]] for topic, rows in members.items()])]
    ids, points = texts.ids[sample], stored.points(texts.ids[sample])
    sizes = dict(enumerate(np.bincount(topics, texts.weights).astype(int).tolist()))
    records = stored.records | dict(revision.records)
    # Giving the others their present size keeps their names from being worked out again.
    known = {
        topic: records[topic]
        if topic in reshaped and not records[topic].named_size
        else replace(records[topic], named_size=sizes[topic])
        for topic in members
    }
    description = describe(
        Sample(
            points,
            read_phrasebook(stored.context, stored.snapshot, stored.collection, ids),
            topics[sample],
            sizes,
            lambda rows: read_documents(stored.snapshot, stored.collection, ids[rows]),
        ),
        known,
        storage.read_theme_labels(stored.snapshot, stored.collection),
        regroup=False,
        reshaped=set(),
        texts_were_removed=False,
    )
    # Only a run makes themes, so a topic keeps the one that it has, or stays without.
    described = {
        record.topic_id: replace(record, theme_id=records[record.topic_id].theme_id)
        for record in description.topics
        if record.topic_id in reshaped
    }
    own = Centres.fit(
        centres.space,
        points,
        np.where(np.isin(topics[sample], list(reshaped)), topics[sample], NO_TOPIC),
    )
    examples = {topic: ids[description.examples[topic]].tolist() for topic in reshaped}
    return replace(
        revision, records={**revision.records, **described}, examples=examples
    ), centres.updated(own)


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
