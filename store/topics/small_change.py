"""Keeps a large collection's topics after a small change, which could hardly alter a fit on a sample.

New texts stay where ingest placed them, and still count as new when topics are next fitted.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from store.db import vectors
from store.db.collections import Collection
from store.db.transaction import Transaction
from store.support.arrays import Array, top_columns, unit
from store.text.preparation import normalise
from store.text.words import lemma, words
from store.topics import storage
from store.topics.algorithms.bursts import KNOWN_SUBJECT, find_bursts
from store.topics.algorithms.describe import TYPICAL_TEXTS, TopicRecord
from store.topics.algorithms.names import TEXTS_PER_GROUP
from store.topics.algorithms.sentences import typical_sentence
from store.topics.algorithms.space import Centres, members_of
from store.topics.placement import Texts
from store.topics.texts import read_documents

_BACKGROUND = 4000  # old texts, among which new ones have to stand out
_MOST_NEW = 2000  # those that fit worst are searched for a new subject
_NEIGHBOURS = 10
# Thai, Japanese, Chinese and Korean.
_JOINS_WORDS = re.compile("[\u0e00-\u0e7f\u3040-\u30ff\u4e00-\u9fff가-힣]")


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
        topic: settled[rows[:TEXTS_PER_GROUP]]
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
    new = new[np.argsort(texts.scores[new], kind="stable")[:_MOST_NEW]]
    if not len(new):
        return False
    rows = np.concatenate([new, old])
    points = centres.space.project(vectors.read(snapshot, collection, texts.ids[rows]))
    scores = points[: len(new)] @ points.T
    np.fill_diagonal(scores, -2)
    # Only the neighbours of new texts are looked at.
    neighbours = np.zeros((len(rows), _NEIGHBOURS), np.int64)
    neighbours[: len(new)] = top_columns(scores, _NEIGHBOURS)
    bursts = find_bursts(
        points, neighbours, texts.topics[rows], texts.weights[rows], ~texts.is_settled[rows]
    )
    return any(
        (centres.directions @ unit(points[own].sum(axis=0))).max() < KNOWN_SUBJECT for own in bursts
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
        read_documents(snapshot, collection, texts.ids[np.concatenate(list(members.values()))])
    )
    documents = {topic: [next(read) for _ in rows] for topic, rows in members.items()}
    openings = {
        topic: normalise("\n".join(text for _, text in own)).lower()
        for topic, own in documents.items()
    }
    for theme, name in storage.read_theme_labels(snapshot, collection).items():
        own = [record for record in live.values() if record.theme_id == theme]
        for record in sorted(own, key=lambda record: -len(record.label)):
            name = re.sub(re.escape(record.label), " ", name, flags=re.I)
        if own and _not_in([name], [openings[record.topic_id] for record in own]):
            return None

    changed = []
    for topic, record in live.items():
        is_quoted = not (record.is_named or record.is_written)
        gone = _not_in([*record.keywords, *[record.label] * is_quoted], [openings[topic]])
        if is_quoted and record.label in gone:
            return None
        worded = replace(
            record, keywords=[keyword for keyword in record.keywords if keyword not in gone]
        )
        if not record.description:
            best = np.argsort(-texts.scores[members[topic]], kind="stable")[:TYPICAL_TEXTS]
            seqs, given = zip(*(documents[topic][at] for at in best), strict=True)
            at, sentence = typical_sentence(
                record.label, list(map(collection.preparation.lines, given)), given
            )
            worded = replace(worded, description=sentence, quoted=[seqs[at]])
        if worded != record:
            changed.append(worded)
    return Kept(changed)


def _not_in(phrases: Iterable[str], texts: Sequence[str]) -> set[str]:
    """Those with a word that no text has. "Ross" is not in "across", but "required" is in "we require"."""
    lines = [line for text in texts for line in text.splitlines()]

    @cache
    def words_of(line: str) -> set[str]:
        return set(words(line, keep_stop_words=True))

    def is_written(word: str) -> bool:
        holding = (line for line in lines if word in line)
        # These scripts join words, and where they divide depends on what is around them.
        if any(_JOINS_WORDS.search(word) or word in words_of(line) for line in holding):
            return True
        likeliest_first = sorted(lines, key=lambda line: word[:3] not in line)
        return any(lemma(word) in map(lemma, words_of(line)) for line in likeliest_first)

    return {phrase for phrase in phrases if not all(map(is_written, words(phrase.lower())))}
