"""Reads and writes the tables behind the topic views."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, astuple, dataclass

from sqlalchemy import Table, select
from sqlalchemy.dialects.postgresql import insert

from store.db import collections, statistics, tables
from store.db.collections import Collection
from store.db.transaction import Transaction, array, is_among, staging_table
from store.support.arrays import Array
from store.topics import placement
from store.topics.algorithms.describe import Description
from store.topics.algorithms.record import ThemeRecord, TopicRecord
from store.topics.results import Event

_PICKS = staging_table("picks", *tables.examples.c["topic_id", "rank"], tables.vectors.c.vector_id)


@dataclass(frozen=True)
class Found:
    # Its examples are vector ids.
    description: Description
    events: list[Event]
    vector_ids: Array
    topics: Array
    scores: Array
    # Where the stored assignment can stay as it is.
    is_current: Array
    # Documents that the last run had seen, and whose topic is now another.
    moved: int


def read_records(transaction: Transaction, collection: Collection) -> dict[int, TopicRecord]:
    """Every topic that the collection has ever had."""
    rows = transaction.rows(
        select(*list(tables.topics.c)[1:]).where(collection.owns(tables.topics))
    )
    return {row["topic_id"]: TopicRecord(**row) for row in rows}


def read_themes(transaction: Transaction, collection: Collection) -> dict[int, ThemeRecord]:
    """Every theme that the collection has ever had. One that has ended has an empty label."""
    rows = transaction.rows(
        select(*list(tables.themes.c)[1:]).where(collection.owns(tables.themes))
    )
    return {row["theme_id"]: ThemeRecord(**row) for row in rows}


def save_themes(
    transaction: Transaction, collection: Collection, themes: Iterable[ThemeRecord]
) -> None:
    _upsert(transaction, tables.themes, collection, themes)


def save_records(
    transaction: Transaction, collection: Collection, records: Iterable[TopicRecord]
) -> None:
    _upsert(transaction, tables.topics, collection, records)


def _upsert(
    transaction: Transaction,
    table: Table,
    collection: Collection,
    records: Iterable[TopicRecord | ThemeRecord],
) -> None:
    for record in records:
        row = insert(table).values(collection_id=collection.id, **asdict(record))
        transaction.execute(row.on_conflict_do_update(table.primary_key, set_=asdict(record)))


def name_themes_after_a_topic(
    transaction: Transaction, collection: Collection, theme_ids: Iterable[int]
) -> None:
    """Gives these themes the name of their largest topic, or none if they have no topic. A person's name stays."""
    transaction.execute(
        """update theme_rows h set namer = null, label = coalesce((
               select label from topic_rows t where (t.collection_id, t.theme_id) = (%(c)s, h.theme_id) and is_live
               order by is_hidden, named_size desc nulls last, topic_id limit 1), '')
           where collection_id = %(c)s and theme_id = any(%(ids)s::int[]) and not is_named""",
        c=collection.id,
        ids=list(theme_ids),
    )


def ask_about_themes_again(
    transaction: Transaction, collection: Collection, theme_ids: Sequence[int | None]
) -> None:
    is_chosen = collection.owns(tables.themes) & tables.themes.c.theme_id.in_(theme_ids)
    transaction.execute(tables.themes.update().where(is_chosen).values(namer=None))


def topics_with_examples(transaction: Transaction, collection: Collection) -> set[int]:
    return set(
        transaction.column(
            select(tables.examples.c.topic_id).where(collection.owns(tables.examples))
        )
    )


def record_events(
    transaction: Transaction, collection: Collection, run_id: int, events: Sequence[Event]
) -> None:
    transaction.copy(
        tables.events,
        ((collection.id, run_id, *astuple(event)) for event in events),
        ["collection_id", "run_id", "topic_id", "event", "other_topic_id"],
    )


def retire(transaction: Transaction, collection: Collection, topic_ids: Sequence[int]) -> None:
    """The ids stay taken; the words go, since they may be a deleted document's."""
    parameters = {"c": collection.id, "ids": list(topic_ids)}
    chosen = "where collection_id = %(c)s and topic_id = any(%(ids)s::int[])"
    transaction.execute(
        f"""update topic_rows set is_live = false, label = '', keywords = '{{}}', description = '',
                                  theme_id = null {chosen}""",
        **parameters,
    )
    transaction.execute(f"delete from example_rows {chosen}", **parameters)


def publish(transaction: Transaction, collection: Collection, found: Found, run_id: int) -> None:
    record_events(transaction, collection, run_id, found.events)
    ended = [event.topic_id for event in found.events if event.event in ("merged", "retired")]
    retire(transaction, collection, ended)
    _write_description(transaction, collection, found.description)

    write, row = ~found.is_current, tables.assignments.c
    is_replaced = (
        ~row.is_settled | row.topic_id.in_(ended) | is_among(row.vector_id, found.vector_ids[write])
    )
    transaction.execute(
        tables.assignments.delete().where(collection.owns(tables.assignments), is_replaced)
    )
    placement.write_assignments(
        transaction,
        collection,
        found.vector_ids[write],
        found.topics[write],
        found.scores[write],
        is_settled=True,
    )
    statistics.refresh(transaction, collection.id, tables.assignments, tables.examples)


