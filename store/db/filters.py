"""Chooses documents. Each filter that `options.Filters` declares has its condition here."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, date, datetime
from typing import Any, Unpack, cast

from sqlalchemy import (
    ARRAY,
    BigInteger,
    ColumnElement,
    Integer,
    Text,
    and_,
    any_,
    exists,
    literal,
    select,
    true,
)
from sqlalchemy import cast as cast_to
from sqlalchemy.dialects.postgresql import JSONB

from store.db import fields
from store.db.collections import Collection
from store.db.tables import (
    assignments,
    documents,
    duplicates,
    events,
    same,
    tag_members,
    tags,
    topics,
)
from store.db.transaction import Transaction
from store.errors import NotFound, UsageError
from store.options import Day, Filters, Names, checked
from store.readers.options import listed

WITHOUT_TOPIC = 0  # as a filter's topic
Condition = ColumnElement[bool]
_MAX_HINT_VALUES = 12


def _where(transaction: Transaction, collection: Collection, tests: Names) -> Condition:
    comparisons = fields.comparisons(transaction, collection, listed(tests))
    return and_(*(comparison.condition for comparison in comparisons))


def _topic(transaction: Transaction, collection: Collection, topic_id: int) -> Condition:
    if topic_id == WITHOUT_TOPIC:
        has_topic = exists().where(
            same(assignments, documents, "vector_id"), assignments.c.topic_id.is_not(None)
        )
        return documents.c.vector_id.is_not(None) & ~has_topic.correlate(documents)
    require_topic(transaction, collection, topic_id)
    return _in_topics(collection, [topic_id])


def _theme(transaction: Transaction, collection: Collection, theme_id: int) -> Condition:
    return _in_topics(collection, _topics_of_theme(transaction, collection, theme_id))


def _tag(transaction: Transaction, collection: Collection, name: str) -> Condition:
    return _has_tag(collection, tag_members.c.tag_id == require_tag(transaction, collection, name))


def _untagged(transaction: Transaction, collection: Collection, _: bool) -> Condition:
    return ~_has_tag(collection)


def _since(transaction: Transaction, collection: Collection, day: Day) -> Condition:
    return documents.c.created_at >= moment("--since", day)


def _until(transaction: Transaction, collection: Collection, day: Day) -> Condition:
    return documents.c.created_at < moment("--until", day)


CONDITIONS: dict[str, Callable[[Transaction, Collection, Any], Condition]] = {
    "where": _where,
    "topic": _topic,
    "theme": _theme,
    "tag": _tag,
    "untagged": _untagged,
    "since": _since,
    "until": _until,
}


def is_set(value: object) -> bool:
    """Whether a filter's value turns the filter on. A topic of 0 does."""
    return value is not False and value not in (None, "", (), [])


