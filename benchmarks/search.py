"""The recall of the search index on real vectors."""

import os
import time

import numpy as np

from benchmarks.bench import DEBIAN, Bench, documents, empty, say


def recall(bench: Bench) -> None:
    rows, indexed = bench.embedded_rows(DEBIAN), empty("indexed")
    indexed.ingest(rows, vector="v")
    os.environ["STORE_INDEX_FROM"] = "50000"
    started = time.perf_counter()
    indexed.ingest(rows[:1], vector="v")
    say("Building the index on the Debian descriptions", f"{time.perf_counter() - started:.1f} s")
    del os.environ["STORE_INDEX_FROM"]
    corpus = np.array([row["v"] for row in rows])
    strangers = documents(bench.collection("banking77_test.csv"))[2]
    for domain, queries in (("Debian", corpus[::200]), ("Banking77", strangers[::10])):
        recalls, seconds = [], 0.0
        with indexed._context.reading() as (transaction, collection):
            for query in queries:
                started = time.perf_counter()
                found = transaction.column(
                    """select similarity from closest(%(c)s, %(q)s::vector, '', null, -1, 10,
                                                      nearest_vectors(%(c)s, %(q)s::vector, 11))""",
                    c=collection.id,
                    q=str(query.tolist()),
                )
                seconds += time.perf_counter() - started
                # By score, since copies tie.
                recalls.append(np.sum(np.array(found) >= np.sort(corpus @ query)[-10] - 1e-5) / 10)
        say(
            f"Recall@10 with the index, {len(queries)} {domain} queries",
            f"{np.mean(recalls):.3f}, {seconds / len(queries) * 1000:.0f} ms each",
        )
