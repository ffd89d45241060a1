"""Rows that could not be read, and erasing those that belong to a deleted document."""

import hashlib
import re
from collections.abc import Iterable, Sequence

from store.db import tables
from store.db.collections import Collection
from store.db.transaction import Transaction
from store.support.arrays import batches

ERASED = "(erased with a deleted document)"


_VALUE_IN_RAW_ROW = re.compile(r'[^,;|\t\n\r"{}]+')


def id_hash(document_id: str) -> bytes:
    """An id may be an email address, so a blocked one is kept as a hash."""
    return hashlib.sha256(document_id.encode()).digest()


def value_hash(value: str) -> bytes:
    """A --where value blocks no document, but keeps the text of its rejected rows out."""
    return id_hash(f"\0{value}")


def blocking_hashes(raw_row: str) -> set[bytes]:
    return {hashed(value) for value in _values_in(raw_row) for hashed in (id_hash, value_hash)}


def _values_in(raw_row: str) -> set[str]:
    """What could be the id of a row that could not be read."""
    return {value.strip(" :") for value in _VALUE_IN_RAW_ROW.findall(raw_row)}


def erase(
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


def replace(
    transaction: Transaction,
    collection: Collection,
    sources: Sequence[str],
    rows: Iterable[tuple[str, int, str, str]],
) -> None:
    """`rows` are the source, line, reason and raw text of each."""
    transaction.execute(
        tables.rejects.delete().where(
            collection.owns(tables.rejects), tables.rejects.c.source.in_(sources)
        )
    )
    for batch in batches(rows, 1000):
        hashes = [blocking_hashes(raw) for *_, raw in batch]
        blocked = transaction.column(
            "select id_hash from blocked_ids where collection_id = %(c)s and id_hash = any(%(hashes)b)",
            c=collection.id,
            hashes=list(set().union(*hashes, [b""])),
        )
        transaction.copy(
            tables.rejects,
            (
                (collection.id, *place, raw if found.isdisjoint(blocked) else ERASED)
                for (*place, raw), found in zip(batch, hashes, strict=True)
            ),
        )
