"""Removes documents, and every trace of them in stored results."""

import hashlib
import re
from collections.abc import Sequence

import numpy as np

from store.analyses import index
from store.context import Context
from store.db import collections, runs, vectors
from store.db.collections import Collection
from store.db.filters import Filter
from store.db.transaction import Transaction, array
from store.errors import ConfirmationRequired, UsageError
from store.support.arrays import Array

ERASED = "(erased with a deleted document)"
_VALUE_IN_RAW_ROW = re.compile(r'[^,;|\t\n\r"{}]+')


def delete(
    context: Context, ids: Sequence[str], where: Sequence[str], *, block: bool, yes: bool
) -> int:
    if bool(ids) == bool(where):
        raise UsageError("Give either the ids to delete or --where KEY=VALUE.")
    with runs.shared(context) as run, context.database.write() as transaction:
        collection = collections.require(transaction, context.collection, lock=True)
        if where:
            condition, values = Filter(where).sql(transaction, collection)
            (seqs,) = transaction.integers(
                ["seq"], f"from document_rows d where {condition}", **values
            )
            if len(seqs) and not yes:
                raise ConfirmationRequired(
                    f"This deletes {len(seqs):,} documents from '{collection.name}'."
                )
        else:
            found = (collections.require_document(transaction, collection, id_) for id_ in ids)
            seqs = np.unique([row["seq"] for row in found])
        if len(seqs):
            run.begin("delete", {"documents": len(seqs), "block": block})
            names = [condition.partition("=")[2] for condition in where if "!=" not in condition]
            remove(transaction, collection, seqs, block=block, also_named=names)
    return len(seqs)


def remove(
    transaction: Transaction,
    collection: Collection,
    seqs: Array,
    *,
    block: bool = False,
    also_named: Sequence[str] = (),
) -> None:
    """The caller holds the collection's lock."""
    gone = transaction.rows(
        """delete from document_rows where collection_id = %(c)s and seq = any(%(seqs)s::bigint[])
           returning id, left(text, 60) as opening""",
        c=collection.id,
        seqs=array(seqs),
    )
    if block:
        transaction.execute(
            "insert into blocked_ids select %(c)s, unnest(%(hashes)b::bytea[]) on conflict do nothing",
            c=collection.id,
            hashes=[id_hash(row["id"]) for row in gone] + list(map(_value_hash, also_named)),
        )
    openings = {row["opening"] for row in gone} - {""}
    _erase_rejects(transaction, collection, {*also_named, *(row["id"] for row in gone)}, openings)
    forget_results(transaction, collection, seqs)
    vectors.drop_unused(transaction, collection, None)
    collections.record_change(transaction, collection, vectors=True, rewritten=True)


def id_hash(document_id: str) -> bytes:
    """An id may be an email address, so a blocked one is kept as a hash."""
    return hashlib.sha256(document_id.encode()).digest()


def _value_hash(value: str) -> bytes:
    """A --where value blocks no document, but keeps the text of its rejected rows out."""
    return id_hash(f"\0{value}")


def blocking_hashes(raw_row: str) -> set[bytes]:
    return {hashed(value) for value in _values_in(raw_row) for hashed in (id_hash, _value_hash)}


def _values_in(raw_row: str) -> set[str]:
    """What could be the id of a row that could not be read."""
    return {value.strip(" :") for value in _VALUE_IN_RAW_ROW.findall(raw_row)}


def _erase_rejects(
    transaction: Transaction, collection: Collection, names: set[str], openings: set[str]
) -> None:
    raws = transaction.column(
        "select distinct raw from reject_rows where collection_id = %(c)s", c=collection.id
    )
    transaction.execute(
        "update reject_rows set raw = %(erased)s where collection_id = %(c)s and raw = any(%(raws)s)",
        c=collection.id,
        erased=ERASED,
        raws=[
            raw for raw in raws if names & _values_in(raw) or any(text in raw for text in openings)
        ],
    )


def forget_results(
    transaction: Transaction, collection: Collection, seqs: Array, *, keep_examples: bool = False
) -> None:
    """Drops what analyses said of documents that have changed or gone."""
    if not len(seqs):
        return
    parameters = {"c": collection.id, "seqs": array(seqs)}
    keepers = transaction.column(
        """delete from duplicate_rows where collection_id = %(c)s
           and (seq = any(%(seqs)s::bigint[]) or keeper_seq = any(%(seqs)s::bigint[]))
           returning keeper_seq""",
        **parameters,
    )
    transaction.execute(
        """delete from duplicate_rows k where collection_id = %(c)s and seq = any(%(keepers)s::bigint[])
           and not exists (select from duplicate_rows m
                           where (m.collection_id, m.keeper_seq) = (%(c)s, k.seq) and m.seq <> k.seq)""",
        c=collection.id,
        keepers=array(np.unique(np.array(keepers, np.int64))),
    )
    for table in ["prediction_rows"] if keep_examples else ["prediction_rows", "example_rows"]:
        transaction.execute(
            f"delete from {table} where collection_id = %(c)s and seq = any(%(seqs)s::bigint[])",
            **parameters,
        )
    collections.clear(transaction, collection, "keeper_sketches")


def drop(context: Context, name: str, *, yes: bool) -> int:
    from store.db.tables import metadata

    with context.database.write() as transaction:
        collection = collections.require(transaction, name, lock=True)
        documents = collections.document_count(transaction, collection)
        if not yes:
            raise ConfirmationRequired(
                f"This deletes the collection '{name}' and its {documents:,} documents."
            )
        index.discard(transaction, collection)
        for table in metadata.tables.values():
            transaction.connection.execute(
                table.delete().where(table.c.collection_id == collection.id)
            )
    return documents
