"""What the store holds, and what is out of date."""

from store.analyses.outliers import topic_facts
from store.context import Context
from store.db import collections
from store.db.collections import Collection
from store.db.transaction import Transaction
from store.results import CollectionStatus, RunRecord, Status


def status(context: Context) -> Status:
    with context.database.read() as transaction:
        if context.collection != "default":
            collections.require(transaction, context.collection)
        return Status(
            context.database.description,
            transaction.value("show server_version").split()[0],
            transaction.value("select extversion from pg_extension where extname = 'vector'"),
            [
                describe(transaction, collection)
                for collection in collections.all_collections(transaction)
            ],
        )


def describe(transaction: Transaction, collection: Collection) -> CollectionStatus:
    own = "where collection_id = %(c)s"
    (counts,) = transaction.rows(
        f"""select count(*) as documents, count(distinct vector_id) as vectors, count(label) as labelled,
                   (select count(*) from reject_rows {own}) as rejects,
                   (select count(*) from duplicate_rows {own} and seq <> keeper_seq) as duplicates,
                   (select count(*) from topic_rows {own} and is_live and not is_hidden) as topics
            from document_rows {own}""",
        c=collection.id,
    )
    settings, out_of_date = {}, []
    for kind, command, needed, is_optional in (
        ("duplicates", "find-dupes", collection.version, False),
        ("topics", "cluster", collection.vectors_version, False),
        ("outliers", "outliers", collection.vectors_version, True),
        ("predictions", "classify", collection.vectors_version + collection.labels_version, True),
    ):
        last = collections.last_analysis(transaction, collection, kind)
        if last:
            settings[command] = {
                key: value for key, value in last.settings.items() if value is not None
            }
        is_behind_topics = (
            kind == "outliers" and last and last.facts != topic_facts(transaction, collection)
        )
        if (
            is_behind_topics
            or (last and last.version < needed)
            or (not last and not is_optional and counts["vectors"])
        ):
            out_of_date.append(command)
    last_runs = transaction.rows(
        """select * from (select distinct on (kind) kind, status, started_at, error from runs
                          where collection = %(name)s order by kind, run_id desc) latest order by started_at""",
        name=collection.name,
    )
    return CollectionStatus(
        collection.name,
        **counts,
        model=collection.model,
        dimensions=collection.dimensions,
        is_indexed=collection.index_table is not None,
        settings=settings,
        out_of_date=out_of_date,
        last_runs=[RunRecord(**row) for row in last_runs],
    )
