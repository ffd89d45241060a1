"""Applies queued changes, a batch at a time."""

from collections.abc import Sequence
from functools import partial
from uuid import uuid4

import numpy as np
from sqlalchemy import func, select

from store.analyses.registry import writing
from store.context import Context
from store.db import collections, links, runs, statistics, tables, vectors
from store.db.collections import SUPPLIED, Collection
from store.db.documents import Writer
from store.db.links import LinkedTable
from store.db.queue import COMPARE, DELETE, FROM_SQL, REMOVE, Entry, Queue
from store.db.transaction import Row, Transaction
from store.errors import NotAllowed, NotFound, Unavailable
from store.operations.ingest.spool import Incoming
from store.operations.ingest.writer import as_document
from store.operations.live import review, rows
from store.operations.live.rows import Rows
from store.results import IngestResult
from store.text.edits import are_edits

BATCH = 500  # entries: about a second of embedding, if the texts are short
_COMPARED = 5000  # characters that show whether two texts are one document
_DOCUMENT = tables.documents.c


class Applier:
    """Works on the changes of one followed table, or on those from SQL. `result` adds up what it did."""

    def __init__(self, context: Context, link_id: int, result: IngestResult) -> None:
        self._context, self._link_id, self._result = context, link_id, result

    def _open(
        self, transaction: Transaction, collection: Collection
    ) -> tuple[Queue, LinkedTable | None]:
        queue = Queue(transaction, collection.id, self._link_id)
        if self._link_id == FROM_SQL:
            return queue, None
        link = next(
            (link for link in links.of(transaction, collection) if link.id == self._link_id), None
        )
        if link is None:
            raise NotFound("The table is no longer followed.")
        linked = links.inspect(transaction, link)
        if linked.is_paused:
            raise Unavailable(
                f"Changes to {link.source} are paused. {linked.problem}",
                "Run `store follow` again.",
            )
        return queue, linked

    def apply_next(self) -> int:
        """Returns how many entries it dealt with: none if the rest is in other workers' hands."""
        context = self._context
        collection = context.current()
        with context.database.leases.hold(collection.id, f"queue {uuid4()}") as lease:
            with context.database.write() as transaction:
                entries = self._open(transaction, collection)[0].claim(lease.holder, BATCH)
            if any(entry.action in (COMPARE, DELETE) for entry in entries):
                self.review()
            elif entries:
                self._apply_or_set_aside(entries)
        return len(entries)

    def review(self, *, release_held: bool = False) -> None:
        """Does what needs the whole table. `release_held` confirms every deletion."""
        with self._context.database.write() as transaction:
            collection = collections.require(transaction, self._context.collection, lock=True)
            queue, linked = self._open(transaction, collection)
            assert linked
            if len(queue.positions_with(COMPARE)):
                review.compare(queue, linked)
                statistics.refresh(transaction, collection.id, tables.queue)
            if release_held:
                queue.set_action(queue.positions_with(DELETE), REMOVE)
                queue.release_held()
            else:
                self._result.held += review.review_deletions(queue, collection, linked)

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
                queue = Queue(writer.transaction, collection.id, self._link_id)
                left = queue.remaining(entries)
                self._finish(queue, left, [], {entry.id: reason for entry in left})

    def _try(self, entries: Sequence[Entry]) -> str | None:
        """Returns why it failed, in words that quote no document."""
        try:
            self._apply(entries)
        except (Unavailable, NotAllowed, NotFound):
            raise
        except Exception as error:
            return runs.without_documents(error)
        return None

    def _read(
        self,
        queue: Queue,
        collection: Collection,
        linked: LinkedTable | None,
        entries: Sequence[Entry],
    ) -> Rows:
        if linked:
            return rows.from_table(queue.transaction, collection, linked, entries)
        return rows.from_sql(queue, collection, entries)

    def _apply(self, entries: Sequence[Entry]) -> None:
        context = self._context
        with context.reading() as (transaction, seen):
            queue, linked = self._open(transaction, seen)
            first = self._read(queue, seen, linked, entries).found
        batch = vectors.VectorBatch(
            seen, [row.vector or seen.preparation.prepare(row.text) for row in first.values()]
        )
        self._result.embedded += batch.embed(context.database, partial(context.encoder_of, seen))

        with writing(context, seen) as writer:
            transaction, collection = writer.transaction, writer.collection
            queue, linked = self._open(transaction, collection)
            entries = queue.remaining(entries)
            # Read again under the lock, so that a slow worker never writes an older row over a newer one.
            now = self._read(queue, collection, linked, entries)
            stored = _stored(transaction, collection, [entry.id for entry in entries])
            if linked:
                now.failed |= _taken_ids(transaction, collection, linked, now, stored)
            else:
                followed = {link.source for link in links.of(transaction, collection)}
                now.failed |= {
                    id_: f"its id belongs to a row of the followed table {stored[id_]['source']}"
                    for id_ in now.found.keys() & stored.keys()
                    if stored[id_]["source"] in followed
                }
            usable = {id_: row for id_, row in now.found.items() if id_ not in now.failed}
            # A text that has changed since it was embedded stays in the queue.
            late = {
                id_
                for id_, row in usable.items()
                if id_ not in first
                or (row.text_hash, row.vector) != (first[id_].text_hash, first[id_].vector)
            }
            ids = [
                id_
                for id_ in dict.fromkeys(entry.id for entry in entries)
                if id_ in usable and id_ not in late
            ]
            changed = [usable[id_] for id_ in ids if not _is_stored(usable[id_], stored.get(id_))]
            place_of = {id_: place for place, id_ in enumerate(first)}
            batch.keep_only([place_of[row.id] for row in changed])
            vector_ids = (
                batch.save(transaction) if collection.preparation == seen.preparation else None
            )
            if vector_ids is None:
                return
            if changed:
                writer.put(map(as_document, changed), vector_ids)
            removed = self._remove(writer, linked, entries, now, stored)
            self._finish(
                queue,
                [entry for entry in entries if entry.id not in late],
                [*ids, *removed],
                now.failed,
            )
            if len(changed) > BATCH / 10:
                statistics.refresh_loaded(transaction, collection.id)
            written = _stored(
                transaction, collection, [row.id for row in changed if row.id not in stored]
            )
        updated = sum(row.id in stored for row in changed)
        self._result.added += len(written)
        self._result.updated += updated
        self._result.blocked += len(changed) - updated - len(written)
        self._result.unchanged += len(ids) - len(changed)

    def _remove(
        self,
        writer: Writer,
        linked: LinkedTable | None,
        entries: Sequence[Entry],
        now: Rows,
        stored: dict[str, Row],
    ) -> list[str]:
        """A row that is gone loses its document only through its own entry, which has been reviewed."""
        ids = (
            {entry.id for entry in entries if entry.action == REMOVE}
            - now.found.keys()
            - now.failed.keys()
        )
        seqs = [
            document["seq"]
            for id_, document in stored.items()
            if id_ in ids and (not linked or document["source"] == linked.link.source)
        ]
        if seqs:
            writer.delete(np.array(seqs))
            self._result.pruned += len(seqs)
        return list(ids)

    def _finish(
        self, queue: Queue, entries: Sequence[Entry], settled: list[str], failed: dict[str, str]
    ) -> None:
        queue.finish(entries, settled, failed)
        result = self._result
        result.set_aside += len(failed)
        result.first_rejects = [
            *result.first_rejects,
            *(f"id '{id_}': {why}" for id_, why in failed.items()),
        ][:3]


