"""The triggers that queue the id of each changed row of a followed table."""

import time

from psycopg import errors, sql

from store.db.links import Link, LinkedTable
from store.db.transaction import Row, Transaction
from store.errors import NotAllowed, Unavailable

# While a command waits for the table's lock, the table's writers are blocked behind it. So it waits
# only briefly, and retries after a pause.
_LOCK_TIMEOUT = "20ms"
_PAUSE_SECONDS = 0.25
SECONDS_TO_GET_LOCK = 60.0
# Only reading the id can fail, after its column was renamed, dropped or given another type. The
# block that catches this writes nothing, so it uses up no subtransaction id.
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
# Everyone may execute the function, because whoever creates a partition needs that right. This is
# safe, since the function can only make a worker read rows again.
_FUNCTION = """
    create or replace function {function}() returns trigger
    language plpgsql security definer set search_path = pg_catalog, pg_temp as {body};
    grant execute on function {function} to public;
    comment on function {function} is 'Internal: queues the changes of a followed table.'
"""
_CREATE = """
    create trigger {rows} after insert or update or delete on {table}
    for each row execute function {function}();
    create trigger {truncate} after truncate on {table} execute function {function}()
"""
# This drops the triggers too. Unlike DROP TRIGGER, it does not require owning the table.
_DROP = "drop function if exists {function}() cascade"
# Without ALWAYS, the triggers would not fire for rows that arrive by logical replication.
_ENABLE = "alter table {table} enable always trigger {rows}, enable always trigger {truncate}"


def _function(link: Link) -> sql.Identifier:
    return sql.Identifier("store", f"queue_changes_{link.id}")


def _installed(transaction: Transaction, link: Link) -> list[Row]:
    """The link's triggers, including their copies on partitions."""
    return transaction.rows(
        """select tgrelid, tgname, tgparentid <> 0 as is_copy, tgenabled,
                  pg_has_role(proowner, 'usage') as is_ours
           from pg_trigger join pg_proc p on p.oid = tgfoid
           where tgfoid = to_regproc(%(function)s) order by tgname""",
        function=_function(link).as_string(),
    )


def _are_in_place(installed: list[Row], linked: LinkedTable) -> bool:
    """Whether both triggers are on the followed table, and on no other."""
    tables = [row["tgrelid"] for row in installed if not row["is_copy"]]
    return linked.table is not None and tables == [linked.table.oid] * 2


def problem(transaction: Transaction, linked: LinkedTable) -> str | None:
    """A sentence on why the triggers miss some changes, or None if they see them all."""
    installed = _installed(transaction, linked.link)
    if not _are_in_place(installed, linked):
        return "Its triggers are missing, so changes are found only by comparing."
    if any(row["tgenabled"] not in "OA" for row in installed):
        return "Its triggers are disabled, so changes are found only by comparing."
    if linked.table and linked.table.has_children:
        return "Other tables inherit from it, and their changes are found only by comparing."
    return None


def renew(transaction: Transaction, linked: LinkedTable, *, enable: bool, seconds: float) -> None:
    """Puts the triggers on the table that is followed now, and on no other.

    Without `enable`, triggers that someone has disabled stay disabled. Call it last in its
    transaction, because the table's writers may be blocked from here to the commit.
    """
    link, table = linked.link, linked.table
    assert table
    installed = _installed(transaction, link)
    if _are_in_place(installed, linked):
        names = [row["tgname"] for row in installed if not row["is_copy"]]
        states = {row["tgenabled"] for row in installed}
        # Replacing the function makes every connection drop its cached type of the id.
        steps = [_FUNCTION] if enable or installed[0]["is_ours"] else []
        needs_enabling = states != {"A"} and (enable or states <= {"O", "A"})
    else:
        # With the table's oid, the names differ from any that a running pg_restore will create.
        names = [f"store_follow_{link.id}_{table.oid}{end}" for end in ("", "_truncate")]
        steps, needs_enabling = [_DROP, _FUNCTION, _CREATE], True
    if needs_enabling and table.is_owned:
        steps.append(_ENABLE)
    body = sql.SQL(_BODY).format(
        prefix=link.prefix,
        old_key=table.key(linked.id_column, "old"),
        new_key=table.key(linked.id_column, "new"),
        collection=link.collection_id,
        link=link.id,
    )
    statement = sql.SQL(";".join(steps)).format(
        function=_function(link),
        body=body.as_string(transaction.driver),
        table=table.identifier,
        rows=sql.Identifier(names[0]),
        truncate=sql.Identifier(names[1]),
    )
    _execute_when_table_is_free(transaction, statement, link, seconds)


def remove(transaction: Transaction, link: Link) -> None:
    statement = sql.SQL(_DROP).format(function=_function(link))
    _execute_when_table_is_free(transaction, statement, link, SECONDS_TO_GET_LOCK)


def _execute_when_table_is_free(
    transaction: Transaction, statement: sql.Composed, link: Link, seconds: float
) -> None:
    """Runs the statement, retrying for up to `seconds` while the table is locked."""
    deadline = time.monotonic() + seconds
    transaction.set("lock_timeout", _LOCK_TIMEOUT)
    while True:
        try:
            with transaction.driver.transaction():
                transaction.driver.execute(statement)
            return transaction.set("lock_timeout", "0")
        except errors.InsufficientPrivilege as error:
            raise NotAllowed(
                f"This role may not change the triggers of {link.source}: {error.diag.message_primary}.",
                "It needs the right TRIGGER on the table, and has to be the role that followed it.",
            ) from error
        except errors.LockNotAvailable:
            if time.monotonic() > deadline:
                raise Unavailable(
                    f"Another transaction has kept {link.source} in use, and its triggers can "
                    "change only in between. Nothing has changed.",
                    "Try again once that has ended.",
                ) from None
            time.sleep(_PAUSE_SECONDS)
