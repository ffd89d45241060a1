"""Every command, route, page and SQL function, on 10,000 and on 100,000 real reviews.

The calls are in sweep.toml. This ends by naming whatever the program has and that file lacks.
"""

import csv
import json
import os
import shlex
import shutil
import time
import tomllib
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from string import Template
from urllib.parse import quote

import numpy as np
import psycopg
from starlette.routing import Route
from typer.main import get_group

from benchmarks.bench import STORE, Bench, process, say
from benchmarks.live import REVIEWS, Served, serving
from store import Store
from store.cli.main import app
from store.web import routes
from store.web.workbench import downloads, pages, sources

_SIZES = (10_000, 100_000)
_CALLS = tomllib.loads(Path(__file__).with_suffix(".toml").read_text())
_REPEATS = 3  # of whatever only reads
_UNTIMED = {"serve", "mcp", "neighbors"}  # two servers, and another spelling
_FILTER = "where=rating%3D10&from=2010-01-01"


def sweep(bench: Bench) -> None:
    seconds: dict[str, list[float]] = defaultdict(list)
    for size in _SIZES:
        with bench.empty_store() as store:
            _Sweep(bench, store, size, lambda name, taken: seconds[name].append(taken)).run()
    for name, times in seconds.items():
        say(name[:62], "".join(f"{1000 * taken:9,.0f} ms" for taken in times))
    say("Not timed", ", ".join(_left_out()) or "nothing")


def load_reviews(bench: Bench, size: int) -> None:
    """Fills an empty store with reviews, of which every tenth has a label. They are embedded once, and kept."""
    path, dump = (bench.work / f"reviews-{size}.{kind}" for kind in ("csv", "dump"))
    if dump.exists():
        say(f"db restore, {size:,}", process(STORE, "db", "restore", dump))
        return
    with path.open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["id", "text", "created_at", "rating", "verdict"])
        for number, row in enumerate(bench.rows(REVIEWS)[:size]):
            verdict = "good" if int(row["label"]) > 5 else "bad"
            cells = row["id"], row["text"], row["created_at"], row["label"]
            writer.writerow([*cells, "" if number % 10 else verdict])
    say(f"ingest, {size:,}", process(STORE, "ingest", path, "--label", "verdict"))
    say(f"db backup, {size:,}", process(STORE, "db", "backup", dump))


class _Sweep:
    def __init__(
        self, bench: Bench, store: Store, size: int, record: Callable[[str, float], None]
    ) -> None:
        self.store, self.record = store, record
        load_reviews(bench, size)
        ids = [document.id for document in store.documents(k=3)]
        self.values = {
            "file": str(bench.work / f"reviews-{size}.csv"),
            "out": str(bench.work / "out"),
            "text": "배우들의 연기가 너무 어색했다",
            **dict(zip(("a", "b", "c"), ids, strict=True)),
        }

    def run(self) -> None:
        os.makedirs(self.values["out"], exist_ok=True)
        self.commands("first")
        with psycopg.connect(self.store.url(), autocommit=True) as connection:
            connection.execute("vacuum analyze")
            self.commands("reading")
            for query in _CALLS["sql"]["reading"]:
                self.repeated(query, lambda query=query: connection.execute(self.filled(query)))  # type: ignore[misc]
        self.store.draw_map()
        with serving(self.store) as served:
            for path in _CALLS["http"]["pages"]:
                self.request(served, f"GET {path}")
                self.request(served, f"GET {path}{'&' if '?' in path else '?'}{_FILTER}")
            for call in _CALLS["http"]["reading"]:
                self.request(served, call)
            for call in _CALLS["http"]["writing"]:
                self.request(served, call, repeats=1)
        self.commands("writing")
        shutil.rmtree(self.values["out"])

    def filled(self, call: str) -> str:
        return Template(call).substitute(self.values)

    def commands(self, stage: str) -> None:
        for call in _CALLS["commands"][stage]:
            self.record(f"store {call}", process(STORE, *shlex.split(self.filled(call))).seconds)

    def repeated(self, name: str, call: Callable[[], object], repeats: int = _REPEATS) -> None:
        times = []
        for _ in range(repeats):
            # As after a write, so that nothing is answered from what the server has kept.
            self.store.sql("update store.collections set version = version + 1", write=True)
            started = time.perf_counter()
            call()
            times.append(time.perf_counter() - started)
        self.record(name, float(np.median(times)))

    def request(self, served: Served, call: str, repeats: int = _REPEATS) -> None:
        method, path, body = [*self.filled(call).split(" ", 2), "null"][:3]
        path = quote(path.replace("~", "/api/collections/default"), safe="/?&=%")

        def send() -> None:
            _, status, content = served.request(path, json.loads(body), method)
            assert status < 300, (call, status, content[:500])

        self.repeated(call, send, repeats)


def _left_out() -> list[str]:
    commands = {call.split()[0] for calls in _CALLS["commands"].values() for call in calls}
    requests = [f"GET {path}" for path in _CALLS["http"]["pages"]]
    requests += _CALLS["http"]["reading"] + _CALLS["http"]["writing"]
    asked = [call.replace("~", "/api/collections/default").split()[:2] for call in requests]
    routers = routes.api, pages.pages, downloads.downloads, sources.sources
    return [name for name in get_group(app).commands if name not in commands | _UNTIMED] + [
        f"{method} {route.path_format}"
        for router in routers
        for route in router.routes
        if isinstance(route, Route)
        for method in route.methods or ()
        # The workbench's forms make the same calls as the API.
        if (router is routes.api or method == "GET")
        and not any(
            method == sent and route.path_regex.match(path.partition("?")[0])
            for sent, path in asked
        )
    ]
