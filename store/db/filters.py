"""Chooses documents by metadata, topic, tag and date."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime
from typing import Any

from sqlalchemy import (
    ARRAY,
    BigInteger,
    ColumnElement,
    Text,
    and_,
    any_,
    exists,
    func,
    literal,
    select,
)

from store.db import changes
from store.db.collections import Collection
from store.db.tables import assignments, documents, duplicates, same, tag_members, tags, topics
from store.db.transaction import Transaction
from store.errors import NotFound, StoreError, UsageError

WITHOUT_TOPIC = 0  # as a filter's topic
_CONDITION = re.compile(r"(.+?)(!?=)(.*)", re.S)
_OWN_COLUMNS = ("id", "source", "label", "created_at")


@dataclass(frozen=True)
class Field:
    """A metadata key, or one of a document's own columns."""

    name: str
    is_metadata: bool

    @classmethod
    def parse(cls, spelling: str) -> "Field":
        """Reads what `str` wrote. A key that a user typed goes through `resolve`."""
        if (own := spelling.removeprefix("document.")) in _OWN_COLUMNS:
            return cls(own, False)
        return cls(spelling.removeprefix("metadata."), True)

    def __str__(self) -> str:
        return self.name if self == Field.parse(self.name) else f"metadata.{self.name}"

    @property
    def aspect(self) -> str:
        """Its name in the log of changes."""
        return changes.metadata_aspect(self.name) if self.is_metadata else self.name

    @property
    def value(self) -> ColumnElement[Any]:
        """A document's value, as text."""
        if self.is_metadata:
            return documents.c.metadata.op("->>", return_type=Text)(literal(self.name, Text))
        if self.name == "created_at":
            return func.to_char(documents.c.created_at, 'YYYY-MM-DD"T"HH24:MI:SS"Z"')
        return documents.c[self.name]


def resolve(transaction: Transaction, collection: Collection, key: str) -> Field:
    """The field that a key means. A mistyped or ambiguous key is refused rather than guessed."""

    def is_used(field: Field) -> bool:
        used = field.value.is_not(None)
        if field.is_metadata:
            used = documents.c.metadata.bool_op("?")(literal(field.name, Text))
        return bool(transaction.value(select(exists().where(collection.owns(documents), used))))

    spelled, bare = Field.parse(key), Field(key, True)
    if key in _OWN_COLUMNS and is_used(bare):
        if is_used(spelled):
            raise StoreError(
                f"The key '{key}' is ambiguous: it is a column of every document and also a metadata key.",
                f"Write document.{key} or metadata.{key}.",
            )
        return bare
    if not spelled.is_metadata or is_used(spelled):
        return spelled
    if is_used(bare):  # a key that itself starts with "metadata."
        return bare
    known = transaction.column(
        """select distinct jsonb_object_keys(metadata)
           from (select metadata from document_rows where collection_id = %(c)s limit 1000) few
           order by 1 limit 40""",
        c=collection.id,
    )
    keys = ", ".join(dict.fromkeys([*known, *_OWN_COLUMNS]))
    raise StoreError(
        f"No document in '{collection.name}' has the key '{key}'.", f"Use one of: {keys}."
    )


@dataclass(frozen=True)
class Comparison:
    field: Field
    is_equal: bool
    value: str

    @property
    def condition(self) -> ColumnElement[bool]:
        stored = func.coalesce(self.field.value, "")
        return stored == self.value if self.is_equal else stored != self.value


