"""`worker`: applies queued changes, keeps duplicate groups in step, and refreshes the other analyses.

Each of the three has a thread of its own, so that a long clustering never holds up a new row.
"""

import threading
import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial

from store.analyses import runner
from store.analyses.duplicates.analysis import DUPLICATES
from store.analyses.topics.analysis import TOPICS
from store.context import Context
from store.db import collections, links, queue, runs, stored_results, tables
from store.db.collections import Collection
from store.db.queue import FROM_SQL, SQL_SOURCE, Queue
from store.errors import EmptyError, NotFound
from store.operations.ingest import target as targets
from store.operations.ingest.spool import Spool
from store.operations.live.apply import BATCH, Applier
from store.operations.run import run
from store.progress import Progress
from store.readers.options import IngestOptions
from store.results import IngestResult

# Polling needs no NOTIFY, which would make the users' commits take turns and does not pass a pooler.
_POLL_SECONDS = 0.1
_LOOK_SECONDS = 1  # between looks at the tables' shapes, and at what is due for a refresh
_LONGEST_PAUSE = 30  # seconds, after a job has failed again and again
_WITH_CHANGES = """
    select name, link_id from collections c,
    lateral (select 0 as link_id union all select link_id from links where collection_id = c.collection_id) l,
    lateral (select from queue q where (q.collection_id, q.link_id) = (c.collection_id, l.link_id)
             order by position limit 1) first
"""


@dataclass
class _Failure:
    message: str
    pause: float
    until: float


