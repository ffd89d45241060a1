"""Runs independent units of work on this machine's cores or on a Dask cluster."""

import os
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from functools import cache
from itertools import chain, islice
from typing import Any, Protocol

from threadpoolctl import threadpool_limits

from store.errors import StoreError, missing_extra

_WORKER_NAME = "store-core"
_MAX_PROCESSES = 4  # each takes about 100 MB, and more would wait for the one that feeds them


class Executor(Protocol):
    def map[Shared, Unit, Result](
        self, work: Callable[[Shared, Unit], Result], shared: Shared, units: Iterable[Unit]
    ) -> Generator[Result]:
        """Yields work(shared, unit) in order, running only a few units ahead of the consumer."""

    def close(self) -> None: ...


@cache
def core_count() -> int:
    """The cores that this process may use, which a container's CPU quota may limit."""
    from joblib import cpu_count

    return int(cpu_count())


@cache
def keep_blas_within_quota() -> None:
    """BLAS starts a thread for each of the machine's cores, which then wait for each other under a quota."""
    if "OPENBLAS_NUM_THREADS" not in os.environ and core_count() < (os.cpu_count() or 1):
        os.environ["OPENBLAS_NUM_THREADS"] = str(core_count())  # for SciPy's, which loads later
        threadpool_limits(core_count(), user_api="blas")


def _in_order(futures: Iterable[Any], ahead: int) -> Generator[Any]:
    pending: deque[Any] = deque()
    try:
        for future in futures:
            pending.append(future)
            if len(pending) >= ahead:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        for future in pending:
            future.cancel()


def one_ahead[Result](items: Iterator[Result]) -> Generator[Result]:
    """Yields the items, producing the next one in a thread while the caller waits for the database or a model."""
    with ThreadPoolExecutor(1) as pool:
        upcoming = pool.submit(next, items, None)
        while (item := upcoming.result()) is not None:
            upcoming = pool.submit(next, items, None)
            yield item


class _SharedBlasLimit:
    """Limits BLAS to one thread. The limit is process-wide, so the first job sets it and the last one lifts it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._jobs = 0
        self._limit = ExitStack()

    def __enter__(self) -> None:
        with self._lock:
            if not self._jobs:
                self._limit.enter_context(threadpool_limits(1, user_api="blas"))
            self._jobs += 1

    def __exit__(self, *exception: object) -> None:
        with self._lock:
            self._jobs -= 1
            if not self._jobs:
                self._limit.close()


_SINGLE_THREADED_BLAS = _SharedBlasLimit()


class Threads:
    """Runs one single-threaded unit per core, which is faster than one multi-threaded unit at a time."""

    def map[Shared, Unit, Result](
        self, work: Callable[[Shared, Unit], Result], shared: Shared, units: Iterable[Unit]
    ) -> Generator[Result]:
        rest = iter(units)
        first = list(islice(rest, 2))
        units = chain(first, rest)
        # Threads take longer to start than one query to embed, and a job within a job has no core to gain.
        if len(first) < 2 or threading.current_thread().name.startswith(_WORKER_NAME):
            yield from (work(shared, unit) for unit in units)
            return
        cores = core_count()
        with _SINGLE_THREADED_BLAS, ThreadPoolExecutor(cores, _WORKER_NAME) as pool:
            futures = (pool.submit(work, shared, unit) for unit in units)
            with closing(_in_order(futures, 4 * cores)) as results:
                yield from results

    def close(self) -> None:
        pass


def in_processes[Shared, Unit, Result](
    work: Callable[[Shared, Unit], Result], shared: Shared, units: Iterable[Unit], *, alone: int
) -> Generator[Result]:
    """As `Threads.map`, for work that holds the GIL. Processes are slow to start, so `alone` units need none."""
    rest = iter(units)
    first = list(islice(rest, alone + 1))
    if len(first) <= alone or core_count() == 1:
        yield from (work(shared, unit) for unit in chain(first, rest))
        return
    # Unlike the standard library's, these processes do not run the caller's script again.
    from joblib.externals.loky import ProcessPoolExecutor

    count = min(core_count(), _MAX_PROCESSES)
    with ProcessPoolExecutor(count) as pool:
        futures = (pool.submit(work, shared, unit) for unit in chain(first, rest))
        with closing(_in_order(futures, 2 * count)) as results:
            yield from results


class DaskCluster:
    def __init__(self, address: str) -> None:
        try:
            from distributed import Client
        except ImportError:
            raise missing_extra("--scheduler", "dask") from None
        try:
            self._client: Any = Client(address, timeout=10, set_as_default=False)
            self._client.wait_for_workers(1, timeout=60)
        except (OSError, ValueError) as error:
            raise StoreError(
                f"No Dask scheduler with a worker answers at {address}.",
                "Start one with `dask scheduler` and `dask worker`, or leave out --scheduler.",
            ) from error

    def map[Shared, Unit, Result](
        self, work: Callable[[Shared, Unit], Result], shared: Shared, units: Iterable[Unit]
    ) -> Generator[Result]:
        # A task rather than scattered data, so that the scheduler can replace a lost copy.
        sent = self._client.submit(_Parcel(shared).open, pure=False)
        futures = (self._client.submit(_Parcel(unit).run, work, sent, pure=False) for unit in units)
        yield from _in_order(futures, 4 * max(1, sum(self._client.nthreads().values())))

    def close(self) -> None:
        self._client.close()


class _Parcel:
    """Hides a value from Dask, which would otherwise search it for tasks and keys."""

    def __init__(self, value: Any) -> None:
        self.value = value

    def open(self) -> Any:
        return self.value

    def run(self, work: Callable[[Any, Any], Any], shared: Any) -> Any:
        return work(shared, self.value)
