"""Kills `follow`, workers and the server while a table is written to, and checks that the store ends equal to it.

The test suite runs a few of the same kills.
"""

import csv
import random
import subprocess
import threading
import time
from collections import Counter
from pathlib import Path

import psycopg

from benchmarks.bench import STORE, Bench, say
from benchmarks.faults import EXAMPLES, kill_server
from store import Progress, Store
from store.server.embedded import EmbeddedServer

_ROWS = 1500
_DIFFERENCES = """
    select count(*) from tickets t
    full join store.documents d on d.id = t.id::text
    where (t.body, t.status) is distinct from (d.text, d.metadata ->> 'status') or d.embedding is null
"""
_GROUPS = "select document_id, keeper_id from store.duplicates order by 1"
_COMMANDS = {
    "worker": ("worker", "--every", "2s"),
    "once": ("worker", "--once"),
    "follow": ("follow", "tickets", "--text", "body", "--model", "lsa:32"),
}


class LiveTrials:
    def __init__(self, folder: Path) -> None:
        self.server = EmbeddedServer(folder / "live-faults", Progress())
        self.server.start()
        with EXAMPLES.open(encoding="utf-8") as file:
            self._texts = [row["text"] for row in csv.DictReader(file) if row["text"].isascii()]
        with psycopg.connect(self.server.url, autocommit=True) as admin:
            admin.execute("drop database if exists trial with (force)")
            admin.execute("create database trial")
        self.url = f"{self.server.url.rpartition('/')[0]}/trial"
        with psycopg.connect(self.url) as app:
            app.execute("create table tickets (id integer primary key, body text, status text)")
            app.cursor().executemany(
                "insert into tickets values (%s, %s, 'open')",
                [(id_, self._text(random.Random(id_))) for id_ in range(_ROWS)],
            )
        self.commits = self.failed_writes = 0
        self._kills_of_server = 0
        self._is_server_down = False

    def _text(self, chance: random.Random) -> str:
        return " ".join(chance.sample(self._texts, 2))

    def _write(self, seed: int, stop: threading.Event) -> None:
        """Each writer has ids of its own, so that only the store could make it wait or fail."""
        chance = random.Random(seed)
        while not stop.is_set():
            kills = self._kills_of_server
            try:
                with psycopg.connect(self.url, options="-c lock_timeout=5s") as app:
                    while not stop.wait(0.02):
                        id_ = 2 * chance.randrange(_ROWS) + seed
                        statement = chance.choice(
                            [
                                "insert into tickets values (%(id)s, %(text)s, 'open') on conflict do nothing",
                                "update tickets set body = %(text)s where id = %(id)s",
                                "update tickets set status = md5(%(text)s) where id = %(id)s",
                                "delete from tickets where id = %(id)s",
                            ]
                        )
                        app.execute(statement, {"id": id_, "text": self._text(chance)})
                        if chance.random() < 0.1:
                            app.rollback()
                        elif chance.random() < 0.7:
                            app.commit()
                            self.commits += 1
            except psycopg.Error:
                self.failed_writes += not self._is_server_down and kills == self._kills_of_server
                time.sleep(0.1)

    def _start(self, name: str) -> subprocess.Popen[str]:
        command = [STORE, *_COMMANDS[name], "--db", self.url]
        return subprocess.Popen(
            command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
        )

    def _finish(self, name: str, *more: str) -> float:
        started = time.monotonic()
        subprocess.run(
            [STORE, *_COMMANDS[name], *more, "--db", self.url], check=True, capture_output=True
        )
        return time.monotonic() - started

    def run(self, kills: int) -> Counter[str]:
        """Raises if a promise is broken. Returns how many kills hit each victim."""
        stop, hits, chance = threading.Event(), Counter[str](), random.Random(0)
        writers = [threading.Thread(target=self._write, args=(seed, stop)) for seed in range(2)]
        for writer in writers:
            writer.start()
        try:
            seconds = {
                "follow": self._finish("follow"),
                "once": self._finish("once"),
                "worker": 5.0,
            }
            while hits.total() < kills:
                victim = ("worker", "once", "follow", "worker", "server")[hits.total() % 5]
                name = "worker" if victim == "server" else victim
                # A second worker shares the queue with every other victim.
                clients = [self._start(own) for own in (name, *["worker"] * (hits.total() % 2))]
                time.sleep(chance.uniform(0, seconds[name]))
                hits[victim] += clients[0].poll() is None
                if victim == "server":
                    self._is_server_down = True
                    self._kills_of_server += 1
                    kill_server(self.server)
                for client in clients:
                    client.kill()
                    errors = client.communicate()[1]
                    assert "Traceback" not in errors and "Unexpected" not in errors, errors
                self.server.start()
                self._is_server_down = False
        finally:
            stop.set()
            for writer in writers:
                writer.join()
        self._finish("once")
        self._verify()
        return hits

    def _verify(self) -> None:
        assert not self.failed_writes, "a write to the table failed"
        with Store(self.url) as store:
            assert store.sql(_DIFFERENCES).rows == [(0,)], "the store differs from the table"
            assert store.sql("select pending + failed + held from store.backlog").rows == [(0,)]
            groups = store.sql(_GROUPS).rows
            store.find_dupes(0.99)
            store.find_dupes()
            assert groups == store.sql(_GROUPS).rows, "the groups are not those of a full run"


def kill_under_writers(bench: Bench) -> None:
    trials = LiveTrials(bench.work)
    try:
        hits = trials.run(200)
    finally:
        trials.server.stop()
    say(
        "The store equals the table after these kills",
        f"{dict(hits)}, and {trials.commits:,} commits",
    )