class Worker:
    def __init__(
        self,
        context: Context,
        interval: float,
        *,
        yes: bool,
        all_collections: bool,
        stop: threading.Event,
    ) -> None:
        """`yes` holds back no mass delete."""
        self._only = None if all_collections else context.current().name
        self._context, self._interval, self._yes, self._stop = context, interval, yes, stop
        self._failures: dict[object, _Failure] = {}
        self._has_written = threading.Event()
        self._looked_at = 0.0
        self._started: set[int] = set()
        # By collection: the version whose duplicates were checked, and the time and size of the last refresh.
        self._grouped: dict[int, int] = {}
        self._refreshed: dict[int, tuple[float, int]] = {}
        self._counted: dict[int, tuple[int, int]] = {}
        self._is_single_pass = False
        self._errors: list[Exception] = []

    def run_once(self) -> None:
        """Applies what is queued and brings the analyses up to date. Raises the first error."""
        self._is_single_pass = True
        while self._apply() or self._apply(look=True):
            pass
        self._refresh()
        if self._errors:
            raise self._errors[0]

    def run(self) -> None:
        self._log("Waiting for changes.")
        helpers = [
            threading.Thread(target=self._repeat, args=job, daemon=True)
            for job in (
                (self._group, self._await_write),
                (self._refresh, lambda: self._stop.wait(_LOOK_SECONDS)),
            )
        ]
        for helper in helpers:
            helper.start()
        try:
            self._repeat(self._apply, lambda: self._stop.wait(_POLL_SECONDS))
        finally:
            self._stop.set()
        for helper in helpers:
            helper.join()

    def _repeat(self, job: Callable[[], bool], rest: Callable[[], object]) -> None:
        while not self._stop.is_set():
            if not self._attempt("The database", job, job):
                rest()

    def _await_write(self) -> None:
        self._has_written.wait(2 * _POLL_SECONDS)
        self._has_written.clear()

    def _log(self, line: str) -> None:
        self._context.progress.message(f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ} {line}")

    def _attempt(self, name: str, key: object, job: Callable[[], object]) -> bool:
        """Whether the job ran and did anything. One that fails is logged once, and tried ever less often."""
        last = self._failures.get(key)
        if last and time.monotonic() < last.until:
            return False
        try:
            has_worked = bool(job())
        except (EmptyError, NotFound):  # it was dropped meanwhile, or has nothing to analyse yet
            return False
        except Exception as error:
            message = runs.without_documents(error)
            if self._is_single_pass:
                self._errors.append(error)
            elif not last or last.message != message:
                self._log(f"{name}: {message} Trying again.")
            pause = min(_LONGEST_PAUSE, 2 * last.pause if last else _POLL_SECONDS)
            self._failures[key] = _Failure(
                message, pause, time.monotonic() + (1e9 if self._is_single_pass else pause)
            )
            return False
        if self._failures.pop(key, None):
            self._log(f"{name}: working again.")
        return has_worked

    def _is_own(self, name: str) -> bool:
        return self._only in (None, name)

    def _collections(self) -> list[Collection]:
        with self._context.database.read() as transaction:
            return [
                found
                for found in collections.all_collections(transaction)
                if self._is_own(found.name)
            ]

    def _inside(self, name: str) -> Context:
        """Its messages may quote a document, so they stay out of the log."""
        return self._context.for_collection(name, Progress())

    # Queued changes

    def _apply(self, *, look: bool = False) -> bool:
        if look or time.monotonic() - self._looked_at > _LOOK_SECONDS:
            for collection in self._collections():
                self._attempt(
                    collection.name,
                    ("look", collection.id),
                    partial(self._look_at_tables, collection),
                )
            self._looked_at = time.monotonic()
        with self._context.database.read() as transaction:
            waiting = [
                row.values() for row in transaction.rows(_WITH_CHANGES) if self._is_own(row["name"])
            ]
        done = [
            self._attempt(name, (name, link), partial(self._apply_next, name, link))
            for name, link in waiting
        ]
        return any(done)

    def _look_at_tables(self, collection: Collection) -> None:
        """Notices what no trigger reports, such as a dropped partition."""
        with self._context.database.write() as transaction:
            if collection.id not in self._started:
                queue.retry_failures(
                    transaction, collections.lock_unchanged(transaction, collection)
                )
                queue.sweep(transaction)
            found = links.inspect_all(transaction, collection)
            usable = [
                (linked, Queue(transaction, collection.id, linked.link.id))
                for linked in found
                if not linked.is_paused
            ]
            for linked, own in usable:
                if linked.link.shape not in (None, linked.shape) and not len(
                    own.positions_with(queue.COMPARE)
                ):
                    own.ask_for_comparison()
            to_release = [own.link_id for _, own in usable if self._yes and own.count_held()]
        self._started.add(collection.id)
        for link_id in to_release:
            Applier(self._inside(collection.name), link_id, IngestResult("")).review(
                release_held=True
            )

    def _apply_next(self, name: str, link_id: int) -> int:
        result = IngestResult(name)
        done = Applier(self._inside(name), link_id, result).apply_next()
        counts = {
            "added": result.added,
            "updated": result.updated,
            "deleted": result.pruned,
            "set aside": result.set_aside,
        }
        if any(counts.values()):
            self._has_written.set()
            self._log(
                f"{name}: {', '.join(f'{count:,} {what}' for what, count in counts.items() if count)}."
            )
        if result.held and not self._yes:
            self._log(
                f"{name}: holding back {result.held:,} deletions. `store status` says how to confirm them."
            )
        return done

    # Analyses

    def _is_loading(self, collection: Collection) -> bool:
        """Analysing half of a load would be wasted, and its topics would shape the later ones."""
        with self._context.database.read() as transaction:
            moving = [
                linked.link.id
                for linked in links.inspect_all(transaction, collection)
                if not linked.is_paused
            ]
            return queue.is_long(
                transaction, collection, [FROM_SQL, *moving], 2 * BATCH
            ) or runs.is_any_running(transaction, collection, ["ingest", "follow", "reembed"])

    def _group(self) -> bool:
        done = [
            self._attempt(
                collection.name, ("group", collection.id), partial(self._group_one, collection)
            )
            for collection in self._collections()
            if self._grouped.get(collection.id) != collection.version
        ]
        return any(done)

    def _group_one(self, collection: Collection) -> bool:
        if self._is_loading(collection):
            return False
        with self._context.database.read() as transaction:
            has_groups = stored_results.find(transaction, collection, DUPLICATES.kind)
        if has_groups:  # a first run may be long, and is left to the refresh
            runner.run(
                self._inside(collection.name), DUPLICATES, None, lambda *_: None, is_logged=False
            )
        self._grouped[collection.id] = collection.version
        return True

    def _refresh(self) -> bool:
        for collection in self._collections():
            self._attempt(
                collection.name,
                ("refresh", collection.id),
                partial(self._refresh_if_due, collection),
            )
        return False

    def _refresh_if_due(self, collection: Collection) -> None:
        """At every interval, and sooner if the collection has doubled."""
        last, size = self._refreshed.setdefault(collection.id, (time.monotonic(), 0))
        if self._counted.get(collection.id, (None,))[0] != collection.version:
            with self._context.database.read() as transaction:
                self._counted[collection.id] = (
                    collection.version,
                    collections.count(transaction, collection, tables.documents),
                )
        documents = self._counted[collection.id][1]
        is_due = self._is_single_pass or time.monotonic() - last >= self._interval
        if not is_due and (documents < max(1, 2 * size) or self._is_loading(collection)):
            return
        started, context = time.monotonic(), self._inside(collection.name)
        self._refreshed[collection.id] = started, documents
        _learn_boilerplate(context)
        result = run(context, [], IngestOptions(), None, None)
        if result.clustering and result.clustering.ran:
            self._log(
                f"{collection.name}: {len(result.clustering.topics):,} topics among {documents:,} documents, "
                f"refreshed in {time.monotonic() - started:.0f} s."
            )


def _learn_boilerplate(context: Context) -> None:
    """An ingest learns from what it reads. Queued rows come too few at a time, so it is done here."""
    with context.reading() as (transaction, collection):
        stored = stored_results.find(transaction, collection, TOPICS.kind)
        if TOPICS.is_current(transaction, collection, stored):
            return
        sources = [SQL_SOURCE, *(link.source for link in links.of(transaction, collection))]
        if not collections.count(
            transaction, collection, tables.documents, tables.documents.c.source.in_(sources)
        ):
            return
    with closing(Spool(IngestResult(collection.name), None)) as nothing:
        targets.adopt_boilerplate(
            context, collection, targets.with_new_boilerplate(context, collection, nothing)
        )
