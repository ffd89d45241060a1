"""Runs a statement that the user wrote."""

import re
from collections.abc import Mapping, Sequence
from contextlib import closing, nullcontext
from typing import Any

from store.admin.results import SqlResult
from store.db.connection import Database
from store.db.transaction import translated_errors
from store.errors import StoreError
from store.server.url import EXACT_OUTPUT, open_connection

# The user's own schemas come first, so that a new table lands where psql would put it.
_SETTINGS = f"""
    select {EXACT_OUTPUT},
    set_config('search_path', concat_ws(', ', nullif(current_setting('search_path'), ''), 'store', (
        select extnamespace::regnamespace::text from pg_extension where extname = 'vector')), true)
"""


def run_sql(
    database: Database,
    query: str,
    parameters: Sequence[Any] | Mapping[str, Any] | None,
    *,
    write: bool,
) -> SqlResult:
    if not query.strip(" \t\r\n;"):
        raise StoreError("Give a query, such as 'select * from store.topics'.")
    if re.match(r"\s*copy\b.*\bstd(?:in|out)\b", query, re.I | re.S):
        raise StoreError(
            "COPY needs psql: `store db psql`.", "For CSV, give a SELECT and --format csv."
        )
    database.prepare()
    write = write and not database.is_read_only
    with translated_errors(), closing(open_connection(database.url())) as connection:
        connection.read_only = not write
        connection.execute(_SETTINGS)
        # A pipeline takes single statements only, so a COMMIT cannot end the read-only transaction.
        with nullcontext() if write else connection.pipeline():
            cursor = connection.execute(query.encode(), parameters)
        while cursor.nextset():
            pass
        columns = [column.name for column in cursor.description or ()]
        rows = [] if cursor.description is None else cursor.fetchall()
        result = SqlResult(columns, rows, cursor.statusmessage or "")
        connection.commit()
        return result