@dataclass(frozen=True)
class Filter:
    given: Filters = field(default_factory=Filters)
    # Only these documents.
    ids: Sequence[str] | None = None
    # Only the members of this document's duplicate group. Its keeper always passes.
    duplicates_of: str | None = None

    def __post_init__(self) -> None:
        chosen = {
            name: value for name, value in checked(Filters, self.given).items() if is_set(value)
        }
        object.__setattr__(self, "given", chosen)

    def __bool__(self) -> bool:
        return bool(self.given) or self.ids is not None or self.duplicates_of is not None

    def without(self, *names: str) -> Filter:
        remaining = {name: value for name, value in self.given.items() if name not in names}
        return replace(self, given=cast(Filters, remaining))

    def narrowed(self, **more: Unpack[Filters]) -> Filter:
        """This filter with further conditions, which replace any of the same name."""
        added = {name: value for name, value in more.items() if is_set(value)}
        return replace(self, given=cast(Filters, {**self.given, **added}))

    @property
    def across_topics(self) -> Filter:
        """This filter without its topic and theme.

        Shares are computed with it, since within one topic they would all be 1. `topic_ids` then
        chooses the rows to show.
        """
        return self.without("topic", "theme")

    def topic_ids(self, transaction: Transaction, collection: Collection) -> set[int] | None:
        """Returns the ids of the topics that pass the filter, or None if all do."""
        topic, theme = self.given.get("topic"), self.given.get("theme")
        if topic:
            require_topic(transaction, collection, topic)
        if theme is None:
            return None if topic is None else {topic}
        return {
            topic_id
            for topic_id in _topics_of_theme(transaction, collection, theme)
            if topic in (None, topic_id)
        }

    @property
    def order(self) -> list[ColumnElement[int]]:
        """The sort keys that put documents in the order of `ids`."""
        if not self.ids:
            return []
        places = cast_to(
            literal(json.dumps({id_: place for place, id_ in enumerate(self.ids)})), JSONB
        )
        return [places.op("->", return_type=Integer)(documents.c.id)]

    def condition(self, transaction: Transaction, collection: Collection) -> Condition:
        """A condition on `tables.documents`, which includes being in the collection."""
        passes = and_(
            true(),
            *(
                CONDITIONS[name](transaction, collection, value)
                for name, value in self.given.items()
            ),
        )
        if self.duplicates_of is not None:
            keeper = transaction.value(
                select(duplicates.c.keeper_seq)
                .join(documents, same(documents, duplicates, "seq"))
                .where(collection.owns(documents), documents.c.id == self.duplicates_of)
            )
            group = select(duplicates.c.seq).where(
                collection.owns(duplicates), duplicates.c.keeper_seq == keeper
            )
            passes = documents.c.seq.in_(group.correlate(None)) & (
                passes | (documents.c.seq == keeper)
            )
        if self.ids is not None:
            passes &= documents.c.id == any_(literal(list(self.ids), ARRAY(Text)))
        return collection.owns(documents) & passes

    def hints(self, transaction: Transaction, collection: Collection) -> list[str]:
        """For each `where` that no document passes, a sentence with the values that its key has."""
        hints = []
        for test in fields.comparisons(transaction, collection, listed(self.given.get("where"))):
            if not transaction.value(
                select(exists().where(collection.owns(documents), test.condition))
            ):
                values = fields.commonest_values(
                    transaction, collection, test.field, _MAX_HINT_VALUES + 1
                )
                named = [value[:40] for value in values[:_MAX_HINT_VALUES]]
                if len(values) > _MAX_HINT_VALUES:
                    named.append("…")
                hints.append(
                    f"No document has {test.field.name}{test.sign}{' or '.join(test.values)}. "
                    + (f"Its values are: {', '.join(named)}." if named else "It is always empty.")
                )
        return hints


def _in_topics(collection: Collection, topic_ids: list[int]) -> Condition:
    members = select(assignments.c.vector_id).where(
        collection.owns(assignments), assignments.c.topic_id.in_(topic_ids)
    )
    return documents.c.vector_id.in_(members.correlate(None))


def _has_tag(collection: Collection, *conditions: Condition) -> Condition:
    is_member = exists().where(
        collection.owns(tag_members),
        tag_members.c.seq == documents.c.seq,
        tag_members.c.answer.is_not(False),
        *conditions,
    )
    return is_member.correlate(documents)


def _topics_of_theme(transaction: Transaction, collection: Collection, theme_id: int) -> list[int]:
    topic_ids = transaction.column(
        select(topics.c.topic_id).where(
            collection.owns(topics),
            topics.c.theme_id == literal(theme_id, BigInteger),
            topics.c.is_live & ~topics.c.is_hidden,
        )
    )
    if not topic_ids:
        raise NotFound(
            f"There is no theme {theme_id} in '{collection.name}' now.",
            "`store topics` lists them.",
        )
    return topic_ids


def require_topic(transaction: Transaction, collection: Collection, topic_id: int) -> None:
    wanted = topics.c.topic_id == literal(topic_id, BigInteger)
    if not transaction.value(select(topics.c.is_live).where(collection.owns(topics), wanted)):
        successor = transaction.value(
            select(events.c.other_topic_id)
            .where(
                collection.owns(events),
                events.c.topic_id == literal(topic_id, BigInteger),
                events.c.event == "merged",
            )
            .order_by(events.c.run_id.desc())
            .limit(1)
        )
        merged = f" It was merged into topic {successor}." if successor else ""
        raise NotFound(
            f"There is no topic {topic_id} in '{collection.name}' now.{merged}",
            "`store topics` lists them.",
        )


def require_tag(transaction: Transaction, collection: Collection, name: str) -> int:
    """Returns the tag's id, or raises NotFound."""
    tag_id = transaction.value(
        select(tags.c.tag_id).where(collection.owns(tags), tags.c.name == name)
    )
    if tag_id is None:
        raise NotFound(
            f"There is no tag '{name}' in '{collection.name}'.",
            "`store tags` lists them, and `store tag NAME --like TEXT` makes one.",
        )
    return int(tag_id)


def moment(option: str, value: date | str) -> datetime:
    try:
        parsed = datetime.fromisoformat(str(value))
    except ValueError:
        raise UsageError(f"{option} takes a date such as 2026-03-31, not '{value}'.") from None
    return parsed if parsed.tzinfo else parsed.replace(tzinfo=UTC)
