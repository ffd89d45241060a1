"""Reads the stored groups and likely duplicates, for every interface."""

import numpy as np
from sqlalchemy import ColumnElement, FromClause, exists, func, select

from store.db import stored_results, tables
from store.db.collections import Collection
from store.db.filters import Filter
from store.db.transaction import Transaction, is_among
from store.duplicates.documents import KIND
from store.duplicates.results import (
    Duplicates,
    DuplicateSettings,
    Group,
    LabelConflict,
    LikelyDuplicate,
    Member,
)

_DOCUMENT, _MEMBER = tables.documents.c, tables.duplicates.c


def read_groups(
    transaction: Transaction,
    collection: Collection,
    chosen: Filter,
    k: int | None,
    skip: int,
    max_members: int | None,
) -> Duplicates | None:
    """Returns a page of the stored groups, the largest first, or None if `find-dupes` has not run.

    A group lists its keeper and the other members that pass the filters. It is left out if no other member
    passes.
    """
    last = stored_results.find(transaction, collection, KIND)
    if last is None:
        return None
    settings = DuplicateSettings(**last.settings)
    joined = tables.duplicates.join(
        tables.documents, tables.same(tables.documents, tables.duplicates, "seq")
    )
    condition = chosen.condition(transaction, collection)
    members = (
        select(tables.duplicates).select_from(joined).where(condition)
        if chosen
        else select(tables.duplicates).where(collection.owns(tables.duplicates))
    ).subquery()
    is_member = members.c.seq != members.c.keeper_seq
    difference_counts = transaction.rows(
        select(members.c.difference, func.count().label("count"))
        .where(is_member)
        .group_by(members.c.difference)
    )
    page = transaction.rows(
        select(members.c.keeper_seq, (1 + func.count()).label("size"))
        .where(is_member)
        .group_by(members.c.keeper_seq)
        .order_by(func.count().desc(), members.c.keeper_seq)
        .offset(skip)
        .limit(k)
    )
    # A sample of a group should show how it varies, so each wording comes once before any repeat.
    occurrence = func.row_number().over(
        partition_by=_MEMBER["keeper_seq", "words_hash"], order_by=_MEMBER.position
    )
    occurrences = (
        select(
            *_MEMBER["seq", "keeper_seq", "position", "similarity", "difference"],
            occurrence.label("occurrence"),
        )
        .select_from(joined)
        .where(
            collection.owns(tables.duplicates),
            condition | (_MEMBER.seq == _MEMBER.keeper_seq),
            is_among(_MEMBER.keeper_seq, np.array([row["keeper_seq"] for row in page])),
        )
        .subquery()
    )
    rank = func.row_number().over(
        partition_by=occurrences.c.keeper_seq, order_by=occurrences.c["occurrence", "position"]
    )
    ranked = select(occurrences, rank.label("rank")).subquery()
    shown = transaction.rows(
        select(ranked)
        .where(ranked.c.rank <= (max_members or ranked.c.rank))
        .order_by(ranked.c.position)
    )
    documents_by_seq = {
        row["seq"]: row
        for row in transaction.rows(
            select(*_DOCUMENT["seq", "id", "text"]).where(
                collection.owns(tables.documents),
                is_among(
                    _DOCUMENT.seq,
                    np.unique([row[key] for row in shown for key in ("seq", "keeper_seq")]),
                ),
            )
        )
    }
    groups = {row["keeper_seq"]: Group(row["size"], []) for row in page}
    for row in shown:
        document, keeper = documents_by_seq[row["seq"]], documents_by_seq[row["keeper_seq"]]
        groups[row["keeper_seq"]].members.append(
            Member(
                collection.name,
                document["id"],
                keeper["id"],
                document["text"],
                row["similarity"],
                row["difference"],
                settings.threshold,
            )
        )
    copies = select(
        func.count() - func.count(func.row(members.c.keeper_seq, members.c.words_hash).distinct())
    )
    return Duplicates(
        settings,
        documents=last.facts["documents"],
        group_count=transaction.value(
            select(func.count(members.c.keeper_seq.distinct())).where(is_member)
        ),
        differences={row["difference"]: row["count"] for row in difference_counts},
        copies=transaction.value(copies),
        groups=list(groups.values()),
    )


def class_label(documents: FromClause) -> ColumnElement[str]:
    """A document's label, or else its field `label`, which is where a training set's is without `--label`."""
    return func.coalesce(
        documents.c.label, func.nullif(documents.c.metadata.op("->>")("label"), "")
    )


def read_label_conflicts(
    transaction: Transaction, collection: Collection, chosen: Filter
) -> list[LabelConflict]:
    """Returns the members whose label differs from their keeper's, group by group, the closest pair first."""
    keeper = tables.documents.alias("keeper")
    rows = transaction.rows(
        select(
            *(
                column
                for side in (tables.documents, keeper)
                for column in (side.c.id, class_label(side), side.c.text)
            ),
            _MEMBER.similarity,
        )
        .join_from(
            tables.duplicates,
            tables.documents,
            tables.same(tables.documents, tables.duplicates, "seq"),
        )
        .join(
            keeper, (keeper.c.collection_id == collection.id) & (keeper.c.seq == _MEMBER.keeper_seq)
        )
        .where(
            chosen.condition(transaction, collection),
            class_label(tables.documents).is_distinct_from(class_label(keeper)),
        )
        .order_by(
            func.max(_MEMBER.similarity).over(partition_by=_MEMBER.keeper_seq).desc(),
            *_MEMBER["keeper_seq", "position"],
        )
    )
    return [LabelConflict(*row.values()) for row in rows]


def read_likely(
    transaction: Transaction, collection: Collection, chosen: Filter, k: int | None, skip: int
) -> list[LikelyDuplicate]:
    """Returns the pairs to review, the best first: those with a positive score that nobody has decided on.

    Of a duplicate group only the keeper is listed, so that the same question is not asked for each copy.
    """
    pair, decision, original = (
        tables.likely.c,
        tables.decisions.c,
        tables.documents.alias("original"),
    )
    is_decided = exists().where(
        collection.owns(tables.decisions),
        decision.seq == func.least(pair.seq, pair.original_seq),
        decision.other_seq == func.greatest(pair.seq, pair.original_seq),
    )
    is_member = [
        exists().where(
            collection.owns(tables.duplicates), _MEMBER.seq == seq, _MEMBER.keeper_seq != seq
        )
        for seq in (pair.seq, pair.original_seq)
    ]
    better = tables.likely.alias("better")
    rank = select(1 + func.count()).where(
        tables.same(better, tables.likely, "seq"), better.c.score > pair.score
    )
    rows = transaction.rows(
        select(
            _DOCUMENT.id.label("document_id"),
            original.c.id.label("original_id"),
            rank.scalar_subquery().label("rank"),
            pair.score,
            _DOCUMENT.text,
            original.c.text.label("original_text"),
        )
        .select_from(tables.likely)
        .join(tables.documents, tables.same(tables.documents, tables.likely, "seq"))
        .join(
            original,
            (original.c.collection_id == collection.id) & (original.c.seq == pair.original_seq),
        )
        .where(
            chosen.condition(transaction, collection),
            pair.score > 0,
            ~is_decided,
            *(~condition for condition in is_member),
        )
        .order_by(pair.score.desc(), pair.seq, pair.original_seq)
        .offset(skip)
        .limit(k)
    )
    return [LikelyDuplicate(**row) for row in rows]
