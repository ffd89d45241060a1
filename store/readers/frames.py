"""Reads Parquet files, data frames and other Python objects."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import IO, Any

from store.readers.table import Table, table_of_objects
from store.support.workers import one_ahead


def read_parquet(file: IO[bytes]) -> Table:
    from pyarrow.parquet import ParquetFile

    # In nanoseconds, Spark's INT96 times would overflow outside the years 1678 to 2261.
    parquet = ParquetFile(
        file, pre_buffer=False, buffer_size=1 << 20, coerce_int96_timestamp_unit="us"
    )
    return table_of_objects(enumerate(_arrow_rows(one_ahead(parquet.iter_batches(1000))), 1))


def read_objects(source: Any) -> Table:
    if (rows := _rows_of_frame(source)) is not None:
        return table_of_objects(enumerate(rows, 1))
    objects = [source] if isinstance(source, Mapping) else source
    return replace(table_of_objects(enumerate(objects, 1)), is_from_program=True)


def _rows_of_frame(source: Any) -> Iterable[Any] | None:
    if hasattr(source, "iter_rows"):  # Polars
        return source.iter_rows(named=True)  # type: ignore[no-any-return]
    if hasattr(source, "itertuples"):  # pandas
        frame = source.reset_index() if any(source.index.names) else source
        frame = frame.astype(object).where(frame.notna(), None)
        rows = frame.itertuples(index=False, name=None)
        return (dict(zip(frame.columns, row, strict=True)) for row in rows)
    if hasattr(source, "to_batches"):  # Arrow
        return _arrow_rows(source.to_batches(1000))
    if hasattr(source, "read_next_batch"):  # a stream of Arrow batches
        return _arrow_rows(source)
    if hasattr(source, "to_struct_array"):  # one such batch
        return _arrow_rows([source])
    return None


def _arrow_rows(chunks: Iterable[Any]) -> Iterator[dict[str, Any]]:
    import pyarrow as pa

    for chunk in chunks:
        cast = chunk.cast(pa.schema(map(_in_microseconds, chunk.schema)), safe=False)
        names = cast.column_names
        for values in zip(*map(_values, cast.columns), strict=True):
            yield dict(zip(names, values, strict=True))


def _values(column: Any) -> Any:
    """Returns an Arrow column's values.

    Vectors become rows of one NumPy array, since making a Python float of each number would dominate a load's
    time.
    """
    import pyarrow as pa

    item = getattr(column.type, "value_field", None)
    if item and pa.types.is_floating(item.type) and len(column) and not column.null_count:
        lengths, numbers = column.value_lengths().to_numpy(), column.flatten()
        if lengths[0] and (lengths == lengths[0]).all() and not numbers.null_count:
            return numbers.to_numpy().reshape(len(column), -1)
    return column.to_pylist()


def _in_microseconds(field: Any) -> Any:
    """Returns the field with nanosecond types, at any depth, changed to microseconds as in Python and PostgreSQL."""
    import pyarrow as pa

    kind = field.type
    if "[ns" not in str(kind):
        return field
    if pa.types.is_timestamp(kind):
        kind = pa.timestamp("us", kind.tz)
    elif pa.types.is_duration(kind) or pa.types.is_time64(kind):
        kind = pa.duration("us") if pa.types.is_duration(kind) else pa.time64("us")
    elif pa.types.is_struct(kind):
        kind = pa.struct(map(_in_microseconds, kind))
    elif pa.types.is_map(kind):
        kind = pa.map_(_in_microseconds(kind.key_field), _in_microseconds(kind.item_field))
    elif hasattr(kind, "value_field"):
        kind = pa.large_list(_in_microseconds(kind.value_field))
    return field.with_type(kind)
