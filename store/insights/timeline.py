"""When the documents of each topic or tag were written. Trends, alerts and the digest all count from this."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import cached_property
from typing import Any

import numpy as np
from sqlalchemy import Integer, cast, func, select

from store.db import tables, vectors
from store.db.collections import Collection
from store.db.filters import Filter, moment
from store.db.transaction import Transaction, as_time
from store.errors import EmptyError
from store.support.arrays import Array
from store.topics import placement, storage

DAY = np.timedelta64(1, "D")
_MAX_RECOUNTED = 10_000  # texts
_DOCUMENT = tables.documents.c


def as_numpy(when: datetime) -> np.datetime64:
    return np.datetime64(when.replace(tzinfo=None)) - np.timedelta64(
        when.utcoffset() or timedelta()
    )


@dataclass(frozen=True)
class Subjects:
    """A collection's topics, or its tags."""

    # By id. Hidden topics are left out.
    names: dict[int, str]
    # For each membership: the subject's id, and the document's time.
    ids: Array
    times: Array

    def counts(self, since: np.datetime64, until: np.datetime64) -> Array:
        """Each subject's documents in this period, in the order of `names`."""
        ids = self.ids[(self.times >= since) & (self.times < until)]
        return np.bincount(ids, minlength=1 + max(self.names, default=0))[list(self.names)]


class Timeline:
    """The documents that have a text and pass the filters, whatever those say of dates.

    A filter's topic counts only with `within_topics`, since a topic's share of itself is always 1.
    """

    def __init__(
        self,
        transaction: Transaction,
        collection: Collection,
        chosen: Filter,
        *,
        within_topics: bool = False,
    ) -> None:
        self.transaction, self.collection, self.chosen = transaction, collection, chosen
        self._among = (
            (chosen if within_topics else chosen.across_topics)
            .without("since", "until")
            .condition(transaction, collection)
        )
        self._among &= _DOCUMENT.vector_id.is_not(None)
        vector_ids, times, passes = transaction.integers(
            select(
                func.coalesce(_DOCUMENT.vector_id, 0).label("vector_id"),
                as_time(_DOCUMENT.created_at),
                cast(func.coalesce(self._among, False), Integer).label("passes"),
            ).where(collection.owns(tables.documents))
        )
        # Of the whole collection, so that a filter does not move the periods.
        self._past = times[times <= as_numpy(datetime.now(UTC))]
        # NaT stands for a document without a date.
        self.times, self._vector_ids = times[passes == 1], vector_ids[passes == 1]

    @cached_property
    def first_day(self) -> Any:
        return self._day(np.min)

    @cached_property
    def last_day(self) -> Any:
        return self._day(np.max)

    def _day(self, extreme: Callable[[Array], np.datetime64]) -> Any:
        if not len(self._past):
            raise EmptyError(
                "Trends and alerts need dated documents.", "Ingest with --date COLUMN."
            )
        return extreme(self._past).astype("datetime64[D]")

    def require_period(self) -> None:
        """An export that is out of date must not read as a quiet week."""
        if (since := self.chosen.given.get("since")) and as_numpy(
            moment("--since", since)
        ) >= self.last_day + DAY:
            raise EmptyError(
                f"The newest document is from {self.last_day}, before this period.",
                "Ingest a newer export.",
            )

    def count(self, since: np.datetime64, until: np.datetime64) -> int:
        return int(np.count_nonzero((self.times >= since) & (self.times < until)))

    @cached_property
    def topics(self) -> Subjects:
        records = storage.read_records(self.transaction, self.collection)
        return Subjects(
            {
                id_: record.label
                for id_, record in records.items()
                if record.is_live and not record.is_hidden
            },
            placement.topics_of(self.transaction, self.collection, self._vector_ids),
            self.times,
        )

    @cached_property
    def tags(self) -> Subjects:
        tag, member = tables.tags.c, tables.tag_members.c
        rows = self.transaction.rows(
            select(tag.tag_id, tag.name).where(self.collection.owns(tables.tags))
        )
        ids, times = self.transaction.integers(
            select(member.tag_id, as_time(_DOCUMENT.created_at))
            .join(tables.documents, tables.same(tables.documents, tables.tag_members, "seq"))
            .where(
                self._among, member.answer.is_not(False), _DOCUMENT.created_at <= datetime.now(UTC)
            )
        )
        return Subjects({row["tag_id"]: row["name"] for row in rows}, ids, times)

    def nearest_topics(self, since: np.datetime64) -> Subjects:
        """As `topics` from this day on, but with each document in its nearest topic.

        Runs move few old documents and place new ones freely, so in a young pile a topic can seem to grow. This
        count treats both alike. A large pile changes too slowly for that to matter, and is not counted again.
        """
        is_counted = self.times >= since
        ids, rows = np.unique(self._vector_ids[is_counted], return_inverse=True)
        centres = placement.load_centres(self.transaction, self.collection)
        if centres is None or len(ids) > _MAX_RECOUNTED:
            return self.topics
        points = centres.space.project(vectors.read(self.transaction, self.collection, ids))
        return Subjects(self.topics.names, centres.place(points)[0][rows], self.times[is_counted])
