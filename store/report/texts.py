"""Chooses the documents that a report holds: all, or as many as keep the file small enough to mail."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from sqlalchemy import Integer, cast, func, select

from store.db import tables
from store.db.collections import Collection
from store.db.fields import resolve
from store.db.filters import Filter
from store.db.transaction import Transaction, is_among
from store.explore.results import Comparison
from store.map.queries import shuffled
from store.support.arrays import Array, positions_by_value

MOST_DOCUMENTS = 20_000
MOST_BYTES = 8_000_000
LONGEST_TEXT = 20_000  # characters
MARGIN = 300  # characters read past that, so that masking sees a detail that the cut runs through
TYPICAL = 30  # of each topic, which a sample has if it can, and which quotes are chosen from
_MOST_TYPICAL = 5  # of each topic, which a sample always has
_SHARE_FOR_GROUPS = 0.25  # of a sample; the members of the largest duplicate groups
_DOCUMENT = tables.documents.c


@dataclass(frozen=True)
class Held:
    seq: int
    id: str
    text: str
    is_cut: bool
    day: str | None
    topic: int
    # The `seq` of its group's keeper, or 0.
    group: int
    # For each comparison, the position of its value there, or -1.
    values: list[int]


def choose(
    transaction: Transaction, collection: Collection, chosen: Filter, shown: Sequence[str]
) -> Array:
    """Their `seq`, the most typical of their topics first. The ids in `shown` are always among them."""
    joined = tables.documents.outerjoin(
        tables.assignments, tables.same(tables.documents, tables.assignments, "vector_id")
    ).outerjoin(tables.duplicates, tables.same(tables.documents, tables.duplicates, "seq"))
    seqs, sizes, topics, scores, groups, is_shown = transaction.integers(
        select(
            _DOCUMENT.seq,
            func.least(func.octet_length(_DOCUMENT.text), 3 * LONGEST_TEXT).label("size"),
            func.coalesce(tables.assignments.c.topic_id, 0).label("topic"),
            func.coalesce(tables.assignments.c.score * 10_000, 0).label("score"),
            func.coalesce(tables.duplicates.c.keeper_seq, 0).label("keeper"),
            cast(_DOCUMENT.id.in_(shown), Integer).label("is_shown"),
        )
        .select_from(joined)
        .where(chosen.condition(transaction, collection))
    )
    typical_first = np.lexsort((seqs, -scores))
    cost = np.maximum((sizes + 60) / MOST_BYTES, 1 / MOST_DOCUMENTS)
    if len(seqs) <= MOST_DOCUMENTS and sizes.sum() <= MOST_BYTES:
        return seqs[typical_first]
    by_group = sorted(
        (rows for keeper, rows in positions_by_value(groups).items() if keeper),
        key=len,
        reverse=True,
    )
    members = np.concatenate([seqs[:0], *(rows[:200] for rows in by_group)])
    by_seq = np.argsort(seqs)
    wanted = np.concatenate(
        [
            np.flatnonzero(is_shown),
            *(
                typical_first[rows[:most]]
                for most in (_MOST_TYPICAL, TYPICAL)
                for rows in positions_by_value(topics[typical_first]).values()
            ),
            members[np.cumsum(cost[members]) <= _SHARE_FOR_GROUPS],
            by_seq[np.searchsorted(seqs[by_seq], shuffled(seqs))],
        ]
    )
    wanted = wanted[np.sort(np.unique(wanted, return_index=True)[1])]
    fits = (np.cumsum(sizes[wanted]) <= MOST_BYTES) & (np.arange(len(wanted)) < MOST_DOCUMENTS)
    held: Array = seqs[typical_first[np.isin(typical_first, wanted[fits])]]
    return held


def read(
    transaction: Transaction, collection: Collection, seqs: Array, comparisons: Sequence[Comparison]
) -> list[Held]:
    values = [
        func.coalesce(resolve(transaction, collection, own.field.key).value, "").label(
            f"value{number}"
        )
        for number, own in enumerate(comparisons)
    ]
    joined = tables.documents_with_topics.outerjoin(
        tables.duplicates, tables.same(tables.documents, tables.duplicates, "seq")
    )
    rows = transaction.rows(
        select(
            *_DOCUMENT["seq", "id"],
            func.left(_DOCUMENT.text, LONGEST_TEXT + MARGIN).label("text"),
            func.to_char(_DOCUMENT.created_at, "YYYY-MM-DD").label("day"),
            # A hidden topic's documents are neither in a topic nor among those that fit none.
            func.coalesce(tables.topics.c.topic_id, -tables.assignments.c.topic_id, 0).label(
                "topic"
            ),
            func.coalesce(tables.duplicates.c.keeper_seq, 0).label("keeper"),
            *values,
        )
        .select_from(joined)
        .where(collection.owns(tables.documents), is_among(_DOCUMENT.seq, seqs))
    )
    places = [{value: at for at, value in enumerate(own.values)} for own in comparisons]
    by_seq = {
        row["seq"]: Held(
            row["seq"],
            row["id"],
            row["text"],
            len(row["text"]) == LONGEST_TEXT + MARGIN,
            row["day"],
            row["topic"],
            row["keeper"],
            [own.get(row[f"value{number}"], -1) for number, own in enumerate(places)],
        )
        for row in rows
    }
    return [by_seq[seq] for seq in seqs.tolist()]
