"""Writes documents. Whatever adds, edits or deletes one goes through `Writer`."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from itertools import batched
from typing import NamedTuple

import numpy as np
from sqlalchemy import BigInteger, Column, Text, func, select

from store.db import blocking, changes, collections, leases, rejects, tables, vectors
from store.db.changes import Changes
from store.db.collections import Collection
from store.db.fields import Comparison
from store.db.tables import documents
from store.db.transaction import Row, Transaction, is_among, staging_table
from store.errors import NotFound
from store.support.arrays import Array


class DocumentRow(NamedTuple):
    id: str
    created_at: datetime | None
    source: str
    # None leaves the stored label as it is.
    label: str | None
    text_hash: bytes
    # The hash of the text, date, metadata and supplied vector. It tells whether the document has
    # changed.
    content_hash: bytes
    # The hash of all the cells of a row that came without an id, or of a file's path.
    row_hash: bytes | None
    path: str | None
    # The digest of the followed table's row that the document was read from.
    row_digest: int | None
    # Set only for a deleted document that has come back, which gets its former `seq`.
    seq: int | None
    text: str
    metadata: str
    # From `search_terms`, joined by spaces.
    terms: str


class Move(NamedTuple):
    """A change of one document's vector id."""

    seq: int
    old: int | None
    new: int | None


_BATCH = staging_table(
    "batch",
    Column("position", BigInteger),
    *documents.c["vector_id", *DocumentRow._fields[:-2]],
    Column("metadata", Text),
    Column("terms", Text),
)
# An id may have been blocked since the caller checked.
_DROP_BLOCKED = """
    delete from batch using blocked_ids
    where (collection_id, id_hash) = (%(c)s, sha256(convert_to(id, 'UTF8'))) returning vector_id
"""
# The stored documents that the batch edits, with a column for each aspect. BETWEEN with ORDER BY
# forces an index look-up per row, even if the planner's statistics are stale during a load.
_EDITS = """
    select d.seq, d.vector_id as old_vector, b.vector_id as new_vector,
           d.text_hash <> b.text_hash as text,
           d.vector_id is distinct from b.vector_id as vector,
           d.created_at is distinct from b.created_at as created_at,
           d.label is distinct from coalesce(b.label, d.label) as label,
           d.source <> b.source as source,
           array(select key from jsonb_each_text(d.metadata) stored
                 full join jsonb_each_text(b.metadata::jsonb) given using (key)
                 where stored.value is distinct from given.value) as keys
    from batch b,
    lateral (select * from document_rows where collection_id = %(c)s and id between b.id and b.id
             order by id limit 1) d
"""
_INSERT = """
    insert into document_rows as d (collection_id, seq, version, id, vector_id, created_at, source, label,
                                    text_hash, content_hash, row_hash, path, row_digest, metadata, text, terms)
    select %(c)s, coalesce(seq, nextval((select pg_get_serial_sequence('document_rows', 'seq')::regclass))),
           %(version)s, id, vector_id, created_at, source, label, text_hash, content_hash,
           row_hash, path, row_digest, metadata::jsonb, text, array_to_tsvector(string_to_array(terms, ' '))
    from batch order by position
"""
_OR_UPDATE = """
    on conflict (collection_id, id) do update
    set version = %(version)s, vector_id = excluded.vector_id, created_at = excluded.created_at,
        source = excluded.source, label = coalesce(excluded.label, d.label),
        text_hash = excluded.text_hash, content_hash = excluded.content_hash,
        row_hash = excluded.row_hash, path = excluded.path, row_digest = excluded.row_digest,
        metadata = excluded.metadata, text = excluded.text, terms = excluded.terms
"""
_WRITTEN = """
    with written as ({} returning seq, label)
    select coalesce(array_agg(seq), '{{}}') as seqs,
           coalesce(array_agg(seq) filter (where label is not null), '{{}}') as labelled
    from written
"""
_MOVE = """
    update document_rows d set vector_id = new, version = %(version)s
    from unnest(%(seqs)s::bigint[], %(new)s::bigint[]) as move (seq, new)
    where (d.collection_id, d.seq) = (%(c)s, move.seq)
"""


