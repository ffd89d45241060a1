"""Reads every source of an ingest into the spool, each with the options that it remembers."""

import os
from collections import defaultdict
from collections.abc import Sequence, Set
from contextlib import suppress
from dataclasses import replace
from typing import Any

from store.context import Context
from store.db import sources as stored_sources
from store.db.collections import SUPPLIED, Collection
from store.db.sources import StoredSource
from store.errors import StoreError, UsageError
from store.ingest import format_1, naming
from store.ingest.origin import (
    describe_origin,
    missing_columns,
    namesakes,
    with_remembered,
)
from store.ingest.spool import Spool
from store.options import Source
from store.progress import Advance, Progress
from store.readers.options import IngestOptions, listed
from store.readers.sources import Input, inputs_of, open_input
from store.readers.table import Reject, Table


def read_sources(
    context: Context,
    target: Collection,
    sources: Sequence[Source],
    given: IngestOptions,
    spool: Spool,
) -> None:
    reader = _Reader(context, target, spool)
    with (
        context.progress.task("Reading") as advance,
        inputs_of(sources, given, context.progress) as inputs,
    ):
        # One table that cannot be read must not keep out the rest of its folder.
        unreadable: list[str] = []
        has_tables = False
        for source in inputs:
            if source.within:
                has_tables = True
                try:
                    with spool.whole_or_nothing():
                        reader.read(source, given, advance)
                except UsageError:
                    raise
                except StoreError as error:
                    # The message may quote values, so it is shown and not stored.
                    context.progress.message(str(error))
                    unreadable.append(source.file_name or source.name)
            else:
                reader.read(
                    source,
                    _for_documents(given) if has_tables else given,
                    advance,
                    unreadable,
                    may_be_empty=has_tables,
                )
                unreadable, has_tables = [], False
    with context.database.snapshot() as transaction:
        naming.settle_names(transaction, target, spool, reader.known)
    folders = tuple(f"{source.location}/" for source in inputs if source.files is not None)
    present = {source.location for source in inputs} | {
        file.location for source in inputs for file in source.files or ()
    }
    removed_sources = [
        stored.name
        for stored in reader.known.values()
        if given.prune
        and stored.location
        and stored.location.startswith(folders)
        and stored.location not in present
        and not os.path.exists(stored.location)
    ]
    spool.source_names = list(
        dict.fromkeys([*(origin.name for origin in spool.inputs), *removed_sources])
    )
    layouts = defaultdict(set)
    for origin in spool.inputs:
        layouts[origin.name].add(origin.columns.describe())
    for origin in spool.inputs:
        origin.keeps_guesses &= len(layouts[origin.name]) == 1


def _for_documents(given: IngestOptions) -> IngestOptions:
    """The options without those that name columns, which are meant for the folder's tables."""
    return replace(
        given, text=(), id=None, no_id=False, date=None, label=None, vector=None, exclude=()
    )


class _Reader:
    def __init__(self, context: Context, target: Collection, spool: Spool) -> None:
        self._context, self._target, self._spool = context, target, spool
        with context.database.read() as transaction:
            self.known = stored_sources.by_name(transaction, target)
        old = [source for source in self.known.values() if format_1.is_affected(source)]
        self._format_1 = format_1.OldSources(context, target, old) if old else None

    def read(
        self,
        source: Input,
        given: IngestOptions,
        advance: Advance,
        unreadable: Sequence[str] = (),
        *,
        may_be_empty: bool = False,
    ) -> None:
        context, target = self._context, self._target
        stored = self._stored_source(source, given)
        # `reembed` has replaced any supplied vectors.
        if stored and stored.options and target.model != SUPPLIED:
            stored = replace(stored, options=_without_vector(stored.options))
        # The remembered options may be those of a table, so keep only the general ones.
        if stored and stored.options and source.files is not None:
            stored = replace(
                stored,
                options={
                    name: stored.options.get(name) for name in ("id_prefix", "no_id", "encoding")
                },
            )
        options = with_remembered(given, (stored and stored.options) or {})
        with open_input(source, options, context.progress, context.database.url) as table:
            if table.note:
                context.progress.message(f"{source.name}: {table.note}.")
            if not may_be_empty:
                require_rows(source.file_name or source.name, table, options)
            keys: Set[str] = frozenset()
            if self._format_1:
                stored, keys = self._format_1.complete(stored, source, table, given)
            origin = describe_origin(
                source.name, source.location, table, given, stored, keys, source.file_name
            )
            if target.model == SUPPLIED and not origin.columns.vector and source.files != []:
                raise StoreError(
                    f"'{target.name}' holds your own vectors.",
                    "Name their column with --vector, or use another collection with -c.",
                )
            if origin.columns.date_candidates and given.date is None:
                context.progress.message(
                    f"{source.name} is left undated, so it has no trends. To date it, give --date with one of: "
                    f"{', '.join(origin.columns.date_candidates[:8])}."
                )
            self._spool.add(origin, table, advance)
            self._spool.set_aside_files(unreadable)

    def _stored_source(self, source: Input, given: IngestOptions) -> StoredSource | None:
        """The stored source whose options apply, if any.

        The options of a file with the same name in another folder apply only if they fit the
        columns.
        """
        if given.source or given.query:
            return self.known.get(source.name)
        if not source.location:  # Python and standard input are not one source with one layout
            stored = self.known.get(source.name)
            return stored and replace(
                stored,
                options=stored.options
                and {"never_guessed": stored.options.get("never_guessed", [])},
            )
        for stored in namesakes(self.known, source.name, source.location):
            if stored.location in (source.location, None):
                return stored
            options = with_remembered(given, stored.options or {})
            with suppress(StoreError), open_input(source, options, Progress()) as table:
                if not missing_columns(table, given, options):
                    return stored
        return None


def require_rows(name: str, table: Table, options: IngestOptions) -> None:
    first = table.peek(1)
    if not first and not (options.query and table.columns):
        raise StoreError(f"{name} has no rows.", "Check that it was exported completely.")
    if not table.columns and isinstance(first[0], Reject):
        raise StoreError(f"No row of {name} can be read: line {first[0].line} {first[0].reason}.")


def _without_vector(options: dict[str, Any]) -> dict[str, Any]:
    excluded = [*listed(options.get("exclude")), *listed(options.get("vector") or None)]
    return options | {"vector": "", "exclude": excluded}
