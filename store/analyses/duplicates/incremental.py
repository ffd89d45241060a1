"""What one run leaves for the next: its keepers' sketches, so that only new rows are compared."""

from dataclasses import dataclass

import numpy as np

from store.algorithms.duplicates.sketch import Basis
from store.analyses.duplicates.documents import DOCUMENT, read_documents
from store.db import stored_results
from store.db.collections import Collection
from store.db.transaction import Transaction
from store.results import DuplicateSettings
from store.support.arrays import Array, spans, unpack

KIND = "duplicates"
_ROWS_PER_PART = 20_000  # a few megabytes in each stored value
_SCALE = 16_000  # coordinates lie within ±2, so they fit 16 bits


@dataclass(frozen=True)
class Facts:
    documents: int = 0
    keepers: int = 0
    last_seq: int = 0
    last_time: int = -(2**62)
    basis_fitted_on: int = 0


@dataclass(frozen=True)
class Resumed:
    facts: Facts
    basis: Basis
    # The old keepers, then the new documents, whose sketches are still to be filled in.
    documents: Array
    sketches: Array


def resume(
    transaction: Transaction, collection: Collection, settings: DuplicateSettings, facts: Facts
) -> Resumed | None:
    """For documents that were only added. None if they cannot simply follow the last run's."""
    if not facts.documents:
        return None
    new = read_documents(transaction, collection, settings, facts.last_seq)
    has_outgrown_basis = facts.documents + len(new) > 4 * facts.basis_fitted_on
    if has_outgrown_basis or (len(new) and new["time"][0] < facts.last_time):
        return None
    saved = unpack(stored_results.state(transaction, collection, KIND))
    basis = Basis(saved["mean"], saved["axes"], int(saved["narrow"]))
    documents = np.concatenate([np.empty(facts.keepers, DOCUMENT), new])
    sketches = np.empty((len(documents), basis.width), np.float32)
    done = 0
    parts = "from keeper_sketches where collection_id = %(c)s"
    for part in transaction.column(f"select part {parts} order by part", c=collection.id):
        data = transaction.packed(
            f"select data {parts} and part = %(part)s", c=collection.id, part=part
        )
        rows = np.frombuffer(data, _layout(basis))
        documents[done : done + len(rows)] = rows["document"]
        np.multiply(rows["sketch"], np.float32(1 / _SCALE), out=sketches[done : done + len(rows)])
        done += len(rows)
    # A crash of the server empties the cache.
    return Resumed(facts, basis, documents, sketches) if done == facts.keepers else None


def add_keepers(
    transaction: Transaction,
    collection: Collection,
    basis: Basis,
    documents: Array,
    sketches: Array,
    rows: Array,
) -> None:
    for span in spans(len(rows), _ROWS_PER_PART):
        part = np.empty(len(rows[span]), _layout(basis))
        part["document"], part["sketch"] = (
            documents[rows[span]],
            np.rint(sketches[rows[span]] * _SCALE),
        )
        transaction.execute(
            """insert into keeper_sketches select %(c)s, coalesce(max(part), 0) + 1, %(data)b
               from keeper_sketches where collection_id = %(c)s""",
            c=collection.id,
            data=part.tobytes(),
        )


def _layout(basis: Basis) -> np.dtype[np.void]:
    return np.dtype([("document", DOCUMENT), ("sketch", "<i2", basis.width)])
