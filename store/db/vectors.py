"""The table of vectors: one per distinct model input, moved in binary."""

import hashlib
import struct
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np
from pgvector import Vector

from store.db.collections import Collection
from store.db.transaction import Transaction, array
from store.errors import StoreError
from store.support.arrays import Array, spans, unit

if TYPE_CHECKING:
    from store.encoders.models import Encoder

WIDEST = 16_000
_CHUNK_BYTES = 8_000_000


def input_hash(collection: Collection, model_input: bytes) -> bytes:
    return hashlib.blake2b(collection.fingerprint.encode() + model_input, digest_size=16).digest()


def to_wire(vector: Array) -> bytes:
    return struct.pack(">HH", len(vector), 0) + vector.astype(">f4").tobytes()


def to_text(vector: Array) -> str:
    return str(Vector(vector).to_text())


def stored_ids(
    transaction: Transaction, collection: Collection, hashes: Iterable[bytes]
) -> dict[bytes, int]:
    # A look-up per hash: while a load runs, the planner still believes the table is empty.
    rows = transaction.rows(
        """select wanted as hash, (select vector_id from vectors
                                   where (collection_id, input_hash) = (%(c)s, wanted)) as id
           from unnest(%(hashes)b::bytea[]) wanted""",
        c=collection.id,
        hashes=list(hashes),
    )
    return {row["hash"]: row["id"] for row in rows if row["id"] is not None}


class VectorBatch:
    """The vectors of some documents: embedded before the collection is locked, saved under it."""

    def __init__(self, collection: Collection, inputs: Sequence[str | bytes]) -> None:
        """An input is a prepared text, empty if blank, or a supplied vector from `to_wire`."""
        self._collection = collection
        self._hashes = [
            input_hash(collection, item.encode() if isinstance(item, str) else item)
            if item
            else None
            for item in inputs
        ]
        self._inputs = {key: item for key, item in zip(self._hashes, inputs, strict=True) if key}
        self._ready = {key: item for key, item in self._inputs.items() if isinstance(item, bytes)}
        self._unknown: set[bytes] = set()
        self.embedded = 0

    def embed(self, transaction: Transaction, load: Callable[[], "Encoder"]) -> dict[bytes, int]:
        """Embeds what is not stored, loading the model only if there is any."""
        stored = stored_ids(transaction, self._collection, self._inputs)
        settled = stored.keys() | self._ready.keys() | self._unknown
        missing = [key for key in self._inputs if key not in settled]
        if missing:
            vectors = load().encode([str(self._inputs[key]) for key in missing])
            if vectors.shape[1] != self._collection.dimensions:
                raise StoreError(
                    f"{self._collection.model} now gives vectors of width {vectors.shape[1]}, not "
                    f"{self._collection.dimensions}. Run `store reembed`."
                )
            for key, vector in zip(missing, vectors, strict=True):
                if vector.any():
                    self._ready[key] = to_wire(vector)
                    self.embedded += 1
                else:
                    self._unknown.add(key)
        return stored

    def save(self, transaction: Transaction, load: Callable[[], "Encoder"]) -> list[int | None]:
        """Each input's vector id. The caller holds the collection's lock."""
        ids = self.embed(transaction, load)  # a delete may have taken some meanwhile
        new = {key: wire for key, wire in self._ready.items() if key not in ids}
        ids |= _insert(transaction, self._collection, new)
        return [ids.get(key) if key else None for key in self._hashes]


def _insert(
    transaction: Transaction, collection: Collection, new: Mapping[bytes, bytes]
) -> dict[bytes, int]:
    if not new:
        return {}
    ids = transaction.column(
        """select nextval((select pg_get_serial_sequence('vectors', 'vector_id')::regclass))
           from generate_series(1, %(count)s)""",
        count=len(new),
    )
    transaction.copy(
        "vectors",
        {"collection_id": "integer", "vector_id": "bigint", "space": "bigint"}
        | {"input_hash": "bytea", "embedding": "vector"},
        (
            (collection.id, id_, collection.space, *item)
            for id_, item in zip(ids, new.items(), strict=True)
        ),
    )
    return dict(zip(new, ids, strict=True))


