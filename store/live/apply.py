"""Applies queued changes, a batch at a time.

A followed table's queue holds only ids, each saying that a row has to be read again. A worker claims a batch
under a lease, and plans its rows under the collection's lock. If any has to be embedded, it does that outside
the lock and then reads them again. So the order of workers does not matter, and a killed one loses nothing.
"""

import time
from collections.abc import Collection as Ids
from collections.abc import Sequence
from contextlib import closing
from functools import partial
from uuid import uuid4

from store.context import Context
from store.db import documents, links, retention, runs, statistics
from store.db.collections import SUPPLIED, Collection
from store.db.documents import DocumentRow, Writer
from store.db.links import LinkedTable
from store.db.queue import CHANGES, FROM_SQL, LOADS, Entry, Queue
from store.db.transaction import Transaction
from store.db.vectors import VectorBatch
from store.documents.registry import writing
from store.errors import NotAllowed, NotFound, Unavailable
from store.ingest.plan import make_plan
from store.ingest.results import IngestResult
from store.ingest.spool import Spool
from store.ingest.writer import as_document
from store.live import rows
from store.live.rows import Rows
from store.progress import Advance

BATCH = 500  # entries: about a second of embedding, if the texts are short
_DELETION_BATCH = 50_000  # entries: far more, since it is only checked whether their rows exist
_POLL_SECONDS = 0.2  # while other workers hold the remaining entries


