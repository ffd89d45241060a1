"""A followed table, search from SQL, and `check` over HTTP, at 100,000 documents."""

import http.client
import json
import os
import random
import secrets
import subprocess
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import psycopg

from benchmarks.bench import STORE, Bench, empty, process, say
from store import Store
from store.live.compare import compare
from store.support.arrays import Array

REVIEWS = "nsmc_ko_reviews.csv.gz"
_TABLE = """
    drop table if exists reviews, plain;
    create table reviews (id text primary key, text text, label text, created_at timestamptz);
    create table plain (like reviews including all)
"""
_FILL = """insert into {} select id, text, metadata ->> 'label', created_at from store.documents
           where collection = 'nsmc_ko_reviews'"""


@dataclass(frozen=True)
class Served:
    port: int
    token: str

    def request(self, path: str, body: object, method: str = "POST") -> tuple[float, int, bytes]:
        """Seconds, status and content. Each request has a new connection."""
        started, connection = (
            time.perf_counter(),
            http.client.HTTPConnection("127.0.0.1", self.port),
        )
        headers = {"Authorization": f"Bearer {self.token}", "Content-Type": "application/json"}
        connection.request(method, path, None if body is None else json.dumps(body), headers)
        answer = connection.getresponse()
        content = answer.read()
        connection.close()
        return time.perf_counter() - started, answer.status, content


@contextmanager
def serving(store: Store) -> Iterator[Served]:
    # Or the server's worker would analyse the other benchmarks' collections while this one is timed.
    store.worker(once=True, all_collections=True)
    token = secrets.token_hex()
    with subprocess.Popen(
        [STORE, "serve", "--port", "0", "-c", store.collection],
        env=os.environ | {"STORE_TOKEN": token},
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        text=True,
    ) as server:
        try:
            assert server.stdout
            served = Served(
                int(server.stdout.readline().partition("/?")[0].rpartition(":")[2]), token
            )
            served.request(f"/api/collections/{store.collection}/check", {"text": "warm"})
            time.sleep(3)  # for the worker's first round
            yield served
        finally:
            server.terminate()


def reviews(bench: Bench) -> Store:
    store = bench.collection(REVIEWS)
    store.tag("acting", like="배우들의 연기")
    store.run()
    return store


def milliseconds(seconds: list[float]) -> str:
    median, high, most = 1000 * np.percentile(seconds, [50, 95, 100])
    return f"median {median:.0f} ms, 95th percentile {high:.0f} ms, at most {most:.0f} ms"


def _until(connection: psycopg.Connection, query: str, *values: object) -> float:
    started = time.perf_counter()
    while not connection.execute(query, values or None).rowcount:
        time.sleep(0.02)
    return time.perf_counter() - started


def lag(bench: Bench) -> None:
    store, own = reviews(bench), "collection = 'nsmc_ko_reviews' and document_id = %s"
    texts = [
        document.text
        for document in store.documents(tag="acting", since="2010-01-01")
        if len(document.text) > 60
    ]
    with psycopg.connect(store.url(), autocommit=True) as app:
        app.execute(f"{_TABLE}; {_FILL.format('reviews')}; {_FILL.format('plain')}")
        started = time.perf_counter()
        store.follow("reviews", text="text", source=REVIEWS)
        say(
            "follow, of 100,000 rows that are stored already",
            f"{time.perf_counter() - started:.0f} s",
        )
        try:
            store.run()
            _insert_slowdown(app)
            store.worker(once=True)
            waits: dict[str, list[float]] = {"insert": [], "update": [], "delete": []}
            with serving(store):
                # A new text, which has to be embedded, and is close enough to an old one to join its group.
                placed = f"""select from store.document_topics where {own} and text = %s and keeper_id is not null"""
                for number, text in enumerate(texts[:20]):
                    id_, edited = f"new{number}", texts[-1 - number]
                    for kind, statement, value in (
                        (
                            "insert",
                            "insert into reviews (text, id, created_at) values (%s, %s, now())",
                            f"{text} ㅎ",
                        ),
                        ("update", "update reviews set text = %s where id = %s", f"{edited} ㅎ"),
                    ):
                        app.execute(statement, [value, id_])
                        waits[kind].append(_until(app, placed, id_, value))
                        time.sleep(1)
                    app.execute("delete from reviews where id = %s", [id_])
                    waits["delete"].append(
                        _until(
                            app,
                            f"select where not exists (select from store.document_topics where {own})",
                            id_,
                        )
                    )
                    time.sleep(1)
                waits["insert, to a worker that was idle"] = []
                for number, text in enumerate(texts[20:30]):
                    time.sleep(
                        5 + number / 8
                    )  # so that it meets the worker's slowest poll at any point
                    values = [f"idle{number}", f"{text} ㅎ"]
                    app.execute(
                        "insert into reviews (id, text, created_at) values (%s, %s, now())", values
                    )
                    waits["insert, to a worker that was idle"].append(_until(app, placed, *values))
                app.execute("truncate reviews")
                emptied = _until(
                    app,
                    "select where not exists (select from store.documents where collection = %s)",
                    store.collection,
                )
                app.execute("insert into reviews select * from plain where id not like 'timed %'")
                refilled = _until(app, "select where not exists (select from store.queue)")
            for kind, seconds in waits.items():
                say(f"From the commit of one {kind}, to the views", milliseconds(seconds))
            say("From a truncate until its documents are gone", f"{emptied:.1f} s")
            say("From a refill until they are back", f"{refilled:.0f} s")
        finally:
            store.unfollow("reviews")
            app.execute("drop table reviews, plain")