def read_chunks(
    transaction: Transaction, collection: Collection, ids: Array
) -> Iterator[tuple[Array, Array]]:
    """Unit vectors a few megabytes at a time, each chunk with its positions in `ids`."""
    width = collection.dimensions or 0
    layout = np.dtype([("id", ">i8"), ("header", ">u4"), ("values", ">f4", width)])
    by_id = np.argsort(ids, kind="stable")
    for span in spans(len(ids), max(1, _CHUNK_BYTES // layout.itemsize)):
        wanted = ids[by_id[span]]
        first, last = int(wanted.min()), int(wanted.max())
        is_dense = last - first < 2 * len(wanted)
        packed = transaction.packed(
            f"""select string_agg(int8send(vector_id) || vector_send(embedding), '')
                from vectors where collection_id = %(c)s and space = %(space)s and vector_id
                {"between %(first)s and %(last)s" if is_dense else "= any(%(ids)s::bigint[])"}""",
            c=collection.id,
            space=collection.space,
            first=first,
            last=last,
            ids=None if is_dense else array(wanted),
        )
        rows = np.frombuffer(packed, layout)
        found = rows["id"].astype(np.int64)
        order = np.argsort(found)
        chosen = order[np.searchsorted(found, wanted, sorter=order)]
        yield by_id[span], unit(rows["values"][chosen].astype(np.float32))


def read(transaction: Transaction, collection: Collection, ids: Array) -> Array:
    vectors = np.empty((len(ids), collection.dimensions or 0), np.float32)
    for positions, chunk in read_chunks(transaction, collection, ids):
        vectors[positions] = chunk
    return vectors


def in_use(transaction: Transaction, collection: Collection) -> tuple[Array, Array]:
    """The ids of the vectors that documents point to, and how many documents point to each."""
    (ids,) = transaction.integers(
        ["vector_id"],
        "from document_rows where collection_id = %(c)s and vector_id is not null",
        c=collection.id,
    )
    return np.unique(ids, return_counts=True)


def texts_of(transaction: Transaction, collection: Collection, ids: Array, most: int) -> list[str]:
    """For each vector, the first `most` characters of a cleaned document that has it."""
    rows = transaction.stream(
        """select (select text from document_rows d
                   where (d.collection_id, d.vector_id) = (%(c)s, wanted.id)
                   order by text_hash limit 1)
           from unnest(%(ids)s::bigint[]) with ordinality wanted (id, place) order by place""",
        c=collection.id,
        ids=array(ids),
    )
    return [collection.preparation.lines(row["text"][: 20 * most])[:most] for row in rows]


def drop_unused(transaction: Transaction, collection: Collection, among: Array | None) -> None:
    """Deletes vectors that no document points to, and what was derived from them."""
    if among is not None and not len(among):
        return
    dropped = transaction.column(
        f"""delete from vectors v where collection_id = %(c)s
            {"" if among is None else "and vector_id = any(%(ids)s::bigint[])"}
            and not exists (select from document_rows d
                            where (d.collection_id, d.vector_id) = (v.collection_id, v.vector_id))
            returning vector_id""",
        c=collection.id,
        ids=None if among is None else array(among),
    )
    parameters = {"c": collection.id, "ids": array(np.array(dropped, np.int64))}
    for table in filter(None, ("assignment_rows", "outlier_rows", collection.index_table)):
        transaction.execute(
            f"delete from {table} where collection_id = %(c)s and vector_id = any(%(ids)s::bigint[])",
            **parameters,
        )


def hash_order(transaction: Transaction, collection: Collection, ids: Array) -> Array:
    """Positions in the ascending `ids`, shuffled by content rather than by order of arrival."""
    stored, hashes = transaction.integers(
        ["vector_id", "('x' || encode(substr(input_hash, 1, 8), 'hex'))::bit(64)"],
        "from vectors where collection_id = %(c)s",
        c=collection.id,
    )
    _, _, found = np.intersect1d(ids, stored, assume_unique=True, return_indices=True)
    return np.argsort(hashes[found])
