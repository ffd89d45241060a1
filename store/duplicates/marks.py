"""`mark`: a person's decision that two documents are the same, or different."""

import numpy as np
from sqlalchemy import select
from sqlalchemy.dialects.postgresql import insert

from store.analysis.results import Correction
from store.context import Context
from store.db import changes, collections, corrections, documents, retention, tables
from store.db.changes import Changes
from store.db.collections import Collection
from store.db.transaction import Row, Transaction
from store.duplicates import decisions, likely
from store.duplicates.algorithms.regroup import Pair, components
from store.duplicates.documents import column_of
from store.duplicates.results import Decision
from store.errors import NotFound, StoreError, UsageError

KIND = "mark"
_ROW = tables.decisions.c


def mark(context: Context, first_id: str, second_id: str, same: bool | None) -> None:
    """Records that two documents are the same or different. `same=None` withdraws the decision."""
    if first_id == second_id:
        raise UsageError("Name two different documents.")
    with context.database.write() as transaction:
        collection = collections.require(transaction, context.collection, lock=True)
        first, second = (
            documents.require(transaction, collection, id_) for id_ in (first_id, second_id)
        )
        if same and None in (first["vector_id"], second["vector_id"]):
            raise StoreError("One of these documents has no vector, so it cannot be in a group.")
        pair = min(first["seq"], second["seq"]), max(first["seq"], second["seq"])
        run_id = corrections.begin(
            transaction,
            collection,
            context.editor,
            KIND,
            {"same": same},
            [f"pair {pair[0]} {pair[1]}"],
        )
        # Marking a pair as different takes it off the list of likely ones.
        row = tables.likely.c
        listed = transaction.rows(
            select(*row["seq", "original_seq", "score"]).where(
                collection.owns(tables.likely), row.seq.in_(pair), row.original_seq.in_(pair)
            )
        )
        earlier = _decide(transaction, collection, pair, same)
        if earlier is None and same is None:
            raise NotFound(f"'{first_id}' and '{second_id}' have not been marked.")
        corrections.record(
            transaction, collection, run_id, {"pair": pair, "same": earlier, "likely": listed}
        )


def read_decisions(
    transaction: Transaction, collection: Collection, k: int, skip: int
) -> list[Decision]:
    rows = transaction.rows(
        """select d.id as document_id, o.id as other_id, same,
                  left(d.text, 300) as text, left(o.text, 300) as other_text
           from decision_rows m join document_rows d using (collection_id, seq)
           join document_rows o on (o.collection_id, o.seq) = (m.collection_id, m.other_seq)
           where m.collection_id = %(c)s order by m.at desc limit %(k)s offset %(skip)s""",
        c=collection.id,
        k=k,
        skip=skip,
    )
    return [Decision(**row) for row in rows]


def undo(context: Context, correction: Row) -> Correction:
    with corrections.undoing(context.database, context.collection, context.editor, correction) as (
        transaction,
        collection,
    ):
        first, second = correction["earlier"]["pair"]
        _decide(transaction, collection, (first, second), correction["earlier"]["same"])
        retention.forget_mark(transaction, collection, first, second)
        ids = column_of(transaction, collection, "id", np.array([first, second]))
        for row in correction["earlier"].get("likely", ()) if all(ids.values()) else ():
            transaction.execute(
                insert(tables.likely)
                .values(collection_id=collection.id, **row)
                .on_conflict_do_nothing()
            )
    return Correction(
        KIND,
        [],
        0,
        f"the mark of {' and '.join(id_ or 'a deleted document' for id_ in ids.values())}",
    )


def _decide(
    transaction: Transaction, collection: Collection, pair: Pair, same: bool | None
) -> bool | None:
    """Stores or withdraws the decision on a pair, updates the groups, and returns the earlier decision."""
    decided = decisions.read(transaction, collection)
    earlier = decided.pop(pair, None)
    is_pair = (
        collection.owns(tables.decisions) & (_ROW.seq == pair[0]) & (_ROW.other_seq == pair[1])
    )
    transaction.execute(tables.decisions.delete().where(is_pair))
    if (
        same is not None
        and collections.count(
            transaction, collection, tables.documents, tables.documents.c.seq.in_(pair)
        )
        == 2
    ):
        _refuse_contradiction(transaction, collection, decided | {pair: same})
        transaction.execute(
            tables.decisions.insert().values(
                collection_id=collection.id, seq=pair[0], other_seq=pair[1], same=same
            )
        )
    decisions.revert(transaction, collection)
    decisions.apply(transaction, collection)
    likely.forget_different(transaction, collection)
    changed = Changes()
    changed.add(changes.DECIDED, pair)
    changes.record(transaction, collection, changed)
    return earlier


def _refuse_contradiction(
    transaction: Transaction, collection: Collection, decided: dict[Pair, bool]
) -> None:
    root = components(pair for pair, same in decided.items() if same)
    for (first, second), same in decided.items():
        if not same and root.get(first, first) == root.get(second, second):
            ids = column_of(transaction, collection, "id", np.array([first, second]))
            raise StoreError(
                f"'{ids[first]}' and '{ids[second]}' would then be marked different, and also "
                "the same through other documents.",
                "store.duplicate_decisions lists the decisions, and `store mark ID OTHER --undo` withdraws one.",
            )
