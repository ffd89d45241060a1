"""What the benchmarks share: data, collections, and timed processes."""

import csv
import gzip
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
from threadpoolctl import threadpool_info

from store import EmptyError, Store
from store.db import vectors
from store.support.arrays import Array

DEBIAN = "debian_descriptions.csv.gz"
STORE = str(Path(sys.executable).with_name("store"))
# Each peer's defaults, and how people usually tune it.
FORMS: dict[str, dict[str, dict[str, Any]]] = {
    "embed": {
        "defaults": {},
        "batches of 128": {"batch_size": 128},
        "ONNX": {"backend": "onnx", "batch_size": 32},
        "float32, batches of 128": {"model_kwargs": {"dtype": "float32"}, "batch_size": 128},
        "float32": {"model_kwargs": {"dtype": "float32"}},
    },
    "semhash": {
        "defaults": {},
        "exact backend": {"ann_backend": "basic"},
        "FAISS backend": {"ann_backend": "faiss"},
    },
    "bertopic": {"defaults": {}, "topics of 150 or more": {"min_topic_size": 150}},
    "evoc": {"seeded": {"random_state": 0}, "defaults": {}},
}
# A child's peak memory starts at its parent's, so a small process stands in between.
_MEASURE = """
import resource, subprocess, sys
done = subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
sys.exit(done.returncode)
"""


@dataclass(frozen=True)
class Cost:
    seconds: float
    megabytes: float

    def __str__(self) -> str:
        return f"{self.seconds:.2f} s, {self.megabytes:.0f} MB"


def say(measure: str, value: object) -> None:
    print(f"{measure:62} {value}", flush=True)


def process(*command: object) -> Cost:
    started = time.perf_counter()
    done = subprocess.run(
        [sys.executable, "-S", "-c", _MEASURE, *map(str, command)], capture_output=True, text=True
    )
    if done.returncode:
        raise SystemExit(done.stderr)
    return Cost(time.perf_counter() - started, int(done.stdout) / 1024)


def median(costs: list[Cost]) -> Cost:
    return Cost(
        statistics.median(cost.seconds for cost in costs), max(cost.megabytes for cost in costs)
    )


def empty(name: str) -> Store:
    store = Store(collection=name)
    with suppress(EmptyError):
        store.drop(name, yes=True)
    return store


def forget(store: Store, *tables: str) -> None:
    """Makes the next analysis a first run."""
    for table in ("analyses", *tables):
        store.sql(
            f"delete from store.{table} "
            "where collection_id = (select collection_id from store.collections where name = %s)",
            [store.collection],
            write=True,
        )


def forget_topics(store: Store) -> None:
    forget(store, "example_rows", "event_rows", "assignment_rows", "topic_rows", "theme_rows")


def documents(store: Store) -> tuple[list[str], list[str], Array]:
    """Ids, texts and vectors, in ingest order."""
    with store._context.reading() as (transaction, collection):
        rows = transaction.rows(
            "select id, text, vector_id from document_rows "
            "where collection_id = %(c)s and vector_id is not null order by seq",
            c=collection.id,
        )
        embedded = vectors.read(
            transaction, collection, np.array([row["vector_id"] for row in rows])
        )
    return [row["id"] for row in rows], [row["text"] for row in rows], embedded


@dataclass(frozen=True)
class Bench:
    data: Path
    work: Path
    peer_python: str

    def rows(self, file: str) -> list[dict[str, str]]:
        with (gzip.open if file.endswith(".gz") else open)(
            self.data / file, "rt", newline=""
        ) as text:
            return list(csv.DictReader(text))

    @contextmanager
    def empty_store(self) -> Iterator[Store]:
        """A new embedded server, which commands use too until the block ends."""
        with (
            tempfile.TemporaryDirectory(dir=self.work) as home,
            patch.dict(os.environ, STORE_HOME=home),
            Store() as store,
        ):
            store.status()
            try:
                yield store
            finally:
                store.stop()

    def collection(self, file: str) -> Store:
        """The file's documents under the default model, embedded once and kept."""
        store = Store(collection=file.partition(".")[0])
        store.ingest(self.data / file)
        return store

    def embedded_rows(self, file: str) -> list[dict[str, Any]]:
        """Rows with their vectors, for collections that would otherwise embed them again."""
        embedded = documents(self.collection(file))[2]
        return [row | {"v": vector} for row, vector in zip(self.rows(file), embedded, strict=True)]

    def fastest(self, name: str, embedded: Array, texts: list[str]) -> dict[str, Any]:
        """Runs a peer in each of its forms. The fastest one's result also has its name and options."""
        results = [
            self.peer(name, embedded, texts, {name: options}) | {"form": form, "options": options}
            for form, options in FORMS[name].items()
        ]
        say(f"  {name}", ", ".join(f"{own['form']} {own['seconds']:.1f} s" for own in results))
        return min(results, key=lambda result: result["seconds"])

    def peer(
        self, name: str, embedded: Array, texts: list[str], forms: dict[str, Any] | None = None
    ) -> dict[str, Any]:
        """Runs a function of peers.py in a fresh process."""
        np.save(self.work / "vectors.npy", embedded)
        (self.work / "texts.json").write_text(json.dumps(texts))
        # FAISS's older OpenBLAS does not know new processors, and would run at a third of its speed.
        kernels = [pool["architecture"] for pool in threadpool_info() if pool.get("architecture")]
        with patch.dict(os.environ, {"OPENBLAS_CORETYPE": kernels[0]} if kernels else {}):
            script = Path(__file__).with_name("peers.py")
            cost = process(self.peer_python, script, name, self.work, json.dumps(forms or {}))
        return dict(json.loads((self.work / "result.json").read_text())) | {"process": cost}
