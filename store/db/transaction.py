"""Runs statements and binary transfers in a transaction, and turns database errors into `StoreError`s."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import reduce
from itertools import count
from typing import Any

import numpy as np
import psycopg
from psycopg import errors
from psycopg.rows import dict_row
from sqlalchemy import (
    BigInteger,
    Column,
    ColumnElement,
    Connection,
    CursorResult,
    DateTime,
    Executable,
    MetaData,
    Select,
    SelectBase,
    Table,
    any_,
    bindparam,
    cast,
    func,
    literal_column,
    select,
    text,
    type_coerce,
)
from sqlalchemy.exc import DBAPIError
from sqlalchemy.schema import CreateTable
from sqlalchemy.types import UserDefinedType

from store.errors import NotAllowed, StoreError, Unavailable
from store.support.arrays import Array, spans

Row = dict[str, Any]
Query = Select[*tuple[Any, ...]]
Statement = str | Executable
_cursor_numbers = count()
_ARRAY_HEADER = 20  # bytes before the elements, in the binary form of an array
_POSTGRES_EPOCH = np.datetime64("2000-01-01")
_COPY_HEADER, _COPY_TRAILER = b"PGCOPY\n\xff\r\n\0" + bytes(8), b"\xff\xff"


class Transaction:
    """Runs SQLAlchemy Core statements, or fixed SQL with `%(name)s` parameters.

    Fixed SQL sees the schema `store` unqualified.
    """

    def __init__(self, connection: Connection, *, is_read_only: bool = False) -> None:
        self.connection, self._is_read_only = connection, is_read_only
        self.driver: psycopg.Connection = connection.connection.driver_connection  # type: ignore[assignment]

    def _run(self, statement: Statement, parameters: Row) -> CursorResult[Any]:
        if isinstance(statement, str):
            return self.connection.exec_driver_sql(statement, parameters)
        return self.connection.execute(statement)

    def execute(self, statement: Statement, /, **parameters: Any) -> int:
        return self._run(statement, parameters).rowcount

    def rows(self, statement: Statement, /, **parameters: Any) -> list[Row]:
        # Values are read by position. By name, two unlabelled `max()` columns would both give the
        # first one's value.
        result = self._run(statement, parameters)
        names = list(result.keys())
        return [dict(zip(names, row, strict=True)) for row in result]

    def row(self, statement: Statement, /, **parameters: Any) -> Row | None:
        return next(iter(self.rows(statement, **parameters)), None)

    def column(self, statement: Statement, /, **parameters: Any) -> list[Any]:
        return list(self._run(statement, parameters).scalars())

    def value(self, statement: Statement, /, **parameters: Any) -> Any:
        return self._run(statement, parameters).scalar()

    def _for_driver(self, statement: str | Query, parameters: Row) -> tuple[str, Row]:
        if isinstance(statement, str):
            return statement, parameters
        expanded = statement.compile(self.connection).construct_expanded_state()
        return expanded.statement, dict(expanded.parameters)

    def packed(self, statement: str | Query, /, **parameters: Any) -> bytes:
        """Fetches a single bytea in binary. For numbers in bulk, that is far faster than rows."""
        with self.driver.cursor(binary=True) as cursor:
            row = cursor.execute(*self._for_driver(statement, parameters)).fetchone()
        return (row and row[0]) or b""

    def packed_rows(self, statement: Query) -> Iterator[bytes]:
        """As `packed`, for a bytea in each of many rows, which arrive one at a time."""
        with self.driver.cursor(binary=True) as cursor:
            for (data,) in cursor.stream(*self._for_driver(statement, {})):
                yield data

    def stream(self, statement: str | Query, /, **parameters: Any) -> Iterator[Row]:
        name = f"stream_{next(_cursor_numbers)}"
        with self.driver.cursor(name, row_factory=dict_row) as cursor:
            cursor.itersize = 1000
            yield from cursor.execute(*self._for_driver(statement, parameters))

    def integers(self, query: SelectBase) -> list[Array]:
        """An array for each column of the query, in no particular row order. No value may be NULL.

        A column from `as_time` gives datetime64.
        """
        columns = list(query.subquery().c)
        is_time = [isinstance(part.type, DateTime) for part in columns]
        # An array for each column is built in half the time of a record for each row.
        sent: list[ColumnElement[Any]] = [
            func.substr(
                func.array_send(func.array_agg(part if time else cast(part, BigInteger))),
                _ARRAY_HEADER + 1,
            )
            for part, time in zip(columns, is_time, strict=True)
        ]
        packed = self.packed(select(reduce(lambda left, right: left.op("||")(right), sent)))
        elements = np.frombuffer(packed, [("size", ">i4"), ("value", ">i8")])
        assert (elements["size"] == 8).all(), "a NULL among the integers"
        arrays = elements["value"].astype(np.int64).reshape(len(columns), -1)
        return [
            _POSTGRES_EPOCH + values.view("timedelta64[us]") if time else values
            for values, time in zip(arrays, is_time, strict=True)
        ]

    def copy(self, table: Table, rows: Iterable[Sequence[Any]], names: Sequence[str] = ()) -> None:
        """Binary COPY into the named columns, or all. Vectors are given already encoded."""
        columns = [table.c[name] for name in names] or list(table.c)
        listed = ", ".join(part.name for part in columns)
        types = [part.type.compile(self.connection.dialect).lower() for part in columns]
        statement = f"copy {table.fullname} ({listed}) from stdin (format binary)"
        with self.driver.cursor() as cursor, cursor.copy(statement) as copy:
            copy.set_types(["bytea" if kind == "vector" else kind for kind in types])
            for row in rows:
                copy.write_row(row)

    def copy_arrays(self, table_name: str, *columns: Array) -> None:
        """Binary COPY into all of a table's columns, from numbers of their exact types or rows of encoded bytes."""
        fields: list[Any] = [("count", ">i2")]
        for number, values in enumerate(columns):
            fields += [
                (f"size{number}", ">i4"),
                (f"value{number}", values.dtype.newbyteorder(">"), values.shape[1:]),
            ]
        statement = f"copy {table_name} from stdin (format binary)"
        with self.driver.cursor() as cursor, cursor.copy(statement) as copy:
            copy.write(_COPY_HEADER)
            for span in spans(len(columns[0]), 10_000):
                rows = np.empty(span.stop - span.start, fields)
                rows["count"] = len(columns)
                for number, values in enumerate(columns):
                    rows[f"size{number}"], rows[f"value{number}"] = values[:1].nbytes, values[span]
                copy.write(rows.tobytes())
            copy.write(_COPY_TRAILER)

    def stage(self, table: Table, rows: Iterable[Sequence[Any]]) -> None:
        """Creates and fills a table declared with `staging_table`. It is dropped when the transaction ends."""
        self.execute(f"drop table if exists pg_temp.{table.name}")
        self.execute(CreateTable(table))
        self.copy(table, rows)

    def may_write(self) -> bool:
        """Whether the role could write to the store in another transaction."""
        return not self._is_read_only and bool(
            self.value(
                """select has_table_privilege('analyses', 'insert') and not pg_is_in_recovery()
                          and not current_setting('default_transaction_read_only')::boolean"""
            )
        )

    def set(self, setting: str, value: str) -> None:
        """Changes a setting until the transaction ends, so that nothing leaks through a connection pooler."""
        self.execute("select set_config(%(name)s, %(value)s, true)", name=setting, value=value)


