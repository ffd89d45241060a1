"""What the store holds, and what is out of date."""

from store.admin.results import Backlog, CollectionStatus, FollowedTable, RunRecord, Status
from store.context import Context
from store.db import collections, links, stored_results, triggers
from store.db.collections import LOST, Collection
from store.db.links import LinkedTable
from store.db.queue import Queue
from store.db.transaction import Transaction
from store.documents import registry
from store.map.analysis import POSITIONS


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
    in_collection = "where collection_id = %(c)s"
    (counts,) = transaction.rows(
        f"""select count(*) as documents, count(distinct vector_id) as vectors, count(label) as labelled,
                   (select count(*) from reject_rows {in_collection}) as rejects,
                   (select count(*) from duplicate_rows {in_collection} and seq <> keeper_seq) as duplicates,
                   (select count(*) from topic_rows {in_collection} and not is_hidden
                    and topic_id in (select topic_id from assignment_rows {in_collection})) as topics
            from document_rows {in_collection}""",
        c=collection.id,
    )
    stored = stored_results.by_kind(transaction, collection)
    settings, out_of_date = {}, ["reembed"] if collection.fingerprint == LOST else []
    for analysis in (*registry.STANDARD, *registry.ON_REQUEST):
        last = stored.get(analysis.kind)
        if last:
            settings[analysis.command] = {
                key: value for key, value in last.settings.items() if value is not None
            }
        is_expected = last or (analysis in registry.STANDARD and counts["vectors"])
        # The map has no command of its own, and whatever shows it brings it up to date.
        if (
            is_expected
            and analysis is not POSITIONS
            and not analysis.is_current(transaction, collection, last)
        ):
            out_of_date.append(analysis.command)
    last_runs = transaction.rows(
        """select * from (select distinct on (kind) kind, status, started_at, error from runs
                          where collection = %(name)s order by kind, run_id desc) latest order by started_at""",
        name=collection.name,
    )
    (backlog,) = transaction.rows(
        "select pending, failed, oldest_at, held, problem, compared_at from backlog where collection = %(name)s",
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
        follows=followed_tables(transaction, collection),
        backlog=Backlog(**backlog),
    )


def followed_tables(transaction: Transaction, collection: Collection) -> list[FollowedTable]:
    linked_tables = links.inspect_all(transaction, collection)
    return [_followed(transaction, collection, linked) for linked in linked_tables]


def _followed(
    transaction: Transaction, collection: Collection, linked: LinkedTable
) -> FollowedTable:
    """The status of a followed table. What the last comparison found holds until the table's shape changes."""
    link = linked.link
    is_verdict_current = link.shape == linked.shape
    is_paused = linked.is_paused or (link.is_paused and is_verdict_current)
    problem = (link.problem if is_verdict_current else None) or (
        linked.lost if linked.is_paused else triggers.problem(transaction, linked) or linked.lost
    )
    held = Queue(transaction, collection.id, link.id).count_changes() if is_paused else 0
    return FollowedTable(str(linked.table or link.source), held, problem, is_paused)
