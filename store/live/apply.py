"""Applies queued changes, a batch at a time."""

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

BATCH = 500  # entries: about a second of embedding, if the texts are short
_SCREENED = 50_000  # entries whose rows are only looked up


class Applier:
    """Works on the changes of one followed table, or on those from SQL. `result` adds up what it did.

    With `retain`, it keeps what brings a deleted row back.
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

    def apply_next(self, *, only_deletions: bool = False) -> int:
        """Returns how many entries it dealt with: none if the rest is in other workers' hands."""
        context = self._context
        collection = context.current()
        with context.database.leases.hold(collection.id, f"queue {uuid4()}") as lease:
            with context.database.write() as transaction:
                queue, linked = self._open(transaction, collection)
                only_deletions |= bool(
                    linked
                    and (
                        linked.is_paused
                        or linked.link.is_paused
                        or queue.has(CHANGES, more_than=BATCH)
                    )
                )
                entries = queue.claim(lease.holder, CHANGES, _SCREENED if only_deletions else BATCH)
                if not entries and not only_deletions:
                    entries = queue.claim(lease.holder, LOADS, BATCH)
            if entries and only_deletions:
                self._apply_deletions(entries)
            elif entries:
                self._apply_or_set_aside(entries)
        return len(entries)

    def _apply_deletions(self, entries: Sequence[Entry]) -> None:
        """Deletions need no model and few columns, so they never wait behind rows that do."""
        with writing(self._context) as writer:
            queue, linked = self._open(writer.transaction, writer.collection)
            assert linked
            present = rows.ids_in_table(writer.transaction, linked, entries)
            gone = [entry for entry in entries if entry.id not in present]
            deleted = self._delete(writer, linked, {entry.id for entry in gone})
            queue.finish(gone, {})
            queue.defer([entry for entry in entries if entry.id in present])
        self._result.pruned += deleted

    def _apply_or_set_aside(self, entries: Sequence[Entry]) -> None:
        """A batch that fails is halved until the row at fault is found. That one gets a second try."""
        if self._try(entries) is None:
            return
        # If these fail too, the fault is not in the rows, and they stay in the queue.
        self._apply([])
        if (collection := self._context.current()).model != SUPPLIED:
            self._context.embed(collection, ["A test"])
        if len(entries) > 1:
            self._apply_or_set_aside(entries[: len(entries) // 2])
            self._apply_or_set_aside(entries[len(entries) // 2 :])
        elif reason := self._try(entries):
            with writing(self._context) as writer:
                queue, linked = self._open(writer.transaction, writer.collection)
                left = queue.remaining(entries)
                failed = {entry.id: reason for entry in left}
                self._result.pruned += self._delete(writer, linked, failed) if linked else 0
                queue.finish(left, failed)
            self._result.set_aside += len(failed)

    def _try(self, entries: Sequence[Entry]) -> str | None:
        """Returns why it failed, in words that quote no document."""
        try:
            self._apply(entries)
        except (Unavailable, NotAllowed, NotFound):
            raise
        except Exception as error:
            return runs.without_documents(error)
        return None

    def _apply(self, entries: Sequence[Entry]) -> None:
        """Rows are read under the lock, so that a slow worker never writes an older row over a newer one."""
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
            gone = {entry.id for entry in entries}.difference(read.ids.values())
            # The earlier text of a table's row that cannot be stored may be one that was erased.
            deleted = self._delete(writer, linked, gone.union(failed if linked else ()))
            changed = [
                (row, as_document(row)._replace(row_digest=read.digests.get(row.id)))
                for row in plan.rows(spool)
            ]
            inputs = [row.vector or collection.preparation.prepare(row.text) for row, _ in changed]
            batch = VectorBatch(collection, inputs, embedded)
            added, waiting = _put(
                writer, [own for _, own in changed], batch, linked, embedded is None
            )
            if linked:
                settled = read.digests.keys() - waiting - failed.keys()
                writer.set_digests({id_: read.digests[id_] for id_ in settled})
            queue.finish([entry for entry in entries if entry.id not in waiting], failed)
        self._result.added += added
        self._result.updated += len(changed) - len(waiting) - added
        self._result.pruned += deleted
        self._result.set_aside += len(failed)
        return batch if waiting and embedded is None else None

    def _delete(self, writer: Writer, linked: LinkedTable | None, ids: Ids[str]) -> int:
        """A table deletes only its own documents. Returns how many there were."""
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
    """Writes the rows that have a vector. Returns how many are new, and the ids of those that have to wait.

    `all_or_none` keeps a batch in its order.
    """
    transaction, collection = writer.transaction, writer.collection
    may_be_back = bool(linked and changed and retention.has_any(transaction, collection))
    if may_be_back:
        batch.take(retention.vectors_of(transaction, collection, batch.hashes))
    lacking = batch.lacking(transaction)
    places = [at for at in range(len(changed)) if at not in lacking]
    if not places or (lacking and all_or_none):
        return 0, {row.id for row in changed}
    batch.keep_only(places)
    ready, vector_ids = [changed[at] for at in places], batch.save(transaction)
    assert vector_ids is not None  # the lock has been held since `lacking`
    if may_be_back:
        ready = retention.as_they_were(transaction, collection, ready)
    added = writer.put(ready, vector_ids)
    if may_be_back:
        retention.restore(transaction, collection, ready, vector_ids)
    if len(ready) > BATCH / 10:
        statistics.refresh_loaded(transaction, collection.id)
    return added, {changed[at].id for at in lacking}


def _paused(linked: LinkedTable) -> Unavailable:
    return Unavailable(
        f"Changes to {linked.link.source} are paused. {linked.lost}", "Run `store follow` again."
    )
