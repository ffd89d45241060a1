"""Writes documents out: JSON Lines and Parquet to be read back, CSV for a spreadsheet."""

import io
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import IO, Any

import msgspec

from store.analyses.duplicates.find import find_duplicates
from store.context import Context
from store.db.collections import SUPPLIED, Collection
from store.db.filters import Filter
from store.db.transaction import Row, Transaction
from store.errors import StoreError, UsageError, require_choice
from store.readers.columns import EXPORTED
from store.results import ExportResult
from store.support.arrays import batches
from store.support.files import replacing
from store.support.spreadsheet import to_json, write_csv

FORMATS = ("jsonl", "json", "csv", "parquet")
_COLUMNS = {name: f"d.{name}" for name in ("id", "text", "created_at", "source", "label")} | {
    "topic_id": "t.topic_id",
    "topic": "t.label",
    "theme_id": "t.theme_id",
    "theme": "h.label",
    "keeper_id": "(select id from document_rows where (collection_id, seq) = (%(c)s, g.keeper_seq))",
    "metadata": "d.metadata::text",
    "embedding": "(select embedding::real[] from vectors where (collection_id, vector_id) = (%(c)s, d.vector_id))",
}


def export(
    context: Context,
    path: str | os.PathLike[str] | None,
    *,
    file_format: str | None,
    columns: Sequence[str],
    unique: bool,
    one_per_group: bool,
    chosen: Filter,
) -> ExportResult:
    target = None if path in (None, "-") else Path(path or "")
    file_format = file_format or (target.suffix[1:].lower() if target else "jsonl")
    require_choice("The file's extension or --format", file_format, FORMATS)
    if file_format == "parquet" and not target:
        raise UsageError("Parquet needs a file: give one with -o.")
    result = ExportResult()
    if unique or one_per_group:
        result.duplicate_settings = find_duplicates(context, None, limit=0).settings
    with context.reading() as (transaction, collection):
        selected = _select(transaction, collection, columns, flat=file_format == "csv")
        rows = _rows(transaction, collection, selected, chosen, result, one_per_group)
        with (
            replacing(target) if target else nullcontext() as partial,
            partial.open("wb") if partial else nullcontext(sys.stdout.buffer) as file,
        ):
            _WRITERS[file_format](file, list(selected), rows)
    return result


def _select(
    transaction: Transaction, collection: Collection, wanted: Sequence[str], *, flat: bool
) -> dict[str, str | None]:
    """Output names, each with its metadata key if it has one."""
    own = "from document_rows where collection_id = %(c)s"
    keys = (
        transaction.column(
            f"select distinct jsonb_object_keys(metadata) {own} order by 1", c=collection.id
        )
        if wanted or flat
        else []
    )
    built_in = list(_COLUMNS)
    if "label" in keys and not transaction.value(f"select count(label) {own}", c=collection.id):
        built_in.remove("label")  # the name then means the column that the file had
    from_metadata = {f"metadata.{key}" if key in built_in else key: key for key in keys}
    if not wanted:
        wanted = [
            name for name in EXPORTED if name in built_in and not (flat and name == "metadata")
        ]
        wanted += from_metadata if flat else ["embedding"] * (collection.model == SUPPLIED)
    for name in wanted:
        if name not in built_in and name not in from_metadata:
            raise StoreError(
                f"There is no column '{name}'. Choose from: {', '.join([*built_in, *from_metadata])}."
            )
    return {name: from_metadata.get(name) for name in wanted}


def _rows(
    transaction: Transaction,
    collection: Collection,
    selected: dict[str, str | None],
    chosen: Filter,
    result: ExportResult,
    one_per_group: bool,
) -> Iterator[Row]:
    condition, values = chosen.sql(transaction, collection)
    fields = ", ".join(
        f"{_COLUMNS[name] if key is None else f'd.metadata ->> %(field{n})s'} as column{n}"
        for n, (name, key) in enumerate(selected.items())
    )
    # The oldest of those chosen stays, so that a filter never drops a group's last member.
    same = "g.keeper_seq" if one_per_group else "g.keeper_seq, g.words_hash"
    repeats = f"""select g.seq from (
                      select g.seq, row_number() over (partition by {same} order by g.position) as place
                      from duplicate_rows g join document_rows d using (collection_id, seq) where {condition}
                  ) g where place > 1"""
    for row in transaction.stream(
        f"""select {fields}, g.difference, repeat.seq is not null as is_repeat
            from document_rows d
            left join duplicate_rows g using (collection_id, seq)
            left join ({repeats} and {bool(result.duplicate_settings)}) repeat on repeat.seq = d.seq
            left join assignment_rows a on (a.collection_id, a.vector_id) = (d.collection_id, d.vector_id)
            left join topic_rows t on (t.collection_id, t.topic_id) = (a.collection_id, a.topic_id) and not t.is_hidden
            left join theme_rows h on (h.collection_id, h.theme_id) = (t.collection_id, t.theme_id)
            where {condition} order by d.seq""",
        **values,
        **{f"field{n}": key for n, key in enumerate(selected.values())},
    ):
        if row["is_repeat"]:
            result.left_out[row["difference"] if one_per_group else "none"] += 1
        else:
            result.documents += 1
            yield {name: row[f"column{n}"] for n, name in enumerate(selected)}


def _as_json(row: Row) -> bytes:
    return to_json(
        row | {"metadata": msgspec.Raw(row["metadata"])} if "metadata" in row else row
    ).encode()


def _write_lines(file: IO[bytes], columns: list[str], rows: Iterator[Row]) -> None:
    file.writelines(_as_json(row) + b"\n" for row in rows)


def _write_array(file: IO[bytes], columns: list[str], rows: Iterator[Row]) -> None:
    file.write(b"[")
    file.writelines(b",\n" * bool(number) + _as_json(row) for number, row in enumerate(rows))
    file.write(b"]\n")


def _write_sheet(file: IO[bytes], columns: list[str], rows: Iterator[Row]) -> None:
    # Without a byte-order mark, Excel reads the file in the local code page.
    text = io.TextIOWrapper(file, "utf-8-sig", newline="")
    write_csv(text, columns, (row.values() for row in rows), newline="\r\n")
    text.detach()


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
        for batch in batches(rows, 5000):
            writer.write_table(pa.Table.from_pylist(batch, schema))


_WRITERS = {
    "jsonl": _write_lines,
    "json": _write_array,
    "csv": _write_sheet,
    "parquet": _write_parquet,
}
