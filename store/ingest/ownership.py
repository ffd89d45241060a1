"""Sets aside the rows that would overwrite an unrelated document, or one of a followed table."""

from collections.abc import Iterator, Sequence
from itertools import batched

from store.db import links
from store.db.collections import Collection
from store.db.transaction import Row, Transaction
from store.ingest.spool import Spool
from store.text.edits import CHARACTERS_COMPARED, is_small_edit

_CHANGED = "from compared where outcome in ('added', 'updated', 'moved')"
# Only a followed table's own rows may change its documents, or the store would differ from it.
_OF_A_FOLLOWED_TABLE = f"""
    select position, case when stored_source = any(%(others)s) then stored_source else source end as source
    {_CHANGED} and (stored_source = any(%(others)s) or source = any(%(others)s))
"""
# Rows that replace a stored text, and come from another source or have a guessed id column.
_DOUBTFUL = f"""
    select position, seq, stored_source {_CHANGED}
    and is_replaced and (stored_source <> source or input = any(%(guessed)s::int[])) order by position
"""


def set_aside_taken_ids(
    transaction: Transaction, collection: Collection, spool: Spool, *, replace: bool
) -> None:
    """Sets such rows aside and deletes them from `compared`. `replace` allows unrelated texts."""
    tables_being_read = {origin.name for origin in spool.inputs if origin.is_followed_table}
    others = [
        link.source
        for link in links.of(transaction, collection)
        if link.source not in tables_being_read
    ]
    reasons = {
        row["position"]: f"only the followed table {row['source']} can change this document"
        for row in (transaction.rows(_OF_A_FOLLOWED_TABLE, others=others) if others else ())
    }
    if not replace:
        guessed = [number for number, origin in enumerate(spool.inputs) if origin.has_unsure_ids]
        doubtful = transaction.rows(_DOUBTFUL, guessed=guessed)
        texts = texts_to_compare(transaction, collection, spool, doubtful)
        for row, (old, new) in zip(doubtful, texts, strict=True):
            if not is_small_edit(old, new):
                reasons.setdefault(
                    row["position"],
                    f"its id belongs to an unrelated document from {row['stored_source']}; "
                    "--id-prefix keeps both, and --replace overwrites",
                )
    if reasons:
        spool.set_aside(reasons)
        transaction.execute("delete from compared where position = any(%(all)s)", all=list(reasons))


def texts_to_compare(
    transaction: Transaction, collection: Collection, spool: Spool, rows: Sequence[Row]
) -> Iterator[tuple[str, str]]:
    """The stored and the new text of each of these rows of `compared`, without boilerplate."""

    def comparable(text: str) -> str:
        return collection.preparation.prepare(text[: 4 * CHARACTERS_COMPARED]).casefold()

    for batch in batched(rows, 500):
        stored = transaction.column(
            """select (select text from document_rows where (collection_id, seq) = (%(c)s, wanted))
               from unnest(%(seqs)s::bigint[]) with ordinality given (wanted, ordinal) order by ordinal""",
            c=collection.id,
            seqs=[row["seq"] for row in batch],
        )
        for old, new in zip(stored, spool.rows(row["position"] for row in batch), strict=True):
            yield comparable(old or ""), comparable(new.text)
