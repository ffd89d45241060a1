"""Reads and writes the tables behind the topic views."""

from collections.abc import Sequence
from dataclasses import astuple, dataclass

import numpy as np

from store.algorithms.topics.describe import Description, TopicRecord
from store.algorithms.topics.space import Centres
from store.analyses.topics import placement
from store.db import collections, statistics, vectors
from store.db.collections import Analysis, Collection
from store.db.transaction import Transaction, array
from store.results import Event
from store.support.arrays import Array

_TOPIC_COLUMNS = {
    "topic_id": "integer",
    "theme_id": "integer",
    "label": "text",
    "keywords": "text[]",
} | dict.fromkeys(("is_live", "is_named", "is_merged", "is_hidden"), "boolean")


@dataclass(frozen=True)
class Outcome:
    analysis: Analysis
    centres: Centres | None
    # Its examples are vector ids.
    description: Description
    events: list[Event]
    vector_ids: Array
    topics: Array
    scores: Array
    # Where the stored assignment can stay as it is.
    is_current: Array


def read_records(
    transaction: Transaction, collection: Collection
) -> tuple[dict[int, TopicRecord], dict[int, str]]:
    own = "where collection_id = %(c)s"
    topics = transaction.rows(
        f"select {', '.join(_TOPIC_COLUMNS)} from topic_rows {own}", c=collection.id
    )
    themes = transaction.rows(f"select theme_id, label from theme_rows {own}", c=collection.id)
    return {row["topic_id"]: TopicRecord(**row) for row in topics}, {
        row["theme_id"]: row["label"] for row in themes
    }


def record_events(
    transaction: Transaction, collection: Collection, run_id: int, events: Sequence[Event]
) -> None:
    transaction.copy(
        "event_rows",
        dict.fromkeys(("collection_id", "run_id", "topic_id"), "integer")
        | {"event": "text", "other_topic_id": "integer"},
        ((collection.id, run_id, *astuple(event)) for event in events),
    )


def retire(transaction: Transaction, collection: Collection, topic_ids: Sequence[int]) -> None:
    """The ids stay taken; the words go, since they may be a deleted document's."""
    parameters = {"c": collection.id, "ids": list(topic_ids)}
    own = "where collection_id = %(c)s and topic_id = any(%(ids)s::int[])"
    transaction.execute(
        f"update topic_rows set is_live = false, label = '', keywords = '{{}}', theme_id = null {own}",
        **parameters,
    )
    transaction.execute(f"delete from example_rows {own}", **parameters)


def publish(transaction: Transaction, seen: Collection, run_id: int, outcome: Outcome) -> None:
    now = collections.lock_unchanged(transaction, seen)
    state = outcome.centres.to_bytes() if outcome.centres else None
    collections.save_analysis(transaction, now, placement.KIND, outcome.analysis, state)
    record_events(transaction, now, run_id, outcome.events)
    ended = [event.topic_id for event in outcome.events if event.event in ("merged", "retired")]
    retire(transaction, now, ended)
    _write_description(transaction, now, outcome.description)

    write = ~outcome.is_current
    present = outcome.vector_ids
    if now.vectors_version != seen.vectors_version:
        present, _ = vectors.in_use(transaction, now)
        write &= np.isin(outcome.vector_ids, present)
    transaction.execute(
        """delete from assignment_rows where collection_id = %(c)s
           and (not is_settled or topic_id = any(%(ended)s::int[]) or vector_id = any(%(ids)s::bigint[]))""",
        c=now.id,
        ended=ended,
        ids=array(outcome.vector_ids[write]),
    )
    placement.write_assignments(
        transaction,
        now,
        outcome.vector_ids[write],
        outcome.topics[write],
        outcome.scores[write],
        is_settled=True,
    )
    placement.place_new(transaction, now, np.setdiff1d(present, outcome.vector_ids))
    statistics.refresh(transaction, now.id, "assignment_rows", "example_rows")


def _write_description(
    transaction: Transaction, collection: Collection, description: Description
) -> None:
    transaction.execute(
        "delete from topic_rows where collection_id = %(c)s and is_live", c=collection.id
    )
    transaction.copy(
        "topic_rows",
        {"collection_id": "integer"} | _TOPIC_COLUMNS,
        ((collection.id, *astuple(topic)) for topic in description.topics),
    )
    transaction.execute(
        "update theme_rows set label = '' where collection_id = %(c)s", c=collection.id
    )
    transaction.execute(
        """insert into theme_rows select %(c)s, * from unnest(%(ids)s::int[], %(labels)s::text[])
           on conflict (collection_id, theme_id) do update set label = excluded.label""",
        c=collection.id,
        ids=list(description.themes),
        labels=list(description.themes.values()),
    )
    collections.clear(transaction, collection, "example_rows")
    examples = [
        (topic, rank, id_)
        for topic, ids in description.examples.items()
        for rank, id_ in enumerate(ids, 1)
    ]
    transaction.stage(
        "picks", {"topic_id": "integer", "rank": "integer", "vector_id": "bigint"}, examples
    )
    transaction.execute(
        """insert into example_rows
           select %(c)s, topic_id, rank, seq from picks,
           lateral (select min(seq) as seq from (
               select seq from document_rows where (collection_id, vector_id) = (%(c)s, picks.vector_id) offset 0
           ) copies) oldest where seq is not null""",
        c=collection.id,
    )
