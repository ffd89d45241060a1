"""Following a table, the worker, and checking a new text."""

from threading import Event
from typing import Unpack

from store.api.base import Base
from store.ingest.results import IngestResult
from store.options import (
    Filters,
    FollowOptions,
    PreparationOptions,
    checked,
)
from store.readers.options import IngestOptions
from store.workflows.results import Check


class LiveMethods(Base):
    def create(
        self,
        model: str | None = None,
        **options: Unpack[PreparationOptions],
    ) -> bool:
        """Makes the collection, empty, for `store.add` to fill from SQL. False if it exists already."""
        from store.ingest.target import create_empty

        return create_empty(
            self._context, IngestOptions(model=model, **checked(PreparationOptions, options))
        )

    def follow(
        self,
        table: str,
        **options: Unpack[FollowOptions],
    ) -> IngestResult:
        """Loads a table of the same database, and installs triggers that queue its changes for `worker`.

        The options are those of `ingest`, and are remembered. `only` is an SQL condition that a row has to
        pass. `yes` erases what is kept of deleted rows in case they come back.
        """
        from store.live.follow import follow

        return follow(self._context, table, IngestOptions(**checked(FollowOptions, options)))

    def unfollow(self, table: str) -> int:
        """Applies deletions and edits, removes the triggers, and keeps the documents.

        Returns how many changes were never applied, such as new rows.
        """
        from store.live.follow import unfollow

        return unfollow(self._context, table)

    def worker(
        self,
        every: str = "15m",
        *,
        once: bool = False,
        yes: bool = False,
        all_collections: bool = False,
        stop: Event | None = None,
    ) -> None:
        """Applies queued changes as they come, and refreshes the analyses at intervals, until `stop` is set.

        It works on this collection, or on `all_collections`. `once` does one round and returns.
        With `yes`, nothing is kept of deleted rows. The log goes to `progress`.
        """
        from store.live.worker import Worker
        from store.support.periodic import seconds

        worker = Worker(
            self._context,
            seconds("--every", every),
            yes=yes,
            all_collections=all_collections,
            stop=stop or Event(),
        )
        self._context.database.prepare()
        worker.run_once() if once else worker.run()

    def check(
        self,
        text: str,
        k: int = 100,
        *,
        threshold: float | None = None,
        **filters: Unpack[Filters],
    ) -> Check:
        """A new text's duplicates, likely originals, topic, tags and label. The text is not stored.

        It lists up to `k` duplicates, at the `threshold` of the last `find_dupes` unless one is given.
        The filters choose the documents that it is compared with.
        """
        from store.db.filters import Filter
        from store.workflows.check import check

        return check(self._context, text, k, threshold, Filter(filters))

    def warm_up(self) -> None:
        """Loads the model and what else `check` keeps in memory, so that the first calls are quick too."""
        from store.workflows.check import warm_up

        warm_up(self._context)
