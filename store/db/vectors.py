"""The table of vectors: one per distinct model input, moved in binary."""

import hashlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np
from sqlalchemy import BigInteger, Table, cast, exists, func, literal_column, select
from sqlalchemy.dialects.postgresql import REGCLASS

from store.db import tables
from store.db.collections import Collection
from store.db.connection import Database
from store.db.transaction import Row, Transaction, array, is_among
from store.encoders.documents import embed_documents
from store.encoders.models import Encoder
from store.errors import StoreError
from store.support.arrays import Array, spans, unit
from store.support.workers import Threads
from store.text.masking import without_emails_in_links
from store.text.passages import PASSAGE, is_long, parts_to_embed

_HASH_BYTES = 16
_CHUNK_BYTES = 2_000_000  # large enough for fast transfer, small enough to keep memory flat


def input_hash(collection: Collection, model_input: str | bytes) -> bytes:
    if isinstance(model_input, str):
        # A long text is embedded in passages, so its hash must differ from that of the unsplit text.
        model_input = (
            f"\0{PASSAGE} {model_input}" if is_long(model_input) else model_input
        ).encode()
    return hashlib.blake2b(
        collection.fingerprint.encode() + model_input, digest_size=_HASH_BYTES
    ).digest()


def to_wire(vector: Array) -> bytes:
    """Encodes a vector in pgvector's binary format."""
    return rows_to_wire(vector[None])[0]


def rows_to_wire(matrix: Array) -> list[bytes]:
    """Encodes each row as its width, two unused bytes and its numbers."""
    encoded = np.zeros((len(matrix), 1 + matrix.shape[1]), ">f4")
    encoded.view(">u2")[:, 0], encoded[:, 1:] = matrix.shape[1], matrix
    rows: list[bytes] = encoded.view(f"V{encoded[0].nbytes}").ravel().tolist()
    return rows


def stored_ids(
    transaction: Transaction, collection: Collection, hashes: Iterable[bytes]
) -> dict[bytes, int]:
    """The vector id of each of these input hashes that is stored."""
    # While a load runs, the planner may believe that the collection has one row, and then finds any index as
    # good as another. BETWEEN with ORDER BY makes it choose the index on the hashes.
    rows = transaction.rows(
        """select input_hash, vector_id
           from generate_series(1, length(%(hashes)b), %(size)s) start, substr(%(hashes)b, start, %(size)s) wanted,
           lateral (select input_hash, vector_id from vectors
                    where collection_id = %(c)s and input_hash between wanted and wanted
                    order by input_hash limit 1) v""",
        c=collection.id,
        hashes=b"".join(hashes),
        size=_HASH_BYTES,
    )
    return {row["input_hash"]: row["vector_id"] for row in rows}


