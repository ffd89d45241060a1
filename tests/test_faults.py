import json
import os
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest
from helpers import (
    BIN,
    STORE,
    TICKETS,
    column,
    command,
    free_port,
    groups,
    http_server,
    rows,
    running,
    subjects,
    texts_by_id,
    ticket_rows,
    wait_for,
)

from benchmarks.faults import Trials
from benchmarks.live_faults import LiveTrials
from store import Progress, Store, StoreError
from store.encoders import hub

pytestmark = pytest.mark.slow


def test_kills_at_seeded_moments(tmp_path):
    trials = Trials(tmp_path, documents=2000)  # enough for ingest to commit twice
    try:
        assert sum(trials.run(seed) for seed in range(8)) > 0
    finally:
        trials.server.stop()


def test_a_killed_run_does_not_stay_running(tickets, url):
    before, status = (
        tickets.topics(),
        "select status from store.runs order by run_id desc limit 1",
    )
    with psycopg.connect(url) as blocker:
        blocker.execute("select from store.collections for update")
        with running(STORE, "cluster", "--topics", 3, "--db", url):
            wait_for(lambda: column(tickets, status) == ["running"])
        wait_for(lambda: column(tickets, status) == ["interrupted"])
    assert tickets.topics() == before


def test_writers_and_readers_all_at_once(store, url, monkeypatch):
    monkeypatch.setattr("store.ingest.writer._BATCH_ROWS", 50)
    made = subjects(0, 8, 200, spread=0.35)
    store.run(made[:400], vector="v")
    doomed, done = [row["id"] for row in made[:100]], threading.Event()

    def in_own_store(action):
        with Store(url) as own:
            action(own)

    def read():
        with psycopg.connect(url, autocommit=True, options="-c lock_timeout=1ms") as connection:
            while not done.is_set():
                for view in (
                    "documents",
                    "duplicates",
                    "topics",
                    "unique_documents",
                    "topic_examples",
                ):
                    connection.execute(f"select count(*) from store.{view}")
                assert not connection.execute(
                    "select from store.documents where embedding is null"
                ).rowcount

    with ThreadPoolExecutor(8) as pool:
        reader = pool.submit(read)
        jobs = [
            pool.submit(in_own_store, action)
            for action in (
                lambda own: own.ingest(
                    [row | {"seen": True} for row in made[200:1200]], vector="v"
                ),
                lambda own: own.ingest([row | {"seen": True} for row in made[:600:-1]], vector="v"),
                lambda own: [
                    own.delete(*doomed[start : start + 10]) for start in range(0, 100, 10)
                ],
                lambda own: [own.cluster() for _ in range(3)],
                lambda own: [own.cluster(fresh=True) for _ in range(2)],
                lambda own: [own.find_dupes(0.92) for _ in range(4)],
            )
        ]
        try:
            for job in jobs:
                job.result(120)
        finally:
            done.set()
        reader.result()
    assert set(texts_by_id(store)) == {row["id"] for row in made[100:]}
    assert column(store, "select count(*) from store.documents where metadata ? 'seen'") == [1400]
    assert rows(
        store, "select (select count(*) from store.vectors), count(*) from store.assignment_rows"
    ) == [(1500, 1500)]
    store.find_dupes(0.92)
    carried_on = groups(store)
    store.find_dupes(0.99)
    store.find_dupes(0.92)
    assert carried_on and groups(store) == carried_on


@pytest.mark.skipif(os.geteuid() != 0, reason="mounts a small disk, which takes root")
def test_a_full_disk(home):
    home.home.mkdir(parents=True)
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=90m", "tmpfs", home.home], check=True)
    try:
        made = subjects(0, 4, 4000, width=400)
        with Store() as store, pytest.raises(StoreError, match=r"disk|No space"):
            store.ingest(made, vector="v")
        subprocess.run(["mount", "-o", "remount,size=500m", home.home], check=True)
        with Store() as store:
            result = store.ingest(made, vector="v")
            assert result.unchanged and len(texts_by_id(store)) == len(made)
    finally:
        home.stop()
        subprocess.run(["umount", "--lazy", home.home], check=True)


