"""Up to a million rows, on synthetic vectors that have the cluster structure of real ones."""

from functools import cache
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow.parquet import ParquetWriter
from sklearn.cluster import KMeans

from benchmarks.bench import (
    DEBIAN,
    STORE,
    Bench,
    Cost,
    documents,
    empty,
    forget,
    forget_topics,
    process,
    say,
)
from benchmarks.duplicates import ROUNDING, THRESHOLD
from store import Store
from store.support.arrays import Array, positions_by_value, spans, unit

_CLUSTERS = 200
_PLANTED_SHARE = 0.05


@cache
def synthetic(bench: Bench) -> tuple[Array, list[str]]:
    """A million vectors, each with a real text from its cluster.

    Each of 200 k-means clusters of the Debian vectors becomes a Gaussian with that cluster's size,
    mean and covariance. One row in twenty is then replaced by a neighbour of an earlier row, at a
    similarity between 0.93 and 1.
    """
    _, texts, real = documents(bench.collection(DEBIAN))
    random = np.random.default_rng(0)
    clusters = KMeans(_CLUSTERS, n_init=1, max_iter=20, random_state=0).fit_predict(real)
    models = random.integers(len(real), size=1_000_000)
    made = np.empty((len(models), real.shape[1]), np.float32)
    for cluster, rows in positions_by_value(clusters[models]).items():
        members = real[clusters == cluster]
        _, spread, axes = np.linalg.svd(members - members.mean(axis=0), full_matrices=False)
        noise = (
            random.standard_normal((len(rows), len(spread)), np.float32)
            * spread
            / len(members) ** 0.5
        )
        made[rows] = unit(members.mean(axis=0) + noise @ axes)
    copies = 1 + np.flatnonzero(random.random(len(made) - 1) < _PLANTED_SHARE)
    originals = made[random.integers(copies)]
    away = made[copies] - np.einsum("ij,ij->i", made[copies], originals)[:, None] * originals
    cosines = random.uniform(0.93, 1, (len(copies), 1))
    made[copies] = cosines * originals + np.sqrt(1 - cosines**2) * unit(away)
    return made, [texts[at] for at in models]


def _file(bench: Bench, start: int, stop: int) -> Path:
    made, texts = synthetic(bench)
    path = bench.work / "synthetic.parquet"
    schema = pa.schema(
        [("id", pa.int64()), ("text", pa.string()), ("v", pa.list_(pa.float32(), made.shape[1]))]
    )
    with ParquetWriter(path, schema) as writer:
        for span in spans(stop - start, 10_000):
            rows = slice(start + span.start, start + span.stop)
            embedded = pa.FixedSizeListArray.from_arrays(made[rows].ravel(), made.shape[1])
            writer.write_table(
                pa.table([np.arange(rows.start, rows.stop), texts[rows], embedded], schema=schema)
            )
    return path


def _load(bench: Bench, name: str, start: int, stop: int) -> Cost:
    return process(
        STORE, "ingest", _file(bench, start, stop), "--vector", "v", "--no-index", "-c", name
    )


def _grown_to(bench: Bench, size: int, name: str = "synthetic") -> Store:
    store = Store(collection=name)
    have = next(
        (entry.documents for entry in Store().status().collections if entry.collection == name), 0
    )
    if have > size:
        store, have = empty(name), 0
    if have < size:
        _load(bench, name, have, size)
    store.sql("checkpoint", write=True)  # or the load's writes would be timed with the next step
    return store


def ingest_growth(bench: Bench) -> None:
    small, large = (
        _load(bench, empty("synthetic").collection, 0, size) for size in (50_000, 500_000)
    )
    say("ingest --vector --no-index, 50,000 rows", small)
    say(
        "500,000 rows",
        f"{large}: {large.seconds / small.seconds:.1f}× the time, {large.megabytes / small.megabytes:.2f}× the memory",
    )


def incremental(bench: Bench) -> None:
    store = _grown_to(bench, 500_000)
    forget(store)
    full = process(STORE, "find-dupes", "-c", store.collection)
    _grown_to(bench, 505_000)
    more = process(STORE, "find-dupes", "-c", store.collection)
    say("find-dupes on 500,000", full)
    say("After 1% more", f"{more}, {more.seconds / full.seconds:.1%} of the full run")


def million(bench: Bench) -> None:
    store = _grown_to(bench, 1_000_000)
    made, _ = synthetic(bench)
    forget(store)
    cost = process(STORE, "find-dupes", "-c", store.collection)
    say("find-dupes on 1,000,000", f"{cost}, {store.find_dupes(limit=0).duplicates:,} duplicates")
    query = "select document_id::int, keeper_id::int from store.duplicates where collection = 'synthetic'"
    keeper_of = np.arange(len(made))
    members, keepers = np.array(store.sql(query).rows).T
    keeper_of[members] = keepers
    agreeing = in_groups = 0
    for rows in np.random.default_rng(1).choice(len(made), (20, 250), replace=False):
        for row, scores in zip(rows, made[rows] @ made.T, strict=True):
            near = np.flatnonzero(scores[:row] >= THRESHOLD + ROUNDING)
            near = near[keeper_of[near] == near]
            agreeing += keeper_of[row] == (near[scores[near].argmax()] if len(near) else row)
            in_groups += bool(len(near))
    say(
        "Of 5,000 rows, those with the keeper that brute force gives",
        f"{agreeing} ({in_groups} are duplicates)",
    )
    faiss = bench.peer("faiss_sampled", made, [])["seconds"]
    say(
        "FAISS flat, scaled from 8,192 queries",
        f"{faiss:.0f} s, {faiss / cost.seconds:.1f}× the process",
    )
    for sized in (_grown_to(bench, 100_000, "synthetic-tenth"), store):
        forget_topics(sized)
        say(f"cluster on {sized.collection}", process(STORE, "cluster", "-c", sized.collection))
