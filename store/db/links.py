"""A link between a collection and the table that it follows, and the triggers behind it."""

import hashlib
import time
from dataclasses import asdict, dataclass
from typing import Any

from psycopg import errors, sql
from sqlalchemy import select
from sqlalchemy.dialects.postgresql import insert

from store.db import tables, user_tables
from store.db.collections import Collection
from store.db.transaction import Transaction
from store.db.user_tables import UserTable
from store.errors import Unavailable
from store.readers.grid import column_names
from store.readers.options import IngestOptions, listed

# Writers queue behind a command that waits for the table's lock, so it waits only briefly, and often.
_LOCK_WAIT = "20ms"
_PAUSE_SECONDS = 0.25
_SECONDS_TO_GET_LOCK = 60
# Reading the id is all that can fail, once its column is renamed, dropped or given another type.
# That block writes nothing, so it uses up no subtransaction id.
_BODY = """
declare
    old_id text;
    new_id text;
begin
    begin
        old_id := {prefix} || {old_key};
        new_id := {prefix} || {new_key};
    exception when others then
        new_id := null;
    end;
    if tg_op = 'TRUNCATE' or new_id is null then
        insert into store.queue (collection_id, link_id, action) values ({collection}, {link}, 'compare');
        return null;
    end if;
    if tg_op = 'DELETE' or (tg_op = 'UPDATE' and old_id <> new_id) then
        insert into store.queue (collection_id, link_id, action, id) values ({collection}, {link}, 'delete', old_id);
    end if;
    if tg_op <> 'DELETE' then
        insert into store.queue (collection_id, link_id, action, id) values ({collection}, {link}, 'put', new_id);
    end if;
    return null;
end
"""
_FUNCTION = """
    create or replace function {function}() returns trigger
    language plpgsql security definer set search_path = pg_catalog, pg_temp as {body};
    revoke execute on function {function} from public;
    comment on function {function} is 'Internal: queues the changes of a followed table.'
"""
_TRIGGERS = """
    create or replace trigger {rows} after insert or update or delete on {table}
    for each row execute function {function}();
    create or replace trigger {truncate} after truncate on {table} execute function {function}()
"""
# Otherwise rows that arrive by logical replication would not be seen.
_ALSO_ON_REPLICAS = (
    "; alter table {table} enable always trigger {rows}, enable always trigger {truncate}"
)


@dataclass(frozen=True)
class Link:
    collection_id: int
    id: int
    source: str
    # With every column's role settled, so that nothing is guessed from a few changed rows.
    options: IngestOptions
    columns: list[str]
    shape: str | None

    @property
    def prefix(self) -> str:
        return self.options.id_prefix or ""

    @property
    def function(self) -> sql.Identifier:
        return sql.Identifier("store", f"queue_changes_{self.id}")


@dataclass(frozen=True)
class LinkedTable:
    """A link, and its table as that is now."""

    link: Link
    # None if the table or its triggers are gone.
    table: UserTable | None
    has_triggers_on: bool

    @property
    def columns(self) -> dict[str, str]:
        """The link's columns that still exist: for each name as ingest spells it, the table's own."""
        own = list(self.table.types) if self.table else []
        names = zip(column_names(own), own, strict=True)
        return {name: column for name, column in names if name in self.link.columns}

    @property
    def id_column(self) -> str:
        return self.columns[str(self.link.options.id)]

    @property
    def shape(self) -> str:
        """Changes with whatever can alter rows without firing a trigger."""
        assert self.table
        types = [(column, self.table.types[column]) for column in self.columns.values()]
        return hashlib.sha256(repr((types, self.table.files)).encode()).hexdigest()

    @property
    def is_paused(self) -> bool:
        """Whether its changes have to wait, because rows cannot be read as they were."""
        options = self.link.options
        needed = {
            *listed(options.text),
            options.id,
            options.date,
            options.label,
            options.vector,
        } - {None, ""}
        return not (
            self.table
            and self.has_triggers_on
            # A name with a dot may be a field of a JSON column.
            and all({name, str(name).partition(".")[0]} & self.columns.keys() for name in needed)
            and self.table.can_be_id(self.id_column)
        )

    @property
    def problem(self) -> str | None:
        if not self.table:
            return "The table or its triggers are gone, as after a restore."
        if not self.has_triggers_on:
            return "Its triggers are disabled or incomplete."
        if missing := [name for name in self.link.columns if name not in self.columns]:
            return f"Dropped or renamed: the column {', '.join(map(repr, missing))}."
        return (
            f"The column '{self.link.options.id}' has a type that cannot be an id."
            if self.is_paused
            else None
        )


