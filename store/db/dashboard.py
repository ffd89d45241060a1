"""The role of the embedded server that dashboards connect as. It can read the documented views, and no more."""

from psycopg import sql

from store.db.transaction import Transaction
from store.server.listener import ROLE

_FUNCTION_OWNER = "store_reader"
_CREATE = f"""
    create role {ROLE} connection limit 30;
    alter role {ROLE} set default_transaction_read_only = on;
    alter role {ROLE} set statement_timeout = '5min';
    alter role {ROLE} set idle_in_transaction_session_timeout = '5min';
    alter role {ROLE} set temp_file_limit = '5GB';
    alter role {ROLE} set search_path = store, public;
    create role {_FUNCTION_OWNER};
    alter default privileges in schema store grant select on tables to {_FUNCTION_OWNER};
    revoke temporary on database postgres from public;
    revoke execute on function lo_creat, lo_create, lo_from_bytea from public;
"""
# The documented functions read tables, so they run as a role that can do that and cannot log in.
_GRANTS = f"""
    select 'grant usage on schema store to {ROLE}, {_FUNCTION_OWNER}'
    union all
    select 'grant select on all tables in schema store to {_FUNCTION_OWNER}'
    union all
    select 'grant select on ' || oid::regclass || ' to {ROLE}' from pg_class c
    where relnamespace = 'store'::regnamespace and relkind = 'v' and relname = any(%(views)s)
    union all
    select 'alter function ' || oid::regprocedure || change
    from pg_proc, unnest(array[' owner to {_FUNCTION_OWNER}', ' security definer']) change
    where pronamespace = 'store'::regnamespace and proname = any(%(functions)s)
"""
# Listed by name, so that a view which a user put into the schema stays private.
VIEWS = """alerts backlog document_tags document_topics documents duplicate_decisions duplicates likely_duplicates
outliers predictions rejects runs tag_trends tags topic_events topic_examples topic_trends topics
unique_documents""".split()
FUNCTIONS = "breakdown differences duplicates_of measure nearest neighbours search tag_measure trending".split()


def _exists(transaction: Transaction) -> bool:
    return bool(transaction.value(f"select to_regrole('{_FUNCTION_OWNER}') is not null"))


def grant(transaction: Transaction) -> None:
    """Also needed after a migration, which may add views or replace functions."""
    if not _exists(transaction):
        transaction.driver.execute(_CREATE)
    for statement in transaction.column(_GRANTS, views=VIEWS, functions=FUNCTIONS):
        transaction.execute(statement)


def allow_login(transaction: Transaction, password: str) -> None:
    grant(transaction)
    transaction.driver.execute(
        sql.SQL("alter role {} login password {}").format(sql.Identifier(ROLE), password)
    )


def refuse_login(transaction: Transaction) -> None:
    if _exists(transaction):
        transaction.execute(f"alter role {ROLE} nologin password null")
