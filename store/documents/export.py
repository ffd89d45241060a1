"""Writes documents out: JSON Lines and Parquet to be read back, CSV and xlsx for a spreadsheet."""

import codecs
import io
import os
import sys
import typing
from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext
from decimal import Decimal
from itertools import batched
from pathlib import Path
from typing import IO, Any

import msgspec
from sqlalchemy import ARRAY, REAL, ColumnElement, Text, cast, false, func, select

from store.analysis import runner
from store.context import Context
from store.db import collections, tables
from store.db.collections import SUPPLIED, Collection
from store.db.filters import Filter
from store.db.transaction import Row, Transaction, is_among
from store.documents.reembed import upgrade_rules
from store.documents.results import ExportResult
from store.duplicates.analysis import DUPLICATES
from store.duplicates.finding import find_duplicates
from store.duplicates.pairs import leaks
from store.duplicates.queries import class_label
from store.errors import StoreError, UsageError, require_choice
from store.readers.columns import EXPORTED
from store.support.files import replacing
from store.support.spreadsheet import (
    LONGEST_CELL,
    MOST_SHEET_ROWS,
    to_json,
    write_csv_file,
    write_xlsx,
)
from store.support.terminal import inert

FORMATS = ("jsonl", "json", "csv", "xlsx", "parquet")
_METADATA = msgspec.json.Decoder(float_hook=Decimal)
_DOCUMENT, _GROUP, _KEEPERS = (
    tables.documents.c,
    tables.duplicates.c,
    tables.documents.alias("keepers"),
)
_COLUMNS: dict[str, ColumnElement[Any]] = {
    **{name: _DOCUMENT[name] for name in ("id", "text", "created_at", "source", "label")},
    "topic_id": tables.topics.c.topic_id,
    "topic": tables.topics.c.label,
    "theme_id": tables.topics.c.theme_id,
    "theme": select(tables.themes.c.label)
    .where(tables.same(tables.themes, tables.topics, "theme_id"))
    .scalar_subquery(),
    "keeper_id": select(_KEEPERS.c.id)
    .where(_KEEPERS.c.collection_id == _GROUP.collection_id, _KEEPERS.c.seq == _GROUP.keeper_seq)
    .scalar_subquery(),
    "metadata": cast(_DOCUMENT.metadata, Text),
    "embedding": select(cast(tables.vectors.c.embedding, ARRAY(REAL)))
    .where(tables.same(tables.vectors, tables.documents, "vector_id"))
    .scalar_subquery(),
}


def export(
    context: Context,
    path: str | os.PathLike[str] | None,
    *,
    file_format: str | None,
    columns: Sequence[str],
    unique: bool,
    one_per_group: bool,
    against: str | None,
    threshold: float | None,
    chosen: Filter,
    mask: bool,
) -> ExportResult:
    target = None if path in (None, "-") else Path(path or "")
    file_format = file_format or (target.suffix[1:].lower() if target else "jsonl")
    require_choice("The file's extension or --format", file_format, FORMATS)
    binary = {"parquet": "Parquet", "xlsx": "xlsx"}.get(file_format)
    if binary and not target:
        raise UsageError(f"{binary} needs a file: give one with -o.")
    result = ExportResult()
    if threshold is not None and not against:
        raise UsageError(
            "--threshold goes with --against.", "Groups have that of the last `store find-dupes`."
        )
    if unique or one_per_group or against:
        upgrade_rules(context)
    if against:
        upgrade_rules(context.for_collection(against))
    if unique or one_per_group:
        result.duplicate_settings = find_duplicates(context, None, limit=0).settings
    with context.snapshot() as (transaction, collection):
        selected = _select(transaction, collection, columns, flat=file_format in ("csv", "xlsx"))
        condition = chosen.condition(transaction, collection)
        if against:
            last = runner.last_settings(transaction, collection, DUPLICATES)
            result.leak_threshold = last.threshold if threshold is None else threshold
            is_leak = is_among(
                _DOCUMENT.seq,
                leaks(context, transaction, collection, result.leak_threshold, against),
            )
            result.leaks = collections.count(
                transaction, collection, tables.documents, condition & is_leak
            )
            condition &= ~is_leak
        rows = _rows(transaction, selected, condition, chosen.order, result, one_per_group)
        if mask:
            if "embedding" in columns:
                raise UsageError(
                    "--mask cannot hide what an embedding says of its text.",
                    "Leave out that column.",
                )
            selected.pop("embedding", None)
            headings = _masked_headings(selected)
            rows = _masked(rows, selected, headings)
            selected = {headings[name]: key for name, key in selected.items()}
        if file_format == "xlsx" and (
            collections.count(transaction, collection, tables.documents, condition)
            > MOST_SHEET_ROWS
        ):
            raise StoreError(
                f"A sheet holds {MOST_SHEET_ROWS:,} rows.", "Add a filter, or write CSV."
            )
        with (
            replacing(target) if target else nullcontext() as partial,
            partial.open("wb") if partial else nullcontext(sys.stdout.buffer) as file,
        ):
            if file.isatty() and binary:
                raise UsageError(f"{binary} is not text, so it needs a file.")
            cut_cells = _WRITERS[file_format](
                typing.cast(IO[bytes], _Terminal(file)) if file.isatty() else file,
                list(selected),
                rows,
            )
    if cut_cells:
        context.progress.message(
            f"Cells that were over xlsx's limit of {LONGEST_CELL:,} characters, and were cut: {cut_cells:,}. "
            "CSV keeps them whole."
        )
    return result


