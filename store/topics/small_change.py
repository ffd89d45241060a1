"""Keeps a large collection's topics after a small change, which could hardly alter a fit on a sample.

New texts stay where ingest placed them, and still count as new when topics are next fitted.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from store.db import vectors
from store.db.collections import Collection
from store.db.transaction import Transaction
from store.support.arrays import Array, top_columns, unit
from store.text.folding import fold
from store.text.words import phrases_not_in
from store.topics import storage
from store.topics.algorithms.bursts import KNOWN_SUBJECT, find_bursts
from store.topics.algorithms.record import TopicRecord
from store.topics.algorithms.sample import TEXTS_PER_TOPIC
from store.topics.algorithms.sentences import typical_sentence
from store.topics.algorithms.space import Centres, members_of
from store.topics.placement import Texts
from store.topics.texts import read_sources

_BACKGROUND = 4000  # old texts, among which new ones have to stand out
_MAX_NEW = 2000  # those that fit worst are searched for a new subject
_NEIGHBOURS = 10
_TYPICAL = 10  # texts of a topic, among which a new description is chosen


@dataclass(frozen=True)
class Kept:
    # The topics whose wording has to change.
    records: list[TopicRecord]


def keep_topics(
    snapshot: Transaction,
    collection: Collection,
    texts: Texts,
    live: Mapping[int, TopicRecord],
    centres: Centres,
    *,
    texts_were_removed: bool,
) -> Kept | None:
    """None if it takes a fit after all: for a new subject, a topic that has ended, or a name that has to go."""
    order = vectors.hash_order(snapshot, collection, texts.ids)
    settled = order[texts.is_settled[order]]
    members = {
        topic: settled[rows[:TEXTS_PER_TOPIC]]
        for topic, rows in members_of(texts.topics[settled]).items()
    }
    if (
        members.keys() != live.keys()
        or live.keys() - storage.topics_with_examples(snapshot, collection)
        or not all(record.named_size for record in live.values())
        or _has_new_subject(snapshot, collection, texts, settled[:_BACKGROUND], centres)
    ):
        return None
    return _reworded(snapshot, collection, texts, live, members) if texts_were_removed else Kept([])


def _has_new_subject(
    snapshot: Transaction, collection: Collection, texts: Texts, old: Array, centres: Centres
) -> bool:
    new = np.flatnonzero(~texts.is_settled)
    new = new[np.argsort(texts.scores[new], kind="stable")[:_MAX_NEW]]
    if not len(new):
        return False
    rows = np.concatenate([new, old])
    points = centres.space.project(vectors.read(snapshot, collection, texts.ids[rows]))
    scores = points[: len(new)] @ points.T
    np.fill_diagonal(scores, -2)
    # Only the neighbours of new texts are looked at.
    neighbours = np.zeros((len(rows), _NEIGHBOURS), np.int64)
    neighbours[: len(new)] = top_columns(scores, _NEIGHBOURS)
    topics, is_new = texts.topics[rows], ~texts.is_settled[rows]
    bursts = find_bursts(points, neighbours, topics, texts.weights[rows], is_new, placed=topics)
    return any(
        (centres.directions @ unit(points[burst].sum(axis=0))).max() < KNOWN_SUBJECT
        for burst in bursts
    )


def _reworded(
    snapshot: Transaction,
    collection: Collection,
    texts: Texts,
    live: Mapping[int, TopicRecord],
    members: Mapping[int, Array],
) -> Kept | None:
    """No name, keyword or description may keep a deleted document's words alive."""
    read = iter(
        read_sources(snapshot, collection, texts.ids[np.concatenate(list(members.values()))])
    )
    documents = {topic: [next(read) for _ in rows] for topic, rows in members.items()}
    written = {
        topic: fold("\n".join(source.as_given for source in sources)).lower()
        for topic, sources in documents.items()
    }
    for theme in storage.read_themes(snapshot, collection).values():
        topics = [record for record in live.values() if record.theme_id == theme.theme_id]
        if theme.is_named or theme.namer or all(record.section for record in topics):
            continue  # its name is not a keyword
        name = theme.label
        for record in sorted(topics, key=lambda record: -len(record.label)):
            name = re.sub(re.escape(record.label), " ", name, flags=re.I)
        if phrases_not_in([name], [written[record.topic_id] for record in topics]):
            return None

    changed = []
    for topic, record in live.items():
        quoted_label = [] if record.is_named or record.is_written else [record.label]
        lost = phrases_not_in([*record.keywords, *quoted_label], [written[topic]])
        if lost.intersection(quoted_label):
            return None
        worded = replace(
            record, keywords=[keyword for keyword in record.keywords if keyword not in lost]
        )
        if not record.description:
            best = np.argsort(-texts.scores[members[topic]], kind="stable")[:_TYPICAL]
            seqs, given = zip(*(documents[topic][index] for index in best), strict=True)
            index, sentence = typical_sentence(
                record.label, list(map(collection.preparation.lines, given)), given
            )
            worded = replace(worded, description=sentence, quoted=[seqs[index]])
        if worded != record:
            changed.append(worded)
    return Kept(changed)
