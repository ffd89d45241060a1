"""The time of a whole search, and the recall of the index."""

import os
import time

import numpy as np

from benchmarks.bench import DEBIAN, STORE, Bench, documents, empty, median, process, say

_QUERY = "library for parsing JSON"


def speed_and_recall(bench: Bench) -> None:
    store = bench.collection(DEBIAN)
    ours = median([process(STORE, "search", _QUERY, "-c", store.collection) for _ in range(5)])
    say("The whole search process, exact scan", ours)
    # The peer only embeds the query; leaving out its SQL only helps it.
    peer = median([bench.peer("embed", np.empty(0), [_QUERY])["process"] for _ in range(3)])
    say("A sentence-transformers script", f"{peer}, {peer.seconds / ours.seconds:.1f}× store's")
    say("store --help", median([process(STORE, "--help") for _ in range(3)]))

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