class VectorBatch:
    """The vectors of some documents: embedded outside any transaction, then saved under the lock."""

    def __init__(
        self,
        collection: Collection,
        inputs: Sequence[str | bytes],
        earlier: VectorBatch | None = None,
    ) -> None:
        """An input is a prepared text, empty if blank, or a supplied vector from `to_wire`.

        What an `earlier` batch has embedded is not embedded again.
        """
        self.collection = collection
        self._hashes = [input_hash(collection, item) if item else None for item in inputs]
        self._inputs = {key: item for key, item in zip(self._hashes, inputs, strict=True) if key}
        # By input hash: each passage's vector, from `to_wire`, and its text.
        self._passages: dict[bytes, list[tuple[bytes, str]]] = earlier._passages if earlier else {}
        # By input hash: the vector from `to_wire`, or None where the model returned a zero vector.
        self._ready: dict[bytes, bytes | None] = {
            key: item for key, item in self._inputs.items() if isinstance(item, bytes)
        }
        self._ready |= earlier._ready if earlier else {}

    @property
    def hashes(self) -> Iterable[bytes]:
        return self._inputs

    def take(self, retained: Iterable[Row]) -> None:
        """Reuses vectors from `retention.vectors_of`, so that their texts need not be embedded again."""
        for row in retained:
            text = str(self._inputs[row["input_hash"]])
            parts = list(chain(*parts_to_embed(text))) if row["passages"] else []
            # The counts differ if a passage had no vector. Then the text is embedded again.
            if len(parts) == len(row["passages"]):
                self._ready[row["input_hash"]] = row["embedding"]
                self._passages[row["input_hash"]] = list(zip(row["passages"], parts, strict=True))

    def lacking(self, transaction: Transaction) -> set[int]:
        """The indices of the inputs that still have to be embedded."""
        missing = self._inputs.keys() - self._ready.keys()
        missing -= stored_ids(transaction, self.collection, missing).keys() if missing else set()
        return {index for index, key in enumerate(self._hashes) if key in missing}

    def embed(self, database: Database, load: Callable[[], Encoder]) -> int:
        """Embeds what is not stored, loading the model only if there is any. Returns how many."""
        missing = [key for key in self._inputs if key not in self._ready]
        if missing:
            with database.read() as transaction:
                stored = stored_ids(transaction, self.collection, missing)
            missing = [key for key in missing if key not in stored]
        if not missing:
            return 0
        embedded, passages = embed_documents(load(), [str(self._inputs[key]) for key in missing])
        if embedded.shape[1] != self.collection.dimensions:
            raise StoreError(
                f"{self.collection.model} now gives vectors of width {embedded.shape[1]}, not "
                f"{self.collection.dimensions}.",
                "Run `store reembed`.",
            )
        for key, vector in zip(missing, embedded, strict=True):
            self._ready[key] = to_wire(vector) if vector.any() else None
        for key, text_passages in zip(missing, passages, strict=True):
            self._passages[key] = [
                (to_wire(passage.vector), passage.text) for passage in text_passages
            ]
        return int(embedded.any(axis=1).sum())

    def keep_only(self, indices: Sequence[int]) -> None:
        """Drops all inputs but those at `indices`, so that no vector is saved without a document."""
        self._hashes = [self._hashes[index] for index in indices]
        self._inputs = {key: self._inputs[key] for key in self._hashes if key}

    def save(self, transaction: Transaction) -> list[int | None] | None:
        """Stores the new vectors, and returns each input's vector id. The caller holds the collection's lock.

        Returns None if a stored vector was deleted since `embed`, which must then be called again.
        """
        ids = stored_ids(transaction, self.collection, self._inputs)
        if self._inputs.keys() - ids.keys() - self._ready.keys():
            return None
        new = {
            key: wire
            for key, wire in self._ready.items()
            if wire and key in self._inputs and key not in ids
        }
        ids |= _insert(transaction, self.collection, new)
        if passages := [
            (self.collection.id, ids[key], number, *passage)
            for key in new
            for number, passage in enumerate(self._passages.get(key, ()))
        ]:
            transaction.copy(tables.passages, passages)
        return [ids.get(key) if key else None for key in self._hashes]


def _insert(
    transaction: Transaction, collection: Collection, new: Mapping[bytes, bytes]
) -> dict[bytes, int]:
    """Stores encoded vectors, given by input hash. Returns the new id of each hash."""
    if not new:
        return {}
    sequence = select(cast(func.pg_get_serial_sequence("vectors", "vector_id"), REGCLASS))
    (ids,) = transaction.integers(
        select(func.nextval(sequence.scalar_subquery())).select_from(
            func.generate_series(1, len(new))
        )
    )
    ids.sort()
    transaction.copy_arrays(
        tables.vectors.fullname,
        np.full(len(new), collection.id, np.int32),
        ids,
        np.full(len(new), collection.space, np.int64),
        *(
            np.frombuffer(b"".join(byte_strings), np.uint8).reshape(len(new), -1)
            for byte_strings in (new, new.values())
        ),
    )
    return dict(zip(new, ids.tolist(), strict=True))


