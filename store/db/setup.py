"""Checks a database, and brings its schema to this release's through Alembic."""

from importlib.resources import files

from psycopg import errors

from store.db.tables import metadata
from store.db.transaction import Transaction
from store.errors import StoreError

_SETUP_LOCK = 0x73746F7265  # the key of an advisory lock: "store" in ASCII
_MIN_POSTGRES = 15
_MIN_PGVECTOR = (0, 5)


def known_revisions() -> list[str]:
    """This release's revisions, oldest first. Read from the file names, as importing Alembic is slow."""
    names = (file.name for file in (files("store.migrations") / "versions").iterdir())
    return sorted(name.partition("_")[0] for name in names if name.endswith(".py"))


def stored_revision(transaction: Transaction) -> str | None:
    # A catalogue query sees a table that was committed while this transaction awaited the lock.
    if not transaction.value(
        "select count(*) from pg_tables where (schemaname, tablename) = ('store', 'alembic_version')"
    ):
        return None
    revision: str | None = transaction.value("select version_num from store.alembic_version")
    return revision


def require_known(stored: str | None) -> None:
    if stored is not None and stored not in known_revisions():
        raise StoreError(
            f"This database was written by a newer release of store (schema {stored}).",
            "Upgrade store; the database was not touched.",
        )


def prepare(transaction: Transaction, *, may_upgrade: bool) -> bool:
    """Creates the schema, or upgrades it if that is allowed. Returns whether it changed anything."""
    revisions = known_revisions()
    stored = stored_revision(transaction)
    if stored == revisions[-1]:
        return False
    require_known(stored)
    if stored is not None and not may_upgrade:
        raise StoreError(
            f"This database has an older schema ({stored}).",
            "Back it up, then run `store db upgrade`.",
        )
    migrate(transaction, revisions[-1])
    return True


def migrate(transaction: Transaction, revision: str) -> None:
    from alembic import command
    from alembic.config import Config

    lock(transaction)
    _check_server(transaction)
    use_pgvector(transaction)
    if not transaction.value("select count(*) from pg_namespace where nspname = 'store'"):
        transaction.execute("create schema store")
    config = Config(attributes={"connection": transaction.connection})
    config.set_main_option("script_location", "store.migrations:.")
    command.upgrade(config, revision)


def lock(transaction: Transaction) -> None:
    """Lets one process at a time change the schema."""
    transaction.execute("select pg_advisory_xact_lock(%(key)s)", key=_SETUP_LOCK)


def use_pgvector(transaction: Transaction) -> None:
    """Creates the extension if need be, and puts it on the transaction's search path."""
    transaction.set("search_path", f"store, {_pgvector_schema(transaction)}")


def _check_server(transaction: Transaction) -> None:
    major = transaction.driver.info.server_version // 10_000
    if major < _MIN_POSTGRES:
        raise StoreError(f"This is PostgreSQL {major}; store needs {_MIN_POSTGRES} or newer.")
    encoding = transaction.value("show server_encoding")
    if encoding != "UTF8":
        raise StoreError(
            f"This database's encoding is {encoding}, which cannot hold every language.",
            "Use one created with ENCODING 'UTF8'.",
        )


def _pgvector_schema(transaction: Transaction) -> str:
    """The schema that pgvector is in. Checks its version, and creates the extension if need be."""
    extension = transaction.row(
        "select installed_version, default_version from pg_available_extensions where name = 'vector'"
    )
    if extension is None:
        raise StoreError(
            "This server does not have the pgvector extension.",
            "Install pgvector on it, "
            "or leave out --db and STORE_DATABASE_URL to use the embedded server.",
        )
    version = extension["installed_version"] or extension["default_version"]
    if tuple(int(part) for part in version.split(".")[:2]) < _MIN_PGVECTOR:
        raise StoreError(
            f"pgvector {version} is too old; store needs {'.'.join(map(str, _MIN_PGVECTOR))} or newer.",
            "Install a newer one on the server and run `ALTER EXTENSION vector UPDATE`.",
        )
    if not extension["installed_version"]:
        try:
            if not transaction.value("select to_regnamespace('public')"):
                transaction.driver.execute("create schema public")
            transaction.driver.execute("create extension if not exists vector schema public")
        except errors.InsufficientPrivilege:
            raise StoreError(
                "This role may not create the pgvector extension.",
                "Ask an administrator to run "
                "`CREATE EXTENSION vector;` in this database, then try again.",
            ) from None
    schema: str = transaction.value(
        "select extnamespace::regnamespace::text from pg_extension where extname = 'vector'"
    )
    if not transaction.value("select has_schema_privilege(%(s)s::regnamespace, 'usage')", s=schema):
        raise StoreError(
            f"This role may not use the schema {schema}, where pgvector is.",
            f"Ask an administrator to run `GRANT USAGE ON SCHEMA {schema} TO` your role.",
        )
    return schema


def remove_empty_schema(transaction: Transaction) -> None:
    """Drops store's views, functions and tables. Fails if an object of the user's depends on one."""
    statements = transaction.column(
        """select format('drop %%s %%s', kind, string_agg(name, ', '))
           from (select 2, 'function', oid::regprocedure::text from pg_proc
                 where pronamespace = 'store'::regnamespace and obj_description(oid, 'pg_proc') is not null
                 union all
                 select 1, 'view', oid::regclass::text from pg_class
                 where relnamespace = 'store'::regnamespace and relkind = 'v'
                   and obj_description(oid, 'pg_class') is not null
                 union all
                 select 3, 'table', 'store.' || tablename from pg_tables
                 where schemaname = 'store' and tablename = any(%(tables)s)) objects (step, kind, name)
           group by step, kind order by step""",
        tables=["alembic_version", *(table.name for table in metadata.tables.values())],
    )
    try:
        for statement in (*statements, "drop type store.match"):
            transaction.driver.execute(statement)
    except errors.DependentObjectsStillExist:
        raise StoreError(
            "This database has another release's schema, and views of your own on it.",
            "Restore into a new database.",
        ) from None
