"""What `delete --block` remembers of a document, so that its row stays out of later ingests.

Only hashes of keys are stored, since an id or a cell may be an e-mail address. A row with an id of
its own is known by that id. For a row without one, the text is not enough, because many people
write "Cancel my subscription". It is known by its cells as a whole, and for a later export in
which some have changed, by its text together with the cell that best tells people apart.
"""

import hashlib
from collections.abc import Iterable, Iterator

from store.db.collections import Collection
from store.db.transaction import Transaction, array
from store.support.arrays import Array

# What goes before a made id. With the first it stops a row that brings that id, as from an export.
# With the second it stops a row of a file that would be given that id.
AS_OWN_ID, AS_MADE_ID = "\2", "\3"
# SQL for the key of a text and one cell.
CELL_KEY = "text_hash || convert_to(jsonb_build_array(key, value)::text, 'UTF8')"
_MANY_VALUES = 10  # more than a status or a rating has
_DOCUMENTS = f"""
    with chosen as (select * from document_rows where collection_id = %(c)s and seq = any(%(seqs)s::bigint[])),
    variety as (
        select source, key, count(distinct value) as distinct_values, count(*) as documents
        from document_rows, jsonb_each_text(metadata)
        where collection_id = %(c)s and value <> ''
          and source in (select source from chosen where row_hash is not null and path is null)
        group by 1, 2
    ), telling as (
        select *, rank() over (partition by source order by distinct_values desc) = 1
                  and distinct_values > 1 as is_best
        from variety where 2 * distinct_values > documents or distinct_values >= {_MANY_VALUES}
    )
    select id, path, row_hash, text_hash, text <> '' as has_text, cells.*,
           created_at::time <> '00:00' as has_time
    from chosen d, lateral (
        select count(*) > 0 as is_told_apart, array_agg({CELL_KEY}) filter (where is_best) as cell_keys
        from jsonb_each_text(metadata) join telling using (key) where telling.source = d.source and value <> ''
    ) cells
"""


def hashed(key: str | bytes) -> bytes:
    return hashlib.sha256(key.encode(errors="replace") if isinstance(key, str) else key).digest()


def keys_of_documents(
    transaction: Transaction, collection: Collection, seqs: Array
) -> Iterator[str | bytes]:
    for row in transaction.rows(_DOCUMENTS, c=collection.id, seqs=array(seqs)):
        if row["row_hash"] is None:
            yield row["id"]
            continue
        yield row["row_hash"]
        if row["path"]:  # the id of a whole file would also keep out its namesakes
            yield from [row["text_hash"]] if row["has_text"] else []
            continue
        yield AS_OWN_ID + row["id"]
        yield from row["cell_keys"] or ()
        # A made id stands for the text and the date. That is all there is, or it is no coincidence.
        if not row["is_told_apart"] or row["has_time"]:
            yield AS_MADE_ID + row["id"]


def block(transaction: Transaction, collection: Collection, keys: Iterable[str | bytes]) -> None:
    transaction.execute(
        "insert into blocked_ids select %(c)s, unnest(%(hashes)b::bytea[]) on conflict do nothing",
        c=collection.id,
        hashes=list(map(hashed, keys)),
    )