def _stored(transaction: Transaction, collection: Collection, ids: list[str]) -> dict[str, Row]:
    # A look-up per id: while a load runs, the planner still believes the collection is empty.
    found = transaction.rows(
        """select d.* from unnest(%(ids)s::text[]) wanted, lateral (
               select id, seq, source, content_hash, label from document_rows
               where (collection_id, id) = (%(c)s, wanted) limit 1) d""",
        c=collection.id,
        ids=ids,
    )
    return {row["id"]: row for row in found}


def _is_stored(row: Incoming, document: Row | None) -> bool:
    return (
        document is not None
        and (document["source"], document["content_hash"]) == (row.source, row.content_hash)
        and row.label in (None, document["label"])
    )


def _taken_ids(
    transaction: Transaction,
    collection: Collection,
    linked: LinkedTable,
    now: Rows,
    stored: dict[str, Row],
) -> dict[str, str]:
    """Rows whose id belongs to another followed table, or to an unrelated document of another source."""
    link = linked.link
    others = [id_ for id_ in now.found if id_ in stored and stored[id_]["source"] != link.source]
    if not others:
        return {}
    followed = {other.source for other in links.of(transaction, collection)}
    documents = transaction.rows(
        select(
            *_DOCUMENT["id", "source"], func.left(_DOCUMENT.text, _COMPARED).label("text")
        ).where(collection.owns(tables.documents), _DOCUMENT.id.in_(others))
    )
    pairs = [
        (row["text"].lower(), now.found[row["id"]].text[:_COMPARED].lower()) for row in documents
    ]
    return {
        row["id"]: f"its id belongs to another document, from {row['source']}"
        for row, is_edit in zip(documents, are_edits(pairs), strict=True)
        if row["source"] in followed or not (is_edit or link.options.replace)
    }
