"""Compares the input with what is stored, and refuses what would lose data."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from sqlalchemy import (
    BigInteger,
    Boolean,
    Integer,
    Text,
    cast,
    column,
    exists,
    select,
    table,
    text,
)

from store.db import tables
from store.db.collections import Collection
from store.db.transaction import Transaction, staging_table
from store.errors import ConfirmationRequired, StoreError
from store.operations.ingest.spool import Incoming, Spool
from store.readers.options import IngestOptions
from store.results import IngestResult
from store.support.arrays import Array
from store.text.preparation import is_blank

_INCOMING = staging_table(
    "incoming",
    *tables.optional(position=BigInteger, input=Integer, line=BigInteger, source=Text, id=Text),
    *tables.optional(is_id_made=Boolean, is_blank=Boolean),
    *tables.documents.c["label", "created_at", "text_hash", "content_hash"],
)
_COMPARE = """
    create temporary table compared on commit drop as
    select i.*, d.seq, d.source as stored_source, d.text_hash <> i.text_hash as has_new_text,
           case when b.id_hash is not null then 'blocked'
                when i.is_repeat then 'unchanged'
                when d.seq is null then 'added'
                when d.content_hash <> i.content_hash
                  or d.label is distinct from coalesce(i.label, d.label) then 'updated'
                when d.source <> i.source then 'moved'
                else 'unchanged' end as outcome
    from (
        select *, case when is_id_made then id || '-' || occurrence else id end as full_id,
               occurrence > 1 and not is_id_made as is_repeat
        from (select *, row_number() over (partition by id, is_id_made order by position) as occurrence
              from incoming) numbered
    ) i
    left join document_rows d on (d.collection_id, d.id) = (%(c)s, i.full_id)
    left join blocked_ids b on (b.collection_id, b.id_hash) = (%(c)s, sha256(convert_to(i.full_id, 'UTF8')))
