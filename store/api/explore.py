"""Reading stored results. Only `draw_map` computes or stores anything."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Unpack

from store.api.base import Base
from store.documents.results import Listing
from store.duplicates.results import (
    Duplicates,
    LikelyDuplicate,
)
from store.errors import require_choice
from store.explore.results import Comparison, Connections, Outline, Overview
from store.map.results import Map
from store.options import (
    Filters,
)
from store.readers.options import listed


class ExploreMethods(Base):
    def outline(self) -> Outline:
        """The topics, tags and fields to filter by, and which results are out of date."""
        from store.explore.outline import outline

        return outline(self._context)

    def filter_hints(self, **filters: Unpack[Filters]) -> list[str]:
        """For each `where` that no document passes, a sentence with the values that its key has."""
        from store.db.filters import Filter

        with self._context.reading() as (transaction, collection):
            return Filter(filters).hints(transaction, collection)

    def overview(
        self,
        by: str | Sequence[str] = (),
        **filters: Unpack[Filters],
    ) -> Overview:
        """Counts the documents by topic and period, and compares the topics by each key in `by`."""
        from store.db.filters import Filter
        from store.explore.comparison import compare_topics
        from store.explore.overview import overview

        context, chosen = self._context, Filter(filters)

        def compare() -> list[Comparison]:
            with context.reading() as (transaction, collection):
                return compare_topics(context, transaction, collection, listed(by), chosen)

        with ThreadPoolExecutor(1) as thread:  # each of the two reads the whole collection
            comparisons = thread.submit(compare if by else list)
            with context.reading() as (transaction, collection):
                counts = overview(transaction, collection, chosen)
        return replace(counts, comparisons=comparisons.result())

    def browse(
        self,
        k: int = 50,
        *,
        skip: int = 0,
        order: str = "newest",
        ids: Sequence[str] | None = None,
        duplicates_of: str | None = None,
        **filters: Unpack[Filters],
    ) -> Listing:
        """A page of documents with their total, the "newest", "oldest", "typical" or "unusual" first.

        `ids` keeps only those documents, in that order. `duplicates_of` keeps one document's group.
        """
        from store.db.filters import Filter
        from store.explore.documents import ORDERS, browse

        require_choice("The order", order, ORDERS)
        chosen = Filter(filters, ids, duplicates_of)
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
        duplicates_of: str | None = None,
        **filters: Unpack[Filters],
    ) -> Duplicates | None:
        """A page of the stored groups, the largest first, each cut to `members` documents. None before `find_dupes`."""
        from store.db.filters import Filter
        from store.duplicates.queries import read_groups

        with self._context.reading() as (transaction, collection):
            return read_groups(
                transaction, collection, Filter(filters, None, duplicates_of), k, skip, members
            )

    def pairs_to_review(
        self,
        k: int = 20,
        *,
        skip: int = 0,
        **filters: Unpack[Filters],
    ) -> list[LikelyDuplicate]:
        """The stored likely duplicates that are neither decided nor in a group already, the best first."""
        from store.db.filters import Filter
        from store.duplicates.queries import read_likely

        with self._context.reading() as (transaction, collection):
            return read_likely(transaction, collection, Filter(filters), k, skip)

    def draw_map(self, *, fresh: bool = False) -> None:
        """Adds new documents to the map, as each later `run` will. `fresh` positions them all again."""
        from store.analysis import runner
        from store.map.analysis import POSITIONS

        runner.run(self._upgraded(), POSITIONS, None, lambda *_: None, fresh=fresh)

    def map(
        self,
        k: int = 8000,
        **filters: Unpack[Filters],
    ) -> Map:
        """The stored positions of up to `k` documents."""
        from store.db.filters import Filter
        from store.map.queries import read_map

        with self._context.reading() as (transaction, collection):
            return read_map(transaction, collection, Filter(filters), k)
