"""Reading stored results. Only `draw_map` computes or stores anything."""

from __future__ import annotations

from typing import TYPE_CHECKING

from store.api.base import Base, Day
from store.documents.results import Listing
from store.duplicates.results import (
    Duplicates,
    LikelyDuplicate,
)
from store.errors import require_choice
from store.explore.results import Connections, Outline, Overview
from store.map.results import Map
from store.readers.options import listed

if TYPE_CHECKING:
    from collections.abc import Sequence


class ExploreMethods(Base):
    def outline(self) -> Outline:
        """The topics, tags and fields to filter by, and which results are out of date."""
        from store.explore.outline import outline

        return outline(self._context)

    def overview(
        self,
        by: str | Sequence[str] = (),
        *,
        where: str | Sequence[str] = (),
        topic: int | None = None,
        since: Day | None = None,
        until: Day | None = None,
        tag: str | None = None,
    ) -> Overview:
        """Counts the documents by topic and period, and compares the topics by each key in `by`."""
        from store.db.filters import Filter
        from store.explore.overview import overview

        with self._context.reading() as (transaction, collection):
            return overview(
                self._context,
                transaction,
                collection,
                listed(by),
                Filter(where, topic, since, until, tag),
            )

    def browse(
        self,
        k: int = 50,
        *,
        skip: int = 0,
        order: str = "newest",
        ids: Sequence[str] | None = None,
        duplicates_of: str | None = None,
        where: str | Sequence[str] = (),
        topic: int | None = None,
        since: Day | None = None,
        until: Day | None = None,
        tag: str | None = None,
    ) -> Listing:
        """A page of documents with their total, the "newest", "oldest", "typical" or "unusual" first.

        `ids` keeps only those documents, in that order. `duplicates_of` keeps one document's group.
        """
        from store.db.filters import Filter
        from store.explore.documents import ORDERS, browse

        require_choice("The order", order, ORDERS)
        chosen = Filter(where, topic, since, until, tag, ids, duplicates_of)
        with self._context.reading() as (transaction, collection):
            return browse(transaction, collection, chosen, order, k, skip)

    def connections(self, id: str) -> Connections:
        """A document's tags, the size of its duplicate group, and its likely originals."""
        from store.explore.documents import connections

        with self._context.reading() as (transaction, collection):
            return connections(transaction, collection, str(id))

    def duplicate_groups(
        self,
        k: int | None = 20,
        *,
        members: int | None = 4,
        skip: int = 0,
        where: str | Sequence[str] = (),
        topic: int | None = None,
        since: Day | None = None,
        until: Day | None = None,
        tag: str | None = None,
    ) -> Duplicates | None:
        """A page of the stored groups, the largest first, each with so many `members`. None before `find_dupes`."""
        from store.db.filters import Filter
        from store.explore.documents import groups

        with self._context.reading() as (transaction, collection):
            return groups(
                transaction, collection, Filter(where, topic, since, until, tag), k, skip, members
            )

    def pairs_to_review(
        self,
        k: int = 20,
        *,
        skip: int = 0,
        where: str | Sequence[str] = (),
        topic: int | None = None,
        since: Day | None = None,
        until: Day | None = None,
        tag: str | None = None,
    ) -> list[LikelyDuplicate]:
        """The stored likely duplicates that are neither decided nor in a group already, the best first."""
        from store.db.filters import Filter
        from store.explore.documents import pairs_to_review

        with self._context.reading() as (transaction, collection):
            return pairs_to_review(
                transaction, collection, Filter(where, topic, since, until, tag), k, skip
            )

    def draw_map(self, *, fresh: bool = False) -> None:
        """Gives a position to each document that has none. `run` then keeps that up. `fresh` moves them all."""
        from store.analysis import runner
        from store.map.analysis import POSITIONS

        runner.run(self._upgraded(), POSITIONS, None, lambda *_: None, fresh=fresh)

    def map(
        self,
        k: int = 8000,
        *,
        where: str | Sequence[str] = (),
        topic: int | None = None,
        since: Day | None = None,
        until: Day | None = None,
        tag: str | None = None,
    ) -> Map:
        """The stored positions of up to `k` documents."""
        from store.db.filters import Filter
        from store.map.queries import read_map

        with self._context.reading() as (transaction, collection):
            return read_map(transaction, collection, Filter(where, topic, since, until, tag), k)
