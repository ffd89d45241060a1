"""Decides when a worker renews a collection's analyses, and does it."""

import time
from contextlib import closing

from store.analysis import runner
from store.context import Context
from store.db import collections, links, runs, stored_results, tables
from store.db.link_states import LinkState
from store.db.queue import CHANGES, FROM_SQL, LOADS, SQL_SOURCE, Queue
from store.duplicates.analysis import DUPLICATES
from store.ingest import target as targets
from store.ingest.results import IngestResult
from store.ingest.spool import Spool
from store.live.apply import BATCH
from store.readers.options import IngestOptions
from store.support.wording import counted
from store.topics import storage
from store.topics.analysis import TOPICS
from store.workflows.run import run


class Refresher:
    """Refreshes one collection's analyses. It sends no query until the collection has changed again."""

    def __init__(self, context: Context, interval: float) -> None:
        self._context, self._interval = context, interval
        self._grouped_version = self._counted_version = self._refreshed_version = -1
        self._refreshed_at = time.monotonic()
        self._documents = self._refreshed_documents = 0
        # A topic lost its name when all its documents were deleted, and now has documents again.
        self._has_refilled_topics = False
        # The language model ran out of time, or failed, before it had named every topic, or an alert is not posted.
        self._is_unfinished = False

    def _is_loading(self) -> bool:
        """Whether a bulk load is under way.

        Analysing half of a load would be wasted work, and its topics would shape the later ones.
        """
        with self._context.reading() as (transaction, collection):
            active_links = [
                link.id for link in links.of(transaction, collection) if not link.is_paused
            ]
            return any(
                Queue(transaction, collection.id, link_id).has(CHANGES + LOADS, more_than=2 * BATCH)
                for link_id in (FROM_SQL, *active_links)
            ) or runs.is_any_running(transaction, collection, ["ingest", "follow", "reembed"])

    def group(self, state: LinkState) -> None:
        """Keeps the duplicate groups in step with each change."""
        if self._grouped_version == state.version or self._is_loading():
            return
        with self._context.reading() as (transaction, collection):
            has_groups = stored_results.find(transaction, collection, DUPLICATES.kind)
        if has_groups:  # a first run may be long, and is left to the refresh
            runner.run(self._context, DUPLICATES, None, lambda *_: None, is_logged=False)
        self._grouped_version = state.version

    def refresh_if_due(self, state: LinkState, *, is_forced: bool) -> str | None:
        """Refreshes at every interval, and sooner if the collection has doubled or a topic needs a name.

        Returns a line for the log if there are new topics.
        """
        if self._refreshed_version == state.version and not self._is_unfinished:
            return None
        if self._counted_version != state.version:
            with self._context.reading() as (transaction, collection):
                self._documents = collections.count(transaction, collection, tables.documents)
                self._has_refilled_topics = any(
                    storage.unnamed_topics(transaction, collection).values()
                )
            self._counted_version = state.version
        is_early = not is_forced and time.monotonic() - self._refreshed_at < self._interval
        has_doubled = self._documents >= max(1, 2 * self._refreshed_documents)
        if is_early and (not (has_doubled or self._has_refilled_topics) or self._is_loading()):
            return None
        self._refreshed_at, self._refreshed_documents = time.monotonic(), self._documents
        self._has_refilled_topics = False
        _learn_boilerplate(self._context)
        result = run(self._context, [], IngestOptions(), None, None)
        self._refreshed_version = state.version
        self._is_unfinished = bool(
            result.unposted_alerts or (result.clustering and result.clustering.names_left)
        )
        if result.unposted_alerts:
            return f"the webhook did not take {counted(result.unposted_alerts, 'alert')}. Trying again later."
        if not (result.clustering and result.clustering.ran):
            return None
        return (
            f"{len(result.clustering.topics):,} topics among {self._documents:,} documents, "
            f"refreshed in {time.monotonic() - self._refreshed_at:.0f} s."
        )


def _learn_boilerplate(context: Context) -> None:
    """Learns boilerplate from the latest stored texts.

    An ingest learns it from its input, but queued rows arrive too few at a time for that.
    """
    with context.reading() as (transaction, collection):
        stored = stored_results.find(transaction, collection, TOPICS.kind)
        if TOPICS.is_current(transaction, collection, stored):
            return
        sources = [SQL_SOURCE, *(link.source for link in links.of(transaction, collection))]
        if not collections.count(
            transaction, collection, tables.documents, tables.documents.c.source.in_(sources)
        ):
            return
    with closing(Spool(IngestResult(collection.name), None)) as empty_spool:
        targets.adopt_boilerplate(
            context, collection, targets.with_new_boilerplate(context, collection, empty_spool)
        )
