"""Compares the input with what is stored, and decides what to write and to prune."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from sqlalchemy import (
    ARRAY,
    BigInteger,
    Boolean,
    Integer,
    LargeBinary,
    Text,
    column,
    select,
    text,
)

from store.db import blocking, tables
from store.db.collections import Collection
from store.db.transaction import Transaction, staging_table
from store.errors import ConfirmationRequired
from store.ingest import ownership, refusals
from store.ingest.matching import match_rows
from store.ingest.results import IngestResult
from store.ingest.spool import Incoming, Spool
from store.readers.options import IngestOptions
from store.support.arrays import Array
from store.text.folding import is_blank

_INCOMING = staging_table(
    "incoming",
    *tables.optional(position=BigInteger, input=Integer, line=BigInteger, source=Text, id=Text),
    *tables.optional(is_id_made=Boolean, is_blank=Boolean, typed_date=Text, metadata=Text),
    *tables.documents.c["label", "created_at", "text_hash", "content_hash", "row_hash", "path"],
    *tables.optional(former_text_hash=LargeBinary, other_ids=ARRAY(Text)),
)
# Gives each row its full id and its outcome. A made id (one generated for a row without an id) ends
# in the number of its occurrence. If that id belongs to a document that the row did not match, the
# row gets an id hashed with the collection's version, which no earlier ingest can have made.
_COMPARE = """
    create temporary table compared on commit drop as
    with numbered as (
        select *, row_number() over (partition by id, is_id_made order by position) as occurrence
        from incoming
    ), identified as (
        select i.*, occurrence > 1 and not is_id_made as is_repeat,
               m.position is not null and m.id is null as is_blocked,
               case when not is_id_made then i.id
                    when m.id is not null then m.id
                    when taken.id is null and m.position is null then i.id || '-' || occurrence
                    else left(i.id, -16) || left(md5(concat(i.id, '-', %(version)s)), 16) || '-' || occurrence
               end as full_id
        from numbered i
        left join matches m using (position)
        left join document_rows taken
          on is_id_made and (taken.collection_id, taken.id) = (%(c)s, i.id || '-' || occurrence)
    )
    select position, input, i.source, full_id, is_id_made, is_repeat, is_blank, i.created_at, i.path,
           i.text_hash, i.content_hash, i.row_hash, d.seq, d.source as stored_source,
           d.text_hash <> i.text_hash as has_new_text,
           d.text_hash not in (i.text_hash, coalesce(former_text_hash, ''))
               and i.row_hash is null as is_replaced,
           case when d.seq is null
                and (is_blocked or 0 < num_nonnulls(by_id.id_hash, by_own_id.id_hash,
                                                    by_row.id_hash, by_text.id_hash))
                then 'blocked'
                when is_repeat then 'unchanged'
                when d.seq is null then 'added'
                when d.content_hash <> i.content_hash
                  or d.label is distinct from coalesce(i.label, d.label) then 'updated'
                when (d.source, d.path) is distinct from (i.source, i.path) then 'moved'
                else 'unchanged' end as outcome,
           is_blank and d.text ~ '\\S' as is_emptied
    from identified i
    left join document_rows d on (d.collection_id, d.id) = (%(c)s, i.full_id)
    left join blocked_ids by_id
      on (by_id.collection_id, by_id.id_hash) = (%(c)s, sha256(convert_to(full_id, 'UTF8')))
    left join blocked_ids by_own_id on not is_id_made
     and by_own_id.collection_id = %(c)s
     and by_own_id.id_hash = sha256(convert_to(%(as_own_id)s || full_id, 'UTF8'))
    left join blocked_ids by_row on (by_row.collection_id, by_row.id_hash) = (%(c)s, sha256(i.row_hash))
    left join blocked_ids by_text on (by_text.collection_id, by_text.id_hash) = (%(c)s, sha256(i.text_hash))
