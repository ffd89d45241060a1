"""`follow` and `unfollow`."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import asdict, replace
from datetime import timedelta

import numpy as np
from psycopg import sql
from sqlalchemy import Integer, cast, select

from store.context import Context
from store.db import collections, links, retention, runs, tables, triggers, user_tables
from store.db.collections import SUPPLIED, Collection
from store.db.links import Link, LinkedTable
from store.db.queue import Queue
from store.db.sources import StoredSource
from store.db.transaction import Transaction
from store.db.user_tables import UserTable
from store.documents.reembed import upgrade_rules
from store.errors import NotFound, StoreError
from store.ingest import pipeline
from store.ingest import target as targets
from store.ingest.origin import Origin, describe_origin, with_remembered
from store.ingest.plan import make_plan
from store.ingest.results import IngestResult
from store.ingest.spool import Spool
from store.live.apply import Applier
from store.live.compare import compare
from store.live.rows import condition, reading_table
from store.readers.column_names import find_column
from store.readers.grid import column_names
from store.readers.options import IngestOptions, listed
from store.readers.query import read_rows
from store.readers.table import Record, Reject
from store.support.arrays import Array
from store.text.preparation import BOILERPLATE_SAMPLE

# Columns of these types are large, and of no use in a filter.
_TYPES_LEFT_OUT = ("bytea", "tsvector", "vector", "halfvec", "sparsevec")
_DOCUMENT = tables.documents.c


def follow(context: Context, name: str, given: IngestOptions) -> IngestResult:
    """Links the collection to a table, installs the triggers and loads the rows.

    The load goes through the queue, so a worker finishes it if this is interrupted.
    """
    pipeline.check_usage([name], given)
    if not given.dry_run:
        upgrade_rules(context)
    target = targets.find_target(context, given)
    result = IngestResult(target.name, target.model)
    with closing(Spool(result, target.dimensions)) as spool:
        with context.database.write() as transaction:
            table = user_tables.require(transaction, name)
            earlier = _link_of(transaction, target, table, given.source)
            origin, columns, count = _read_sample(transaction, table, given, earlier, spool)
            if target.model == SUPPLIED and not (origin.columns.vector and spool.width):
                raise StoreError(
                    f"'{target.name}' holds your own vectors.",
                    "Name their column with --vector. A new collection needs a row that has one.",
                )
            # Plan the sample so that it gets the same checks as an ingest. The plan is not carried
            # out, so `prune` deletes nothing.
            plan = make_plan(
                transaction, target, spool, replace(origin.options, prune=True, yes=True), result
            )
        described = {
            str(table): f"{origin.columns.describe()}, metadata = {_metadata(origin, columns)}"
        }
        context.progress.message(f"{table}: {described[str(table)]}")
        pipeline.mention_secrets(context, result)
        collection = pipeline.prepare_target(context, target, spool, plan, given.dry_run, result)
    if given.dry_run:
        seconds = result.estimated_seconds and result.estimated_seconds * count / result.read
        return replace(
            result,
            columns=described,
            read=count,
            not_sampled=count - result.read,
            estimated_seconds=seconds,
        )

    with context.reading() as (transaction, before):
        (earlier_seqs,) = transaction.integers(
            select(_DOCUMENT.seq).where(before.owns(tables.documents))
        )
    link = _connect(context, collection, table, origin, columns)
    result = IngestResult(
        collection.name, collection.model, read=count, columns=described, left_out=result.left_out
    )
    with runs.logged(
        context.database, collection, "follow", {"sources": [link.source], "rows": count}
    ):
        _load(context, link, result, retain=not given.yes)
    _count(context, link, before, earlier_seqs, result)
    result.changed_anything = bool(result.added or result.updated or result.pruned)
    return result


def _count(
    context: Context, link: Link, before: Collection, earlier_seqs: Array, result: IngestResult
) -> None:
    """Fills in the result's counts from what is stored now, since a worker may have done part of the load."""
    with context.reading() as (transaction, collection):
        seqs, versions, is_from_table = transaction.integers(
            select(
                *_DOCUMENT["seq", "version"],
                cast(_DOCUMENT.source == link.source, Integer).label("is_from_table"),
            ).where(collection.owns(tables.documents))
        )
        failures = Queue(transaction, collection.id, link.id).failures()
    is_written, is_earlier = (
        (is_from_table == 1) & (versions > before.version),
        np.isin(seqs, earlier_seqs),
    )
    result.added, result.updated = (
        int((is_written & ~is_earlier).sum()),
        int((is_written & is_earlier).sum()),
    )
    result.pruned, result.set_aside = len(earlier_seqs) - int(is_earlier.sum()), len(failures)
    result.first_rejects = [f"id '{row['id']}': {row['reason']}" for row in failures[:3]]
    result.unchanged = max(
        0, result.read - result.added - result.updated - result.set_aside - result.blocked
    )


