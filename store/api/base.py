"""Opening and closing a `Store`."""

from copy import copy
from typing import TYPE_CHECKING, Any, Protocol, Self

from store.errors import UsageError
from store.progress import Progress

if TYPE_CHECKING:
    from store.context import Context


class TextEncoder(Protocol):
    def encode(self, texts: list[str], /) -> Any:
        """A row of numbers for each text."""


def _checked_name(collection: str) -> str:
    if not collection.strip() or len(collection) > 200 or not collection.isprintable():
        raise UsageError("A collection's name has 1 to 200 printable characters.")
    return collection


class Base:
    """What all methods of `Store` share."""

    def __init__(
        self,
        url: str | None = None,
        collection: str = "default",
        *,
        scheduler: str | None = None,
        progress: Progress | None = None,
        encoder: TextEncoder | None = None,
        read_only: bool = False,
    ) -> None:
        """Connects at first use. Without `url` or STORE_DATABASE_URL, to the embedded server.

        `scheduler` is the address of a Dask cluster to embed and compare on. `progress` is told what
        long operations are doing. `encoder` is a model of your own, such as a SentenceTransformer.
        With `read_only`, the database refuses whatever would change it.
        """
        from store.context import Context

        self._context = Context(
            url,
            _checked_name(collection),
            progress or Progress(),
            scheduler,
            encoder,
            read_only=read_only,
        )

    @property
    def collection(self) -> str:
        """The name of the collection."""
        return self._context.collection

    @property
    def read_only(self) -> bool:
        """Whether it was opened so that it can change nothing."""
        return self._context.is_read_only

    def collections(self) -> list[str]:
        """The names of the database's collections."""
        from store.db.collections import all_collections

        with self._context.database.read() as transaction:
            return [collection.name for collection in all_collections(transaction)]

    def for_collection(self, name: str, progress: Progress | None = None) -> Self:
        """Another collection of the same database. The two share their connections and loaded models."""
        other = copy(self)
        other._context = self._context.for_collection(_checked_name(name), progress)
        return other

    def signed(self, author: str, seen: int | None = None) -> Self:
        """The same collection, whose changes are recorded under this name, and whose `undo` is for those.

        With `seen`, an earlier `outline().last_run_id`, a correction is refused if what it touches has changed since.
        """
        from store.db.runs import Editor

        other = self.for_collection(self.collection)
        other._context.editor = Editor(author, seen)
        return other

    def close(self) -> None:
        """Closes the connections. The Store opens them again if it is used."""
        self._context.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _upgraded(self, dry_run: bool = False) -> Context:
        """For an analysis, which needs the texts prepared by today's rules."""
        from store.documents.reembed import upgrade_rules

        if not dry_run:
            upgrade_rules(self._context)
        return self._context
