"""Reads the stored topics."""

from collections.abc import Mapping

from store.db import collections, stored_results, tables
from store.db.collections import Collection
from store.db.filters import require_topic
from store.db.transaction import Transaction
from store.errors import EmptyError, NotFound, StoreError
from store.topics.algorithms.tone import PRAISE
from store.topics.placement import KIND
from store.topics.results import (
    Clustering,
    Example,
    HistoryEntry,
    Topic,
    TopicDetail,
    in_listing_order,
)
from store.topics.storage import read_records, read_themes


def require_topics(transaction: Transaction, collection: Collection) -> None:
    if not stored_results.find(transaction, collection, KIND):
        raise EmptyError(f"'{collection.name}' has no topics yet.", "Run `store cluster`.")


def read_topics(transaction: Transaction, collection: Collection) -> list[Topic]:
    rows = transaction.rows(
        """select topic_id, label, keywords, size, theme_id, theme, description, is_general, is_praise
           from topics where collection = %(name)s""",
        name=collection.name,
    )
    return in_listing_order(Topic(**row) for row in rows)


def topics_with_sizes(
    transaction: Transaction, collection: Collection, sizes: Mapping[int, int]
) -> list[Topic]:
    """As `read_topics`, for a caller that has counted some of the documents. Empty topics are left out."""
    themes = read_themes(transaction, collection)
    return in_listing_order(
        Topic(
            id_,
            record.label,
            list(record.keywords),
            sizes[id_],
            record.theme_id or 0,
            themes[record.theme_id].label if record.theme_id else "",
            record.description,
            record.is_general,
            record.tone == PRAISE,
        )
        for id_, record in read_records(transaction, collection).items()
        if record.is_live and not record.is_hidden and sizes.get(id_)
    )


def read_clustering(transaction: Transaction, collection: Collection) -> Clustering:
    topics = read_topics(transaction, collection)
    documents = collections.count(
        transaction, collection, tables.documents, tables.documents.c.vector_id.is_not(None)
    )
    hidden = count_hidden(transaction, collection)
    return Clustering(
        topics, documents, documents - hidden - sum(topic.size for topic in topics), hidden=hidden
    )


def count_hidden(transaction: Transaction, collection: Collection) -> int:
    """The documents of hidden topics."""
    return int(
        transaction.value(
            """select count(*) from topic_rows
               join assignment_rows using (collection_id, topic_id)
               join document_rows using (collection_id, vector_id)
               where collection_id = %(c)s and is_hidden""",
            c=collection.id,
        )
    )


def read_detail(transaction: Transaction, collection: Collection, topic_id: int) -> TopicDetail:
    require_topic(transaction, collection, topic_id)
    shown = {topic.topic_id: topic for topic in read_topics(transaction, collection)}
    if topic_id not in shown and not read_records(transaction, collection)[topic_id].is_hidden:
        raise NotFound(
            f"Topic {topic_id} has no documents now.", "`store topics` lists the others."
        )
    if topic_id not in shown:
        raise StoreError(
            f"Topic {topic_id} is hidden.", f"Show it with `store hide-topic {topic_id} --undo`."
        )
    examples = transaction.rows(
        """select topic_id, rank, document_id, text from topic_examples
           where collection = %(name)s and topic_id = %(id)s order by rank""",
        name=collection.name,
        id=topic_id,
    )
    history = transaction.rows(
        """select at, topic_id, event, other_topic_id from topic_events
           where collection = %(name)s and %(id)s in (topic_id, other_topic_id) order by run_id, topic_id""",
        name=collection.name,
        id=topic_id,
    )
    return TopicDetail(
        shown[topic_id],
        [Example(**row) for row in examples],
        [HistoryEntry(**row) for row in history],
    )