def of(transaction: Transaction, collection: Collection) -> list[Link]:
    query = (
        select(tables.links).where(collection.owns(tables.links)).order_by(tables.links.c.link_id)
    )
    return [
        Link(id=row.pop("link_id"), options=IngestOptions(**row.pop("options")), **row)
        for row in transaction.rows(query)
    ]


def inspect(transaction: Transaction, link: Link) -> LinkedTable:
    triggers = transaction.rows(
        """select tgrelid, tgparentid = 0 as is_own, tgenabled in ('O', 'A') as is_on
           from pg_trigger where tgfoid = to_regproc(%(function)s)""",
        function=link.function.as_string(),
    )
    own = [row["tgrelid"] for row in triggers if row["is_own"]]
    table = user_tables.describe(transaction, own[0]) if own else None
    return LinkedTable(link, table, len(own) == 2 and all(row["is_on"] for row in triggers))


def inspect_all(transaction: Transaction, collection: Collection) -> list[LinkedTable]:
    return [inspect(transaction, link) for link in of(transaction, collection)]


def save(
    transaction: Transaction,
    collection: Collection,
    source: str,
    options: IngestOptions,
    columns: list[str],
) -> Link:
    values: dict[str, Any] = {
        "options": {name: value for name, value in asdict(options).items() if value or value == ""},
        "columns": columns,
        "shape": None,
    }
    row = insert(tables.links).values(collection_id=collection.id, source=source, **values)
    transaction.execute(
        row.on_conflict_do_update(index_elements=["collection_id", "source"], set_=values)
    )
    return next(link for link in of(transaction, collection) if link.source == source)


def save_shape(transaction: Transaction, linked: LinkedTable) -> None:
    link = linked.link
    transaction.execute(
        tables.links.update().where(tables.links.c.link_id == link.id).values(shape=linked.shape)
    )
    if link.shape and transaction.value(
        "select pg_has_role(proowner, 'usage') from pg_proc where oid = %(name)s::regproc",
        name=link.function.as_string(),
    ):
        write_function(transaction, linked)  # the id may have another type now


def write_function(transaction: Transaction, linked: LinkedTable) -> None:
    """Writing it again also makes every session forget the type that the id had."""
    link, table = linked.link, linked.table
    assert table
    body = sql.SQL(_BODY).format(
        prefix=link.prefix,
        old_key=table.key(linked.id_column, "old"),
        new_key=table.key(linked.id_column, "new"),
        collection=link.collection_id,
        link=link.id,
    )
    transaction.driver.execute(
        sql.SQL(_FUNCTION).format(function=link.function, body=body.as_string(transaction.driver))
    )


def install_triggers(transaction: Transaction, link: Link, table: UserTable) -> None:
    """Comes last in its transaction, because writers of the table wait from here to the commit."""
    statement = sql.SQL(_TRIGGERS + _ALSO_ON_REPLICAS * table.is_owned).format(
        rows=sql.Identifier(f"store_follow_{link.id}"),
        truncate=sql.Identifier(f"store_follow_{link.id}_truncate"),
        table=table.identifier,
        function=link.function,
    )
    _when_table_is_free(transaction, statement, link)


def remove_triggers(transaction: Transaction, link: Link) -> None:
    """Unlike DROP TRIGGER, this works for a role that does not own the table."""
    _when_table_is_free(
        transaction, sql.SQL("drop function if exists {}() cascade").format(link.function), link
    )


def _when_table_is_free(transaction: Transaction, statement: sql.Composed, link: Link) -> None:
    deadline = time.monotonic() + _SECONDS_TO_GET_LOCK
    transaction.set("lock_timeout", _LOCK_WAIT)
    while True:
        try:
            with transaction.driver.transaction():
                transaction.driver.execute(statement)
            return transaction.set("lock_timeout", "0")
        except errors.LockNotAvailable:
            if time.monotonic() > deadline:
                raise Unavailable(
                    f"Another transaction has kept {link.source} in use for a minute, and its triggers can "
                    "change only in between. Nothing has changed.",
                    "Try again once that has ended.",
                ) from None
            time.sleep(_PAUSE_SECONDS)
