"""Reads the documents to compare into arrays, and scores pairs of them with pgvector."""

from dataclasses import dataclass, replace

import numpy as np
from sqlalchemy import BigInteger, ColumnElement, cast, func, literal, select

from store.db import changes, collections, tables, vectors
from store.db.collections import Collection
from store.db.fields import Field, resolve
from store.db.transaction import Transaction, array
from store.duplicates.algorithms import sketch
from store.duplicates.algorithms.screen import Points
from store.duplicates.results import DuplicateSettings
from store.errors import StoreError
from store.support.arrays import Array, evenly_spaced, spans
from store.text.difference import words_hash
from store.text.folding import is_blank

KIND = "duplicates"
# The time, in microseconds, that is given to a document without a date, so that it sorts last.
UNDATED = 2**62
DOCUMENT = np.dtype([(name, "<i8") for name in ("seq", "vector_id", "time", "key")])
MICROSECONDS_PER_DAY = 86_400e6


def read_documents(
    transaction: Transaction, collection: Collection, settings: DuplicateSettings
) -> Array:
    """Returns the documents that have a vector as an array of `DOCUMENT`, oldest first.

    A document is left out if it lacks the key or the date that the settings need.
    """
    row = tables.documents.c
    conditions = [collection.owns(tables.documents), row.vector_id.is_not(None)]
    key: ColumnElement[int] = literal(0)
    if settings.within:
        value = Field.parse(settings.within).value
        conditions.append(value != "")
        key = func.hashtextextended(value, 0)
    if settings.within_days is not None:
        conditions.append(row.created_at.is_not(None))
    microseconds = cast(func.extract("epoch", row.created_at) * 1_000_000, BigInteger)
    time = func.coalesce(microseconds, UNDATED)
    columns = transaction.integers(select(row.seq, row.vector_id, time, key).where(*conditions))
    documents = np.rec.fromarrays(columns, dtype=DOCUMENT).view(DOCUMENT, np.ndarray)
    return documents[np.lexsort((documents["seq"], documents["time"]))]


def fit_basis(
    transaction: Transaction, collection: Collection, documents: Array, threshold: float
) -> sketch.Basis:
    """Fits the sketches' axes to an evenly spaced sample of the documents' vectors."""
    ids = np.unique(documents["vector_id"])
    sample = ids[evenly_spaced(len(ids), sketch.sample_size(collection.dimensions or 1))]
    return sketch.fit_basis(
        vectors.read(transaction, collection, sample), threshold, len(documents)
    )


def fill_sketches(
    transaction: Transaction,
    collection: Collection,
    documents: Array,
    basis: sketch.Basis,
    out: Array,
    rows: Array | None = None,
) -> None:
    """Writes the sketches of `rows`, or of all documents, into `out`. Vectors are read in chunks to save memory."""
    rows = np.arange(len(documents)) if rows is None else rows
    for positions, sketches in vectors.map_chunks(
        transaction, collection, documents["vector_id"][rows], basis.sketch
    ):
        out[rows[positions]] = sketches


@dataclass(frozen=True)
class Verifier:
    """Scores pairs of rows with pgvector's cosine operator."""

    transaction: Transaction
    vector_ids: Array
    first: Collection
    second: Collection

    def __call__(self, a: Array, b: Array) -> Array:
        # Copies share a vector, so many pairs of documents can be one pair of vectors.
        firsts, a = np.unique(self.vector_ids[a], return_inverse=True)
        seconds, b = np.unique(self.vector_ids[b], return_inverse=True)
        distinct, inverse = np.unique(a * len(seconds) + b, return_inverse=True)
        scores = np.empty(len(distinct))
        for span in spans(len(distinct), 50_000):
            a, b = np.divmod(distinct[span], len(seconds))
            scores[span] = np.frombuffer(self._score(array(firsts[a]), array(seconds[b])), ">f8")
        return scores[inverse]

    def _score(self, a: str, b: str) -> bytes:
        return self.transaction.packed(
            """select string_agg(float8send(1 - (
                   (select embedding from vectors where (collection_id, vector_id) = (%(first)s, a))
                   <=>
                   (select embedding from vectors where (collection_id, vector_id) = (%(second)s, b))
               )), '' order by place)
               from unnest(%(a)s::bigint[], %(b)s::bigint[]) with ordinality pair (a, b, place)""",
            first=self.first.id,
            second=self.second.id,
            a=a,
            b=b,
        )


def column_of(
    transaction: Transaction, collection: Collection, column: str, seqs: Array
) -> dict[int, str]:
    """Returns one column of these documents, by `seq`. The value is None for a document that does not exist."""
    rows = transaction.driver.execute(
        f"""select wanted, (select {column} from document_rows where (collection_id, seq) = (%s, wanted))
            from unnest(%s::bigint[]) wanted""",
        (collection.id, array(np.unique(seqs))),
    )
    return dict(rows.fetchall())


def points(settings: DuplicateSettings, documents: Array, sketches: Array, narrow: int) -> Points:
    """Bundles the sketches with the threshold, keys and dates that decide which documents may pair."""
    return Points(
        sketches,
        narrow,
        settings.threshold,
        keys=documents["key"].copy() if settings.within else None,
        times=None if settings.within_days is None else documents["time"].copy(),
        window=(settings.within_days or 0) * MICROSECONDS_PER_DAY,
    )


def checked(
    transaction: Transaction, collection: Collection, settings: DuplicateSettings
) -> DuplicateSettings:
    """Validates a user's settings, and returns them with `within` resolved to an unambiguous field name.

    A key or dates that no document has are refused, since the result would look like "no duplicates".
    """
    if settings.within_days is not None and not collections.count(
        transaction, collection, tables.documents, tables.documents.c.created_at.is_not(None)
    ):
        raise StoreError(
            f"--within-days needs dates, and '{collection.name}' has none.",
            "Ingest with --date COLUMN.",
        )
    if not settings.within:
        return settings
    return replace(settings, within=str(resolve(transaction, collection, settings.within)))


def aspects(within: str | None) -> frozenset[str]:
    """Returns the kinds of change that can alter which documents are duplicates."""
    return changes.CONTENT | {changes.DATE, *([Field.parse(within).aspect] if within else [])}


def copy_hash(seq: int, text: str) -> bytes:
    """Returns a hash that word-for-word copies share. Each document without text gets a different one."""
    return seq.to_bytes(8) if is_blank(text) else words_hash(text)
