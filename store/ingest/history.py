"""The loads of a collection, and its sources with the rows that they could not store."""

import re

from store.context import Context
from store.db import collections, loads, runs
from store.db.collections import Collection
from store.db.transaction import Transaction
from store.ingest.results import Load, RejectedRow, SourceSummary


def read_loads(
    transaction: Transaction,
    collection: Collection,
    k: int,
    skip: int = 0,
    *,
    only_stopped: bool = False,
) -> list[Load]:
    rows = transaction.rows(
        f"""select run_id, shown.started_at, shown.author, shown.status, shown.parameters, shown.error, outcome
            from run_rows r join runs shown using (run_id)
            where r.collection_id = %(c)s and r.kind = %(kind)s
                  {"and outcome ? 'left' and shown.status <> 'running'" if only_stopped else ""}
            order by run_id desc limit %(k)s offset %(skip)s""",
        c=collection.id,
        kind=loads.KIND,
        k=k,
        skip=skip,
    )
    return [
        Load(
            row["run_id"],
            row["started_at"],
            row["author"],
            row["parameters"].get("file") or ", ".join(row["parameters"]["sources"]),
            "removed"
            if outcome.get("is_removed")
            else "refused"
            if "file" in row["parameters"]
            else row["status"],
            row["error"],
            outcome.get("counts") or {"read": row["parameters"].get("rows", 0)},
            outcome.get("left"),
            bool(outcome.get("added")) and not outcome.get("is_removed"),
        )
        for row in rows
        for outcome in [row["outcome"] or {}]
    ]


def log_refusal(context: Context, file_name: str, cause: str) -> None:
    """The log outlives deleted documents, so whatever the cause quotes is left out."""
    with context.database.write() as transaction:
        collection = collections.find(transaction, context.collection)
        if not collection:
            return
        error = re.sub(r"(?<!\w)'.*?'(?!\w)", "…", cause)
        if [(load.name, load.error) for load in read_loads(transaction, collection, 1)] != [
            (file_name, error)
        ]:
            parameters = {"sources": [], "file": file_name}
            runs.record(
                transaction,
                collection,
                loads.KIND,
                parameters,
                author=context.editor.author,
                status="failed",
                error=error,
            )


def read_sources(transaction: Transaction, collection: Collection) -> list[SourceSummary]:
    rows = transaction.rows(
        """select source as name, coalesce(documents, 0) as documents, coalesce(rejects, 0) as rejects
           from (select source, count(*) as documents from document_rows
                 where collection_id = %(c)s group by 1) stored
           full join (select source, count(*) as rejects from reject_rows
                      where collection_id = %(c)s group by 1) rejected
           using (source) order by 2 desc, 1""",
        c=collection.id,
    )
    return [SourceSummary(**row) for row in rows]


def read_rejects(
    transaction: Transaction, collection: Collection, source: str, k: int | None
) -> list[RejectedRow]:
    rows = transaction.rows(
        """select line, reason, raw from reject_rows
           where (collection_id, source) = (%(c)s, %(source)s) order by line limit %(k)s""",
        c=collection.id,
        source=source,
        k=k,
    )
    return [RejectedRow(**row) for row in rows]
