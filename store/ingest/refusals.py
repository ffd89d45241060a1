"""Refuses input that would lose or double documents. Each check reads the plan's temporary tables."""

import re

from store.db import collections, tables
from store.db.collections import Collection
from store.db.transaction import Transaction
from store.errors import StoreError
from store.ingest.ownership import texts_to_compare
from store.ingest.spool import Spool
from store.readers.options import IngestOptions
from store.text.edits import are_edits

_EDITS_SAMPLED = 200  # enough to estimate the share that are unrelated
_MIN_SHARED_TEXTS = 10  # two files do not share this many different texts by chance


def refuse_conflicting_ids(transaction: Transaction, spool: Spool) -> None:
    """Refuses input in which two rows have the same id but different contents."""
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
            f"The id '{clash['id']}' has different contents in {first.shown} (line "
            f"{clash['first_line']}) and {second.shown} (line {clash['line']}). Nothing was stored.",
            "Ingest them one at a time, with --id-prefix if they are different documents.",
        )
    is_rounded = re.fullmatch(r"\d[.,]\d+E\+\d+", clash["id"])
    raise StoreError(
        f"The id '{clash['id']}' has different contents on lines {clash['first_line']} and "
        f"{clash['line']} of {first.shown}{'; a spreadsheet has rounded it' if is_rounded else ''}. "
        f"Nothing was stored.",
        f"Ingest without the column '{first.columns.id or 'id'}' as the id with "
        "--no-id, or choose another with --id.",
    )


def refuse_mistaken_input(
    transaction: Transaction, collection: Collection, spool: Spool, options: IngestOptions
) -> None:
    """Refuses input that suggests the wrong file or options, rather than a few bad rows."""
    if (options.date or options.date_format) and transaction.value(
        "select bool_or(typed_date <> '') and count(created_at) = 0 from incoming"
    ):
        raise StoreError(
            "No value in the date column reads as a date.",
            "Check --date, and give their spelling with --date-format, such as '%d/%m/%Y %H:%M'.",
        )
    if not options.replace:
        _refuse_wholesale_replacement(transaction, collection, spool)
    if not options.source:
        _refuse_copied_file(transaction, collection, spool)
    if not options.prune:
        _refuse_new_ids(transaction, collection, spool)
        _refuse_unmatched_text_column(transaction, spool)


def _refuse_wholesale_replacement(
    transaction: Transaction, collection: Collection, spool: Spool
) -> None:
    """Refuses input whose ids would overwrite many stored texts with unrelated ones."""
    for overlap in transaction.rows(
        """select input, count(*) as known, count(*) filter (where is_replaced) as edited,
                  bool_or(stored_source <> source) as is_other_source
           from compared where seq is not null and not is_repeat group by 1 order by 1"""
    ):
        min_replaced = 2 if overlap["is_other_source"] else 3
        if overlap["edited"] < min_replaced:
            continue
        edits = transaction.rows(
            """select position, full_id, seq from compared where is_replaced and input = %(input)s
               order by md5(full_id) limit %(limit)s""",
            input=overlap["input"],
            limit=_EDITS_SAMPLED,
        )
        pairs = list(texts_to_compare(transaction, collection, spool, edits))
        unrelated = [
            row["full_id"]
            for row, is_edit in zip(edits, are_edits(pairs), strict=True)
            if not is_edit
        ]
        estimate = overlap["edited"] * len(unrelated) // len(edits)
        # The fewer there are, the more likely it is that people rewrote them.
        min_share = (
            0.2 if estimate >= 50 else 0.5 if estimate >= 10 or overlap["is_other_source"] else 0.8
        )
        if estimate >= max(min_replaced, min_share * overlap["known"]):
            raise StoreError(
                f"{spool.inputs[overlap['input']].name} would replace about {estimate:,} stored texts "
                f"with unrelated ones (the id '{unrelated[0]}', for one). Nothing was stored.",
                "Keep both with --id-prefix, or overwrite with --replace.",
            )


