"""Chooses documents by metadata, topic and date."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime
from typing import Any

from psycopg.sql import Literal

from store.db.collections import Collection
from store.db.transaction import Transaction
from store.errors import StoreError, UsageError

_CONDITION = re.compile(r"(.+?)(!?=)(.*)", re.S)
_OWN_COLUMNS = ("id", "source", "label")


@dataclass(frozen=True)
class Filter:
    """`where` holds "KEY=VALUE" or "KEY!=VALUE"; `since` is included and `until` is not."""

    where: Sequence[str] = ()
    topic: int | None = None
    since: date | str | None = None
    until: date | str | None = None

    def __bool__(self) -> bool:
        return bool(self.where or self.topic is not None or self.since or self.until)

    def sql(self, transaction: Transaction, collection: Collection) -> tuple[str, dict[str, Any]]:
        """A condition on `document_rows d`, and its parameters, the collection's `c` among them."""
        clauses = ["d.collection_id = %(c)s"]
        values: dict[str, Any] = {"c": collection.id}
        for number, condition in enumerate(
            [self.where] if isinstance(self.where, str) else self.where
        ):
            parts = _CONDITION.fullmatch(condition)
            if not parts:
                raise UsageError(f"--where takes KEY=VALUE or KEY!=VALUE, not '{condition}'.")
            field = field_sql(transaction, collection, parts[1].strip())
            operator = "=" if parts[2] == "=" else "<>"
            clauses.append(f"coalesce({field}, '') {operator} %(value{number})s")
            values[f"value{number}"] = parts[3]
        if self.topic is not None:
            require_topic(transaction, collection, self.topic)
            clauses.append(
                """d.vector_id in (select vector_id from assignment_rows
                                   where collection_id = %(c)s and topic_id = %(topic)s)"""
            )
            values["topic"] = self.topic
        for name, operator, bound in (("since", ">=", self.since), ("until", "<", self.until)):
            if bound:
                clauses.append(f"d.created_at {operator} %({name})s")
                values[name] = moment(f"--{name}", bound)
        return " and ".join(clauses), values


def field_sql(transaction: Transaction, collection: Collection, key: str) -> str:
    """SQL for a document's value of `key`. A mistyped key must not pass as one that is empty."""

    def any_document(condition: str) -> bool:
        statement = (
            f"select exists (select from document_rows where collection_id = %(c)s and {condition})"
        )
        return bool(transaction.value(statement, c=collection.id))

    if key == "label" and any_document("label is not null"):
        return "d.label"
    for name in (key, key.removeprefix("metadata.")):
        literal = Literal(name).as_string(transaction.driver).replace("%", "%%")
        if any_document(f"metadata ? {literal}"):
            return f"(d.metadata ->> {literal})"
    if (own := key.removeprefix("document.")) in _OWN_COLUMNS:
        return f"d.{own}"
    if key == "created_at":
        return """to_char(d.created_at, 'YYYY-MM-DD"T"HH24:MI:SS"Z"')"""
    known = transaction.column(
        """select distinct jsonb_object_keys(metadata)
           from (select metadata from document_rows where collection_id = %(c)s limit 1000) few
           order by 1 limit 40""",
        c=collection.id,
    )
    keys = ", ".join(dict.fromkeys([*known, *_OWN_COLUMNS]))
    raise StoreError(f"No document in '{collection.name}' has the key '{key}'. Use one of: {keys}.")


def require_topic(transaction: Transaction, collection: Collection, topic_id: int) -> None:
    if not transaction.value(
        "select is_live from topic_rows where (collection_id, topic_id) = (%(c)s, %(topic)s)",
        c=collection.id,
        topic=topic_id,
    ):
        raise StoreError(
            f"There is no topic {topic_id} in '{collection.name}' now. `store topics` lists them."
        )


def moment(option: str, value: date | str) -> datetime:
    try:
        parsed = datetime.fromisoformat(str(value))
    except ValueError:
        raise UsageError(f"{option} takes a date such as 2026-03-31, not '{value}'.") from None
    return parsed if parsed.tzinfo else parsed.replace(tzinfo=UTC)