"""
_EDITS_SAMPLED = 200


@dataclass(frozen=True)
class Plan:
    positions: Array
    occurrences: Array
    new_texts: int
    to_prune: Array
    # The version that the plan was made against: documents written later are never pruned.
    version: int

    def rows(self, spool: Spool) -> Iterator[Incoming]:
        for row, occurrence in zip(
            spool.rows(map(int, self.positions)), self.occurrences, strict=True
        ):
            yield row._replace(id=f"{row.id}-{occurrence}") if row.is_id_made else row


def make_plan(
    transaction: Transaction,
    collection: Collection,
    spool: Spool,
    options: IngestOptions,
    result: IngestResult,
) -> Plan:
    transaction.stage(_INCOMING, _staged(spool, options, result))
    transaction.execute("analyze incoming")
    _refuse_conflicting_ids(transaction, spool)
    transaction.execute(_COMPARE, c=collection.id)
    if not options.replace:
        _refuse_wholesale_replacement(transaction, collection, spool)
    if not options.source:
        _refuse_renamed_file(transaction, collection, spool)
    to_prune = _to_prune(transaction, collection, spool, options, result)
    if options.sample:
        result.not_sampled = transaction.execute(
            """delete from compared where position in (
                   select position from compared order by md5(full_id), position offset %(n)s)""",
            n=options.sample,
        )
    for row in transaction.rows(
        """select case when is_blank and outcome <> 'blocked' then 'blank'
                       when outcome = 'moved' then 'unchanged' else outcome end as name, count(*)
           from compared group by 1"""
    ):
        setattr(result, row["name"], row["count"])
    to_write = "from compared where outcome in ('added', 'updated', 'moved')"
    positions, occurrences = transaction.integers(
        text(f"select position, occurrence {to_write}").columns(
            column("position"), column("occurrence")
        )
    )
    new_texts = transaction.value(
        f"select count(distinct text_hash) {to_write} and not is_blank and coalesce(has_new_text, true)"
    )
    order = np.argsort(positions)
    return Plan(positions[order], occurrences[order], new_texts, to_prune, collection.version)


def _staged(
    spool: Spool, options: IngestOptions, result: IngestResult
) -> Iterator[tuple[object, ...]]:
    dated = 0
    for row in spool.rows():
        dated += row.created_at is not None
        result.unreadable_dates += row.has_unreadable_date
        yield (
            *(row.position, row.input, row.line, row.source, row.id, row.is_id_made),
            *(is_blank(row.text) and not row.vector, row.label, row.created_at),
            *(row.text_hash, row.content_hash),
        )
    if result.unreadable_dates and not dated and (options.date or options.date_format):
        raise StoreError(
            "No value in the date column reads as a date. Check --date, and give their spelling "
            "with --date-format, such as '%d/%m/%Y %H:%M'."
        )


def _refuse_conflicting_ids(transaction: Transaction, spool: Spool) -> None:
    clash = transaction.row(
        """select * from (
               select id, input, line, position, content_hash <> lag(content_hash) over same_id
                          or label <> lag(label) over same_id as differs,
                      lag(input) over same_id as first_input, lag(line) over same_id as first_line
               from incoming where not is_id_made
               window same_id as (partition by id order by position)
           ) pairs where differs order by position limit 1"""
    )
    if not clash:
        return
    first, second = spool.inputs[clash["first_input"]], spool.inputs[clash["input"]]
    if first is not second:
        raise StoreError(
            f"The id '{clash['id']}' has different contents in {first.name} (line "
            f"{clash['first_line']}) and {second.name} (line {clash['line']}). Nothing was stored. "
            "Ingest them one at a time, with --id-prefix if they are different documents."
        )
    is_rounded = re.fullmatch(r"\d[.,]\d+E\+\d+", clash["id"])
    raise StoreError(
        f"The id '{clash['id']}' has different contents on lines {clash['first_line']} and "
        f"{clash['line']} of {first.name}{'; a spreadsheet has rounded it' if is_rounded else ''}. "
        f"Nothing was stored. Ingest without the column '{first.columns.id}' as the id with "
        "--no-id, or choose another with --id."
    )


def _refuse_wholesale_replacement(
    transaction: Transaction, collection: Collection, spool: Spool
) -> None:
    for overlap in transaction.rows(
        """select input, count(*) as known, count(*) filter (where has_new_text) as edited,
                  bool_or(stored_source <> source) as is_other_source
           from compared where seq is not null and not is_repeat group by 1 order by 1"""
    ):
        fewest = 2 if overlap["is_other_source"] else 3
        if overlap["edited"] < fewest:
            continue
        edits = transaction.rows(
            """select position, full_id,
                      (select text from document_rows d where (collection_id, seq) = (%(c)s, e.seq))
               from (select * from compared where has_new_text and input = %(input)s
                     order by md5(full_id) limit %(most)s) e order by position""",
            c=collection.id,
            input=overlap["input"],
            most=_EDITS_SAMPLED,
        )
        prepare = collection.preparation.prepare
        new_rows = spool.rows(edit["position"] for edit in edits)
        pairs = [
            (prepare(edit["text"]), prepare(new.text))
            for edit, new in zip(edits, new_rows, strict=True)
        ]
        unrelated = [
            edit["full_id"]
            for edit, is_edit in zip(edits, _are_edits(pairs), strict=True)
            if not is_edit
        ]
        estimate = overlap["edited"] * len(unrelated) // len(edits)
        share = (
            0.2 if estimate >= 50 else 0.5 if estimate >= 10 or overlap["is_other_source"] else 0.8
        )
        if estimate >= max(fewest, share * overlap["known"]):
            raise StoreError(
                f"{spool.inputs[overlap['input']].name} would replace about {estimate:,} stored texts "
                f"with unrelated ones (the id '{unrelated[0]}', for one). Nothing was stored. Keep "
                "both with --id-prefix, or overwrite with --replace."
            )


def _are_edits(pairs: list[tuple[str, str]]) -> Iterator[bool]:
    """Whether the shorter text is mostly contained in the other, as after a fix or a reply."""

    def pieces(text: str, size: int) -> set[str]:
        return {text[at : at + size] for at in range(max(1, min(len(text), 5000) - size + 1))}

    # Long texts share most short pieces by chance.
    sized = [(old, new, 4 if min(len(old), len(new)) < 200 else 8) for old, new in pairs]
    split = [(pieces(old, size), pieces(new, size)) for old, new, size in sized]
    # What most of the texts have, such as a greeting, does not make two of them related.
    counts = Counter(piece for before, after in split for piece in before & after)
    common = {piece for piece, count in counts.items() if count >= max(3, len(pairs) / 3)}
    for (old, new), (before, after) in zip(pairs, split, strict=True):
        if min(len(before - common), len(after - common)) > 10:
            before, after = before - common, after - common
        yield not old or (bool(new) and len(before & after) >= 0.4 * min(len(before), len(after)))


def _refuse_renamed_file(transaction: Transaction, collection: Collection, spool: Spool) -> None:
    for origin in transaction.rows(
        """select input, min(source) as source, count(*) as rows from compared
           where is_id_made and not is_blank group by 1 having count(seq) = 0 order by 1"""
    ):
        if spool.inputs[origin["input"]].columns.id:
            continue
        best = transaction.row(
            """select source, count(*) from (
                   select distinct source, text_hash, created_at from document_rows
                   where collection_id = %(c)s and source <> %(source)s
               ) d
               join (select text_hash, created_at from compared where input = %(input)s and not is_blank) i
                 on i.text_hash = d.text_hash
                and coalesce(i.created_at, 'infinity') = coalesce(d.created_at, 'infinity')
               group by 1 order by 2 desc limit 1""",
            c=collection.id,
            **origin,
        )
        if best and 2 * best["count"] > origin["rows"]:
            raise StoreError(
                f"{best['count']:,} of the {origin['rows']:,} rows of {origin['source']} are stored "
                f"already, from {best['source']}. Nothing was stored. If it is that data under a new "
                f"name, add --source '{best['source']}'; to add them again, --source '{origin['source']}'."
            )


def _to_prune(
    transaction: Transaction,
    collection: Collection,
    spool: Spool,
    options: IngestOptions,
    result: IngestResult,
) -> Array:
    if not options.prune or options.sample or result.set_aside:
        return np.empty(0, np.int64)
    row, seen = tables.documents.c, table("compared", column("seq"))
    seqs, is_gone = transaction.integers(
        select(row.seq, cast(~exists().where(seen.c.seq == row.seq), Integer).label("gone")).where(
            collection.owns(tables.documents),
            row.source.in_([origin.name for origin in spool.inputs]),
        )
    )
    gone: Array = seqs[is_gone == 1]
    if 10 * len(gone) > len(seqs) and not (options.yes or options.dry_run):
        raise ConfirmationRequired(
            f"--prune would delete {len(gone):,} of this source's {len(seqs):,} documents."
        )
    return gone
