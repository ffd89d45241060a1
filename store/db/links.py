"""A link between a collection and the table that it follows."""

from dataclasses import asdict, dataclass, replace
from typing import Any

from sqlalchemy import func, select
from sqlalchemy.dialects.postgresql import insert

from store.db import tables, user_tables
from store.db.collections import Collection
from store.db.transaction import Transaction
from store.db.user_tables import UserTable
from store.errors import NotFound
from store.readers.grid import column_names
from store.readers.options import IngestOptions, listed

_ROW = tables.links.c


@dataclass(frozen=True)
class Link:
    collection_id: int
    id: int
    source: str
    # Every column's role is fixed in these, so that nothing is guessed from a few changed rows.
    options: IngestOptions
    columns: list[str]
    # The table's shape at the last comparison, and any problem that the comparison could not
    # repair.
    shape: str | None
    problem: str | None
    is_paused: bool

    @property
    def prefix(self) -> str:
        return self.options.id_prefix or ""


@dataclass(frozen=True)
class LinkedTable:
    """A link, with the current state of its table."""

    link: Link
    # None if the table is gone.
    table: UserTable | None
    # Changes with any DDL that could alter rows without firing a trigger.
    shape: str

    @property
    def columns(self) -> dict[str, str]:
        """The link's columns that still exist: from the name that ingest uses to the name in the table."""
        table_columns = list(self.table.types) if self.table else []
        names = zip(column_names(table_columns), table_columns, strict=True)
        return {name: column for name, column in names if name in self.link.columns}

    @property
    def id_column(self) -> str:
        return self.columns[str(self.link.options.id)]

    @property
    def without_condition(self) -> LinkedTable:
        """A copy without the --only condition, so that deleted rows are still found when that fails."""
        return replace(self, link=replace(self.link, options=replace(self.link.options, only=None)))

    @property
    def has_ids(self) -> bool:
        """Whether the rows' ids can still be read, which is all that applying a deletion needs."""
        return bool(
            self.table
            and self.link.options.id in self.columns
            and self.table.can_be_id(self.id_column)
        )

    @property
    def is_paused(self) -> bool:
        """Whether new and edited rows cannot be applied, because a column that they need is unusable."""
        options = self.link.options
        needed = {*listed(options.text), options.date, options.label, options.vector} - {None, ""}
        # A name with a dot may be a field of a JSON column.
        return not self.has_ids or not all(
            {name, str(name).partition(".")[0]} & self.columns.keys() for name in needed
        )

    @property
    def lost(self) -> str | None:
        """A sentence on what is missing (the table, a column or a usable id), or None if nothing is."""
        if not self.table:
            return "The table is gone, or has not been followed since a restore."
        if missing := [name for name in self.link.columns if name not in self.columns]:
            return f"Dropped or renamed: the column {', '.join(map(repr, missing))}."
        if not self.has_ids:
            return f"The column '{self.link.options.id}' has a type that cannot be an id."
        return None


def of(transaction: Transaction, collection: Collection) -> list[Link]:
    """The collection's links, oldest first."""
    query = select(
        _ROW.link_id.label("id"),
        *_ROW["collection_id", "source", "options", "columns", "shape", "problem", "is_paused"],
    ).where(collection.owns(tables.links))
    return [
        Link(options=IngestOptions(**row.pop("options")), **row)
        for row in transaction.rows(query.order_by(_ROW.link_id))
    ]


def inspect(transaction: Transaction, collection: Collection, link_id: int) -> LinkedTable:
    for link in of(transaction, collection):
        if link.id == link_id:
            return _inspect(transaction, link)
    raise NotFound("The table is no longer followed.")


def inspect_all(transaction: Transaction, collection: Collection) -> list[LinkedTable]:
    return [_inspect(transaction, link) for link in of(transaction, collection)]


def _inspect(transaction: Transaction, link: Link) -> LinkedTable:
    row = transaction.row(
        """select oid, table_shape(oid) as shape
           from links, followed_table(link_id, schema_name, table_name) oid where link_id = %(link)s""",
        link=link.id,
    )
    if row is None:
        raise NotFound("The table is no longer followed.")
    table = user_tables.describe(transaction, row["oid"]) if row["oid"] else None
    return LinkedTable(link, table, row["shape"])


def save(
    transaction: Transaction,
    collection: Collection,
    source: str,
    table: UserTable,
    options: IngestOptions,
    columns: list[str],
) -> int:
    """Inserts or updates the link of this source, and returns its id."""
    values: dict[str, Any] = {
        "options": {name: value for name, value in asdict(options).items() if value or value == ""},
        "columns": columns,
        "schema_name": table.schema,
        "table_name": table.name,
        "shape": None,
    }
    row = insert(tables.links).values(collection_id=collection.id, source=source, **values)
    saved = row.on_conflict_do_update(index_elements=["collection_id", "source"], set_=values)
    return int(transaction.value(saved.returning(_ROW.link_id)))


def record_comparison(
    transaction: Transaction, linked: LinkedTable, problem: str | None, *, is_paused: bool
) -> None:
    values = {"shape": linked.shape, "problem": problem, "is_paused": is_paused}
    transaction.execute(
        tables.links.update()
        .where(_ROW.link_id == linked.link.id)
        .values(values if is_paused else values | {"compared_at": func.now()})
    )
