"""Keeps the rows of documents that were deleted with `delete --block` out of later ingests.

Only hashes of keys are stored, since an id or a cell may be an e-mail address. A row that has an id
is blocked by that id. For a row without one, the text is not enough, because many people write
"Cancel my subscription". Such a row is blocked by the hash of all its cells. In case some cells
change in a later export, it is also blocked by its text together with the cell that best tells
people apart.
"""

import hashlib
from collections.abc import Iterable, Iterator

from store.db.collections import Collection
from store.db.transaction import Transaction, array
from store.support.arrays import Array

# Prefixes for blocking a made id (one that store generated for a row without an id). AS_OWN_ID
# blocks a row that has this id in its id column, as in an export. AS_MADE_ID blocks a row of a file
# for which this id would be generated.
AS_OWN_ID, AS_MADE_ID = "\2", "\3"
# SQL for the key of a text and one cell.
CELL_KEY = "text_hash || convert_to(jsonb_build_array(key, value)::text, 'UTF8')"
# A column with this many values tells rows apart. A status or a rating has fewer.
_MIN_DISTINCT_VALUES = 10
# The chosen documents, each with the keys of its most distinctive metadata cells.
_DOCUMENTS = f"""
    with chosen as (select * from document_rows where collection_id = %(c)s and seq = any(%(seqs)s::bigint[])),
    variety as (
        select source, key, count(distinct value) as distinct_values, count(*) as documents
        from document_rows, jsonb_each_text(metadata)
        where collection_id = %(c)s and value <> ''
          and source in (select source from chosen where row_hash is not null and path is null)
        group by 1, 2
    ), identifying as (
        select *, rank() over (partition by source order by distinct_values desc) = 1
                  and distinct_values > 1 as is_best
        from variety where 2 * distinct_values > documents or distinct_values >= {_MIN_DISTINCT_VALUES}
    )
    select id, path, row_hash, text_hash, text <> '' as has_text, cells.*,
           created_at::time <> '00:00' as has_time
    from chosen d, lateral (
        select count(*) > 0 as is_told_apart, array_agg({CELL_KEY}) filter (where is_best) as cell_keys
        from jsonb_each_text(metadata) join identifying using (key)
        where identifying.source = d.source and value <> ''
    ) cells
"""


def hashed(key: str | bytes) -> bytes:
    return hashlib.sha256(key.encode(errors="replace") if isinstance(key, str) else key).digest()


def keys_of_documents(
    transaction: Transaction, collection: Collection, seqs: Array
) -> Iterator[str | bytes]:
    """Yields the keys that block these documents, not yet hashed."""
    for row in transaction.rows(_DOCUMENTS, c=collection.id, seqs=array(seqs)):
        if row["row_hash"] is None:
            yield row["id"]
            continue
        yield row["row_hash"]
        if row["path"]:  # blocking a whole file's id would also block other files of that name
            if row["has_text"]:
                yield row["text_hash"]
            continue
        yield AS_OWN_ID + row["id"]
        yield from row["cell_keys"] or ()
        # A made id is derived from the text and the date. Block it if no cell tells rows apart, or
        # if the date has a time of day, which another person's row is unlikely to share.
        if not row["is_told_apart"] or row["has_time"]:
            yield AS_MADE_ID + row["id"]


def block(transaction: Transaction, collection: Collection, keys: Iterable[str | bytes]) -> None:
    transaction.execute(
        "insert into blocked_ids select %(c)s, unnest(%(hashes)b::bytea[]) on conflict do nothing",
        c=collection.id,
        hashes=list(map(hashed, keys)),
    )
