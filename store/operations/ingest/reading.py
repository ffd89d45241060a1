"""Reads every source of an ingest into the spool, each with the options that it remembers."""

import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain, islice
from typing import Any

from store.context import Context
from store.db import sources as stored_sources
from store.db.collections import SUPPLIED, Collection
from store.db.sources import StoredSource
from store.errors import StoreError
from store.operations.ingest import naming
from store.operations.ingest.origin import (
    describe_origin,
    missing_columns,
    namesakes,
    with_remembered,
)
from store.operations.ingest.spool import Spool
from store.progress import Progress
from store.readers.folder import location_of
from store.readers.options import IngestOptions, listed
from store.readers.sources import QUERY, Source, named, open_source
from store.readers.table import Reject, Table


def read_sources(
    context: Context,
    target: Collection,
    sources: Sequence[Source],
    given: IngestOptions,
    spool: Spool,
) -> None:
    with context.database.read() as transaction:
        known = stored_sources.by_name(transaction, target)
    with context.progress.task("Reading") as advance:
        for name, source in named(sources or [QUERY], given):
            location = _location(source)
            stored = _remembered_source(context, known, name, location, source, given)
            stored_keys: set[str] = set()
            if stored and stored.options is None:
                with context.database.read() as transaction:
                    stored_keys = stored_sources.metadata_keys(transaction, target, stored.name)
            if (
                stored and stored.options and target.model != SUPPLIED
            ):  # `reembed` has replaced them
                stored = replace(stored, options=_without_vector(stored.options))
            options = with_remembered(given, (stored and stored.options) or {})
            with open_source(source, options, context.progress, context.database.url) as table:
                if table.note:
                    context.progress.message(f"{name}: {table.note}.")
                require_rows(name, table, options)
                origin = describe_origin(name, location, table, given, stored, stored_keys)
                if target.model == SUPPLIED and not origin.columns.vector:
                    raise StoreError(
                        f"'{target.name}' holds your own vectors.",
                        "Name their column with --vector, or use another collection with -c.",
                    )
                spool.add(origin, table, advance)
    with context.database.snapshot() as transaction:
        naming.settle_names(transaction, target, spool, known)


def _location(source: Source) -> str | None:
    """None for Python objects, standard input and pipes, which are not there to be read again."""
    if not isinstance(source, str | os.PathLike) or source == "-":
        return None
    location = location_of(source)
    is_stream = os.path.exists(location) and not (
        os.path.isfile(location) or os.path.isdir(location)
    )
    return None if is_stream or location.startswith("/dev/") else location


def _remembered_source(
    context: Context,
    known: Mapping[str, StoredSource],
    name: str,
    location: str | None,
    source: Source,
    given: IngestOptions,
) -> StoredSource | None:
    """The stored source whose options apply. A file of its name elsewhere gets them only if they fit."""
    if given.source or given.query:
        return known.get(name)
    for stored in namesakes(known, name, location) if location else ():
        if stored.location in (location, None):
            return stored
        options = with_remembered(given, stored.options or {})
        with suppress(StoreError), open_source(source, options, Progress()) as table:
            if not missing_columns(table, given, options):
                return stored
    return None


def require_rows(name: str, table: Table, options: IngestOptions) -> None:
    first = list(islice(table.records, 1))
    table.records = chain(first, table.records)
    if not first and not (options.query and table.columns):
        raise StoreError(f"{name} has no rows.", "Check that it was exported completely.")
    if not table.columns and isinstance(first[0], Reject):
        raise StoreError(f"No row of {name} can be read: line {first[0].line} {first[0].reason}.")


def _without_vector(options: dict[str, Any]) -> dict[str, Any]:
    excluded = [*listed(options.get("exclude")), *listed(options.get("vector") or None)]
    return options | {"vector": "", "exclude": excluded}