def _refuse_copied_file(transaction: Transaction, collection: Collection, spool: Spool) -> None:
    """Refuses a new source without ids if most of its rows are stored from another source.

    Only the user knows whether they are meant to be stored twice.
    """
    for new in transaction.rows(
        """select input, min(source) as source, count(*) as rows, bool_or(path is not null) as has_files
           from compared where row_hash is not null and not is_blank
           group by 1 having count(seq) = 0 order by 1"""
    ):
        origin = spool.inputs[new["input"]]
        if not (
            origin.has_namesake or new["rows"] > 1 if new["has_files"] else not origin.columns.id
        ):
            continue
        best = transaction.row(
            """select source, count(*) filter (where is_same_row) as rows, count(*) as texts,
                      count(distinct text_hash) as different
               from (select d.source, i.text_hash,
                            bool_or(d.content_hash = i.content_hash or d.created_at = i.created_at) as is_same_row
                     from (select distinct source, text_hash, content_hash, created_at from document_rows
                           where collection_id = %(c)s and source <> %(source)s) d
                     join compared i on i.text_hash = d.text_hash
                      and coalesce(i.created_at = d.created_at, true)
                     where i.input = %(input)s and not i.is_blank
                     group by 1, 2, i.position) shared
               group by 1 order by 3 desc limit 1""",
            c=collection.id,
            **new,
        )
        shared = best and best["texts" if best["different"] >= _MIN_SHARED_TEXTS else "rows"]
        rows = new["rows"]
        if best and best["different"] >= _MIN_SHARED_TEXTS:  # the file may have grown since
            is_theirs = tables.documents.c.source == best["source"]
            rows = min(
                rows, collections.count(transaction, collection, tables.documents, is_theirs)
            )
        if best and shared and 2 * shared > rows:
            raise StoreError(
                f"{shared:,} of the {new['rows']:,} rows of {new['source']} are stored "
                f"already, from {best['source']}. Nothing was stored.",
                f"If it is that data under a new name, add --source '{best['source']}'; "
                f"to add them again, --source '{new['source']}'.",
            )


def _refuse_new_ids(transaction: Transaction, collection: Collection, spool: Spool) -> None:
    """Refuses input whose rows are mostly stored already under other ids.

    A document cannot change its id, so they would be stored twice.
    """
    for number, origin in enumerate(spool.inputs):
        has_new_column = origin.options.id and origin.columns.id != origin.earlier.get("id")
        if not has_new_column and origin.id_prefix == (origin.earlier.get("id_prefix") or ""):
            continue
        # Rows from Python only add to a source, so an equal text is not enough to identify one.
        (counts,) = transaction.rows(
            """select count(distinct i.position) as rows,
                      (select count(*) from compared where input = %(input)s) as given
               from (select distinct text_hash, metadata ->> %(column)s::text as cell from document_rows d
                     where (collection_id, source) = (%(c)s, %(source)s)
                       and not exists (select from compared same where same.seq = d.seq)) d
               join compared i using (text_hash)
               where i.input = %(input)s and i.outcome = 'added' and not i.is_blank
                 and (%(is_whole)s or i.full_id = %(prefix)s || trim(d.cell))""",
            c=collection.id,
            source=origin.name,
            input=number,
            prefix=origin.id_prefix,
            column=origin.columns.id or "",
            is_whole=origin.is_whole,
        )
        if 2 * counts["rows"] > counts["given"]:
            raise StoreError(
                f"{counts['rows']:,} rows of {origin.name} are stored already, under other ids. Nothing was stored.",
                "Leave out --id and --id-prefix to keep their ids, add --prune to replace those documents, "
                "or give --source NAME to keep both.",
            )


def _refuse_unmatched_text_column(transaction: Transaction, spool: Spool) -> None:
    """Refuses a source without ids if its text columns have changed and no row is recognised.

    Nothing then shows which stored document a row is.
    """
    for number, origin in enumerate(spool.inputs):
        if (
            origin.has_new_text_columns
            and origin.is_whole
            and not origin.columns.id
            and not transaction.value(
                "select count(seq) from compared where input = %(input)s", input=number
            )
        ):
            raise StoreError(
                f"{origin.name} has no ids and was stored with other text columns, and none of its rows "
                "is recognised. Nothing was stored.",
                "Add --prune to replace the stored documents, or --source NAME to keep both.",
            )