def _masked_headings(selected: dict[str, str | None]) -> dict[str, str]:
    """The masked heading of each column, since a metadata key may itself be a personal detail."""
    from store.text.masking import mask

    return {
        name: name if mask(name) == name else f"{mask(name)} {number}"
        for number, name in enumerate(selected, 1)
    }


def _masked(
    rows: Iterator[Row], selected: dict[str, str | None], headings: dict[str, str]
) -> Iterator[Row]:
    from store.text.masking import mask, mask_field

    # Masked ids are numbered, so that rows whose ids were addresses can still be told apart.
    numbers: dict[str, int] = {}

    def masked(name: str, key: str | None, value: Any) -> Any:
        if key is not None:
            return mask_field(key, value)
        if not isinstance(value, str):
            return value
        if name == "metadata":
            return to_json(mask_field("", _METADATA.decode(value)))
        shown = mask(value)
        if name in ("id", "keeper_id") and shown != value:
            return f"{shown} {numbers.setdefault(value, len(numbers) + 1)}"
        return shown

    return (
        {headings[name]: masked(name, key, row[name]) for name, key in selected.items()}
        for row in rows
    )


class _Terminal(io.RawIOBase):
    """Shows control characters instead of passing them on."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._decoder = codecs.getincrementaldecoder("utf-8-sig")()

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        self._file.write(inert(self._decoder.decode(data).replace("\r\n", "\n")).encode())
        return len(data)


def _select(
    transaction: Transaction, collection: Collection, wanted: Sequence[str], *, flat: bool
) -> dict[str, str | None]:
    """Maps each output column's name to its metadata key, or to None for a built-in column."""
    from_documents = "from document_rows where collection_id = %(c)s"
    keys = (
        transaction.column(
            f"select distinct jsonb_object_keys(metadata) {from_documents} order by 1",
            c=collection.id,
        )
        if wanted or flat
        else []
    )
    built_in = list(_COLUMNS)
    if "label" in keys and not transaction.value(
        f"select count(label) {from_documents}", c=collection.id
    ):
        built_in.remove("label")  # the name then means the column that the file had
    from_metadata = {
        f"metadata.{key}" if key in built_in or key.startswith("metadata.") else key: key
        for key in keys
    }
    if not wanted:
        wanted = [
            name for name in EXPORTED if name in built_in and not (flat and name == "metadata")
        ]
        if flat:
            wanted += from_metadata
        elif collection.model == SUPPLIED:
            wanted += ["embedding"]
    for name in wanted:
        if name not in built_in and name not in from_metadata:
            raise StoreError(
                f"There is no column '{name}'.",
                f"Choose from: {', '.join([*built_in, *from_metadata])}.",
            )
    return {name: from_metadata.get(name) for name in wanted}


