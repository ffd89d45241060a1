"""Pages of documents, of duplicate groups and of pairs to review."""

import numpy as np
from sqlalchemy import ColumnElement, FromClause, exists, func, select

from store.db import documents, stored_results, tables
from store.db.collections import Collection
from store.db.filters import Filter
from store.db.transaction import Transaction, is_among
from store.documents.listing import DOCUMENTS
from store.documents.results import Document, Listing
from store.duplicates.documents import KIND
from store.duplicates.results import Duplicates, DuplicateSettings, Group, LikelyDuplicate, Member
from store.explore.results import Connections

ORDERS = ("newest", "oldest", "typical", "unusual")
_DOCUMENT, _MEMBER = tables.documents.c, tables.duplicates.c


def browse(
    transaction: Transaction, collection: Collection, chosen: Filter, order: str, k: int, skip: int
) -> Listing:
    condition = chosen.condition(transaction, collection)
    source: FromClause = tables.documents
    keys: list[ColumnElement[object]] = [
        _DOCUMENT.created_at.desc().nulls_last(),
        _DOCUMENT.seq.desc(),
    ]
    if order == "oldest":
        keys = [_DOCUMENT.created_at, _DOCUMENT.seq]
    elif order != "newest":
        scored = tables.assignments if order == "typical" else tables.outliers
        source = source.outerjoin(scored, tables.same(tables.documents, scored, "vector_id"))
        keys = [scored.c.score.desc().nulls_last(), _DOCUMENT.seq]
    seqs = transaction.column(
        select(_DOCUMENT.seq)
        .select_from(source)
        .where(condition)
        .order_by(*chosen.order, *keys)
        .offset(skip)
        .limit(k)
    )
    rows = transaction.rows(
        DOCUMENTS.add_columns(_DOCUMENT.seq).where(
            collection.owns(tables.documents), _DOCUMENT.seq.in_(seqs)
        )
    )
    by_seq = {row.pop("seq"): Document(**row) for row in rows}
    is_last = len(seqs) < k and (seqs or not skip)
    total = (
        skip + len(seqs) if is_last else transaction.value(select(func.count()).where(condition))
    )
    return Listing(total, [by_seq[seq] for seq in seqs])


def connections(transaction: Transaction, collection: Collection, document_id: str) -> Connections:
    own = {
        "c": collection.id,
        "seq": documents.require(transaction, collection, document_id)["seq"],
    }
    tags = transaction.rows(
        """select name, answer is true as confirmed from tag_rows t, lateral (
               select answer from tag_members
               where (collection_id, tag_id, seq) = (%(c)s, t.tag_id, %(seq)s) offset 0) m
           where collection_id = %(c)s and answer is not false order by name""",
        **own,
    )
    size = transaction.value(
        """select count(*) from duplicate_rows where collection_id = %(c)s
           and keeper_seq = (select keeper_seq from duplicate_rows where (collection_id, seq) = (%(c)s, %(seq)s))""",
        **own,
    )
    originals = transaction.column(
        """select (select id from document_rows where (collection_id, seq) = (%(c)s, l.original_seq))
           from likely_rows l where (collection_id, seq) = (%(c)s, %(seq)s) and score > 0 order by score desc""",
        **own,
    )
    return Connections({row["name"]: row["confirmed"] for row in tags}, size, originals)


def groups(
    transaction: Transaction,
    collection: Collection,
    chosen: Filter,
    k: int | None,
    skip: int,
    most_members: int | None,
) -> Duplicates | None:
    """Only the members that pass the filters count. A group is listed if one of them is not its keeper."""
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
    counted = transaction.rows(
        select(members.c.difference, func.count().label("count"))
        .where(is_member)
        .group_by(members.c.difference)
    )
    page = transaction.rows(
        select(
            members.c.keeper_seq, func.count().label("size"), func.count().over().label("groups")
        )
        .group_by(members.c.keeper_seq)
        .having(func.bool_or(is_member))
        .order_by(func.count().desc(), members.c.keeper_seq)
        .offset(skip)
        .limit(k)
    )
    # A sample of a group should show how it varies, so each wording comes once before any repeat.
    turn = func.row_number().over(
        partition_by=_MEMBER["keeper_seq", "words_hash"], order_by=_MEMBER.position
    )
    turns = (
        select(
            *_MEMBER["seq", "keeper_seq", "position", "similarity", "difference"],
            turn.label("turn"),
        )
        .select_from(joined)
        .where(
            condition, is_among(_MEMBER.keeper_seq, np.array([row["keeper_seq"] for row in page]))
        )
        .subquery()
    )
    place = func.row_number().over(
        partition_by=turns.c.keeper_seq, order_by=turns.c["turn", "position"]
    )
    ranked = select(turns, place.label("place")).subquery()
    shown = transaction.rows(
        select(ranked)
        .where(ranked.c.place <= (most_members or ranked.c.place))
        .order_by(ranked.c.position)
    )
    found = {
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
    listed = {row["keeper_seq"]: Group(row["size"], []) for row in page}
    for row in shown:
        own, keeper = found[row["seq"]], found[row["keeper_seq"]]
        listed[row["keeper_seq"]].members.append(
            Member(
                collection.name,
                own["id"],
                keeper["id"],
                own["text"],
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
        group_count=page[0]["groups"] if page else 0,
        differences={row["difference"]: row["count"] for row in counted},
        copies=transaction.value(copies),
        groups=list(listed.values()),
    )


def pairs_to_review(
    transaction: Transaction, collection: Collection, chosen: Filter, k: int, skip: int
) -> list[LikelyDuplicate]:
    """A group's keeper stands for its members, so that one question is not asked for each copy."""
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
            *(~own for own in is_member),
        )
        .order_by(pair.score.desc(), pair.seq, pair.original_seq)
        .offset(skip)
        .limit(k)
    )
    return [LikelyDuplicate(**row) for row in rows]
