"""What the catalogue says about a table of the user's, which a collection may follow."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from psycopg import sql

from store.db.transaction import Transaction
from store.errors import NotFound, StoreError, UsageError

_DESCRIBE = """
    select nspname as schema, relname as name, relkind as kind,
           pg_has_role(relowner, 'usage') as is_owned,
           (select json_object_agg(attname, (
                with recursive chain as (select * from pg_type where oid = atttypid
                                         union all select t.* from pg_type t join chain on t.oid = chain.typbasetype)
                select typname from chain where typbasetype = 0) order by attnum)
            from pg_attribute where attrelid = c.oid and attnum > 0 and not attisdropped) as types,
           array(select attname::text from pg_index join pg_attribute on attrelid = indrelid
                 where indrelid = c.oid and indisprimary and attnum = any(indkey[:indnkeyatts - 1])) as primary_key,
           array(select attname::text from pg_index join pg_attribute on attrelid = indrelid
                 where indrelid = c.oid and attnum = indkey[0]) as indexed,
           relkind = 'r' and exists (select from pg_inherits where inhparent = c.oid) as has_children
    from pg_class c join pg_namespace n on n.oid = relnamespace
    where c.oid = %(oid)s
"""


def _is_bigint(key: str) -> bool:
    return bool(re.fullmatch(r"-?[0-9]{1,19}", key)) and -(2**63) <= int(key) < 2**63


def _is_text(key: str) -> bool:
    return True


# For each type that an id may have: the type to look it up as, and a test of whether a text is a
# valid value. Other types, such as dates, are left out because their text depends on the
# connection's settings.
_KEY_TYPES: dict[str, tuple[str, Callable[[str], object]]] = {
    **dict.fromkeys(("int2", "int4", "int8"), ("bigint", _is_bigint)),
    "numeric": ("numeric", re.compile(r"-?[0-9]+(\.[0-9]+)?|NaN|-?Infinity").fullmatch),
    "uuid": ("uuid", re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}").fullmatch),
    **dict.fromkeys(("text", "varchar", "citext"), ("text", _is_text)),
    "bpchar": ("bpchar", _is_text),
}


@dataclass(frozen=True)
class UserTable:
    oid: int
    schema: str
    name: str
    kind: str
    is_owned: bool
    # The name of each column's type, in the table's order.
    types: dict[str, str]
    primary_key: list[str]
    # The columns that an index starts with.
    indexed: list[str]
    # Whether tables inherit from it that are not partitions.
    has_children: bool

    def __str__(self) -> str:
        return self.name if self.schema == "public" else f"{self.schema}.{self.name}"

    @property
    def identifier(self) -> sql.Identifier:
        return sql.Identifier(self.schema, self.name)

    def can_be_id(self, column: str) -> bool:
        return self.types[column] in _KEY_TYPES

    def is_number(self, column: str) -> bool:
        return _KEY_TYPES[self.types[column]][0] in ("bigint", "numeric")

    def key(self, column: str, *record: str) -> sql.Composed:
        """SQL for an id as text. It uses no cast, which could run another role's code with our rights."""
        spelled = sql.SQL("concat({})").format(sql.Identifier(*record, column))
        return sql.SQL("rtrim({})").format(spelled) if self.types[column] == "bpchar" else spelled

    def has_key(self, column: str, keys: Iterable[str]) -> sql.Composed:
        """The condition that the column has one of the keys, in a form that an index can serve.

        The empty key matches rows whose id is NULL.
        """
        kind, is_valid = _KEY_TYPES[self.types[column]]
        keys = set(keys)
        return sql.SQL("({0} = any({1}::{2}[]) or ({3} and {0} is null))").format(
            sql.Identifier(column),
            list(filter(is_valid, keys)),
            sql.SQL(kind),
            "" in keys,
        )


def describe(transaction: Transaction, oid: int) -> UserTable | None:
    row = transaction.row(_DESCRIBE, oid=oid)
    return UserTable(oid, types=row.pop("types") or {}, **row) if row else None


def count_blocks(transaction: Transaction, table: UserTable) -> int:
    """The size in disk blocks of the table, or of its largest partition."""
    ((blocks,),) = transaction.driver.execute(
        """with recursive parts (oid) as (
               select %s::oid union select inhrelid from pg_inherits join parts on inhparent = parts.oid)
           select coalesce(max(pg_relation_size(oid)), 0) / current_setting('block_size')::int from parts""",
        [table.oid],
    )
    return int(blocks)


def require(transaction: Transaction, name: str) -> UserTable:
    """Finds the named table in the role's default search path. Fails if it cannot be followed."""
    store_path = transaction.value("show search_path")
    transaction.execute("set local search_path to default")
    # A name with capitals is tried as typed too, since a shell takes the quotes off.
    oid = transaction.value(
        """select c.oid from pg_class c join pg_namespace n on n.oid = relnamespace,
           lateral (values (relname::text, pg_table_is_visible(c.oid)), (nspname || '.' || relname, true))
               spellings (spelled, is_reachable)
           where is_reachable and spelled in (%(name)s, lower(%(name)s)) and relkind in ('r', 'p', 'v', 'm', 'f')
           order by spelled = %(name)s desc limit 1""",
        name=name.replace('"', ""),
    )
    transaction.set("search_path", store_path)
    table = describe(transaction, oid) if oid else None
    if table is None:
        raise NotFound(
            f"There is no table {name} in the store's database.",
            "Write SCHEMA.TABLE if it is in another schema. If it is on your own server, keep the store there "
            "too, with --db or STORE_DATABASE_URL.",
        )
    if table.schema in ("store", "pg_catalog", "information_schema"):
        raise UsageError(f"{table} is not a table of your own.")
    if table.kind not in ("r", "p") or table.has_children:
        what = (
            "has tables that inherit from it"
            if table.kind == "r"
            else "is a view or a foreign table"
        )
        raise StoreError(
            f"{table} {what}, so triggers on it would not see every change.",
            "Follow the tables behind it, or use `store run --query ... --prune --every 15m`.",
        )
    return table