@dataclass(frozen=True)
class Filter:
    """`where` holds "KEY=VALUE" or "KEY!=VALUE"; `since` is included and `until` is not."""

    where: str | Sequence[str] = ()
    topic: int | None = None
    since: date | str | None = None
    until: date | str | None = None
    tag: str | None = None
    # Only these documents.
    ids: Sequence[str] | None = None
    # Only the members of this document's duplicate group.
    duplicates_of: str | None = None

    @property
    def order(self) -> list[ColumnElement[int]]:
        """For sorting documents as `ids` lists them."""
        return (
            [func.array_position(literal(list(self.ids), ARRAY(Text)), documents.c.id)]
            if self.ids
            else []
        )

    def __bool__(self) -> bool:
        return bool(
            self.where
            or self.topic is not None
            or self.since
            or self.until
            or self.tag is not None
            or self.ids is not None
            or self.duplicates_of is not None
        )

    def comparisons(self, transaction: Transaction, collection: Collection) -> list[Comparison]:
        found = []
        for typed in [self.where] if isinstance(self.where, str) else self.where:
            parts = _CONDITION.fullmatch(typed)
            if not parts:
                raise UsageError(f"--where takes KEY=VALUE or KEY!=VALUE, not '{typed}'.")
            field = resolve(transaction, collection, parts[1].strip())
            found.append(Comparison(field, parts[2] == "=", parts[3]))
        return found

    def condition(self, transaction: Transaction, collection: Collection) -> ColumnElement[bool]:
        """A condition on `tables.documents`, which includes being in the collection."""
        clauses = [test.condition for test in self.comparisons(transaction, collection)]
        if self.ids is not None:
            clauses.append(documents.c.id == any_(literal(list(self.ids), ARRAY(Text))))
        if self.duplicates_of is not None:
            keeper = transaction.value(
                select(duplicates.c.keeper_seq)
                .join(documents, same(documents, duplicates, "seq"))
                .where(collection.owns(documents), documents.c.id == self.duplicates_of)
            )
            group = select(duplicates.c.seq).where(
                collection.owns(duplicates), duplicates.c.keeper_seq == keeper
            )
            clauses.append(documents.c.seq.in_(group.correlate(None)))
        if self.topic == WITHOUT_TOPIC:
            has_topic = exists().where(
                same(assignments, documents, "vector_id"), assignments.c.topic_id.is_not(None)
            )
            clauses.append(~has_topic.correlate(documents))
        elif self.topic is not None:
            require_topic(transaction, collection, self.topic)
            members = select(assignments.c.vector_id).where(
                collection.owns(assignments), assignments.c.topic_id == self.topic
            )
            clauses.append(documents.c.vector_id.in_(members.correlate(None)))
        if self.tag is not None:
            tagged = select(tag_members.c.seq).where(
                collection.owns(tag_members),
                tag_members.c.tag_id == require_tag(transaction, collection, self.tag),
                tag_members.c.answer.is_not(False),
            )
            clauses.append(documents.c.seq.in_(tagged.correlate(None)))
        if self.since:
            clauses.append(documents.c.created_at >= moment("--since", self.since))
        if self.until:
            clauses.append(documents.c.created_at < moment("--until", self.until))
        return and_(collection.owns(documents), *clauses)


def require_topic(transaction: Transaction, collection: Collection, topic_id: int) -> None:
    wanted = topics.c.topic_id == literal(topic_id, BigInteger)
    if not transaction.value(select(topics.c.is_live).where(collection.owns(topics), wanted)):
        raise NotFound(
            f"There is no topic {topic_id} in '{collection.name}' now.",
            "`store topics` lists them.",
        )


def require_tag(transaction: Transaction, collection: Collection, name: str) -> int:
    """Its id."""
    found = transaction.value(
        select(tags.c.tag_id).where(collection.owns(tags), tags.c.name == name)
    )
    if found is None:
        raise NotFound(
            f"There is no tag '{name}' in '{collection.name}'.",
            "`store tags` lists them, and `store tag NAME --like TEXT` makes one.",
        )
    return int(found)


def moment(option: str, value: date | str) -> datetime:
    try:
        parsed = datetime.fromisoformat(str(value))
    except ValueError:
        raise UsageError(f"{option} takes a date such as 2026-03-31, not '{value}'.") from None
    return parsed if parsed.tzinfo else parsed.replace(tzinfo=UTC)
