"""Long work that a page starts and then watches, one job per collection at a time."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from store.api import Store
from store.errors import StoreError
from store.progress import Advance, Progress

_STEPS = {
    "Reading": "Reading the file",
    "Embedding": "Working out what each document means",
    "Comparing": "Looking for duplicates",
    "Scoring": "Looking for unusual documents",
    "Ranking": "Looking for likely duplicates",
}


@dataclass
class Job(Progress):
    title: str
    # Where to go to try again.
    retry: str | None = None
    step: str = "Starting"
    done: int = 0
    total: int | None = None
    is_running: bool = True
    # What it did, or why it failed.
    outcome: list[str] = field(default_factory=list)
    has_failed: bool = False
    is_seen: bool = False

    @contextmanager
    def task(self, description: str, total: int | None = None) -> Iterator[Advance]:
        self.step, self.done, self.total = _STEPS.get(description, description), 0, total

        def advance(amount: int) -> None:
            self.done += amount

        yield advance


class Jobs:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._latest: dict[str, Job] = {}

    def of(self, collection: str) -> Job | None:
        return self._latest.get(collection)

    def start(self, store: Store, job: Job, work: Callable[[Store], object]) -> bool:
        """Runs `work` in a thread, with a Store that reports its progress to `job`.

        Returns False, and starts nothing, if the collection already has a running job.
        """

        def run() -> None:
            try:
                work(store.for_collection(store.collection, job))
            except Exception as error:
                cause = (
                    error.cause
                    if isinstance(error, StoreError)
                    else f"An unexpected {type(error).__name__}."
                )
                job.outcome, job.has_failed = [*job.outcome, cause], True
            finally:
                job.is_running = False

        with self._lock:
            if (last := self.of(store.collection)) and last.is_running:
                return False
            self._latest[store.collection] = job
        threading.Thread(target=run, daemon=True).start()
        return True