def _with_distinct_ids(
    records: Iterator[Record | Reject], column: str
) -> Iterator[Record | Reject]:
    """Skips the records that repeat an id.

    An ingest would refuse the whole sample over them, whereas the load sets them aside one by one.
    """
    seen = set()
    for record in records:
        key = str(record.values[column]).strip() if isinstance(record, Record) else None
        if key not in seen:
            seen.add(key)
            yield record


def _link_of(
    transaction: Transaction, collection: Collection, table: UserTable, source: str | None
) -> Link | None:
    """The link to this table, or else the link with this source name if its table is gone."""
    linked_tables = links.inspect_all(transaction, collection)
    for linked in linked_tables:
        if linked.table and linked.table.oid == table.oid:
            return linked.link
    namesake = next(
        (linked for linked in linked_tables if linked.link.source == (source or str(table))), None
    )
    if namesake and namesake.table:
        raise StoreError(
            f"'{collection.name}' follows a table that was {namesake.link.source} and is now {namesake.table}.",
            f"Run `store unfollow {namesake.table}` first, or keep both with --source NAME.",
        )
    return namesake.link if namesake else None


def _read_sample(
    transaction: Transaction,
    table: UserTable,
    given: IngestOptions,
    earlier: Link | None,
    spool: Spool,
) -> tuple[Origin, list[str], int]:
    """Reads a sample of the table into the spool, and chooses the columns' roles.

    Returns the origin, the columns to read, and how many rows the table has.
    """
    table_columns = dict(zip(column_names(list(table.types)), table.types, strict=True))
    stored = StoredSource(earlier.source, None, asdict(earlier.options), None) if earlier else None
    if earlier:
        _refuse_lost_exclusion(table, earlier, given, list(table_columns))
    elif not given.id and len(table.primary_key) == 1:
        given = replace(given, id=table.primary_key[0])
    source = earlier.source if earlier else given.source or str(table)
    roles = [*listed(given.text), given.vector, *(listed(earlier.options.text) if earlier else ())]
    named = {
        find_column(name, list(table_columns))
        for name in (*roles, earlier and earlier.options.vector)
        if name
    }
    columns_to_read = {
        name: column
        for name, column in table_columns.items()
        if table.types[column] not in _TYPES_LEFT_OUT or name in named
    }
    given = replace(given, source=source)
    from_clause = sql.SQL("from {} where {}").format(
        table.identifier, condition(with_remembered(given, (stored and stored.options) or {}))
    )
    query = sql.SQL("select {} {} order by md5(ctid::text) limit {}").format(
        sql.SQL(", ").join(map(sql.Identifier, columns_to_read.values())),
        from_clause,
        BOILERPLATE_SAMPLE,
    )
    with reading_table(transaction), read_rows(transaction.driver, query) as rows:
        rows.columns = list(dict.fromkeys([*table_columns, *rows.columns]))
        rows.has_fixed_columns = True
        origin = describe_origin(source, None, rows, given, stored, frozenset())
        origin.is_followed_table, id_ = True, origin.columns.id
        if id_ not in table_columns or not table.can_be_id(table_columns[id_]):
            raise StoreError(
                f"{table} needs one column that identifies a row: a number, a text or a uuid.",
                "Name it with --id. Where several columns make the key, add a generated column that joins them.",
            )
        rows.records = _with_distinct_ids(rows.records, id_)
        spool.add(origin, rows, lambda _: None)
        ((count,),) = transaction.driver.execute(sql.SQL("select count(*) {}").format(from_clause))
    spool.source_names = [source]
    columns = origin.columns
    in_roles = {*columns.text, columns.id, columns.date, columns.label, columns.vector}
    left_out = {*columns.excluded, *origin.secrets_among(columns_to_read.keys() - in_roles)}
    return origin, [name for name in columns_to_read if name not in left_out], count


def _refuse_lost_exclusion(
    table: UserTable, link: Link, given: IngestOptions, columns: list[str]
) -> None:
    """Refuses if an excluded column may have been renamed, as it would be stored under its new name."""
    excluded = listed(link.options.exclude)
    lost = [name for name in excluded if not {name, name.partition(".")[0]} & set(columns)]
    new = [name for name in columns if name not in (*link.columns, *excluded)]
    if lost and new and not given.exclude:
        raise StoreError(
            f"{table} no longer has the excluded column '{lost[0]}', and may have it as one of: {', '.join(new)}.",
            "Name what to leave out with --exclude, or give --exclude '' to store every column.",
        )


