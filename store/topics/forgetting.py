"""Takes the words of deleted documents out of topics and themes, without waiting for the next run."""

from collections.abc import Set
from dataclasses import replace

from store.db.collections import Collection
from store.db.transaction import Transaction, array
from store.support.arrays import Array
from store.text.search_terms import search_terms
from store.topics import storage

_EMPTIED = """
    select topic_id from (select distinct topic_id from assignment_rows
                          where collection_id = %(c)s and vector_id = any(%(ids)s::bigint[])) t
    where topic_id is not null and (select true from assignment_rows a
                                    where (a.collection_id, a.topic_id) = (%(c)s, t.topic_id)
                                      and a.vector_id <> all(%(ids)s::bigint[]) limit 1) is null
"""
# OFFSET 0 keeps the planner from scanning the table in the hope of an early match.
_IN_NO_DOCUMENT = """
    select term from unnest(%(terms)s::text[]) term
    where (select true from (select from document_rows
                             where collection_id = %(c)s and terms @@ quote_literal(term)::tsquery offset 0) matching
           limit 1) is null
"""


def forget_wording(
    transaction: Transaction, collection: Collection, unused_vectors: Array, removed_terms: Set[str]
) -> None:
    """A label or keyword goes with the last document that has one of its words, or with its topic's last.

    The topic keeps its id and a name that a person gave, and is named again at the next run.
    """
    records = [
        record
        for record in storage.read_records(transaction, collection).values()
        if record.is_live
    ]
    themes = {
        id_: theme.label for id_, theme in storage.read_themes(transaction, collection).items()
    }
    phrases = [
        *themes.values(),
        *(text for record in records for text in (record.label, *record.keywords)),
    ]
    suspects = removed_terms & set(search_terms("\n".join(phrases)))
    lost_terms = set(transaction.column(_IN_NO_DOCUMENT, c=collection.id, terms=list(suspects)))
    emptied = set(transaction.column(_EMPTIED, c=collection.id, ids=array(unused_vectors)))
    if not (lost_terms or emptied):
        return

    def has_lost_term(phrase: str) -> bool:
        return not lost_terms.isdisjoint(search_terms(phrase))

    changed, stale_themes = [], {theme for theme, label in themes.items() if has_lost_term(label)}
    for record in records:
        is_empty = record.topic_id in emptied
        keywords = (
            []
            if is_empty
            else [keyword for keyword in record.keywords if not has_lost_term(keyword)]
        )
        cleared = replace(record, keywords=keywords)
        if is_empty or (has_lost_term(record.label) and not record.is_named):
            label = record.label if record.is_named else f"Topic {record.topic_id}"
            cleared = replace(
                cleared,
                label=label,
                description="",
                quoted=[],
                named_size=None,
                namer=None,
                is_written=False,
            )
            stale_themes.add(record.theme_id or 0)
        if cleared != record:
            changed.append(cleared)
    storage.save_records(transaction, collection, changed)
    storage.name_themes_after_a_topic(transaction, collection, stale_themes)