class Applier:
    """Applies the changes of one followed table, or those from SQL, and counts them in `result`.

    With `retain`, it saves what is needed to restore a deleted row that comes back.
    """

    def __init__(
        self, context: Context, link_id: int, result: IngestResult, *, retain: bool = True
    ) -> None:
        self._context, self._link_id, self._result = context, link_id, result
        self._retains = retain and link_id != FROM_SQL

    def _open(
        self, transaction: Transaction, collection: Collection
    ) -> tuple[Queue, LinkedTable | None]:
        queue = Queue(transaction, collection.id, self._link_id)
        if self._link_id == FROM_SQL:
            return queue, None
        linked = links.inspect(transaction, collection, self._link_id)
        if not linked.has_ids:
            raise _paused(linked)
        return queue, linked

    def drain(self, advance: Advance = lambda _: None, *, only_deletions: bool = False) -> None:
        """Applies batches until all that was queued at the start is done, however busy the table stays."""
        with self._context.reading() as (transaction, collection):
            last = Queue(transaction, collection.id, self._link_id).last_position()
        while True:
            with self._context.reading() as (transaction, collection):
                queue, linked = self._open(transaction, collection)
                if not queue.has(CHANGES, up_to=last):
                    if only_deletions or not queue.has(LOADS, up_to=last):
                        return
                    if linked and _is_paused(linked):
                        raise _paused(linked)
            done = self.apply_next(only_deletions=only_deletions)
            advance(done)
            time.sleep(0 if done else _POLL_SECONDS)

    def apply_next(self, *, only_deletions: bool = False) -> int:
        """Applies a batch of changes and one of loads, or a busy table's loads would never get their turn.

        Returns the number of entries, which is 0 if other workers hold them all.
        """
        context = self._context
        collection = context.current()
        with context.database.leases.hold(collection.id, f"queue {uuid4()}") as lease:
            with context.database.write() as transaction:
                queue, linked = self._open(transaction, collection)
                if linked and (
                    only_deletions or _is_paused(linked) or queue.has(CHANGES, more_than=BATCH)
                ):
                    apply = self._apply_deletions
                    batches = [queue.claim(lease.holder, CHANGES, _DELETION_BATCH)]
                else:
                    apply = self._apply_or_set_aside
                    batches = [queue.claim(lease.holder, own, BATCH) for own in (CHANGES, LOADS)]
            for entries in filter(None, batches):
                apply(entries)
        return sum(map(len, batches))

    def _apply_deletions(self, entries: Sequence[Entry]) -> None:
        """Applies the entries whose rows no longer exist, and defers the others.

        Deletions need no model and few columns, so they need not be delayed by rows that do.
        """
        with writing(self._context) as writer:
            queue, linked = self._open(writer.transaction, writer.collection)
            assert linked
            present = rows.ids_in_table(writer.transaction, linked, entries)
            ids = {entry: rows.document_id(linked, entry.id) for entry in entries}
            deleted = self._delete(writer, linked, set(ids.values()) - present)
            queue.finish([entry for entry in entries if ids[entry] not in present], {})
            queue.defer([entry for entry in entries if ids[entry] in present])
        self._result.pruned += deleted

    def _apply_or_set_aside(self, entries: Sequence[Entry]) -> None:
        """Applies the entries. If that fails, it halves the batch until it finds the row at fault.

        That row gets a second try, and is then set aside.
        """
        if self._try(entries) is None:
            return
        # Try an empty batch and a test text. If these fail too, the fault is not in the rows, and
        # the entries stay in the queue.
        self._apply([])
        if (collection := self._context.current()).model != SUPPLIED:
            self._context.embed(collection, ["A test"])
        if len(entries) > 1:
            self._apply_or_set_aside(entries[: len(entries) // 2])
            self._apply_or_set_aside(entries[len(entries) // 2 :])
        elif reason := self._try(entries):
            with writing(self._context) as writer:
                queue, linked = self._open(writer.transaction, writer.collection)
                remaining = queue.remaining(entries)
                failed = {entry.id: reason for entry in remaining}
                ids = {rows.document_id(linked, id_) for id_ in failed}
                self._result.pruned += self._delete(writer, linked, ids) if linked else 0
                queue.finish(remaining, failed)
            self._result.set_aside += len(failed)

    def _try(self, entries: Sequence[Entry]) -> str | None:
        """Applies the entries. Returns None, or why it failed in words that quote no document."""
        try:
            self._apply(entries)
        except Unavailable, NotAllowed, NotFound:
            raise
        except Exception as error:
            return runs.without_documents(error)
        return None

    def _apply(self, entries: Sequence[Entry]) -> None:
        """Writes the entries' rows. If any needs a vector, it embeds outside the lock and writes again.

        Rows are read under the lock, so that a slow worker never writes an older row over a newer
        one.
        """
        context = self._context
        if batch := self._write(entries, None):
            load = partial(context.encoder_of, batch.collection)
            self._result.embedded += batch.embed(context.database, load)
            self._write(entries, batch)

    def _write(self, entries: Sequence[Entry], embedded: VectorBatch | None) -> VectorBatch | None:
        """Applies what it can. Without `embedded`, it returns the texts that have to be embedded first."""
        with (
            writing(self._context) as writer,
            closing(Spool(IngestResult(""), writer.collection.dimensions)) as spool,
        ):
            transaction, collection = writer.transaction, writer.collection
            queue, linked = self._open(transaction, collection)
            entries = queue.remaining(entries)
            read = _read(queue, linked, entries, spool)
            options = linked.link.options if linked else rows.ADDED
            plan = make_plan(
                transaction, collection, spool, options, IngestResult(""), is_queued=True
            )
            failed = read.unusable | {read.ids[line]: why for _, line, why, _ in spool.rejects()}
            ids = {entry.id: rows.document_id(linked, entry.id) for entry in entries}
            missing_ids = set(ids.values()).difference(read.ids.values())
            # If a table's row cannot be stored, its document is deleted too, because the edit may
            # have been meant to erase the earlier text.
            deleted = self._delete(writer, linked, missing_ids.union(failed if linked else ()))
            changed = [
                (row, as_document(row)._replace(row_digest=read.digests.get(row.id)))
                for row in plan.rows(spool)
            ]
            inputs = [row.vector or collection.preparation.prepare(row.text) for row, _ in changed]
            batch = VectorBatch(collection, inputs, embedded)
            added, unwritten_ids = _put(
                writer, [document for _, document in changed], batch, linked, embedded is None
            )
            if linked:
                settled = read.digests.keys() - unwritten_ids - failed.keys()
                writer.set_digests({id_: read.digests[id_] for id_ in settled})
            queue.finish(
                [entry for entry in entries if ids[entry.id] not in unwritten_ids],
                {queued: failed[id_] for queued, id_ in ids.items() if id_ in failed} | failed,
            )
        self._result.added += added
        self._result.updated += len(changed) - len(unwritten_ids) - added
        self._result.pruned += deleted
        self._result.set_aside += len(failed)
        return batch if unwritten_ids and embedded is None else None

    def _delete(self, writer: Writer, linked: LinkedTable | None, ids: Ids[str]) -> int:
        """Deletes the documents with these ids and returns how many. For a table, only those of its source."""
        transaction, collection = writer.transaction, writer.collection
        seqs = documents.seqs_of(
            transaction, collection, ids, linked.link.source if linked else None
        )
        if len(seqs):
            if self._retains:
                retention.retain(transaction, collection, seqs)
            writer.delete(seqs)
        return len(seqs)


def _read(queue: Queue, linked: LinkedTable | None, entries: Sequence[Entry], spool: Spool) -> Rows:
    if linked is None:
        return rows.from_sql(queue, entries, spool)
    if linked.is_paused:
        raise _paused(linked)
    return rows.from_table(queue.transaction, linked, entries, spool)


def _put(
    writer: Writer,
    changed: list[DocumentRow],
    batch: VectorBatch,
    linked: LinkedTable | None,
    all_or_none: bool,
) -> tuple[int, set[str]]:
    """Writes the rows that have a vector. Returns how many are new, and the ids that were not written.

    With `all_or_none`, nothing is written unless all have a vector, which keeps a batch in its
    order.
    """
    transaction, collection = writer.transaction, writer.collection
    may_be_back = bool(linked and changed and retention.has_any(transaction, collection))
    if may_be_back:
        batch.take(retention.vectors_of(transaction, collection, batch.hashes))
    lacking = batch.lacking(transaction)
    ready_indices = [index for index in range(len(changed)) if index not in lacking]
    if not ready_indices or (lacking and all_or_none):
        return 0, {row.id for row in changed}
    batch.keep_only(ready_indices)
    ready, vector_ids = [changed[index] for index in ready_indices], batch.save(transaction)
    assert vector_ids is not None  # the lock has been held since `lacking`
    if may_be_back:
        ready = retention.as_they_were(transaction, collection, ready)
    added = len(writer.put(ready, vector_ids))
    if may_be_back:
        retention.restore(transaction, collection, ready, vector_ids)
    if len(ready) > BATCH / 10:
        statistics.refresh_loaded(transaction, collection.id)
    return added, {changed[index].id for index in lacking}


def _is_paused(linked: LinkedTable) -> bool:
    """Whether a column is lost now, or the last comparison could not read the table."""
    return linked.is_paused or linked.link.is_paused


def _paused(linked: LinkedTable) -> Unavailable:
    return Unavailable(
        f"Changes to {linked.link.source} are paused. {linked.lost or linked.link.problem}",
        "Run `store follow` again.",
    )
