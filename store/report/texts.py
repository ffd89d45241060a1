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
from store.insights.quoter import MARGIN, TYPICAL
from store.map.queries import shuffled
from store.support.arrays import Array, positions_by_value

MOST_DOCUMENTS = 20_000
MAX_BYTES = 8_000_000
LONGEST_TEXT = 20_000  # characters
_MIN_TYPICAL = 5  # typical documents per topic that a sample always has
_SHARE_FOR_GROUPS = 0.25  # of a sample, for the members of the largest duplicate groups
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
    """Returns the `seq` of each document to hold, the most typical of their topics first.

    The documents whose ids are in `shown` are always included.
    """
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
    cost = np.maximum((sizes + 60) / MAX_BYTES, 1 / MOST_DOCUMENTS)
    if len(seqs) <= MOST_DOCUMENTS and sizes.sum() <= MAX_BYTES:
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
                typical_first[rows[:limit]]
                for limit in (_MIN_TYPICAL, TYPICAL)
                for rows in positions_by_value(topics[typical_first]).values()
            ),
            members[np.cumsum(cost[members]) <= _SHARE_FOR_GROUPS],
            by_seq[np.searchsorted(seqs[by_seq], shuffled(seqs))],
        ]
    )
    wanted = wanted[np.sort(np.unique(wanted, return_index=True)[1])]
    fits = (np.cumsum(sizes[wanted]) <= MAX_BYTES) & (np.arange(len(wanted)) < MOST_DOCUMENTS)
    held: Array = seqs[typical_first[np.isin(typical_first, wanted[fits])]]
    return held


def read(
    transaction: Transaction, collection: Collection, seqs: Array, comparisons: Sequence[Comparison]
) -> list[Held]:
    values = [
        func.coalesce(resolve(transaction, collection, comparison.field.key).value, "").label(
            f"value{number}"
        )
        for number, comparison in enumerate(comparisons)
    ]
    joined = tables.documents_with_topics.outerjoin(
        tables.duplicates, tables.same(tables.documents, tables.duplicates, "seq")
    )
    rows = transaction.rows(
        select(
            *_DOCUMENT["seq", "id"],
            func.left(_DOCUMENT.text, LONGEST_TEXT + MARGIN).label("text"),
            func.to_char(_DOCUMENT.created_at, "YYYY-MM-DD").label("day"),
            # A hidden topic's id is negated, so its documents count neither for a topic nor as
            # having none.
            func.coalesce(tables.topics.c.topic_id, -tables.assignments.c.topic_id, 0).label(
                "topic"
            ),
            func.coalesce(tables.duplicates.c.keeper_seq, 0).label("keeper"),
            *values,
        )
        .select_from(joined)
        .where(collection.owns(tables.documents), is_among(_DOCUMENT.seq, seqs))
    )
    value_positions = [
        {value: index for index, value in enumerate(comparison.values)}
        for comparison in comparisons
    ]
    by_seq = {
        row["seq"]: Held(
            row["seq"],
            row["id"],
            row["text"],
            len(row["text"]) == LONGEST_TEXT + MARGIN,
            row["day"],
            row["topic"],
            row["keeper"],
            [
                position_of.get(row[f"value{number}"], -1)
                for number, position_of in enumerate(value_positions)
            ],
        )
        for row in rows
    }
    return [by_seq[seq] for seq in seqs.tolist()]