def _insert_slowdown(app: psycopg.Connection) -> None:
    """Rounds on the two tables take turns, so that both meet the same disk."""
    for commit in ("on", "off"):
        app.execute(f"set synchronous_commit = {commit}")
        seconds: dict[str, list[float]] = {"plain": [], "reviews": []}
        for _ in range(20):
            for table, own in seconds.items():
                insert = (
                    f"insert into {table} values ('timed ' || gen_random_uuid(), %s, '1', now())"
                )
                started = time.perf_counter()
                for _ in range(100):
                    app.execute(insert, ["재미있게 잘 봤습니다"])
                own.append((time.perf_counter() - started) / 100)
        plain, followed = (np.median(own) for own in seconds.values())
        say(
            f"One insert, synchronous_commit {commit}",
            f"{1e6 * plain:.0f} µs, and {1e6 * followed:.0f} µs if followed: {followed / plain - 1:+.0%}",
        )
    app.execute("delete from reviews where id like 'timed %'; reset synchronous_commit")


def comparison(bench: Bench) -> None:
    """A million rows with real texts. Their own small vectors stand in for a model's, which no comparison reads."""
    texts = [row["text"] for row in bench.rows(REVIEWS)]
    with bench.empty_store() as store, psycopg.connect(store.url(), autocommit=True) as app:
        app.execute(
            """create table big as
               select 10 * place + copy as id, text || ' ' || copy as text, md5(text) as author,
                      now() - place * interval '1 minute' as created_at, array[place, copy, 1]::real[]::vector as v
               from unnest(%s::text[]) with ordinality own (text, place), generate_series(0, 9) copy""",
            [texts],
        )
        app.execute("alter table big add primary key (id)")
        say(
            "follow, of a million rows",
            process(STORE, "follow", "big", "--text", "text", "--vector", "v"),
        )
        app.execute("vacuum analyze")

        def compared() -> str:
            started = time.perf_counter()
            compare(store._context, 1)
            return f"{time.perf_counter() - started:.1f} s, {store.describe().backlog.pending:,} rows queued"

        for _ in range(3):
            say("Comparing them, unchanged", compared())
        app.execute(
            """alter table big disable trigger all; delete from big where id % 1000 = 1;
               update big set text = '[erased]' where id % 1000 = 2; alter table big enable trigger all"""
        )
        say("After 2,000 changes that no trigger saw", compared())


def idle_worker(bench: Bench) -> None:
    """Fifty collections, each of which follows a table."""
    texts, seconds = [row["text"] for row in bench.rows("banking77_test.csv")[::100]], 60
    with bench.empty_store() as store, psycopg.connect(store.url(), autocommit=True) as app:
        for name in (f"table_{number}" for number in range(50)):
            app.execute(f"create table {name} (id serial primary key, text text)")
            app.execute(f"insert into {name} (text) select unnest(%s::text[])", [texts])
            store.for_collection(name).follow(name, model="lsa:8")
        store.worker(once=True, all_collections=True)
        store.close()
        app.execute("vacuum analyze")  # or autovacuum's transactions would be counted
        with subprocess.Popen([STORE, "worker"], stderr=subprocess.DEVNULL) as worker:

            def used() -> Array:
                """Transactions, and the processor seconds of the worker and its connections."""
                ((count, backends),) = app.execute(
                    """select xact_commit + xact_rollback,
                              array(select pid from pg_stat_activity where datname = current_database())
                       from pg_stat_database where datname = current_database()"""
                )
                fields = [
                    Path(f"/proc/{pid}/stat").read_text().split() for pid in (worker.pid, *backends)
                ]
                ticks = sum(int(own[13]) + int(own[14]) for own in fields)
                return np.array([count, ticks / os.sysconf("SC_CLK_TCK")])

            try:
                time.sleep(seconds)  # for its first round, and for the server to count that
                before = used()
                time.sleep(seconds)
                transactions, busy = (used() - before) / seconds
            finally:
                worker.terminate()
    say("An idle worker", f"{transactions:.2f} transactions a second, {busy:.1%} of a core")