def require(transaction: Transaction, collection: Collection, document_id: str) -> Row:
    row = transaction.row(
        select(*documents.c["seq", "vector_id"]).where(
            collection.owns(documents), documents.c.id == document_id
        )
    )
    if row is None:
        raise NotFound(
            f"There is no document '{document_id}' in the collection '{collection.name}'.",
            "`store list` and `store search TEXT` show ids.",
        )
    return row


def seqs_of(
    transaction: Transaction, collection: Collection, ids: Iterable[str], source: str | None
) -> Array:
    """The `seq`s of the documents that have these ids, and this source if one is given."""
    # A look-up per id: while a load runs, the planner still believes the collection is empty.
    seqs = transaction.column(
        """select seq from unnest(%(ids)s::text[]) wanted, lateral (
               select seq, source from document_rows
               where collection_id = %(c)s and id between wanted and wanted order by id limit 1) d
           where source = coalesce(%(source)s, source)""",
        c=collection.id,
        ids=list(ids),
        source=source,
    )
    return np.array(seqs, np.int64)


class Writer:
    """Changes documents under the collection's lock, and notes what changed.

    Get one from `documents.registry.writing`, which also updates the stored results of analyses.
    """

    def __init__(self, transaction: Transaction, collection: Collection) -> None:
        self.transaction, self.collection = transaction, collection
        self._changes = Changes()
        self._has_written = False
        self._released_vectors: list[int | None] = []

    def _note(self, aspect: str, seqs: Sequence[int]) -> None:
        self._has_written = True
        if seqs:
            self._changes.add(aspect, seqs)

    def _note_moves(self, moves: Sequence[Move]) -> None:
        self._note(changes.VECTOR, [move.seq for move in moves])
        self._changes.vector_moves += [(move.old, move.new) for move in moves]
        self._released_vectors += [move.old for move in moves]

    def _note_removed_terms(self, seqs: list[int]) -> None:
        if seqs:
            terms = func.unnest(func.tsvector_to_array(documents.c.terms))
            conditions = self.collection.owns(documents), is_among(documents.c.seq, np.array(seqs))
            self._changes.removed_terms.update(
                self.transaction.column(select(terms).where(*conditions).distinct())
            )

    def put(self, rows: Iterable[DocumentRow], vector_ids: Iterable[int | None]) -> Array:
        """Adds the rows, or updates the documents that have their ids. Returns the `seq`s that it added."""
        transaction, collection = self.transaction, self.collection
        transaction.stage(
            _BATCH,
            (
                (position, vector_id, *row)
                for position, (row, vector_id) in enumerate(zip(rows, vector_ids, strict=True))
            ),
        )
        self._released_vectors += transaction.column(_DROP_BLOCKED, c=collection.id)
        edits = {edit["seq"]: edit for edit in transaction.rows(_EDITS, c=collection.id)}
        self._note_removed_terms([seq for seq, edit in edits.items() if edit[changes.TEXT]])
        # A plain insert is quicker, and under the lock nobody else can take an id.
        statement = _WRITTEN.format(_INSERT + _OR_UPDATE if edits else _INSERT)
        (written,) = transaction.rows(statement, c=collection.id, version=collection.version + 1)

        added = [seq for seq in written["seqs"] if seq not in edits]
        self._note(changes.ADDED, added)
        self._note(changes.LABEL, [seq for seq in written["labelled"] if seq not in edits])
        for aspect in (changes.TEXT, changes.DATE, changes.LABEL, changes.SOURCE):
            self._note(aspect, [seq for seq, edit in edits.items() if edit[aspect]])
        self._note_moves(
            [
                Move(seq, edit["old_vector"], edit["new_vector"])
                for seq, edit in edits.items()
                if edit["vector"]
            ]
        )
        by_key = defaultdict(list)
        for seq, edit in edits.items():
            for key in edit["keys"]:
                by_key[key].append(seq)
        for key, seqs in by_key.items():
            self._note(changes.metadata_aspect(key), seqs)
        return np.array(added, np.int64)

    def set_digests(self, by_id: Mapping[str, int]) -> None:
        """Stores the digests of a followed table's rows. It logs no change, as no result depends on them."""
        self.transaction.execute(
            """update document_rows d set row_digest = digest
               from (select found.ctid, digest from unnest(%(ids)s::text[], %(digests)s::bigint[]) given (id, digest),
                     lateral (select ctid, row_digest from document_rows
                              where collection_id = %(c)s and id between given.id and given.id
                              order by id limit 1) found
                     where row_digest is distinct from digest) stale
               where d.ctid = stale.ctid""",
            c=self.collection.id,
            ids=list(by_id),
            digests=list(by_id.values()),
        )

    def set_label(self, seq: int, label: str | None) -> None:
        edit = documents.update().where(
            self.collection.owns(documents),
            documents.c.seq == seq,
            documents.c.label.is_distinct_from(label),
        )
        if self.transaction.execute(edit.values(label=label)):
            self._note(changes.LABEL, [seq])

    def delete(
        self, seqs: Array, *, block: bool = False, chosen_by: Sequence[Comparison] = ()
    ) -> None:
        """Deletes the documents, and erases the rejected rows that belong to them.

        `block` also keeps them out of later ingests. `chosen_by` are the filters that selected
        them.
        """
        transaction, collection = self.transaction, self.collection
        if block:
            blocking.block(
                transaction, collection, blocking.keys_of_documents(transaction, collection, seqs)
            )
        self._note_removed_terms(seqs.tolist())
        deleted = transaction.rows(
            documents.delete()
            .where(collection.owns(documents), is_among(documents.c.seq, seqs))
            .returning(
                *documents.c["seq", "id", "vector_id"],
                func.left(documents.c.text, rejects.PREFIX_CHARACTERS).label("prefix"),
            )
        )
        keys = rejects.keys_of_deletion(deleted, chosen_by)
        rejects.erase(transaction, collection, deleted, keys)
        if block:
            blocking.block(transaction, collection, keys)
        self._note(changes.DELETED, [row["seq"] for row in deleted])
        self._released_vectors += [row["vector_id"] for row in deleted]

    def switch_model(self, new: Collection, state: bytes | None, moves: Sequence[Move]) -> None:
        """Saves another model or other preparation rules, and points documents to their new vectors."""
        transaction, old = self.transaction, self.collection
        self.collection = replace(new, version=old.version, indexed_up_to=old.indexed_up_to)
        collections.save_model(transaction, new)
        if new.fingerprint != old.fingerprint:
            collections.update(transaction, new, model_state=state)
            self._changes.add(changes.MODEL)
        for batch in batched(moves, 10_000):
            seqs, _, vector_ids = map(list, zip(*batch, strict=True))
            transaction.execute(_MOVE, c=new.id, version=old.version + 1, seqs=seqs, new=vector_ids)
        self._note_moves(moves)
        self._changes.add(changes.REEMBEDDED)

    def finish(self, follow: Callable[[Changes], None]) -> None:
        """Logs the changes, passes them to `follow`, and only then deletes the vectors left unused."""
        if not self._has_written:
            return
        unused = self._unused_vectors()
        self._note(changes.UNUSED_VECTOR, unused.tolist())
        changes.record(self.transaction, self.collection, self._changes)
        follow(self._changes)
        for table in (tables.vectors, tables.passages):
            vectors.delete_rows(self.transaction, self.collection, table, unused)

    def _unused_vectors(self) -> Array:
        transaction, collection = self.transaction, self.collection
        # An interrupted `reembed` leaves vectors that no document points to. One of them may be a
        # deleted document's, so a delete removes them all, unless a `reembed` still needs them.
        if self._changes.has(changes.REEMBEDDED) or (
            self._changes.has(changes.DELETED)
            and not leases.is_any_taken(transaction, collection.id, [leases.VECTORS])
        ):
            return vectors.unused(transaction, collection, None)
        released = np.fromiter(filter(None, self._released_vectors), np.int64)
        return vectors.unused(transaction, collection, released) if len(released) else released
