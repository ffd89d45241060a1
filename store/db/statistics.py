"""Keeps the planner's statistics on a collection's size up to date.

To the planner, a collection that is newer than the statistics has one row. It then reads the whole
collection for each look-up, and a load takes quadratic time. Autovacuum comes too late to help.
"""

from sqlalchemy import Table

from store.db import tables
from store.db.transaction import Transaction

_IGNORED_ROWS = 300  # any plan is quick on so few rows
_ANALYZED_COLUMNS = {
    "document_rows": "collection_id, seq, id, vector_id",
    "passages": "collection_id, vector_id",
    "vectors": "collection_id, vector_id, space, input_hash",
}


def refresh(transaction: Transaction, collection_id: int, *checked: Table, growth: int = 2) -> None:
    """Analyzes each table in which the collection has over `growth` times the estimated rows."""
    for table in (table.name for table in checked):
        rows = f"select from {table} where collection_id = {collection_id}"
        estimate = transaction.value(f"explain (format json) {rows}")[0]["Plan"]["Plan Rows"]
        if transaction.value(f"select exists ({rows} offset {growth * estimate + _IGNORED_ROWS})"):
            columns = f"({_ANALYZED_COLUMNS[table]})" if table in _ANALYZED_COLUMNS else ""
            transaction.execute(f"analyze (skip_locked) {table} {columns}")


def refresh_loaded(
    transaction: Transaction, collection_id: int, *, is_loading: bool = False
) -> None:
    """Calls `refresh` for the tables that grow as documents are stored."""
    refresh(
        transaction,
        collection_id,
        tables.documents,
        tables.vectors,
        tables.passages,
        tables.assignments,
        growth=16 if is_loading else 2,  # a rough size is enough for the plans of a load
    )
