from threadpoolctl import threadpool_info, threadpool_limits

from store.support.workers import Threads


def blas_threads():
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


def test_overlapping_jobs_restore_the_thread_limit():
    with threadpool_limits(2):
        first, second = (Threads().map(pow, 2, range(3)) for _ in range(2))
        assert (next(first), next(second)) == (1, 1)
        assert list(first) == [2, 4]
        assert blas_threads() == {1}
        assert list(second) == [2, 4]
        assert blas_threads() == {2}
