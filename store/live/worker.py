"""`worker`: applies queued changes, compares followed tables, and keeps the analyses current.

Each job has a thread of its own, so that a long clustering never holds up a new row. One statement
polls the database for changes, and while there are none, no job sends any other.
"""

import threading
import time
from collections.abc import Callable, Hashable, Iterator
from contextlib import closing
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import partial

from store.context import Context
from store.db import collections, queue, retention, runs
from store.db.link_states import LinkState, Watcher
from store.db.queue import FROM_SQL, Queue
from store.errors import EmptyError, NotFound, Unavailable
from store.ingest.results import IngestResult
from store.live.apply import Applier
from store.live.compare import compare
from store.live.refresh import Refresher
from store.progress import Progress

# The worker polls, because NOTIFY would serialise the users' commits and does not pass a pooler.
# While nothing happens, the interval grows to the longest that still shows a change within two
# seconds.
_MIN_POLL_SECONDS, _MAX_POLL_SECONDS = 0.1, 1.25
_MAX_BACKOFF_SECONDS = 60  # the longest pause before a job that keeps failing is retried


@dataclass
class _Failure:
    message: str
    pause: float
    until: float
    # The state in which the job failed, such as a table's shape. Once that changes, the job is
    # retried at once.
    circumstances: object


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
        """With `yes`, nothing is kept of deleted rows."""
        self._watcher = Watcher(
            context.database, None if all_collections else context.current().name
        )
        self._context, self._interval, self._yes, self._stop = context, interval, yes, stop
        self._serves_all = all_collections
        self._states: list[LinkState] = []
        self._failures: dict[Hashable, _Failure] = {}
        self._wake_helpers: list[threading.Event] = []
        self._poll_seconds = _MIN_POLL_SECONDS
        # Keyed by the collection's `instance`, which a restore changes.
        self._refreshers: dict[str, Refresher] = {}
        self._compared_at: dict[tuple[str, int], float] = {}
        self._is_single_pass = False
        self._errors: list[Exception] = []

    def run_once(self) -> None:
        """Compares, applies what is queued and brings the analyses up to date. Raises the first error."""
        self._is_single_pass = True
        with closing(self._watcher):
            self._poll()
            self._compare()
            self._apply()
        self._refresh()
        if self._errors:
            raise self._errors[0]

    def run(self) -> None:
        self._log("Waiting for changes.")
        jobs = (self._compare, self._group, self._refresh)
        self._wake_helpers = [threading.Event() for _ in jobs]
        helpers = [
            threading.Thread(target=self._repeat, args=(job, partial(_await, wake)), daemon=True)
            for job, wake in zip(jobs, self._wake_helpers, strict=True)
        ]
        for helper in helpers:
            helper.start()
        try:
            self._repeat(self._apply, self._await_next_poll)
        finally:
            self._stop.set()
            self._wake()
            self._watcher.close()
        for helper in helpers:
            helper.join()

    def _repeat(self, job: Callable[[], bool], rest: Callable[[], object]) -> None:
        while not self._stop.is_set():
            if not self._attempt("The database", job, job):
                rest()

    def _await_next_poll(self) -> None:
        self._stop.wait(self._poll_seconds)
        self._poll_seconds = min(_MAX_POLL_SECONDS, 1.5 * self._poll_seconds)

    def _wake(self) -> None:
        for event in self._wake_helpers:
            event.set()

    def _log(self, line: str) -> None:
        self._context.progress.message(f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ} {line}")

    def _attempt(
        self, name: str, key: Hashable, job: Callable[[], object], circumstances: object = None
    ) -> bool:
        """Runs the job unless it is backing off after a failure. Returns whether it ran and did anything.

        A repeated failure is logged only once, and doubles the pause before the next try.
        """
        last = self._failures.get(key)
        if last and time.monotonic() < last.until and last.circumstances == circumstances:
            return False
        try:
            has_worked = bool(job())
        except EmptyError, NotFound:  # it was dropped meanwhile, or has nothing to analyse yet
            return False
        except Exception as error:
            message = runs.without_documents(error)
            if self._is_single_pass:
                self._errors.append(error)
            elif not last or last.message != message:
                self._log(f"{name}: {message} Trying again.")
            pause = min(_MAX_BACKOFF_SECONDS, 2 * last.pause if last else _MIN_POLL_SECONDS)
            until = time.monotonic() + (float("inf") if self._is_single_pass else pause)
            self._failures[key] = _Failure(message, pause, until, circumstances)
            return False
        if self._failures.pop(key, None):
            self._log(f"{name}: working again.")
        return has_worked

    def _context_for(self, name: str) -> Context:
        """A silent context for the collection. Its messages may quote a document, so they are not logged."""
        return self._context.for_collection(name, Progress())

    # Queued changes

    def _poll(self) -> None:
        if (states := self._watcher.if_changed()) is not None:
            self._states, self._poll_seconds = states, _MIN_POLL_SECONDS
            self._wake()
            if self._serves_all:  # another process may have dropped one
                self._context.forget_dropped({state.name for state in states})

    def _apply(self) -> bool:
        self._poll()
        done = [
            self._attempt(
                state.name,
                ("apply", state.key),
                partial(self._apply_next, state),
                state.shape,
            )
            for state in self._states
            if state.has_changes
        ]
        return any(done)

    def _apply_next(self, state: LinkState) -> bool:
        """Applies a batch, or in a single pass all that is queued. Returns whether more may be left."""
        result = IngestResult(state.name)
        applier = Applier(
            self._context_for(state.name), state.link_id, result, retain=not self._yes
        )
        apply = applier.drain if self._is_single_pass else applier.apply_next
        try:
            done = apply()
        except NotFound, Unavailable:
            raise
        except Exception as error:
            if ("apply", state.key) not in self._failures:
                self._log_failed_run(state, error)
            raise
        counts = {
            "added": result.added,
            "updated": result.updated,
            "deleted": result.pruned,
            "set aside": result.set_aside,
        }
        if listed := [f"{count:,} {what}" for what, count in counts.items() if count]:
            self._log(f"{state.name}: {', '.join(listed)}.")
        return bool(done)

    def _log_failed_run(self, state: LinkState, error: Exception) -> None:
        """Records the failure in the run log, so that `status` says why changes stay in the queue."""
        with self._context.database.write() as transaction:
            collection = collections.require(transaction, state.name)
            runs.record_failure(transaction, collection, "worker", error)

    # Comparisons

    def _compare(self) -> bool:
        for state in filter(self._is_comparison_due, self._states):
            job = partial(self._compare_one, state)
            self._attempt(state.name, ("compare", state.key), job, state.shape)
        return False

    def _is_comparison_due(self, state: LinkState) -> bool:
        last = self._compared_at.get(state.key)
        if last is None or state.link_id == FROM_SQL:
            return last is None
        # A poll from before the last comparison ended may still show the request that it has
        # served.
        is_asked_for = state.needs_comparison and self._watcher.asked_at > last
        return is_asked_for or time.monotonic() - last >= self._interval

    def _compare_one(self, state: LinkState) -> None:
        if state.link_id == FROM_SQL:
            self._start(state)
        compared = state.link_id != FROM_SQL and compare(
            self._context_for(state.name), state.link_id
        )
        self._compared_at[state.key] = time.monotonic()
        if compared and compared.problem:
            raise Unavailable(compared.problem, "`store status` says what to do.")

    def _start(self, state: LinkState) -> None:
        """Runs once for each collection: retries its failed changes from SQL, and cleans up."""
        with self._context.database.write() as transaction:
            collection = collections.require(transaction, state.name, lock=True)
            Queue(transaction, collection.id, FROM_SQL).retry_failures()
            queue.sweep(transaction)
            if self._yes:
                retention.erase(transaction, collection, timedelta())

    # Analyses

    def _collections(self) -> Iterator[tuple[LinkState, Refresher]]:
        for state in self._states:
            if state.link_id == FROM_SQL:
                if state.instance not in self._refreshers:
                    new = Refresher(self._context_for(state.name), self._interval)
                    self._refreshers.setdefault(state.instance, new)  # another thread may be first
                yield state, self._refreshers[state.instance]

    def _group(self) -> bool:
        for state, refresher in self._collections():
            self._attempt(state.name, ("group", state.key), partial(refresher.group, state))
        return False

    def _refresh(self) -> bool:
        for state, refresher in self._collections():
            job = partial(self._refresh_one, state, refresher)
            self._attempt(state.name, ("refresh", state.key), job)
        return False

    def _refresh_one(self, state: LinkState, refresher: Refresher) -> None:
        if summary := refresher.refresh_if_due(state, is_forced=self._is_single_pass):
            self._log(f"{state.name}: {summary}")


def _await(wake: threading.Event) -> None:
    wake.wait(0.5)  # seconds; a job may fall due without any change
    wake.clear()
