"""`status`, `sql` and the `db` commands."""

import os
from pathlib import Path
from typing import Annotated
from urllib.parse import urlsplit

import typer

from store import CollectionStatus, Store
from store.support.wording import counted

from .command import Output, app, command, option, text_or_stdin
from .live import follow_command, set_aside_from_queue
from .rows import Format, print_records, print_rows
from .terminal import TerminalProgress, note, show

db = typer.Typer(
    help="Connect to, stop, upgrade, back up and restore the database.", no_args_is_help=True
)
app.add_typer(db, name="db", rich_help_panel="Database")


@command("status", "Database")
def status(store: Store, format: Output = Format.table) -> None:
    """Show the server, the collections, and what is out of date."""

    result = store.status()
    listed = [
        entry for entry in result.collections if store.collection in ("default", entry.collection)
    ]
    if format is not Format.table:
        return print_records(format, CollectionStatus, listed)
    show(
        f"Server: {result.server} (PostgreSQL {result.postgres_version}, pgvector {result.pgvector_version})"
    )
    if not listed:
        show("No documents here yet. Start with: store run FILE")
    for entry in listed:
        show(f"\n{entry.collection}", "bold")
        counts = {
            "document": entry.documents,
            "distinct vector": entry.vectors,
            "duplicate": entry.duplicates,
            "topic": entry.topics,
        }
        counts |= {
            noun: count
            for noun, count in (("label", entry.labelled), ("rejected row", entry.rejects))
            if count
        }
        show("  " + ", ".join(counted(count, noun) for noun, count in counts.items()))
        show(
            f"  Model: {entry.model}, {entry.dimensions} wide. "
            f"Search: {'indexed' if entry.is_indexed else 'exact scan'}."
        )
        for run in entry.last_runs:
            settings = "".join(
                f" --{key.replace('_', '-')} {value}"
                for key, value in entry.settings.get(run.kind, {}).items()
            )
            show(
                f"  {run.started_at:%Y-%m-%d %H:%M} UTC  {run.kind}{settings}: {run.status}"
                + (f" ({run.error})" if run.error else "")
            )
        _print_live(entry)
        if entry.out_of_date:
            show(f"  Out of date: {', '.join(entry.out_of_date)}. Run those commands.", "yellow")
    return None


def _print_live(entry: CollectionStatus) -> None:
    for followed in entry.follows:
        show(f"  Follows {followed.table}{', but is paused' if followed.is_paused else ''}.")
        if followed.problem:
            again = follow_command(entry.collection, followed.table)
            show(f"    {followed.problem}", "yellow")
            show(f"    To catch up, with any new names as --text, --id, --date or --only: {again}")
            show(f"    To keep the documents as they are: {again.replace('follow', 'unfollow', 1)}")
    backlog = entry.backlog
    if backlog.compared_at:
        show(f"  Last compared with the store at {backlog.compared_at:%Y-%m-%d %H:%M:%S} UTC.")
    if backlog.oldest_at:
        show(
            f"  {counted(backlog.pending, 'change')} queued since {backlog.oldest_at:%Y-%m-%d %H:%M:%S} UTC, "
            "for `store worker` to apply."
        )
    elif backlog.pending:
        show("  A followed table was altered, and `store worker` has to compare it.", "yellow")
    if backlog.failed:
        show(f"  {set_aside_from_queue(backlog.failed)}", "yellow")


@command("sql", "Database")
def sql(
    store: Store,
    query: Annotated[str, typer.Argument(help="One statement, or - for standard input.")],
    write: Annotated[bool, option("Allow it to change the database.", "--write")] = False,
    format: Output = Format.table,
) -> None:
    """Run a query, read-only, and print its rows."""
    from store.readers.grid import column_names

    result = store.sql(text_or_stdin(query), write=write)
    if result.columns:
        print_rows(format, column_names(result.columns), result.rows)
    else:
        note(result.status)


@command("url", group=db)
def url(store: Store) -> None:
    """Print a URL for psql or psycopg, starting the embedded server if need be."""
    print(store.url())


@command("listen", group=db)
def listen(
    store: Store,
    host: Annotated[
        str | None, option("Default: as before, or 127.0.0.1.", metavar="ADDRESS")
    ] = None,
    port: Annotated[int | None, option("Default: as before, or 5433.")] = None,
    off: Annotated[bool, option("Stop listening, and end the password.", "--off")] = False,
) -> None:
    """Let Metabase or Grafana read the views, and print the URL for them."""
    address = store.listen(host, port, off=off)
    if address is None:
        return show("The embedded server is closed to dashboards.")
    print(address)
    parts = urlsplit(address)
    note(
        f"Host {parts.hostname}, port {parts.port}, database postgres, user {parts.username}, no TLS. "
        "It can read the views in the schema store, with every document's text. `store db listen --off` ends this."
    )
    if parts.hostname not in ("127.0.0.1", "::1", "localhost"):
        note("Other machines can connect, and what they read is not encrypted.", "yellow")
    return None


@command("psql", group=db)
def psql(
    store: Store,
    arguments: Annotated[
        list[str] | None, typer.Argument(help="For psql; put -- before them.")
    ] = None,
) -> None:
    """Open psql on the database."""
    from store.server.programs import program_folder
    from store.server.url import for_client_program

    target, environment = for_client_program(store.url())
    program = str(program_folder(TerminalProgress()) / "psql")
    store.close()
    os.execve(program, [program, "--dbname", target, *(arguments or ())], environment)


@command("stop", group=db)
def stop(store: Store) -> None:
    """Stop the embedded server. The next command starts it again."""
    show("Stopped the embedded server." if store.stop() else "The embedded server was not running.")


@command("upgrade", group=db)
def upgrade(store: Store) -> None:
    """Bring the schema up to this release's."""
    store.upgrade()
    show("The schema is up to date.")


@command("backup", group=db)
def backup(store: Store, file: Path) -> None:
    """Save every collection to a new file."""
    store.backup(file)
    show(f"Saved to {file}.")


@command("restore", group=db)
def restore(store: Store, file: Path) -> None:
    """Load a backup into a database that has no collections."""
    store.restore(file)
    show(f"Restored from {file}.")
