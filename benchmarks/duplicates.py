"""`find-dupes` against FAISS, pgvector's HNSW and SemHash, with recall against brute force."""

import json
import statistics
import time

import numpy as np
import psycopg

from benchmarks.bench import (
    DEBIAN,
    FORMS,
    STORE,
    Bench,
    documents,
    empty,
    forget,
    median,
    process,
    say,
)
from benchmarks.ingest import copy_into_plain_table
from store.duplicates.algorithms import sketch
from store.duplicates.algorithms.screen import Points, candidates
from store.support.arrays import Array, evenly_spaced, spans, unit
from store.support.workers import Threads

THRESHOLD = 0.95
# Pairs this near the threshold fall either way with the order of float32 sums.
ROUNDING = 1e-6
_LATERAL_JOIN = """
    select a.id, b.id from plain a,
    lateral (select id, embedding <=> a.embedding as distance from plain order by 2 limit 10) b
    where b.id <> a.id and 1 - b.distance >= 0.95
"""


def brute_force(embedded: Array) -> set[tuple[int, int]]:
    pairs: set[tuple[int, int]] = set()
    for span in spans(len(embedded), 2000):
        a, b = np.nonzero(embedded[span] @ embedded[span.start :].T >= THRESHOLD + ROUNDING)
        pairs.update(
            zip((a[a < b] + span.start).tolist(), (b[a < b] + span.start).tolist(), strict=True)
        )
    return pairs


def join_in_memory(embedded: Array) -> tuple[set[tuple[int, int]], float]:
    """From vectors to pairs, as FAISS goes: fitting, screening and an exact check, all timed."""
    started = time.perf_counter()
    basis = sketch.fit_basis(
        embedded[evenly_spaced(len(embedded), sketch.sample_size(embedded.shape[1]))],
        THRESHOLD,
        len(embedded),
    )
    sketches = np.concatenate([basis.sketch(embedded[span]) for span in spans(len(embedded), 5000)])
    pairs: set[tuple[int, int]] = set()
    for a, b in candidates(
        Threads(), Points(sketches, basis.narrow, THRESHOLD), np.arange(len(embedded))
    ):
        reached = np.einsum("ij,ij->i", embedded[a], embedded[b]) >= THRESHOLD
        pairs.update(zip(a[reached].tolist(), b[reached].tolist(), strict=True))
    return pairs, time.perf_counter() - started


def against_peers(bench: Bench) -> None:
    store = bench.collection(DEBIAN)
    ids, texts, embedded = documents(store)
    # The peers get each distinct vector once, which only helps them.
    first = np.sort(np.unique(embedded, axis=0, return_index=True)[1])
    ids, texts, embedded = (
        [ids[row] for row in first],
        [texts[row] for row in first],
        embedded[first],
    )
    truth = brute_force(embedded)
    say("Distinct vectors, and pairs by brute force", f"{len(ids):,}, {len(truth):,}")

    listed = {(a, b) for a, b, _ in store.pairs(THRESHOLD)}
    say(
        "Recall of find-dupes --pairs",
        sum((ids[a], ids[b]) in listed for a, b in truth) / len(truth),
    )
    joins = [join_in_memory(embedded) for _ in range(3)]
    join = statistics.median(seconds for _, seconds in joins)
    say("The join alone", f"{join:.2f} s, recall {len(joins[0][0] & truth) / len(truth)}")
    costs = []
    for _ in range(3):
        forget(store)
        costs.append(process(STORE, "find-dupes", "-c", store.collection))
    whole = median(costs)
    say("The whole find-dupes process", whole)

    faiss = bench.peer("faiss_flat", embedded, texts)["seconds"]
    say(
        "FAISS flat range search",
        f"{faiss:.1f} s, {faiss / join:.1f}× the join, {faiss / whole.seconds:.1f}× the process",
    )
    semhash = bench.fastest("semhash", embedded, texts)
    kept = set(semhash["kept"])
    left = sum(a in kept and b in kept for a, b in truth)
    say(
        f"SemHash, {semhash['form']}",
        f"{semhash['seconds']:.1f} s, {semhash['seconds'] / whole.seconds:.1f}× the process; leaves {left} pairs",
    )
    with psycopg.connect(store.url()) as connection:
        copy_into_plain_table(connection, texts, embedded)
        connection.execute("set maintenance_work_mem = '1GB'")
        connection.execute("create index on plain using hnsw (embedding vector_cosine_ops)")
        connection.execute("analyze plain")
        started = time.perf_counter()
        found = {(min(pair), max(pair)) for pair in connection.execute(_LATERAL_JOIN)}
        seconds = time.perf_counter() - started
        connection.execute("drop table plain")
    say(
        "pgvector HNSW lateral join",
        f"{seconds:.1f} s, {seconds / whole.seconds:.1f}× the process; recall {len(found & truth) / len(truth):.3f}",
    )


def dense_alerts(bench: Bench) -> None:
    random = np.random.default_rng(0)
    near = unit(unit(random.normal(size=384)) + 0.1 * unit(random.normal(size=(20_000, 384))))
    store = empty("alerts")
    store.ingest(
        ({"id": n, "text": f"Disk usage high on host {n}", "v": v} for n, v in enumerate(near)),
        vector="v",
    )
    cost = process(STORE, "find-dupes", "-c", "alerts")
    say(
        "20,000 near-identical alerts (synthetic)",
        f"{cost}, {store.find_dupes(limit=0).group_count} group",
    )
    debian = bench.collection(DEBIAN).collection
    for threshold in (0.9, 0.8, 0.5):
        say(
            f"Debian descriptions at {threshold}",
            process(STORE, "find-dupes", "-c", debian, "--threshold", threshold),
        )


def training_set(bench: Bench) -> None:
    """Leaves out the rows of Banking77's training set that leak from its test set."""
    files = {name: bench.data / f"banking77_{name}.csv" for name in ("test", "train")}
    with bench.empty_store() as store:
        loading = sum(
            process(STORE, "ingest", path, "-c", name).seconds for name, path in files.items()
        )
        output = bench.work / "clean.jsonl"
        cost = process(STORE, "export", "-c", "train", "--against", "test", "-o", output)
        (_, test_texts, test), (_, texts, train) = (
            documents(store.for_collection(name)) for name in files
        )
    closest = dict(zip(texts, (train @ test.T).max(axis=1), strict=True))

    def outcome(kept: list[str]) -> str:
        left = sum(closest[text] >= THRESHOLD + ROUNDING for text in kept)
        return f"{len(texts) - len(kept):,} left out, {left} leaks left"

    kept = [json.loads(line)["text"] for line in output.read_text().splitlines()]
    say(
        "store export --against",
        f"{cost}; {loading + cost.seconds:.1f} s with both ingests; {outcome(kept)}",
    )
    for form, options in FORMS["semhash"].items():
        for embeds in (False, True):
            given = {"semhash_leaks": options | {"test": len(test), "embeds": embeds}}
            peer = bench.peer("semhash_leaks", np.vstack([test, train]), test_texts + texts, given)
            # It embeds the raw text and store the cleaned one, so only shared vectors can show a leak.
            case = "embedding too" if embeds else f"given the vectors: {outcome(peer['kept'])}"
            say(
                f"SemHash, {form}, {case}",
                f"{peer['seconds']:.2f} s, its process {peer['process']}",
            )
