"""The log of what each write changed. It alone decides which results are out of date."""

from collections.abc import Iterable, Set
from dataclasses import dataclass, field

import numpy as np
from sqlalchemy import and_, exists, false, func, or_, select

from store.db import collections
from store.db.collections import Collection
from store.db.tables import changes as log
from store.db.transaction import Transaction, array
from store.support.arrays import Array

# An aspect is a kind of change. The ids logged with these aspects are documents' `seq`s:
ADDED = "added"
DELETED = "deleted"
TEXT = "text"
VECTOR = "vector"
DATE = "created_at"
LABEL = "label"
SOURCE = "source"
DECIDED = "decided"  # someone marked a pair that the document is in
ORPHANED = "orphaned"  # the keeper of its duplicate group changed or was deleted
# The ids are those of tags whose description or answers changed:
TAUGHT = "taught"
# The ids are those of vectors that no document uses any more:
UNUSED_VECTOR = "unused vector"
# These have no ids. Nor has an analysis's `kind`, which is logged when its result is published.
MODEL = "model"
REEMBEDDED = "reembedded"  # vectors changed, but the documents' texts did not
UNNAMED = "unnamed"  # topics have to be named again
CORRECTED = "corrected"  # someone merged, hid or showed a topic

CONTENT = frozenset({ADDED, DELETED, TEXT, VECTOR})


def metadata_aspect(key: str) -> str:
    return f"metadata.{key}"


@dataclass
class Changes:
    """The ids that changed, by aspect."""

    ids: dict[str, list[Array]] = field(default_factory=dict)
    # The old and the new vector id of each document whose vector changed. Not logged, so it is
    # known only during the write.
    vector_moves: list[tuple[int | None, int | None]] = field(default_factory=list)
    # The search terms of the texts that were deleted or replaced. Also known only during the write.
    removed_terms: set[str] = field(default_factory=set)

    def add(self, aspect: str, ids: Iterable[int] = ()) -> None:
        self.ids.setdefault(aspect, []).append(np.fromiter(ids, np.int64))

    def has(self, *aspects: str) -> bool:
        return not self.ids.keys().isdisjoint(aspects)

    def of(self, *aspects: str) -> Array:
        """The distinct ids that changed in any of these ways."""
        parts = [part for aspect in aspects for part in self.ids.get(aspect, ())]
        return np.unique(np.concatenate([np.empty(0, np.int64), *parts]))

    def of_earlier(self, *aspects: str) -> Array:
        """As `of`, without the new documents. One that was deleted and has come back is not new."""
        new = np.setdiff1d(self.of(ADDED), self.of(DELETED), assume_unique=True)
        return np.setdiff1d(self.of(*aspects), new, assume_unique=True)


def record(transaction: Transaction, collection: Collection, changed: Changes) -> None:
    """Logs the changes as the next version of the collection. The caller holds its lock."""
    collections.update(transaction, collection, version=collection.version + 1)
    transaction.execute(
        """insert into changes select %(c)s, %(version)s, aspect, ids::bigint[]
           from unnest(%(aspects)s::text[], %(ids)s::text[]) as change (aspect, ids)""",
        c=collection.id,
        version=collection.version + 1,
        aspects=list(changed.ids),
        ids=[array(changed.of(aspect)) for aspect in changed.ids],
    )


def amend(transaction: Transaction, collection: Collection, aspect: str, ids: Array) -> None:
    """Adds ids to the changes logged for the latest version. The caller holds the collection's lock."""
    transaction.execute(
        """insert into changes select collection_id, version, %(aspect)s, %(ids)s::bigint[]
           from collections where collection_id = %(c)s
           on conflict (collection_id, version, aspect) do update set ids = changes.ids || excluded.ids""",
        c=collection.id,
        aspect=aspect,
        ids=array(ids),
    )


def since(transaction: Transaction, collection: Collection, version: int) -> Changes:
    """All changes that were logged after `version`."""
    changed = Changes()
    is_later = collection.owns(log) & (log.c.version > version)
    for aspect in transaction.column(select(log.c.aspect).where(is_later).distinct()):
        listed = select(func.unnest(log.c.ids)).where(is_later, log.c.aspect == aspect)
        changed.ids[aspect] = transaction.integers(listed)
    return changed


def any_since(
    transaction: Transaction, collection: Collection, version: int, aspects: Set[str]
) -> bool:
    has_change = exists().where(
        collection.owns(log), log.c.version > version, log.c.aspect.in_(sorted(aspects))
    )
    return bool(transaction.value(select(has_change)))


def trim(
    transaction: Transaction, collection: Collection, readers: Iterable[tuple[int, Set[str]]]
) -> None:
    """Deletes the log entries that no reader needs.

    Each reader is given as the last version that it has seen and the aspects that it depends on.
    The entries of the write in progress are kept, because an analysis may be starting from the
    version before it.
    """
    needed = (
        and_(log.c.version > seen, log.c.aspect.in_(sorted(aspects))) for seen, aspects in readers
    )
    transaction.execute(
        log.delete().where(
            collection.owns(log), log.c.version <= collection.version, ~or_(false(), *needed)
        )
    )