def test_a_download_that_is_cut_short(url, tmp_path):
    original = hub.model_folder("sentence-transformers/all-MiniLM-L6-v2", Progress())
    files = {
        str(path.relative_to(original)): path for path in original.rglob("*") if path.is_file()
    }
    commit, is_cut = "a" * 40, True

    def answer(request):
        if "/tree/" in request.path:
            listing = [
                {"type": "file", "path": name, "size": path.stat().st_size, "oid": f"{n:040}"}
                for n, (name, path) in enumerate(files.items())
            ]
            return 200, {}, json.dumps(listing).encode()
        if "/api/" in request.path:
            return (
                200,
                {},
                json.dumps(
                    {
                        "id": "some/model",
                        "sha": commit,
                        "siblings": [{"rfilename": name} for name in files],
                    }
                ).encode(),
            )
        name = request.path.partition("/resolve/")[2].partition("/")[2]
        content = files[name].read_bytes()
        headers = {"X-Repo-Commit": commit, "ETag": f'"{list(files).index(name):040}"'}
        if is_cut and name == "model.safetensors" and request.command == "GET":
            return (
                (503, {}, b"")
                if request.headers["Range"]
                else (200, headers | {"Content-Length": len(content)}, content[:20_000_000])
            )
        return 200, headers, content

    with http_server(answer) as address:
        environment = {
            "HF_ENDPOINT": address,
            "HF_HOME": str(tmp_path / "hub"),
            "STORE_CACHE": str(tmp_path / "cache"),
            "HF_HUB_DISABLE_XET": "1",
        }
        arguments = ("ingest", TICKETS, "--model", "some/model", "--db", url)
        assert "Could not download" in command(*arguments, status=1, **environment).err
        is_cut = False
        assert "200 added" in command(*arguments, **environment).out


def test_a_dask_cluster_gives_the_same_results_even_if_a_worker_dies(store, url, tmp_path):
    from distributed import Client

    address, quiet = (
        f"tcp://127.0.0.1:{(port := free_port())}",
        {"stderr": subprocess.DEVNULL, "cwd": tmp_path},
    )
    worker = (
        BIN / "dask",
        "worker",
        address,
        "--host",
        "127.0.0.1",
        "--nthreads",
        1,
        "--no-nanny",
        "--no-dashboard",
    )
    texts = [
        {"id": f"{row['id']}-{n}", "text": f"{row['text']} ({n})"}
        for row in ticket_rows()
        for n in range(5)
    ]
    with (
        running(
            BIN / "dask",
            "scheduler",
            "--host",
            "127.0.0.1",
            "--port",
            port,
            "--no-dashboard",
            "--dashboard-address",
            "127.0.0.1:0",
            **quiet,
        ),
        running(*worker, **quiet) as doomed,
        running(*worker, **quiet) as survivor,
        Client(address, timeout=60, set_as_default=False) as client,
        Store(url, "spread", scheduler=address) as spread,
        ThreadPoolExecutor(1) as pool,
    ):
        client.wait_for_workers(2, timeout=60)

        def tasks_done():
            return dict(
                client.run(
                    lambda dask_worker: (os.getpid(), dask_worker.state.executed_count)
                ).values()
            )

        ingest = pool.submit(spread.ingest, texts)
        wait_for(lambda: tasks_done()[doomed.pid] >= 3)
        assert not ingest.done()
        doomed.kill()
        assert ingest.result(120).added == 1000
        before = tasks_done()[survivor.pid]
        spread.find_dupes()
        assert tasks_done()[survivor.pid] > before
        store.ingest(texts)
        store.find_dupes()
        assert groups(store) and groups(spread) == groups(store)
    assert column(store, "select count(distinct (id, embedding::text)) from store.documents") == [
        1000
    ]


# Far from the other long test of kills, so that another process takes it.
def test_kills_of_workers_under_concurrent_writers(tmp_path):
    trials = LiveTrials(tmp_path)
    try:
        assert trials.run(5).total() == 5 and trials.commits
    finally:
        trials.server.stop()
