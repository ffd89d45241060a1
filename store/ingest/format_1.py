"""Infers the options that a source was read with, if storage format 1 stored it and so recorded none."""

import re
from collections import Counter
from collections.abc import Set
from contextlib import suppress
from dataclasses import replace
from typing import Any

from store.context import Context
from store.db import sources as stored_sources
from store.db.collections import Collection
from store.db.sources import StoredSource
from store.errors import StoreError
from store.readers.columns import choose_columns
from store.readers.options import IngestOptions
from store.readers.sources import Input
from store.readers.table import Record, Table
from store.readers.values import as_text

_MADE_ID = re.compile(r"(.*)[0-9a-f]{16}-\d+")
_ROWS_COMPARED = 200
_SOURCES_COMPARED = 20  # each costs a query
_ROLE_COUNT = 4  # text, id, date and label: the columns that are not metadata


def is_affected(source: StoredSource) -> bool:
    """Whether format 1 stored the source, or it was read with the guesses that format 1 made."""
    return source.options is None or bool(source.options.get("never_guessed"))


class OldSources:
    """A collection's sources for which `is_affected` holds. Other collections need none of this."""

    def __init__(self, context: Context, target: Collection, sources: list[StoredSource]) -> None:
        self._context, self._target, self._sources = context, target, sources

    def complete(
        self, stored: StoredSource | None, source: Input, table: Table, given: IngestOptions
    ) -> tuple[StoredSource | None, set[str]]:
        """Returns the stored source with inferred options, and the columns that must stay metadata."""
        keys = self._never_guessed(stored, table)
        if stored and stored.options is None and (source.location or given.query):
            stored = self._with_inferred_options(stored, table, keys, given)
        return stored, keys

    def _never_guessed(self, stored: StoredSource | None, table: Table) -> set[str]:
        """The columns that must stay metadata, and so are never guessed to have a role.

        A new file with the columns of a format 1 source is read like that source. Otherwise the
        same row would give different documents in the two.
        """
        if stored:
            return self._metadata_keys(stored)
        for other in self._sources[:_SOURCES_COMPARED]:
            keys = self._metadata_keys(other)
            if keys and keys < set(table.columns) and len(table.columns) - len(keys) <= _ROLE_COUNT:
                return keys
        return set()

    def _with_inferred_options(
        self, stored: StoredSource, table: Table, keys: set[str], given: IngestOptions
    ) -> StoredSource:
        with self._context.database.read() as transaction:
            ids = stored_sources.first_ids(transaction, self._target, stored.name)
        options = _inferred_options(table, keys, ids)
        if given.exclude or given.text or given.vector:  # the user still gives the options
            options.pop("exclude", None)
        if left_out := [
            name
            for name in options.get("exclude", ())
            if name not in (given.label, given.date, given.id)
        ]:
            self._context.progress.message(
                f"{stored.name}: leaving out {', '.join(left_out)}, which its stored documents do not have. "
                "--exclude '' stores them."
            )
        return replace(stored, options=options, header=sorted(keys))

    def _metadata_keys(self, stored: StoredSource) -> set[str]:
        if stored.options is not None:
            return set(stored.options.get("never_guessed", ()))
        with self._context.database.read() as transaction:
            return stored_sources.metadata_keys(transaction, self._target, stored.name)


def _inferred_options(table: Table, metadata_keys: Set[str], ids: list[str]) -> dict[str, Any]:
    """Infers a source's options from its metadata keys and some of its stored `ids`.

    Only a column that is not in the metadata can have had a role.
    """
    candidates = [name for name in table.columns if name not in metadata_keys]
    if table.roles or not ids:
        return {}
    options: dict[str, Any] = {}
    if all(made := [_MADE_ID.fullmatch(id_) for id_ in ids]):
        options = {"no_id": True, "id_prefix": next(match[1] for match in made if match)}
    elif column_and_prefix := _id_column(table, candidates, ids):
        options = {"id": column_and_prefix[0], "id_prefix": column_and_prefix[1]}
    with suppress(StoreError):  # then the user named the text, and will be asked again
        columns = choose_columns("", table, IngestOptions(**options), never_guessed=metadata_keys)
        options |= {"text": columns.text, "date": columns.date}
        # What is left was a label, or was excluded on purpose, and must not be stored now.
        options["exclude"] = [
            name for name in candidates if name not in (*columns.text, columns.id, columns.date)
        ]
    return options


def _id_column(table: Table, names: list[str], ids: list[str]) -> tuple[str, str] | None:
    """The column whose values the stored ids end in, and the prefix before them."""
    records = [record for record in table.peek(_ROWS_COMPARED) if isinstance(record, Record)]
    votes = Counter(
        (name, id_.removesuffix(value))
        for name in names
        for value in {as_text(record.values.get(name)).strip() for record in records} - {""}
        for id_ in ids
        if id_.endswith(value)
    )
    return next(
        (
            choice
            for choice, count in votes.most_common(1)
            if 2 * count > min(len(records), len(ids))
        ),
        None,
    )
