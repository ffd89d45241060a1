"""Following a table, the worker, and checking a new text."""

from __future__ import annotations

from threading import Event
from typing import TYPE_CHECKING

from store.api.base import Base, Day, _ingest_options
from store.ingest.results import IngestResult
from store.workflows.results import Check

if TYPE_CHECKING:
    from collections.abc import Sequence


class LiveMethods(Base):
    def create(
        self,
        model: str | None = None,
        *,
        query_prefix: str | None = None,
        document_prefix: str | None = None,
        strip: str | Sequence[str] = (),
        no_clean: bool = False,
    ) -> bool:
        """Makes the collection, empty, for `store.add` to fill from SQL. False if it exists already."""
        options = _ingest_options(locals())
        from store.ingest.target import create_empty

        return create_empty(self._context, options)

    def follow(
        self,
        table: str,
        *,
        text: str | Sequence[str] = (),
        id: str | None = None,
        date: str | None = None,
        label: str | None = None,
        vector: str | None = None,
        exclude: str | Sequence[str] = (),
        keep: str | Sequence[str] = (),
        only: str | None = None,
        source: str | None = None,
        id_prefix: str | None = None,
        replace: bool = False,
        yes: bool = False,
        date_format: str | None = None,
        model: str | None = None,
        query_prefix: str | None = None,
        document_prefix: str | None = None,
        strip: str | Sequence[str] = (),
        no_clean: bool = False,
        dry_run: bool = False,
    ) -> IngestResult:
        """Loads a table of the same database, and installs triggers that queue its changes for `worker`.

        The options are those of `ingest`, and are remembered. `only` is an SQL condition that a row has to
        pass. `yes` erases what is kept of deleted rows in case they come back.
        """
        options = _ingest_options(locals())
        from store.live.follow import follow

        return follow(self._context, table, options)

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
        where: str | Sequence[str] = (),
        topic: int | None = None,
        since: Day | None = None,
        until: Day | None = None,
        tag: str | None = None,
    ) -> Check:
        """A new text's duplicates, likely originals, topic, tags and label. The text is not stored.

        It lists up to `k` duplicates, at the `threshold` of the last `find_dupes` unless one is given.
        The filters choose the documents that it is compared with.
        """
        from store.db.filters import Filter
        from store.workflows.check import check

        return check(self._context, text, k, threshold, Filter(where, topic, since, until, tag))

    def warm_up(self) -> None:
        """Loads what `check` and `search` keep in memory, so that their first calls are quick too."""
        from store.workflows.check import warm_up

        warm_up(self._context)