def forget_examples(transaction: Transaction, collection: Collection, seqs: Array | None) -> None:
    """Of these documents, or of all, those that are gone or have left their topic are no examples of it."""
    transaction.execute(
        """delete from example_rows e
           where collection_id = %(c)s and coalesce(seq = any(%(seqs)s::bigint[]), true)
           and not exists (select from document_rows d join assignment_rows a using (collection_id, vector_id)
                           where (d.collection_id, d.seq, a.topic_id) = (%(c)s, e.seq, e.topic_id))""",
        c=collection.id,
        seqs=None if seqs is None else array(seqs),
    )


def forget_quotes(transaction: Transaction, collection: Collection, seqs: Array) -> None:
    """A description goes with a document that it came from. What a chat model wrote is then written again."""
    transaction.execute(
        """update topic_rows
           set description = '', quoted = '{}', named_size = case when not is_written then named_size end
           where collection_id = %(c)s and quoted && %(seqs)s::bigint[]""",
        c=collection.id,
        seqs=array(seqs),
    )
    # Any of the names that are kept for `undo` may have had its words too.
    log = tables.corrections
    transaction.execute(
        log.update().where(collection.owns(log), log.c.wording.is_not(None)).values(wording=None)
    )


def unnamed_topics(transaction: Transaction, collection: Collection) -> dict[int, bool]:
    """The topics that wait for a name, such as emptied ones, and whether each has documents."""
    rows = transaction.rows(
        """select topic_id, (select true from assignment_rows a
                             where (a.collection_id, a.topic_id) = (%(c)s, t.topic_id) limit 1) as has_any
           from topic_rows t where collection_id = %(c)s and is_live and named_size is null""",
        c=collection.id,
    )
    return {row["topic_id"]: bool(row["has_any"]) for row in rows}


def _write_description(
    transaction: Transaction, collection: Collection, description: Description
) -> None:
    transaction.execute(
        "delete from topic_rows where collection_id = %(c)s and topic_id = any(%(ids)s::int[])",
        c=collection.id,
        ids=[topic.topic_id for topic in description.topics],
    )
    transaction.copy(
        tables.topics,
        ((collection.id, *astuple(topic)) for topic in description.topics),
    )
    # A theme that is left out has no topics, or only some whose rows a followed table may bring back.
    left_out = read_themes(transaction, collection).keys() - {
        theme.theme_id for theme in description.themes
    }
    name_themes_after_a_topic(transaction, collection, left_out)
    save_themes(transaction, collection, description.themes)
    collections.clear(transaction, collection, tables.examples)
    write_examples(transaction, collection, description.examples)


def write_examples(
    transaction: Transaction, collection: Collection, ids_of: Mapping[int, list[int]]
) -> None:
    """Replaces the examples of these topics with a document for each of their vector ids."""
    is_replaced = collection.owns(tables.examples) & tables.examples.c.topic_id.in_(list(ids_of))
    transaction.execute(tables.examples.delete().where(is_replaced))
    examples = [
        (topic, rank, id_) for topic, ids in ids_of.items() for rank, id_ in enumerate(ids, 1)
    ]
    transaction.stage(_PICKS, examples)
    transaction.execute(
        """insert into example_rows
           select %(c)s, topic_id, rank, seq from picks,
           lateral (select min(seq) as seq from (
               select seq from document_rows where (collection_id, vector_id) = (%(c)s, picks.vector_id) offset 0
           ) copies) oldest where seq is not null""",
        c=collection.id,
    )


def name_themes_of_one(transaction: Transaction, collection: Collection) -> None:
    """A theme of a single topic is called what that topic is."""
    lone = transaction.column(
        """select theme_id from topic_rows where collection_id = %(c)s and is_live and not is_hidden
           group by 1 having count(*) = 1""",
        c=collection.id,
    )
    name_themes_after_a_topic(transaction, collection, filter(None, lone))


def topics_showing(transaction: Transaction, collection: Collection, vector_ids: Array) -> set[int]:
    """The topics that have a document of these vectors as an example, or quote it."""
    return set(
        transaction.column(
            """select t.topic_id from topic_rows t join document_rows d using (collection_id)
               where collection_id = %(c)s and d.vector_id = any(%(ids)s::bigint[]) and t.is_live
                 and (d.seq = any(t.quoted) or exists (
                     select from example_rows e
                     where (e.collection_id, e.topic_id, e.seq) = (%(c)s, t.topic_id, d.seq)))""",
            c=collection.id,
            ids=array(vector_ids),
        )
    )


def rename_in_theme(
    transaction: Transaction, collection: Collection, topic: TopicRecord, label: str
) -> None:
    """A theme whose name has the topic's old label as a part gets the new one there."""
    is_its_theme = (
        collection.owns(tables.themes)
        & (tables.themes.c.theme_id == topic.theme_id)
        & ~tables.themes.c.is_named
    )
    name = transaction.value(select(tables.themes.c.label).where(is_its_theme))
    if name and topic.label:
        renamed = re.sub(
            rf"(^|; ){re.escape(topic.label.rstrip('…'))}(?=$|; |…)",
            lambda found: found[1] + label.rstrip("…"),
            name,
            flags=re.I,
        )
        transaction.execute(tables.themes.update().where(is_its_theme).values(label=renamed))