def check_speed(bench: Bench) -> None:
    store = reviews(bench)
    choose = random.Random(0).choice
    stored = [row["text"] for row in bench.rows(REVIEWS)]
    texts = [f"{choose(stored)} {choose(stored)}"[:140] for _ in range(500)]
    path = f"/api/collections/{store.collection}"
    with serving(store) as served:
        answers = [served.request(f"{path}/check", {"text": text}) for text in texts]
        assert {status for _, status, _ in answers} == {200}
        say("POST check, one client", milliseconds([seconds for seconds, *_ in answers]))

        def ask(number: int) -> list[tuple[float, int, bytes]]:
            own = []
            while clustering.poll() is None:
                own.append(
                    served.request(
                        f"{path}/{('check', 'search')[number % 2]}", {"text": choose(texts)}
                    )
                )
            return own

        command = [STORE, "cluster", "--fresh", "-c", store.collection]
        with (
            subprocess.Popen(command, stdout=subprocess.DEVNULL) as clustering,
            ThreadPoolExecutor(8) as pool,
        ):
            answers = [answer for own in pool.map(ask, range(8)) for answer in own]
        errors = sum(status != 200 for _, status, _ in answers)
        say(
            "Eight clients during cluster --fresh",
            f"{errors} errors in {len(answers):,}; {milliseconds([seconds for seconds, *_ in answers])}",
        )


def check_originals(bench: Bench) -> None:
    """The newer report of each marked pair is checked against those before it."""
    store = bench.collection("hadoop_jira_export.csv")
    by_check = by_cosine = 0
    pairs = bench.rows("hadoop_duplicates.csv")
    for pair in pairs:
        older, newer = sorted(
            map(store.get, pair.values()), key=lambda document: str(document.created_at)
        )
        by_check += older.id in [
            found.id for found in store.check(newer.text, until=newer.created_at).likely
        ]
        by_cosine += older.id in [
            found.id for found in store.neighbours(newer.id, 5, until=newer.created_at)
        ]
    say(
        f"Of {len(pairs)} originals, among the five of check",
        f"{by_check}; by cosine alone, {by_cosine}",
    )


def sql_search(bench: Bench) -> None:
    """Precision at 10: the share of the results that have the query's label."""
    for file, queries in (
        ("banking77_train.csv", bench.rows("banking77_test.csv")[::3]),
        ("sib200_hi_train.csv", None),
        ("ynat_ko_4000.csv", None),
    ):
        store, rows = bench.collection(file), bench.rows(file)
        if queries is None:  # every fifth row is held out
            queries, store = rows[::5], empty("held-out")
            store.ingest(row for number, row in enumerate(rows) if number % 5)
        label_of = {row["id"]: row["label"] for row in rows}
        with psycopg.connect(store.url(), autocommit=True) as connection:
            ways: list[Callable[[str], Any]] = [
                partial(_by_sql, connection, store),
                partial(_by_model, store),
            ]
            sql, model = (
                np.mean(
                    [
                        sum(label_of[id_] == row["label"] for id_ in way(row["text"])) / 10
                        for row in queries
                    ]
                )
                for way in ways
            )
        say(
            f"{file}, {len(queries):,} queries",
            f"store.search {sql:.3f}, the model {model:.3f}: {sql / model:.0%}",
        )

    store, seconds = bench.collection(REVIEWS), []
    with psycopg.connect(store.url(), autocommit=True) as connection:
        for row in bench.rows(REVIEWS)[::2000]:
            started = time.perf_counter()
            _by_sql(connection, store, row["text"][:30])
            seconds.append(time.perf_counter() - started)
    say("store.search among 100,000 reviews", milliseconds(seconds))


def _by_sql(connection: psycopg.Connection, store: Store, text: str) -> list[str]:
    return [
        id_
        for (id_,) in connection.execute(
            "select id from store.search(%s, %s, 10)", [store.collection, text]
        )
    ]


def _by_model(store: Store, text: str) -> list[str]:
    return [match.id for match in store.search(text)]