def _metadata(origin: Origin, columns: list[str]) -> str:
    """The columns that become metadata, listed for a message."""
    roles = origin.columns
    return (
        " + ".join(
            name
            for name in columns
            if name not in (*roles.text, roles.id, roles.date, roles.label, roles.vector)
        )
        or "(none)"
    )


def _connect(
    context: Context, collection: Collection, table: UserTable, origin: Origin, columns: list[str]
) -> Link:
    """Saves the link, with every column's role fixed, and installs its triggers."""
    roles = origin.columns
    options = IngestOptions(
        text=roles.text,
        id=roles.id,
        date=roles.date or "",
        label=roles.label or "",
        vector=roles.vector or "",
        exclude=[
            name
            for name in roles.excluded
            if name in column_names(list(table.types)) or "." in name
        ],
        keep=listed(origin.options.keep),
        only=origin.options.only or None,
        id_prefix=origin.id_prefix,
        date_format=origin.dates.settled_format,
        replace=origin.options.replace,
    )
    with context.database.write() as transaction:
        collections.lock_unchanged(transaction, collection)
        link_id = links.save(transaction, collection, origin.name, table, options, columns)
        linked = links.inspect(transaction, collection, link_id)
        triggers.renew(transaction, linked, enable=True, seconds=triggers.SECONDS_TO_GET_LOCK)
    if not table.is_owned:
        context.progress.message(
            f"This role does not own {table}, so rows that arrive by logical replication are found "
            "only by the worker's comparisons."
        )
    if linked.id_column not in table.indexed:
        context.progress.message(
            f"{table} has no index on {linked.id_column}, so every change reads the whole table."
        )
    return linked.link


def _load(context: Context, link: Link, result: IngestResult, *, retain: bool) -> None:
    compared = compare(context, link.id)
    if compared.problem:
        raise StoreError(compared.problem)
    result.blocked = compared.blocked
    with context.progress.task("Loading", result.read) as advance:
        Applier(context, link.id, result, retain=retain).drain(advance)
    if not retain:
        with context.database.write() as transaction:
            collection = collections.require(transaction, context.collection, lock=True)
            retention.erase(transaction, collection, timedelta())


def unfollow(context: Context, name: str) -> int:
    """Stops following the table. Returns how many changes were never applied."""
    with context.reading() as (transaction, collection):
        linked = _followed_as(name, collection, links.inspect_all(transaction, collection))
    # Remove the triggers first, so that nothing more is queued.
    with context.database.write() as transaction:
        collections.lock_unchanged(transaction, collection)
        triggers.remove(transaction, linked.link)
    try:
        never_loaded = _apply_deletions_and_edits(context, collection, linked.link)
    except StoreError as error:  # a table that cannot be read can still be unfollowed
        never_loaded = 0
        context.progress.message(
            f"{error.cause} Texts that were deleted or edited there may stay; `store delete` removes them."
        )
    with context.database.write() as transaction:
        now = collections.require(transaction, collection.name, lock=True)
        return never_loaded + end_link(transaction, now, linked.link)


def _apply_deletions_and_edits(context: Context, collection: Collection, link: Link) -> int:
    """Applies the pending changes of stored documents. Returns how many new rows it left out."""
    applier = Applier(context, link.id, IngestResult(""), retain=False)
    compared = compare(context, link.id, renew_triggers=False)
    applier.drain(only_deletions=True)
    if compared.is_paused:
        raise StoreError(str(compared.problem))
    with context.database.write() as transaction:
        collections.lock_unchanged(transaction, collection)
        left_out = Queue(transaction, collection.id, link.id).drop_loads_of_new_rows()
    applier.drain()
    return left_out


def _followed_as(
    name: str, collection: Collection, linked_tables: list[LinkedTable]
) -> LinkedTable:
    spelled = name.replace('"', "").removeprefix("public.")
    for wanted in (spelled, spelled.lower()):
        for linked in linked_tables:
            if wanted in (
                linked.link.source,
                str(linked.table),
                linked.table and linked.table.name,
            ):
                return linked
    followed = ", ".join(str(linked.table or linked.link.source) for linked in linked_tables)
    raise NotFound(
        f"'{collection.name}' does not follow {name}.",
        f"It follows: {followed}." if linked_tables else "",
    )


def end_link(transaction: Transaction, collection: Collection, link: Link) -> int:
    """Deletes the link with its queue and triggers. Returns how many changes were pending."""
    queue = Queue(transaction, collection.id, link.id)
    transaction.execute(tables.links.delete().where(tables.links.c.link_id == link.id))
    runs.record(transaction, collection, "unfollow", {"sources": [link.source]})
    # No row can come back now, and no worker would erase the retained data.
    if not links.of(transaction, collection):
        retention.erase(transaction, collection, timedelta())
    pending = queue.discard()
    triggers.remove(transaction, link)
    return pending + queue.discard()  # changes committed while waiting for the table's lock
