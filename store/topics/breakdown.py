"""Topics among some of the documents, and by the values of a key."""

from collections import Counter

from sqlalchemy import ColumnElement, Integer, cast, func, null, select

from store.db import tables
from store.db.collections import Collection
from store.db.fields import resolve
from store.db.filters import Filter
from store.db.transaction import Row, Transaction
from store.topics.queries import read_topics, topics_with_sizes
from store.topics.results import Breakdown, Topic
from store.topics.storage import read_records


def _counts(
    transaction: Transaction,
    collection: Collection,
    chosen: Filter,
    value: ColumnElement[str] | None,
) -> list[Row]:
    """Documents by topic and value. Those without a topic have None for it."""
    documents, assignments, topics = tables.documents, tables.assignments, tables.topics
    rows = (
        select(assignments.c.topic_id, (null() if value is None else value).label("value"))
        .outerjoin_from(documents, assignments, tables.same(documents, assignments, "vector_id"))
        .where(chosen.condition(transaction, collection), documents.c.vector_id.is_not(None))
        .subquery()
    )
    # Counting before the topics are joined takes half the time.
    counts = select(rows, func.count().label("documents")).group_by(*rows.c).subquery()
    is_shown = collection.owns(topics) & ~topics.c.is_hidden
    group_keys = (*topics.c["topic_id", "label"], counts.c.value)
    return transaction.rows(
        select(*group_keys, cast(func.sum(counts.c.documents), Integer).label("documents"))
        .outerjoin_from(counts, topics, is_shown & (topics.c.topic_id == counts.c.topic_id))
        .group_by(*group_keys)
    )


def counts_by_value(
    transaction: Transaction, collection: Collection, key: str, chosen: Filter
) -> list[Row]:
    """Counts documents by `topic_id` and `value`, ignoring topic filters and blank documents."""
    value = func.nullif(resolve(transaction, collection, key).value, "")
    return _counts(transaction, collection, chosen.across_topics, value)


def topics_among(transaction: Transaction, collection: Collection, chosen: Filter) -> list[Topic]:
    """Returns the topics in listing order, with their sizes among the chosen documents."""
    if not chosen:
        return read_topics(transaction, collection)
    counts = _counts(transaction, collection, chosen, None)
    return topics_with_sizes(
        transaction, collection, {row["topic_id"]: row["documents"] for row in counts}
    )


def breakdown(
    transaction: Transaction, collection: Collection, key: str, chosen: Filter
) -> list[Breakdown]:
    """Returns each topic's count, share and lift for each value of `key`.

    A topic filter only chooses which rows are returned, since shares within one topic would all be
    1.
    """
    shown = chosen.topic_ids(transaction, collection)
    rows = counts_by_value(transaction, collection, key, chosen)
    of_topic: Counter[int] = Counter()
    of_value: Counter[str] = Counter()
    for row in rows:
        of_topic[row["topic_id"]] += row["documents"]
        of_value[row["value"]] += row["documents"]
    records = read_records(transaction, collection)
    results, total = [], of_topic.total()
    for topic_id, label, value, documents in (row.values() for row in rows):
        if topic_id is not None and (shown is None or topic_id in shown):
            share = documents / of_value[value]
            results.append(
                Breakdown(
                    topic_id, label, value, documents, share, share * total / of_topic[topic_id]
                )
            )
    return sorted(
        results,
        key=lambda row: (
            records[row.topic_id].section,
            -of_topic[row.topic_id],
            row.topic_id,
            -row.documents,
            row.value or "",
        ),
    )
