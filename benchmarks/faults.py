"""Kills the client or the server at seeded moments, and checks that nothing is lost or half done.

The test suite runs a few of the same trials.
"""

import csv
import os
import random
import signal
import subprocess
import time
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psycopg

from benchmarks.bench import STORE, Bench, say
from store import Progress
from store.server.embedded import EmbeddedServer

EXAMPLES = Path(__file__).parents[1] / "examples" / "tickets.csv"
_STATE = """
    select (select count(*) from store.documents),
           (select count(*) from store.documents where embedding is null),
           (select md5(string_agg(concat(id, text, embedding), '' order by id)) from store.documents),
           (select md5(string_agg(concat(document_id, keeper_id, difference), '' order by document_id))
            from store.duplicates),
           (select md5(string_agg(concat(document_id, topic_id, topic), '' order by document_id))
            from store.document_topics),
           (select md5(string_agg(concat(topic_id, document_id), '' order by topic_id, rank))
            from store.topic_examples)
"""
State = tuple[object, ...]


@dataclass(frozen=True)
class Step:
    arguments: tuple[str, ...]
    before: State
    after: State
    seconds: float


def kill_server(server: EmbeddedServer, *, children_too: bool = True) -> None:
    leader = int((server.data / "postmaster.pid").read_text().split()[0])
    listed = subprocess.run(
        ["ps", "-o", "pid=", "--ppid", str(leader)], capture_output=True, text=True
    )
    for pid in (leader, *map(int, listed.stdout.split() if children_too else ())):
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)


class Trials:
    """Runs the four commands undisturbed, keeping a copy of the database before each."""

    def __init__(self, folder: Path, documents: int = 4000) -> None:
        self.server = EmbeddedServer(folder / "faults", Progress())
        self.server.start()
        source = _write_tickets(folder / "faults.csv", documents)
        self.steps: list[Step] = []
        self._copy("template0", "trial")
        self._command("status").wait()
        for number, arguments in enumerate(
            [
                ("ingest", str(source), "--model", "lsa:48"),
                ("find-dupes",),
                ("cluster",),
                ("reembed", "--model", "lsa:32"),
            ]
        ):
            self._copy("trial", f"before{number}")
            before, started = self._state(), time.monotonic()
            self._finish(arguments)
            seconds = time.monotonic() - started
            self.steps.append(Step(arguments, before, self._state(), seconds))

    def run(self, seed: int) -> bool:
        """Raises if a promise is broken. Returns whether the kill came before the command ended."""
        number, victim = seed % 4, ("client", "server")[seed // 4 % 2]
        step = self.steps[number]
        self._copy(f"before{number}", "trial")
        client = self._command(*step.arguments)
        deadline = time.monotonic() + step.seconds * random.Random(seed).random()
        seen = [step.before]
        while time.monotonic() < deadline - 0.3:
            seen.append(self._state())
        time.sleep(max(0, deadline - time.monotonic()))
        was_running = client.poll() is None
        client.kill() if victim == "client" else kill_server(self.server)
        _require("Traceback" not in client.communicate()[1], seed, "the client crashed")
        self.server.start()
        seen.append(self._state())
        if step.arguments[0] == "ingest":
            counts = [int(str(state[0])) for state in seen]
            _require(counts == sorted(counts), seed, "a committed document was lost")
            _require(not any(state[1] for state in seen), seed, "a document had no vector")
        else:
            _require(set(seen) <= {step.before, step.after}, seed, "a reader saw half a result")
        self._finish(step.arguments)
        _require(self._state() == step.after, seed, "the second run ended elsewhere")
        with psycopg.connect(self._url("trial")) as connection:
            running = connection.execute("select from store.runs where status = 'running'").rowcount
        _require(not running, seed, "a run is still marked as running")
        return was_running

    def _url(self, database: str) -> str:
        return f"{self.server.url.rpartition('/')[0]}/{database}"

    def _copy(self, template: str, name: str) -> None:
        with psycopg.connect(self.server.url, autocommit=True) as connection:
            connection.execute(f"drop database if exists {name} with (force)")
            connection.execute(f"create database {name} template {template}")
            # Without one, a crash would take the copy's sequences back to the template's.
            connection.execute("checkpoint")

    def _command(self, *arguments: str) -> subprocess.Popen[str]:
        command = [STORE, *arguments, "--db", self._url("trial")]
        return subprocess.Popen(
            command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
        )

    def _finish(self, arguments: tuple[str, ...]) -> None:
        command = self._command(*arguments)
        errors = command.communicate()[1]
        if command.returncode:
            raise AssertionError(errors)

    def _state(self) -> State:
        with psycopg.connect(self._url("trial")) as connection:
            return connection.execute(_STATE).fetchall()[0]


def _require(holds: bool, seed: int, broken: str) -> None:
    if not holds:
        raise AssertionError(f"Trial {seed}: {broken}")


def _write_tickets(path: Path, count: int) -> Path:
    with EXAMPLES.open(encoding="utf-8") as file:
        texts = [row["text"] for row in csv.DictReader(file) if row["text"].isascii()]
    choose = random.Random(0).sample
    with path.open("w", newline="") as file:
        csv.writer(file).writerows(
            [("id", "text"), *((n, " ".join(choose(texts, 3))) for n in range(count))]
        )
    return path


def kill_at_random(bench: Bench) -> None:
    trials = Trials(bench.work)
    try:
        outcomes = Counter(trials.run(seed) for seed in range(100))
    finally:
        trials.server.stop()
    say(
        "Trials in which every promise held",
        f"{outcomes.total()} of 100; {outcomes[True]} kills came mid-command",
    )