"""


@dataclass(frozen=True)
class Plan:
    # The spool positions of the rows to write.
    positions: Array
    # By position: the full id of each row to write that came without an id.
    made_ids: dict[int, str]
    new_texts: int
    to_prune: Array
    # The version that the plan was made against: documents written later are never pruned.
    version: int

    def rows(self, spool: Spool) -> Iterator[Incoming]:
        for row in spool.rows(map(int, self.positions)):
            yield row._replace(id=self.made_ids[row.position]) if row.is_id_made else row


def make_plan(
    transaction: Transaction,
    collection: Collection,
    spool: Spool,
    options: IngestOptions,
    result: IngestResult,
    *,
    is_queued: bool = False,
) -> Plan:
    """Decides which document each row is, and what to write. Rows of every origin go through here."""
    transaction.stage(_INCOMING, _staged(spool, result))
    transaction.execute("analyze incoming")
    refusals.refuse_conflicting_ids(transaction, spool)
    match_rows(transaction, collection, spool.inputs)
    transaction.execute(
        _COMPARE, c=collection.id, version=collection.version, as_own_id=blocking.AS_OWN_ID
    )
    transaction.execute("analyze compared")
    if not is_queued:  # a worker has no user to ask, and must not stop the queue
        refusals.refuse_mistaken_input(transaction, collection, spool, options)
    ownership.set_aside_taken_ids(transaction, collection, spool, replace=options.replace)
    to_prune = _to_prune(transaction, collection, spool, options, result)
    if options.sample:
        result.not_sampled = transaction.execute(
            """delete from compared where position in (
                   select position from compared order by md5(full_id), position offset %(n)s)""",
            n=options.sample,
        )
    _count_outcomes(transaction, result)
    to_write = "from compared where outcome in ('added', 'updated', 'moved')"
    (positions,) = transaction.integers(
        text(f"select position {to_write}").columns(column("position"))
    )
    made_ids = {
        row["position"]: row["full_id"]
        for row in transaction.stream(f"select position, full_id {to_write} and is_id_made")
    }
    new_texts = transaction.value(
        f"select count(distinct text_hash) {to_write} and not is_blank and coalesce(has_new_text, true)"
    )
    return Plan(np.sort(positions), made_ids, new_texts, to_prune, collection.version)


def _count_outcomes(transaction: Transaction, result: IngestResult) -> None:
    for row in transaction.rows(
        """select case when is_blank and outcome not in ('blocked', 'updated') then 'blank'
                       when outcome = 'moved' then 'unchanged' else outcome end as name,
                  count(*), count(*) filter (where is_emptied and outcome = 'updated') as emptied
           from compared group by 1"""
    ):
        setattr(result, row["name"], row["count"])
        result.emptied += row["emptied"]


def _staged(spool: Spool, result: IngestResult) -> Iterator[tuple[object, ...]]:
    for row in spool.rows():
        result.unreadable_dates += bool(row.typed_date) and row.created_at is None
        yield (
            *(row.position, row.input, row.line, row.source, row.id, row.is_id_made),
            is_blank(row.text) and not row.vector,
            row.typed_date,
            row.metadata if row.is_id_made else None,  # only matching needs it
            *(row.label, row.created_at, row.text_hash, row.content_hash, row.row_hash, row.path),
            row.former_text_hash,
            row.other_ids,
        )


def _to_prune(
    transaction: Transaction,
    collection: Collection,
    spool: Spool,
    options: IngestOptions,
    result: IngestResult,
) -> Array:
    """The `seq`s of the sources' documents that no row matched. A risky prune needs confirmation."""
    if not (options.prune or options.dry_run) or options.sample or result.is_incomplete:
        return np.empty(0, np.int64)
    row = tables.documents.c
    (seqs,) = transaction.integers(
        select(row.seq).where(collection.owns(tables.documents), row.source.in_(spool.source_names))
    )
    (matched,) = transaction.integers(
        text("select seq from compared where seq is not null").columns(column("seq"))
    )
    unmatched = np.setdiff1d(seqs, matched)
    if options.dry_run:
        result.missing = len(unmatched)
        return unmatched if options.prune else unmatched[:0]
    if options.yes:
        return unmatched
    for origin in spool.inputs:
        if len(unmatched) and origin.earlier_copy:
            raise ConfirmationRequired(
                f"--prune would delete {len(unmatched):,} documents of {origin.name}, "
                f"which was last read from {origin.earlier_copy}."
            )
    if 10 * len(unmatched) > len(seqs):
        raise ConfirmationRequired(
            f"--prune would delete {len(unmatched):,} of this source's {len(seqs):,} documents."
        )
    return unmatched
