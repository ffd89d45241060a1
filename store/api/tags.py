"""Categories of your own."""

from __future__ import annotations

from typing import TYPE_CHECKING

from store.api.base import Base
from store.readers.options import listed
from store.tags.results import Tag

if TYPE_CHECKING:
    from collections.abc import Sequence


class TagMethods(Base):
    def tag(
        self,
        name: str,
        *,
        like: str | Sequence[str] = (),
        include: str | Sequence[str] = (),
        exclude: str | Sequence[str] = (),
        ask: int = 0,
        refit: bool = True,
    ) -> Tag:
        """Makes or teaches a category of your own, and tags the documents again.

        `like` describes it, in place of any earlier description. `include` and `exclude` are the ids of
        documents that do and do not belong. The result has `ask` questions, the most useful first.
        Without `refit` the answers are only stored, and the other documents are tagged again later.
        """
        from store.tags.teaching import teach

        yes, no = (list(map(str, listed(ids))) for ids in (include, exclude))
        context = self._upgraded() if like or yes or no else self._context
        return teach(context, name, listed(like), yes, no, ask, refit=refit)

    def tags(self, *, refit: bool = True) -> list[Tag]:
        """The tags, the largest first. With `refit`, they are fitted again if the documents have changed."""
        from store.tags.teaching import current_tags

        return current_tags(self._context, refit=refit)

    def drop_tag(self, name: str) -> None:
        """Removes a tag and its answers."""
        from store.tags.teaching import drop

        drop(self._context, name)