def as_time(moment: ColumnElement[Any]) -> ColumnElement[Any]:
    """A timestamp for `Transaction.integers`. NULL arrives as NaT, which has the same bits as -infinity."""
    return func.coalesce(moment, literal_column("'-infinity'"), type_=DateTime).label("time")


def staging_table(name: str, *columns: Column[Any]) -> Table:
    """A temporary table with the names and types of these columns."""
    copies = (Column(part.name, part.type) for part in columns)
    return Table(name, MetaData(), *copies, prefixes=["temporary"], postgresql_on_commit="drop")


def is_among(integer: ColumnElement[int], values: Array) -> ColumnElement[bool]:
    """The condition that `integer` is one of the values."""
    # Sent as one untyped literal, which is far quicker than a list and is parsed only once.
    listed = text("(cast(:ids as bigint[]))").bindparams(
        bindparam("ids", array(values), _Untyped(), unique=True)
    )
    return integer == any_(type_coerce(listed, _Untyped()))


class _Untyped(UserDefinedType[str]):
    cache_ok = True


def array(values: Array) -> str:
    """A NumPy array of integers as a parameter for `::bigint[]`."""
    return "{" + ",".join(map(str, values.tolist())) + "}"


@contextmanager
def translated_errors() -> Iterator[None]:
    """Turns the errors of the database and its driver into `StoreError`s with advice."""
    try:
        yield
    except (DBAPIError, psycopg.Error) as caught:
        error = caught.orig if isinstance(caught, DBAPIError) else caught
        kind, cause, advice = _explain(error)
        # The server's own words may quote a value, and so a document.
        raise kind(
            cause, advice, for_log=f"The database reported {type(error).__name__}."
        ) from caught


def _explain(error: BaseException | None) -> tuple[type[StoreError], str, str]:
    """The kind of error, the cause and the advice."""
    reason = (str(error).strip() or type(error).__name__).splitlines()[0].rstrip(".")
    if isinstance(error, errors.DiskFull) or "No space left" in reason:
        return (
            Unavailable,
            "The database's disk is full.",
            "Free some space and run the same command again; what was committed is safe.",
        )
    if isinstance(error, errors.InsufficientPrivilege):
        return (
            NotAllowed,
            f"The database role lacks a right: {reason}.",
            "Ask its owner for the grant.",
        )
    if isinstance(error, errors.ReadOnlySqlTransaction):
        return (
            NotAllowed,
            "The connection is read-only, so the database refused the change.",
            "`store sql` writes only with --write, and `store serve --read-only` never does.",
        )
    if isinstance(error, psycopg.OperationalError) and (error.sqlstate or "08").startswith(
        ("08", "57P")
    ):
        return (
            Unavailable,
            f"The connection to the database was lost ({reason}).",
            "If it keeps happening, check the server's log and disk space. "
            "Run the same command again to continue.",
        )
    is_transient = isinstance(
        error, errors.LockNotAvailable | errors.DeadlockDetected | errors.QueryCanceled
    )
    return Unavailable if is_transient else StoreError, f"The database reported: {reason}.", ""
