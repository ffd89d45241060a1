"""Search and neighbours."""

from __future__ import annotations

from typing import TYPE_CHECKING

from store.api.base import Base, Day
from store.search.results import Match

if TYPE_CHECKING:
    from collections.abc import Sequence


class SearchMethods(Base):
    def search(
        self,
        text: str,
        k: int = 10,
        *,
        threshold: float | None = None,
        show: Sequence[str] = (),
        exact: bool = False,
        hybrid: bool = False,
        where: str | Sequence[str] = (),
        topic: int | None = None,
        since: Day | None = None,
        until: Day | None = None,
        tag: str | None = None,
    ) -> list[Match]:
        """The `k` documents closest in meaning to a text, none below `threshold`.

        `show` names metadata to return with each, `exact` scans every vector even if there is an index,
        and `hybrid` also ranks by exact words.
        """
        from store.db.filters import Filter
        from store.search.queries import Query, search

        return search(
            self._context,
            text,
            Query(k, threshold, show, exact, Filter(where, topic, since, until, tag)),
            hybrid=hybrid,
        )

    def neighbours(
        self,
        id: str,
        k: int = 10,
        *,
        threshold: float | None = None,
        show: Sequence[str] = (),
        exact: bool = False,
        where: str | Sequence[str] = (),
        topic: int | None = None,
        since: Day | None = None,
        until: Day | None = None,
        tag: str | None = None,
    ) -> list[Match]:
        """As `search`, for the documents closest to a stored one."""
        from store.db.filters import Filter
        from store.search.queries import Query, neighbours

        return neighbours(
            self._context,
            str(id),
            Query(k, threshold, show, exact, Filter(where, topic, since, until, tag)),
        )

    neighbors = neighbours
