"""Search and neighbours."""

from typing import Unpack

from store.api.base import Base
from store.options import (
    Filters,
    Names,
)
from store.readers.options import listed
from store.search.results import Match


class SearchMethods(Base):
    def search(
        self,
        text: str,
        k: int = 10,
        *,
        threshold: float | None = None,
        show: Names = (),
        exact: bool = False,
        hybrid: bool = False,
        all: bool = False,
        **filters: Unpack[Filters],
    ) -> list[Match]:
        """The `k` documents closest in meaning to a text, none below `threshold`.

        `show` names metadata to return with each, `exact` scans every vector even if there is an index,
        and `hybrid` also ranks by exact words. With `all` it returns every document that is about the
        text, which may be none, in place of `k`.
        """
        from store.db.filters import Filter
        from store.search.queries import Query, search, search_all

        query = Query(k, threshold, listed(show), exact, Filter(filters))
        if all:
            return search_all(self._context, text, query)
        return search(self._context, text, query, hybrid=hybrid)

    def neighbours(
        self,
        id: str,
        k: int = 10,
        *,
        threshold: float | None = None,
        show: Names = (),
        exact: bool = False,
        **filters: Unpack[Filters],
    ) -> list[Match]:
        """As `search`, for the documents closest to a stored one."""
        from store.db.filters import Filter
        from store.search.queries import Query, neighbours

        return neighbours(
            self._context,
            str(id),
            Query(k, threshold, listed(show), exact, Filter(filters)),
        )

    neighbors = neighbours
