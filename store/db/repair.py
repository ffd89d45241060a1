"""Detects that pgvector was dropped, as by DROP SCHEMA public CASCADE, and recreates what depended on it."""

from store.db import setup, tables
from store.db.collections import LOST
from store.db.transaction import Transaction
from store.errors import StoreError

_VECTOR_COLUMNS = """
    select relname as table, format('alter table store.%%I add if not exists %%I %%s %%s', relname, attname,
                                    format_type(atttypid, atttypmod),
                                    case when attnotnull and relname <> 'vectors' then 'not null' end) as statement
    from pg_attribute join pg_class c on c.oid = attrelid
    where relnamespace = 'store'::regnamespace and relkind = 'r'
      and atttypid in ('vector'::regtype, 'vector[]'::regtype)
    order by attnum
"""
_FUNCTIONS_AND_VIEWS = """
    with functions as (select oid from pg_proc where pronamespace = 'store'::regnamespace),
    views as (select oid from pg_class where relnamespace = 'store'::regnamespace and relkind = 'v')
    select view, statement from (
        select 1, oid, null, pg_get_functiondef(oid) from functions
        union all
        select 2, oid, oid::regclass::text, format('create view %%s as %%s', oid::regclass, pg_get_viewdef(oid))
        from views
        union all
        select 3, objoid, null, format('comment on %%s %%s is %%L',
                                       case when objsubid > 0 then 'column' else type end, identity, description)
        from pg_description, pg_identify_object(classoid, objoid, objsubid)
        where objoid in (select oid from functions union all select oid from views) and schema = 'store'
    ) definitions (step, oid, view, statement) order by step, oid
"""


def is_whole(transaction: Transaction) -> bool:
    """Whether the column of embeddings exists. Dropping pgvector drops it too."""
    return bool(
        transaction.value(
            "select count(*) from pg_attribute where (attrelid, attname) = ('store.vectors'::regclass, 'embedding')"
        )
    )


def damage() -> StoreError:
    """The error for a database from which pgvector was dropped."""
    return StoreError(
        "The pgvector extension was dropped from this database, as by DROP SCHEMA public CASCADE, "
        "and the stored vectors went with it. The documents and corrections are safe.",
        "Run `store reembed` for each collection.",
    )


def restore_vector_objects(transaction: Transaction) -> bool:
    """Recreates the columns, functions and views that need pgvector. Returns whether any were missing.

    If so, every collection is marked as having lost its vectors.
    """
    setup.lock(transaction)
    if setup.stored_revision(transaction) != setup.known_revisions()[-1] or is_whole(transaction):
        return False
    setup.use_pgvector(transaction)
    # The migrations are the only record of the schema. So run them on a new schema, read the
    # definitions from it, and roll that back.
    with transaction.driver.transaction(force_rollback=True):
        transaction.execute("alter schema store rename to store_before_repair")
        setup.migrate(transaction, setup.known_revisions()[-1])
        columns = transaction.rows(_VECTOR_COLUMNS)
        definitions = transaction.rows(_FUNCTIONS_AND_VIEWS)
    # The rows of `vectors` stay, without embeddings, because topics are assigned to them.
    for table in {column["table"] for column in columns} - {tables.vectors.name}:
        transaction.execute(f"delete from store.{table}")
    # No model has the space 0, and no text has such a hash, so these rows are never reused for a text.
    transaction.execute("update vectors set space = 0, input_hash = int8send(vector_id)")
    transaction.execute(tables.collections.update().values(fingerprint=LOST))
    transaction.set("check_function_bodies", "off")
    views = transaction.column("select viewname from pg_views where schemaname = 'store'")
    for row in (*columns, *definitions):
        if row.get("view") not in views:
            transaction.driver.execute(row["statement"])
    return True
