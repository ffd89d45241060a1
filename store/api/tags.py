"""Categories of your own."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from store.api.base import Base
from store.readers.options import listed
from store.tags.results import Tag


class TagMethods(Base):
    def tag(
        self,
        name: str,
        *,
        like: str | Sequence[str] = (),
        include: str | Sequence[str] = (),
        exclude: str | Sequence[str] = (),
        from_topic: int | None = None,
        ask: int = 0,
        refit: bool = True,
    ) -> Tag:
        """Makes or teaches a category of your own, and tags the documents again.

        `like` describes it, in place of any earlier description. `include` and `exclude` are the ids of
        documents that do and do not belong. `from_topic` starts it from a topic's documents.
        The result has `ask` questions, the most useful first.
        Without `refit` the answers are only stored, and the other documents are tagged again later.
        """
        from store.tags.teaching import teach

        yes, no = (list(map(str, listed(ids))) for ids in (include, exclude))
        context = self._upgraded() if like or yes or no or from_topic else self._context
        return teach(context, name, listed(like), yes, no, ask, refit=refit, from_topic=from_topic)

    def tags_from(self, source: str | Path | Mapping[str, str | Sequence[str]]) -> list[Tag]:
        """Makes or updates a tag for each row of a file of names and descriptions, or for each item of a mapping.

        The tags of a list help to tell each other apart. Returns all tags.
        """
        from store.tags.lists import read_list
        from store.tags.teaching import teach_list

        if isinstance(source, str | Path):
            source = read_list(Path(source), self._context.progress)
        return teach_list(
            self._upgraded(), {name: listed(like or ()) for name, like in source.items()}
        )

    def tags(self, *, refit: bool = True) -> list[Tag]:
        """The tags, the largest first. With `refit`, they are fitted again if the documents have changed."""
        from store.tags.teaching import current_tags

        return current_tags(self._context, refit=refit)

    def drop_tag(self, name: str) -> None:
        """Removes a tag and its answers."""
        from store.tags.teaching import drop

        drop(self._context, name)
