"""The recall of the search index on real vectors."""

import time

import numpy as np

from benchmarks.bench import DEBIAN, Bench, documents, empty, say
from benchmarks.live import REVIEWS


def recall(bench: Bench) -> None:
    """Every 200th vector is left out of the collection, and searched for."""
    strangers = documents(bench.collection("banking77_test.csv"))[2][::10]
    for file in (DEBIAN, REVIEWS):
        rows, indexed = bench.embedded_rows(file), empty("indexed")
        held_out = np.array([row["v"] for row in rows[::200]])
        del rows[::200]
        indexed.ingest(rows, vector="v", no_index=True)
        started = time.perf_counter()
        indexed.ingest(rows[:1], vector="v")
        say(f"Building the index on {file}", f"{time.perf_counter() - started:.1f} s")
        corpus = np.array([row["v"] for row in rows])
        for kind, queries in (("held-out", held_out), ("Banking77", strangers)):
            recalls, times = [], []
            for query in queries:
                started = time.perf_counter()
                found = indexed.sql(
                    "select similarity from store.nearest('indexed', %s::vector, 10)",
                    [str(query.tolist())],
                ).rows
                times.append(time.perf_counter() - started)
                # By score, since copies tie.
                recalls.append(np.mean(np.array(found) >= np.sort(corpus @ query)[-10] - 1e-5))
            say(
                f"  Recall@10, {len(queries)} {kind} queries",
                f"{np.mean(recalls):.3f}, {np.median(times) * 1000:.0f} ms each",
            )
