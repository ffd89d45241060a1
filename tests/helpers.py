import csv
import json
import os
import socket
import subprocess
import sys
import threading
import time
from collections import Counter
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import NamedTuple

import httpx2
import numpy as np
import psycopg

from store.support.arrays import unit

ROOT = Path(__file__).parents[1]
CASES = ROOT / "tests" / "cases"
TICKETS = ROOT / "examples" / "tickets.csv"
BIN = Path(sys.executable).parent
STORE = str(BIN / "store")


class Result(NamedTuple):
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


def with_database(url, name):
    return f"{url.rpartition('/')[0]}/{name}"


def rows(store, query, *parameters):
    return store.sql(query, parameters or None).rows


def column(store, query, *parameters):
    return [row[0] for row in rows(store, query, *parameters)]


def texts_by_id(store):
    return dict(
        rows(store, "select id, text from store.documents where collection = %s", store.collection)
    )


def topic_of(store):
    return dict(
        rows(
            store,
            "select document_id, topic_id from store.document_topics where collection = %s",
            store.collection,
        )
    )


def groups(store):
    """Each member's keeper."""
    query = "select document_id, keeper_id from store.duplicates where collection = %s and document_id <> keeper_id"
    return dict(rows(store, query, store.collection))


def assert_views_are(url, views):
    """Columns that were added since `views` was saved are ignored."""
    with psycopg.connect(url) as connection:
        for view, expected in views.items():
            found = connection.execute(f"select to_jsonb(v) from store.{view} v").fetchall()
            known = [{name: row[name] for name in expected[0]} for (row,) in found]
            assert sorted(known, key=str) == sorted(expected, key=str), view


def ticket_rows():
    with TICKETS.open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


def as_rows(vectors, prefix="", **fields):
    return [
        {"id": f"{prefix}{n}", "text": f"point {prefix}{n}", "v": v} | fields
        for n, v in enumerate(vectors)
    ]


def blob(random, centre, count, spread):
    return unit(unit(centre) + spread * unit(random.normal(size=(count, len(centre))))).astype(
        np.float32
    )


def subjects(seed, count, size, width=48, spread=0.8):
    """Rows on `count` subjects, each with a word of its own; an id starts with its subject."""
    random = np.random.default_rng(seed)
    made = []
    for subject in range(count):
        word = "".join(random.choice(list("bcdfgklmnprstvz"), 6))
        made += as_rows(
            blob(random, random.normal(size=width), size, spread),
            f"{seed}.{subject}-",
            text=f"{word} issue",
        )
    return [made[at] for at in random.permutation(len(made))]


def command(*arguments, status=0, **environment):
    done = subprocess.run(
        [STORE, *map(str, arguments)], capture_output=True, text=True, env=os.environ | environment
    )
    assert done.returncode == status, done.stderr
    return Result(done.stdout, done.stderr)


def wait_for(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.05)
    return value


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@contextmanager
def running(*arguments, **options):
    with subprocess.Popen(list(map(str, arguments)), **options) as process:
        try:
            yield process
        finally:
            process.kill()


@contextmanager
def http_server(answer):
    """`answer(request)` gives (status, headers, body)."""

    class Handler(BaseHTTPRequestHandler):
        def respond(self):
            self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            status, headers, body = answer(self)
            self.send_response(status)
            for name, value in ({"Content-Length": len(body)} | headers).items():
                self.send_header(name, str(value))
            self.end_headers()
            if self.command != "HEAD":
                self.wfile.write(body)

        do_GET = do_POST = do_HEAD = respond

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def tables_holding(store, *words):
    tables = column(store, "select tablename from pg_tables where schemaname = 'store'")
    queries = (
        f"select '{table}' from store.{table} t where t::text ~* %(words)s" for table in tables
    )
    found = store.sql(" union ".join(queries), {"words": "|".join(words)}).rows if words else []
    return [table for (table,) in found]


def subject(id_):
    return id_.partition("-")[0]


def main_topic(store, name):
    return Counter(
        topic for id_, topic in topic_of(store).items() if subject(id_) == name
    ).most_common(1)[0][0]


def topic_with(store, word):
    return next(topic for topic in store.topics() if word in topic.label)


@contextmanager
def serving(store, **options):
    """A real server on a free port of loopback. Its `lines` are its log."""
    from store.web.server import Server

    lines = []
    server = Server(store, port=0, log=lines.append, **{"worker": False} | options)
    server.lines = lines
    thread = threading.Thread(target=server.run)
    thread.start()
    try:
        yield server
    finally:
        server.stop()
        thread.join()


@contextmanager
def visitor(store):
    """A browser without scripts, which has followed the link."""
    with serving(store) as server:
        headers = {"Origin": server.url, "Referer": f"{server.url}/topics"}
        with httpx2.Client(
            base_url=server.url, headers=headers, follow_redirects=True, trust_env=False, timeout=60
        ) as client:
            client.get(server.link)
            client.token = server.link.rpartition("=")[2]
            yield client


HOSTILE = """</script><img src=//127.0.0.1:9/x onerror="window.owned=1"><a href=x>{{ 7*7 }}</a><!-- %{x} ' refund"""


def is_harmless_and_fits(page):
    """No hostile text became markup, and nothing makes the page scroll sideways."""
    found = page.evaluate(
        "[window.owned, document.querySelectorAll('img, [href=x]').length, document.documentElement.scrollWidth]"
    )
    return found == [None, 0, page.viewport_size["width"]]


def a_dot(page):
    """Scrolls to the map, and returns where in the window one of its dots is."""
    # To the top, since on a phone the reading pane covers the bottom of the window.
    page.locator("#map").evaluate("map => map.scrollIntoView()")
    page.locator("#map .labels a:visible").first.wait_for()
    return page.evaluate(
        """() => { const map = documentMap, box = map.box.getBoundingClientRect(), row = map.shown[0].rows[0];
                   return [box.left + map.left[row], box.top + map.top[row]]; }"""
    )
