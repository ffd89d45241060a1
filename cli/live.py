"""Commands that keep the store in step with a database and an application."""

import shlex
import signal
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Annotated, Any

import typer

from store import Check, IngestResult, Store
from store.options import EmbeddingOptions, Filters, FollowOptions
from store.support.wording import counted

from .command import Output, command, option, text_or_stdin
from .documents import SOME_ROWS_SET_ASIDE, print_ingest
from .rows import Format, print_records, print_rows
from .terminal import note, one_line, show

Interval = Annotated[
    str, typer.Option(metavar="DURATION", help="How often to refresh topics and other analyses.")
]


@contextmanager
def until_stopped() -> Iterator[None]:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    except KeyboardInterrupt:
        note("Stopped.")


@command("follow", "Live", options=FollowOptions, distributed=True)
def follow(
    store: Store,
    table: Annotated[
        str, typer.Argument(help="A table in the store's database, as NAME or SCHEMA.NAME.")
    ],
    format: Output = Format.table,
    **options: Any,
) -> None:
    """Load a table, and queue its changes from now on."""
    result = store.follow(table, **options)
    if format is Format.table:
        print_ingest(result, dry_run="dry_run" in options)
    else:
        print_records(format, IngestResult, [result])
    if "dry_run" in options:
        return
    note(
        f"Following {table}. `store worker` or `store serve` applies its changes, and finds topics."
    )
    if result.set_aside:
        raise typer.Exit(SOME_ROWS_SET_ASIDE)


def follow_command(collection: str, table: str) -> str:
    options = [] if collection == "default" else ["-c", collection]
    return shlex.join(["store", "follow", table, *options])


def set_aside_from_queue(count: int) -> str:
    return f"{counted(count, 'queued row')} set aside: store sql 'select * from store.rejects'"


@command("unfollow", "Live")
def unfollow(store: Store, table: str) -> None:
    """Remove the triggers from a table. Its documents stay."""
    unapplied = store.unfollow(table)
    show(
        f"No longer following {table}. Its documents stay"
        + (
            f", without {counted(unapplied, 'change')} that had not been applied."
            if unapplied
            else "."
        )
    )


@command("worker", "Live", distributed=True)
def worker(
    store: Store,
    context: typer.Context,
    every: Interval = "15m",
    once: Annotated[bool, option("Do what is waiting, then stop.", "--once")] = False,
    yes: Annotated[
        bool, option("Keep no vector or correction of deleted rows.", "--yes", "-y")
    ] = False,
) -> None:
    """Apply queued changes as they come, and keep the analyses current."""
    source = context.get_parameter_source("collection")
    all_collections = source is None or source.name == "DEFAULT"
    with nullcontext() if once else until_stopped():
        store.worker(every, once=once, yes=yes, all_collections=all_collections)
    if once:
        served = store.status().collections if all_collections else [store.describe()]
        if failed := sum(entry.backlog.failed for entry in served):
            note(set_aside_from_queue(failed), "yellow")
            raise typer.Exit(SOME_ROWS_SET_ASIDE)


@command("create", "Live", options=EmbeddingOptions)
def create(store: Store, **options: Any) -> None:
    """Make an empty collection, for store.add to fill from SQL."""
    is_new = store.create(**options)
    show(f"Created '{store.collection}'." if is_new else f"'{store.collection}' exists already.")


@command("check", "Live", options=Filters)
def check(
    store: Store,
    text: Annotated[str, typer.Argument(help="The text, or - to read it from standard input.")],
    k: Annotated[int, typer.Option("-k", help="At most this many duplicates.")] = 100,
    threshold: Annotated[float | None, option("Default: that of the last find-dupes.")] = None,
    format: Output = Format.table,
    **chosen: Any,
) -> None:
    """Show a new text's duplicates, likely originals, topic, tags and label."""
    result = store.check(text_or_stdin(text), k, threshold=threshold, **chosen)
    if format is not Format.table:
        return print_records(format, Check, [result])
    show(
        one_line(f"Topic: {result.topic} ({result.topic_id})" if result.topic_id else "Topic: none")
    )
    if result.tags:
        show(one_line(f"Tags: {', '.join(result.tags)}"))
    if result.label:
        show(one_line(f"Label: {result.label}"))
    show(counted(len(result.duplicates), "duplicate"))
    listed = {
        match.id: ("duplicate", match.id, match.similarity, match.text)
        for match in result.duplicates
    }
    for match in result.likely:
        listed.setdefault(match.id, ("likely", match.id, match.similarity, match.text))
    if listed:
        print_rows(format, ("kind", "id", "similarity", "text"), listed.values())
    return None
