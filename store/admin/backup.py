"""Backups by pg_dump, and restoring them into any supported server."""

import io
import os
import re
import shlex
import subprocess
from collections.abc import Iterator
from contextlib import closing, contextmanager
from itertools import takewhile
from pathlib import Path

from store.context import Context
from store.db import setup
from store.db.tables import metadata
from store.db.transaction import Transaction
from store.documents import registry
from store.errors import StoreError
from store.server.programs import program_folder
from store.server.url import for_client_program
from store.support.files import replacing

_COPY = re.compile(rb'COPY store\.(\w+) \([\w", ]+\) FROM stdin;\n')
_SEQUENCE = re.compile(rb"SELECT pg_catalog\.setval\('(store\.\w+)', (\d+), (true|false)\);\n")
_LEFT_OUT = (
    "--exclude-table=store.search_index_*",
    "--exclude-table-data=store.*sketches",
    "--exclude-table-data=store.search_layouts",
    "--exclude-table-data=store.leases",
    "--exclude-table-data=store.retained_*",  # a backup would outlast their retention period
)


def backup(context: Context, path: Path) -> None:
    if os.path.lexists(path):
        raise StoreError(
            f"{path} exists already, and a backup never overwrites.", "Choose another name."
        )
    with context.database.unchecked() as transaction:  # an older schema must be saved as it is
        if setup.stored_revision(transaction) is None:
            raise StoreError("This database holds no store yet, so there is nothing to back up.")
        followed = _followed_tables(transaction)
    target, environment = for_client_program(context.database.url())
    program = program_folder(context.progress) / "pg_dump"
    with replacing(path) as partial:
        partial.chmod(0o600)
        options = [
            "--format=custom",
            "--schema=store",
            "--no-password",
            f"--file={partial}",
            *_LEFT_OUT,
        ]
        process = subprocess.run(
            [program, *options, target],
            env=environment,
            capture_output=True,
            text=True,
            check=False,
        )
        if process.returncode:
            raise StoreError(f"The backup failed: {' '.join(process.stderr.split())}")
    for name, table in followed:
        context.progress.message(
            f"'{name}' follows {table}. The backup has its documents, but not that table or its triggers: "
            "after a restore, follow it again."
        )


def _followed_tables(transaction: Transaction) -> list[tuple[str, str]]:
    if not transaction.value("select to_regclass('store.links')"):  # an older schema
        return []
    rows = transaction.rows(
        "select name, source from links join collections using (collection_id) order by 1, 2"
    )
    return [(row["name"], row["source"]) for row in rows]


def restore(context: Context, path: Path) -> None:
    """Loads a backup into a database that has no collections.

    Only data is taken from the file. The schema comes from the migrations, which fit the server.
    """
    if not path.is_file():
        raise StoreError(f"There is no file {path}.", "Check the path.")
    revisions = setup.known_revisions()
    with _script(context, path, "--table=alembic_version") as lines:
        saved = [next(lines).strip().decode() for line in lines if _COPY.fullmatch(line)]
    if not saved:
        raise StoreError(f"{path} is not a backup of a store.", "Make one with `store db backup`.")
    if saved[0] not in revisions:
        raise StoreError(f"{path} was written by a newer release of store.", "Upgrade store first.")
    with context.database.unchecked() as transaction:
        stored = setup.stored_revision(transaction)
        if stored is not None:
            setup.require_known(stored)
            _make_room(transaction, is_other_release=stored != saved[0])
        setup.migrate(transaction, saved[0])
        transaction.execute("set constraints all deferred")
        with _script(context, path) as lines:
            _load(context, transaction, lines)
        transaction.execute("update collections set indexed_up_to = null")
        # A table with checks pending cannot be altered.
        transaction.execute("set constraints all immediate")
        setup.migrate(transaction, revisions[-1])
        transaction.execute("update collections set instance = gen_random_uuid()")
        # Detach the links: a table of the same name in this database may be a different one, or not
        # be filled yet.
        transaction.execute("update links set schema_name = null, table_name = null")
        context.database.renew_grants(transaction)
        transaction.execute(f"analyze {', '.join(metadata.tables)}")
        names = transaction.column("select name from collections")
        followed = _followed_tables(transaction)
    for name, table in followed:
        context.progress.message(
            f"'{name}' followed {table}, and is paused. Once that table is in this database, "
            f"`{shlex.join(['store', 'follow', table, '-c', name])}` catches up, and embeds only what changed."
        )
    for name in names:
        with closing(Context(context.url, name, context.progress)) as restored:
            registry.run_automatic(restored)


@contextmanager
def _script(context: Context, path: Path, *options: str) -> Iterator[Iterator[bytes]]:
    """Yields the lines of the SQL script that pg_restore makes of the backup's data."""
    program = program_folder(context.progress) / "pg_restore"
    command = [
        str(program),
        "--data-only",
        "--schema=store",
        "--file=-",
        *options,
        str(path.absolute()),
    ]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        try:
            yield iter(process.stdout or io.BytesIO())
        finally:
            # A file that was cut short also fails the COPY, with a less useful message.
            if process.poll() is None and process.stdout and process.stdout.read(1):
                process.kill()
            elif process.wait():
                reason = (
                    process.communicate()[1]
                    .decode(errors="replace")
                    .rpartition("error: ")[2]
                    .strip()
                )
                raise StoreError(
                    f"{path} is damaged or is not a backup ({reason}). Nothing was restored."
                )


def _load(context: Context, transaction: Transaction, lines: Iterator[bytes]) -> None:
    """Runs the script's COPY and setval statements for store's tables, and ignores the rest."""
    tables = transaction.column("select tablename from pg_tables where schemaname = 'store'")
    for line in lines:
        if sequence := _SEQUENCE.fullmatch(line):
            name, value, is_used = (part.decode() for part in sequence.groups())
            transaction.execute(f"select setval(to_regclass('{name}'), {value}, {is_used})")
        elif line.startswith(b"COPY "):
            rows = takewhile(b"\\.\n".__ne__, lines)
            header = _COPY.fullmatch(line)
            table = header[1].decode() if header else line.split()[1].decode()
            if header and table in tables and table != "alembic_version":
                with transaction.driver.cursor().copy(line) as copy:
                    for row in rows:
                        copy.write(row)
            elif sum(1 for _ in rows) and table != "alembic_version":
                context.progress.message(
                    f"Left out {table}, which is not store's own; pg_restore can bring it."
                )


def _make_room(transaction: Transaction, *, is_other_release: bool) -> None:
    """Fails unless the store is empty, and drops its schema if the backup is from another release.

    A backup has to be loaded into the tables of the release that wrote it.
    """
    transaction.execute("lock table collections in exclusive mode")
    if transaction.value("select count(*) from collections"):
        raise StoreError(
            "This database already holds collections, and a restore never overwrites.",
            "Restore into an empty one, with --db or another STORE_HOME.",
        )
    if is_other_release:
        setup.remove_empty_schema(transaction)
