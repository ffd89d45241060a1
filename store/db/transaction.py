"""One transaction's statements, binary transfers, and errors in the user's terms."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import count
from typing import Any

import numpy as np
import psycopg
from psycopg import errors
from psycopg.rows import dict_row
from sqlalchemy import Connection
from sqlalchemy.exc import DBAPIError

from store.errors import StoreError
from store.support.arrays import Array

Row = dict[str, Any]
_cursor_numbers = count()


class Transaction:
    """Statements take `%(name)s` parameters and see the schema `store` unqualified."""

    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self.driver: psycopg.Connection = connection.connection.driver_connection  # type: ignore[assignment]

    def execute(self, statement: str, /, **parameters: Any) -> int:
        return self.connection.exec_driver_sql(statement, parameters).rowcount

    def rows(self, statement: str, /, **parameters: Any) -> list[Row]:
        return list(map(dict, self.connection.exec_driver_sql(statement, parameters).mappings()))

    def row(self, statement: str, /, **parameters: Any) -> Row | None:
        return next(iter(self.rows(statement, **parameters)), None)

    def column(self, statement: str, /, **parameters: Any) -> list[Any]:
        return list(self.connection.exec_driver_sql(statement, parameters).scalars())

    def value(self, statement: str, /, **parameters: Any) -> Any:
        return self.connection.exec_driver_sql(statement, parameters).scalar()

    def packed(self, statement: str, /, **parameters: Any) -> bytes:
        """A single bytea, sent in binary: far faster than rows for numbers in bulk."""
        with self.driver.cursor(binary=True) as cursor:
            row = cursor.execute(statement, parameters).fetchone()
        return (row and row[0]) or b""

    def stream(self, statement: str, /, **parameters: Any) -> Iterator[Row]:
        name = f"stream_{next(_cursor_numbers)}"
        with self.driver.cursor(name, row_factory=dict_row) as cursor:
            cursor.itersize = 1000
            yield from cursor.execute(statement, parameters)

    def integers(self, expressions: Sequence[str], rest: str, /, **parameters: Any) -> list[Array]:
        """`select expressions rest` as an array per expression, in no particular row order."""
        record = " || ".join(f"int8send(({expression})::bigint)" for expression in expressions)
        packed = self.packed(f"select string_agg({record}, '') {rest}", **parameters)
        rows = np.frombuffer(packed, ">i8").reshape(-1, len(expressions))
        return [column.astype(np.int64) for column in rows.T]

    def copy(self, table: str, columns: dict[str, str], rows: Iterable[Sequence[Any]]) -> None:
        """Binary COPY. `columns` maps names to types; `vector` values are given already encoded."""
        statement = f"copy {table} ({', '.join(columns)}) from stdin (format binary)"
        with self.driver.cursor() as cursor, cursor.copy(statement) as copy:
            copy.set_types(["bytea" if kind == "vector" else kind for kind in columns.values()])
            for row in rows:
                copy.write_row(row)

    def stage(self, table: str, columns: dict[str, str], rows: Iterable[Sequence[Any]]) -> None:
        """Fills a table that ends with the transaction."""
        definition = ", ".join(f"{name} {kind}" for name, kind in columns.items())
        self.execute(f"drop table if exists pg_temp.{table}")
        self.execute(f"create temporary table {table} ({definition}) on commit drop")
        self.copy(table, columns, rows)

    def set(self, setting: str, value: str) -> None:
        """Until the transaction ends, so that nothing leaks through a connection pooler."""
        self.execute("select set_config(%(name)s, %(value)s, true)", name=setting, value=value)


def array(values: Array) -> str:
    """A NumPy array of integers as a parameter for `::bigint[]`."""
    return "{" + ",".join(map(str, values.tolist())) + "}"


@contextmanager
def translated_errors() -> Iterator[None]:
    try:
        yield
    except (DBAPIError, psycopg.Error) as caught:
        error = caught.orig if isinstance(caught, DBAPIError) else caught
        raise StoreError(_explain(error)) from caught


def _explain(error: BaseException | None) -> str:
    reason = (str(error).strip() or type(error).__name__).splitlines()[0].rstrip(".")
    if isinstance(error, errors.DiskFull) or "No space left" in reason:
        return (
            "The database's disk is full. Free some space and run the same command again; "
            "what was committed is safe."
        )
    if isinstance(error, errors.InsufficientPrivilege):
        return f"The database role lacks a right: {reason}. Ask its owner for the grant."
    if isinstance(error, errors.ReadOnlySqlTransaction):
        return f"The connection is read-only: {reason}. `store sql` writes only with --write."
    if isinstance(error, psycopg.OperationalError) and (error.sqlstate or "08")[:3] in (
        "08",
        "57P",
    ):
        return (
            f"The connection to the database was lost ({reason}). If it keeps happening, check "
            "the server's log and disk space. Run the same command again to continue."
        )
    return f"The database reported: {reason}."
