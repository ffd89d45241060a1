"""`delete` and `drop`."""

from collections.abc import Sequence

import numpy as np
from sqlalchemy import select

from store.context import Context
from store.db import collections, documents, links, loads, queue, runs, tables
from store.db.fields import comparisons
from store.documents.registry import writing
from store.errors import ConfirmationRequired, StoreError, UsageError
from store.live.follow import end_link
from store.search import index
from store.support.wording import counted


def delete(
    context: Context, ids: Sequence[str], where: Sequence[str], *, block: bool, yes: bool
) -> int:
    if bool(ids) == bool(where):
        raise UsageError("Give either the ids to delete or --where KEY=VALUE.")
    with writing(context) as writer:
        transaction, collection = writer.transaction, writer.collection
        tests = comparisons(transaction, collection, where)
        if where:
            chosen = select(tables.documents.c.seq).where(collection.owns(tables.documents))
            (seqs,) = transaction.integers(chosen.where(*(test.condition for test in tests)))
            if len(seqs) and not yes:
                raise ConfirmationRequired(
                    f"This deletes {len(seqs):,} documents from '{collection.name}'."
                )
        else:
            seqs = np.unique(
                [documents.require(transaction, collection, id_)["seq"] for id_ in ids]
            )
        if len(seqs):
            _log_deletion(context, writer, len(seqs), block=block)
            queue.withdraw_added(transaction, collection, seqs)
            writer.delete(seqs, block=block, chosen_by=tests)
    return len(seqs)


def _log_deletion(context: Context, writer: documents.Writer, count: int, *, block: bool) -> None:
    """Its empty `writes` make it count as a change that a page has seen, though it collides with none."""
    parameters = {"documents": count, "block": block}
    runs.record(
        writer.transaction,
        writer.collection,
        "delete",
        parameters,
        author=context.editor.author,
        writes=[],
    )


def remove_load(context: Context, run_id: int, *, yes: bool) -> int:
    with writing(context) as writer:
        transaction, collection = writer.transaction, writer.collection
        if runs.is_any_running(transaction, collection, [loads.KIND]):
            raise StoreError("A load is still running.", "Try again once it has finished.")
        seqs = loads.added_by(transaction, collection, run_id)
        if not yes:
            raise ConfirmationRequired(
                f"This deletes {counted(len(seqs), 'document')} from '{collection.name}'."
            )
        _log_deletion(context, writer, len(seqs), block=False)
        loads.note_removal(transaction, run_id)
        writer.delete(seqs)
    return len(seqs)


def drop(context: Context, name: str, *, yes: bool) -> int:
    with context.database.write() as transaction:
        collection = collections.require(transaction, name, lock=True)
        count = collections.count(transaction, collection, tables.documents)
        if not yes:
            raise ConfirmationRequired(
                f"This deletes the collection '{name}' and its {count:,} documents."
            )
        followed = links.of(transaction, collection)
    # One transaction per link, so that no followed table stays locked while documents are deleted.
    for link in followed:
        with context.database.write() as transaction:
            end_link(transaction, collections.lock_unchanged(transaction, collection), link)
    with context.database.write() as transaction:
        collection = collections.require(transaction, name, lock=True)
        index.discard(transaction, collection)
        collections.clear(transaction, collection, *tables.metadata.tables.values())
        context.forget_dropped([other.name for other in collections.all_collections(transaction)])
    return count
