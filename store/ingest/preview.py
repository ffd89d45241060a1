"""The first rows of a file, with the columns that an ingest would choose."""

from contextlib import suppress
from dataclasses import replace
from os import PathLike
from pathlib import Path

from store.context import Context
from store.db import collections
from store.db import sources as stored_sources
from store.db.sources import StoredSource
from store.errors import SheetNeeded, StoreError
from store.ingest.origin import describe_origin
from store.ingest.reading import require_rows
from store.ingest.results import Preview
from store.readers.column_names import is_secret
from store.readers.options import IngestOptions
from store.readers.sources import inputs_of, open_input
from store.readers.table import Record
from store.support.spreadsheet import as_cell
from store.text.storable import storable

_ROWS_SHOWN = 6
_MAX_CELL_CHARACTERS = 300
_MAX_COLUMNS = 200


def preview(context: Context, path: str | PathLike[str], given: IngestOptions) -> Preview:
    with context.database.read() as transaction:
        collection = collections.find(transaction, context.collection)
        known = stored_sources.by_name(transaction, collection) if collection else {}
    stored = known.get(given.source or Path(path).name)
    remembered = ((stored and stored.options) or {}).get("sheet")
    if remembered and not given.sheet:
        with suppress(SheetNeeded):  # this month's workbook may have another sheet
            return _preview(context, path, replace(given, sheet=remembered), known)
    return _preview(context, path, given, known)


def _preview(
    context: Context,
    path: str | PathLike[str],
    given: IngestOptions,
    known: dict[str, StoredSource],
) -> Preview:
    with (
        inputs_of([path], given, context.progress) as inputs,
        open_input(inputs[0], given, context.progress) as table,
    ):
        first, names = inputs[0], table.columns[:_MAX_COLUMNS]
        require_rows(first.name, table, given)
        records = [record for record in table.peek(_ROWS_SHOWN) if isinstance(record, Record)]
        origin = None
        similar = [name for name, source in known.items() if source.header == table.columns]
        # Try the remembered options of the source, or of one with these columns, and then a guess. If none fits,
        # the user chooses.
        for stored in (*filter(None, map(known.get, (first.name, *similar[-1:]))), None):
            with suppress(StoreError):
                origin = origin or describe_origin(
                    first.name, first.location, table, given, stored, frozenset()
                )
        chosen = origin.columns if origin else None
        secrets = origin.secrets_among(names) if origin else filter(is_secret, names)
        return Preview(
            [storable(name)[0] for name in names],
            [
                [
                    storable(as_cell(record.values.get(name))[:_MAX_CELL_CHARACTERS])[0]
                    for name in names
                ]
                for record in records
            ],
            list(chosen.text) if chosen else [],
            chosen.id if chosen else None,
            chosen.date if chosen else None,
            [*(chosen.excluded if chosen else ()), *secrets],
            has_choice=len(inputs) == 1 and first.files is None,
            note=table.note,
            sheet=table.sheet,
            sheets=table.sheets,
            similar_sources=similar,
        )
