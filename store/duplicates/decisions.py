"""Applies people's decisions about pairs to the stored groups.

`apply` first saves the groups that it changes in `displaced_rows`. Before anything else changes the
groups, `revert` restores those, and `apply` runs again afterwards. So neither a decision nor its
undoing needs a new search.
"""

import numpy as np
from sqlalchemy import exists, select, union_all

from store.db import collections, stored_results, tables, vectors
from store.db.collections import Collection
from store.db.transaction import Transaction, array, is_among
from store.duplicates import documents as docs
from store.duplicates.algorithms.regroup import Pair, regroup
from store.support.arrays import Array
from store.text.difference import difference

CONFIRMED = "confirmed"
_ROW = tables.decisions.c


def read(transaction: Transaction, collection: Collection) -> dict[Pair, bool]:
    """Returns each marked pair, lower `seq` first, with True if it was marked the same and False if different."""
    rows = transaction.rows(select(tables.decisions).where(collection.owns(tables.decisions)))
    return {(row["seq"], row["other_seq"]): row["same"] for row in rows}


def members_by_threshold(transaction: Transaction, collection: Collection) -> list[Array]:
    """Returns the `seq` of each member and of its keeper, as they would be without any decision."""
    shown, displaced = (
        select(*table.c["seq", "keeper_seq"]).where(
            collection.owns(table), table.c.seq != table.c.keeper_seq
        )
        for table in (tables.duplicates, tables.displaced)
    )
    is_displaced = exists().where(tables.same(tables.displaced, tables.duplicates, "seq"))
    return transaction.integers(union_all(shown.where(~is_displaced), displaced))


def forget(transaction: Transaction, collection: Collection, seqs: Array) -> None:
    """Deletes the decisions that involve any of these documents."""
    is_involved = is_among(_ROW.seq, seqs) | is_among(_ROW.other_seq, seqs)
    transaction.execute(
        tables.decisions.delete().where(collection.owns(tables.decisions), is_involved)
    )


def revert(transaction: Transaction, collection: Collection) -> None:
    """Restores the groups to what they were before `apply`."""
    from_displaced = "from displaced_rows where collection_id = %(c)s"
    transaction.execute(
        f"delete from duplicate_rows where collection_id = %(c)s and seq in (select seq {from_displaced})",
        c=collection.id,
    )
    transaction.execute(
        f"insert into duplicate_rows select * {from_displaced} and position >= 0", c=collection.id
    )
    collections.clear(transaction, collection, tables.displaced)


def apply(transaction: Transaction, collection: Collection) -> None:
    """Regroups the marked documents and their groups according to the decisions."""
    decided = read(transaction, collection)
    stored = stored_results.find(transaction, collection, docs.KIND) if decided else None
    if stored is None:
        return
    # Position -1 stands for a document that was in no group, and is not restored.
    transaction.execute(
        """with marked as (select unnest(%(seqs)s::bigint[]) as seq),
           taken as (
               delete from duplicate_rows where collection_id = %(c)s and keeper_seq in (
                   select keeper_seq from duplicate_rows join marked using (seq) where collection_id = %(c)s)
               returning *)
           insert into displaced_rows
           select * from taken
           union all
           select %(c)s, seq, seq, -1, 1, '', '' from marked where seq not in (select seq from taken)""",
        c=collection.id,
        seqs=array(np.unique(list(decided))),
    )
    rows = transaction.rows(
        """select seq, keeper_seq, vector_id, text from displaced_rows join document_rows using (collection_id, seq)
           where collection_id = %(c)s and vector_id is not null order by created_at, seq""",
        c=collection.id,
    )
    texts = {row["seq"]: row["text"] for row in rows}
    embedded = vectors.read(
        transaction, collection, np.array([row["vector_id"] for row in rows], np.int64)
    )
    vector_of, keepers = (
        dict(zip(texts, embedded, strict=True)),
        {row["seq"]: row["keeper_seq"] for row in rows},
    )
    same, different = (
        [
            pair
            for pair, is_same in decided.items()
            if is_same == wanted and texts.keys() >= set(pair)
        ]
        for wanted in (True, False)
    )

    def similarity(first: int, second: int) -> float:
        return min(1.0, float(vector_of[first] @ vector_of[second]))

    threshold = stored.settings["threshold"] - 1e-6  # allows for pgvector's rounding
    confirmed, members = {seq for pair in same for seq in pair}, []
    for group in regroup(list(texts), keepers, same, different, similarity, threshold):
        keeper = group[0]
        for position, seq in enumerate(group if len(group) > 1 else ()):
            score = similarity(seq, keeper) if position else 1.0
            is_confirmed = position and (seq in confirmed or score < threshold)
            kind = CONFIRMED if is_confirmed else difference(texts[keeper], texts[seq])
            members.append(
                (collection.id, seq, keeper, position, score, kind, docs.copy_hash(seq, texts[seq]))
            )
    transaction.copy(tables.duplicates, members)