class _Chunk(NamedTuple):
    """Vectors as the server sent them."""

    positions: Array
    ids: Array
    rows: Array

    def decode(self) -> Array:
        """The unit vectors, in the order of `ids`."""
        received_ids = self.rows["id"].astype(np.int64)
        values = self.rows["values"]
        if not np.array_equal(received_ids, self.ids):
            order = np.argsort(received_ids)
            values = values[order[np.searchsorted(received_ids, self.ids, sorter=order)]]
        return unit(values.astype(np.float32))


def _fetch(transaction: Transaction, collection: Collection, ids: Array) -> Iterator[_Chunk]:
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
        yield _Chunk(by_id[span], wanted, np.frombuffer(packed, layout))


def read_chunks(
    transaction: Transaction, collection: Collection, ids: Array
) -> Iterator[tuple[Array, Array]]:
    """Unit vectors a few megabytes at a time, each chunk with its positions in `ids`."""
    for chunk in _fetch(transaction, collection, ids):
        yield chunk.positions, chunk.decode()


def map_chunks[T](
    transaction: Transaction, collection: Collection, ids: Array, work: Callable[[Array], T]
) -> Iterator[tuple[Array, T]]:
    """As `read_chunks`, but yields `work(chunk)`, which runs in threads while the next chunks are read."""
    return Threads().map(
        lambda _, chunk: (chunk.positions, work(chunk.decode())),
        None,
        _fetch(transaction, collection, ids),
    )


def read(transaction: Transaction, collection: Collection, ids: Array) -> Array:
    vectors = np.empty((len(ids), collection.dimensions or 0), np.float32)
    for positions, chunk in read_chunks(transaction, collection, ids):
        vectors[positions] = chunk
    return vectors


def in_use(transaction: Transaction, collection: Collection) -> tuple[Array, Array]:
    """The ids of the vectors that documents point to, and how many documents point to each."""
    vector_id = tables.documents.c.vector_id
    (ids,) = transaction.integers(
        select(vector_id).where(collection.owns(tables.documents), vector_id.is_not(None))
    )
    distinct, counts = np.unique(ids, return_counts=True)
    return distinct, counts


def texts_of(
    transaction: Transaction, collection: Collection, ids: Array, max_characters: int
) -> list[str]:
    """For each vector, the cleaned text of a document that has it, cut to `max_characters`."""
    rows = transaction.stream(
        """select (select text from document_rows d
                   where (d.collection_id, d.vector_id) = (%(c)s, wanted.id)
                   order by text_hash limit 1)
           from unnest(%(ids)s::bigint[]) with ordinality wanted (id, ordinal) order by ordinal""",
        c=collection.id,
        ids=array(ids),
    )
    clean = collection.preparation.lines
    return [
        clean(without_emails_in_links(row["text"][: 8 * max_characters]))[:max_characters]
        for row in rows
    ]


def unused(transaction: Transaction, collection: Collection, among: Array | None) -> Array:
    """The ids of the vectors that no document points to. `among` limits which are checked."""
    vector_id = tables.vectors.c.vector_id
    is_used = exists().where(tables.same(tables.documents, tables.vectors, "vector_id"))
    query = select(vector_id).where(collection.owns(tables.vectors), ~is_used)
    return transaction.integers(
        query if among is None else query.where(is_among(vector_id, among))
    )[0]


def delete_rows(transaction: Transaction, collection: Collection, table: Table, ids: Array) -> None:
    """Deletes these vectors' rows from a table that has a `vector_id`."""
    if len(ids):
        transaction.execute(
            table.delete().where(collection.owns(table), is_among(table.c.vector_id, ids))
        )


def hash_order(transaction: Transaction, collection: Collection, ids: Array) -> Array:
    """Indices that sort the ascending `ids` by their input's hash: a shuffle that is always the same."""
    first_bytes = literal_column(
        "('x' || encode(substr(input_hash, 1, 8), 'hex'))::bit(64)", BigInteger
    )
    stored, hashes = transaction.integers(
        select(tables.vectors.c.vector_id, first_bytes.label("hash")).where(
            collection.owns(tables.vectors)
        )
    )
    _, _, stored_indices = np.intersect1d(ids, stored, assume_unique=True, return_indices=True)
    return np.argsort(hashes[stored_indices])