def _rows(
    transaction: Transaction,
    selected: dict[str, str | None],
    condition: ColumnElement[bool],
    order: Sequence[ColumnElement[int]],
    result: ExportResult,
    one_per_group: bool,
) -> Iterator[Row]:
    """Yields the rows to export, and counts in `result` those written and the duplicates left out."""
    fields = [_COLUMNS[name].label(name) for name, key in selected.items() if key is None]
    if len(fields) < len(selected):
        # The metadata is fetched as one value, because a query returns at most 1,664 columns.
        pairs = func.jsonb_each_text(_DOCUMENT.metadata).table_valued("key", "value")
        by_key = select(func.jsonb_object_agg(pairs.c.key, pairs.c.value)).correlate(
            tables.documents
        )
        fields.append(by_key.scalar_subquery().label("by_key"))
    # Duplicates are ranked among the documents that pass the filter, and the oldest of those is
    # kept. So a filter never causes a group's last member to be dropped.
    is_copy: ColumnElement[bool] = false()
    is_later: ColumnElement[bool] = false()
    has_other_label: ColumnElement[bool] = false()
    joined = tables.documents_with_topics.outerjoin(
        tables.duplicates, tables.same(tables.documents, tables.duplicates, "seq")
    )
    if result.duplicate_settings:
        label = class_label(tables.documents)
        first_label = func.first_value(label).over(
            partition_by=_GROUP.keeper_seq, order_by=_GROUP.position
        )
        ranks = (
            select(
                _GROUP.seq,
                label.is_distinct_from(first_label).label("has_other_label"),
                *(
                    func.row_number()
                    .over(partition_by=partition, order_by=_GROUP.position)
                    .label(name)
                    for name, partition in (
                        ("in_group", [_GROUP.keeper_seq]),
                        ("in_wording", [_GROUP.keeper_seq, _GROUP.words_hash]),
                    )
                ),
            )
            .join(tables.documents, tables.same(tables.documents, tables.duplicates, "seq"))
            .where(condition)
            .subquery()
        )
        joined = joined.outerjoin(ranks, ranks.c.seq == _DOCUMENT.seq)
        is_copy, is_later = ranks.c.in_wording > 1, ranks.c.in_group > 1
        has_other_label = ranks.c.has_other_label
    query = select(
        *fields,
        _GROUP.difference,
        is_copy.label("is_copy"),
        is_later.label("is_later"),
        has_other_label.label("has_other_label"),
    )
    for row in transaction.stream(
        query.select_from(joined).where(condition).order_by(*order, _DOCUMENT.seq)
    ):
        is_repeat = row["is_later"] if one_per_group else row["is_copy"]
        result.label_conflicts += bool(is_repeat and row["has_other_label"])
        if is_repeat and not (one_per_group and row["has_other_label"]):
            result.left_out["none" if row["is_copy"] else row["difference"]] += 1
        else:
            result.documents += 1
            values = row.get("by_key") or {}
            yield {
                name: row[name] if key is None else values.get(key)
                for name, key in selected.items()
            }


def _as_json(row: Row) -> bytes:
    return to_json(
        row | {"metadata": msgspec.Raw(row["metadata"])} if "metadata" in row else row
    ).encode()


def _write_lines(file: IO[bytes], columns: list[str], rows: Iterator[Row]) -> None:
    file.writelines(_as_json(row) + b"\n" for row in rows)


def _write_array(file: IO[bytes], columns: list[str], rows: Iterator[Row]) -> None:
    file.write(b"[")
    for number, row in enumerate(rows):
        separator = b",\n" if number else b""
        file.write(separator + _as_json(row))
    file.write(b"]\n")


def _write_parquet(file: IO[bytes], columns: list[str], rows: Iterator[Row]) -> None:
    import pyarrow as pa
    from pyarrow.parquet import ParquetWriter

    types: dict[str, Any] = {
        "created_at": pa.timestamp("us", "UTC"),
        "embedding": pa.list_(pa.float32()),
    }
    types |= dict.fromkeys(("topic_id", "theme_id"), pa.int32())
    schema = pa.schema([(name, types.get(name, pa.string())) for name in columns])
    with ParquetWriter(file, schema) as writer:
        for batch in batched(rows, 5000):
            writer.write_table(pa.Table.from_pylist(batch, schema))


_WRITERS: dict[str, Callable[[IO[bytes], list[str], Iterator[Row]], int | None]] = {
    "jsonl": _write_lines,
    "json": _write_array,
    "csv": lambda file, columns, rows: write_csv_file(file, columns, map(dict.values, rows)),
    "xlsx": lambda file, columns, rows: write_xlsx(file, columns, map(dict.values, rows)),
    "parquet": _write_parquet,
}
