"""What each ingest did, as kept in its run's `outcome`.

That has the ingest's `counts`, and the ranges of `seq` that it `added`. Until every row is stored, or another load
of the source has finished, it also has how many rows are `left`.
"""

from collections.abc import Sequence

import numpy as np
from sqlalchemy import select

from store.db import tables
from store.db.collections import Collection
from store.db.transaction import Transaction
from store.errors import NotFound
from store.support.arrays import Array

KIND = "ingest"
_RUN = tables.runs.c


def note_batch(transaction: Transaction, run_id: int, rows: int, added: Array) -> None:
    """Call it in the batch's transaction. Under the collection's lock, no other document gets a `seq` between them."""
    transaction.execute(
        """update run_rows set outcome = outcome || jsonb_build_object(
               'left', (outcome ->> 'left')::bigint - %(rows)s,
               'added', (outcome -> 'added') || to_jsonb(%(range)s::bigint[]))
           where run_id = %(run)s""",
        run=run_id,
        rows=rows,
        range=[int(added.min()), int(added.max())] if len(added) else [],
    )


def settle(
    transaction: Transaction, collection: Collection, sources: Sequence[str], run_id: int | None
) -> None:
    """These sources are whole now, so their loads that stopped, and this one, have nothing left."""
    transaction.execute(
        """update run_rows r set outcome = outcome - 'left'
           where collection_id = %(c)s and outcome ? 'left' and parameters -> 'sources' <@ to_jsonb(%(sources)s::text[])
             and (run_id = %(run)s or not exists (select from live_leases where subject = 'run ' || r.run_id))""",
        c=collection.id,
        sources=list(sources),
        run=run_id,
    )


def added_by(transaction: Transaction, collection: Collection, run_id: int) -> Array:
    """The `seq`s of the documents that this load added, and that are still stored."""
    outcome = transaction.value(
        select(_RUN.outcome).where(
            collection.owns(tables.runs), _RUN.run_id == run_id, _RUN.kind == KIND
        )
    )
    if outcome is None:
        raise NotFound(
            f"There is no record of what the load {run_id} added to '{collection.name}'."
        )
    seqs = transaction.column(
        """select seq from unnest(%(firsts)s::bigint[], %(lasts)s::bigint[]) added (first, last)
           join document_rows on collection_id = %(c)s and seq between first and last""",
        c=collection.id,
        firsts=outcome["added"][::2],
        lasts=outcome["added"][1::2],
    )
    return np.array(seqs, np.int64)


def note_removal(transaction: Transaction, run_id: int) -> None:
    transaction.execute(
        """update run_rows set outcome = outcome - 'left' || '{"is_removed": true}' where run_id = %(run)s""",
        run=run_id,
    )
