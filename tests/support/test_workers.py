import os
import subprocess
import sys
import threading

import pytest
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


@pytest.mark.slow
@pytest.mark.skipif(
    os.geteuid() != 0 or os.cpu_count() < 2, reason="mounts a folder, and needs two cores"
)
def test_a_containers_quota_limits_the_threads():
    """The quota is a file in a mount namespace of the test's own, where a container would have it."""
    check = """import numpy, threadpoolctl
from store.support import workers
workers.keep_blas_within_quota()
print(workers.core_count(), {pool["num_threads"] for pool in threadpoolctl.threadpool_info()})"""
    script = 'mount -t tmpfs none /sys/fs/cgroup && echo "100000 100000" > /sys/fs/cgroup/cpu.max && exec "$@"'
    done = subprocess.run(
        ["unshare", "--mount", "sh", "-c", script, "sh", sys.executable, "-c", check],
        env={name: value for name, value in os.environ.items() if name != "OPENBLAS_NUM_THREADS"},
        capture_output=True,
        text=True,
    )
    assert done.stdout.strip() == "1 {1}", done.stderr


def test_a_job_within_a_job_starts_no_threads():
    def inner_threads(*_):
        found = Threads().map(lambda *_: threading.get_ident(), None, range(4))
        return set(found) - {threading.get_ident()}

    assert list(Threads().map(inner_threads, None, range(2))) == [set(), set()]
