"""Works out how a source of format 1 was read, which that format did not record."""

import re
from collections import Counter
from collections.abc import Set
from contextlib import suppress
from typing import Any

from store.errors import StoreError
from store.readers.columns import choose_columns
from store.readers.options import IngestOptions
from store.readers.table import Record, Table
from store.readers.values import as_text

_MADE_ID = re.compile(r"(.*)[0-9a-f]{16}-\d+")
_ROWS_COMPARED = 200


def inferred_options(table: Table, metadata_keys: Set[str], ids: list[str]) -> dict[str, Any]:
    """Only the columns that are not in the metadata had a role. `ids` are some of the stored ones."""
    used = [name for name in table.columns if name not in metadata_keys]
    if table.roles or not ids:
        return {}
    options: dict[str, Any] = {}
    if all(made := [_MADE_ID.fullmatch(id_) for id_ in ids]):
        options = {"no_id": True, "id_prefix": next(match[1] for match in made if match)}
    elif found := _id_column(table, used, ids):
        options = {"id": found[0], "id_prefix": found[1]}
    with suppress(StoreError):  # then the user named the text, and will be asked again
        columns = choose_columns("", table, IngestOptions(**options), never_guessed=metadata_keys)
        options |= {"text": columns.text, "date": columns.date}
        # What is left was a label, or was excluded on purpose, and must not be stored now.
        options["exclude"] = [
            name for name in used if name not in (*columns.text, columns.id, columns.date)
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
