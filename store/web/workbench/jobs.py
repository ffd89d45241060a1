"""Long work that a page starts and then watches. A collection's jobs take turns."""

import secrets
import threading
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from store.api import Store
from store.errors import StoreError
from store.progress import Advance, Progress

_REMEMBERED = 20  # finished jobs of a collection
_STEPS = {
    "Reading": "Reading the file",
    "Embedding": "Working out what each document means",
    "Comparing": "Looking for duplicates",
    "Scoring": "Looking for unusual documents",
    "Ranking": "Looking for likely duplicates",
}


@dataclass(eq=False)
class Job(Progress):
    title: str
    work: Callable[[Store], object]
    # Where to go to try again.
    retry: str | None = None
    id: str = field(default_factory=lambda: secrets.token_hex(6))
    step: str = "Waiting for its turn"
    done: int = 0
    total: int | None = None
    has_started: bool = False
    ended: threading.Event = field(default_factory=threading.Event)
    # What it did, or why it failed.
    outcome: list[str] = field(default_factory=list)
    has_failed: bool = False
    is_seen: bool = False

    @property
    def is_running(self) -> bool:
        return not self.ended.is_set()

    @contextmanager
    def task(self, description: str, total: int | None = None) -> Iterator[Advance]:
        self.step, self.done, self.total = _STEPS.get(description, description), 0, total

        def advance(amount: int) -> None:
            self.done += amount

        yield advance


class Jobs:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._jobs: dict[str, list[Job]] = defaultdict(list)

    def of(self, collection: str) -> list[Job]:
        """The collection's recent jobs, the oldest first."""
        return list(self._jobs.get(collection, ()))

    def unfinished(self, collection: str) -> list[Job]:
        return [job for job in self.of(collection) if job.is_running]

    def add(self, store: Store, job: Job) -> Job:
        """Queues the job and returns it. If the same work is still waiting, it returns that job instead."""
        with self._lock:
            earlier = self.unfinished(store.collection)
            if same := [
                other for other in earlier if other.work == job.work and not other.has_started
            ]:
                return same[0]
            finished = [other for other in self.of(store.collection) if other not in earlier]
            self._jobs[store.collection] = [*finished[-_REMEMBERED:], *earlier, job]
        threading.Thread(target=self._run, args=(store, job, earlier), daemon=True).start()
        return job

    def _run(self, store: Store, job: Job, earlier: list[Job]) -> None:
        for other in earlier:
            other.ended.wait()
        with self._lock:
            job.has_started, job.step = True, "Starting"
        try:
            job.work(store.for_collection(store.collection, job))
        except Exception as error:
            cause = (
                error.cause
                if isinstance(error, StoreError)
                else f"An unexpected {type(error).__name__}."
            )
            job.outcome, job.has_failed = [*job.outcome, cause], True
        finally:
            job.ended.set()
