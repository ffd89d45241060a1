"""Reads the rows of a query, through a server-side cursor in a read-only transaction."""

from collections.abc import Iterator
from contextlib import closing, contextmanager

import psycopg
from psycopg import sql
from psycopg.types.json import set_json_loads
from psycopg.types.string import TextLoader

from store.errors import StoreError
from store.readers.grid import column_names
from store.readers.table import Table, table_of_objects
from store.readers.values import parse_json
from store.server.url import EXACT_OUTPUT, NO_TIME_LIMIT, open_connection


@contextmanager
def read_query(url: str, query: str) -> Iterator[Table]:
    with closing(open_connection(url)) as connection:
        connection.read_only = True
        try:
            connection.execute(f"select {EXACT_OUTPUT}, {NO_TIME_LIMIT}")
            with read_rows(connection, query.strip().rstrip(";").encode()) as table:
                yield table
        except psycopg.Error as error:
            raise StoreError(
                f"The query failed: {str(error).splitlines()[0]}. --query takes one SELECT. "
                "Nothing was stored or pruned."
            ) from error


@contextmanager
def read_rows(connection: psycopg.Connection, query: bytes | sql.Composed) -> Iterator[Table]:
    """Yields a query's rows as a table. The query runs in the connection's current transaction."""
    connection.execute(
        "select set_config('timezone', 'UTC', true), set_config('intervalstyle', 'postgres', true)"
    )
    with connection.cursor("source") as cursor:
        set_json_loads(parse_json, cursor)
        # As text, because Python has no 'infinity', no 24:00 and no interval of a month.
        for kind in ("date", "timestamp", "timestamptz", "time", "timetz", "interval"):
            cursor.adapters.register_loader(kind, TextLoader)
        cursor.itersize = 1000
        cursor.execute(query)
        names = column_names([column.name for column in cursor.description or ()])
        rows = (dict(zip(names, row, strict=True)) for row in cursor)
        table = table_of_objects(enumerate(rows, 1))
        table.columns = table.columns or names
        yield table
